#include "directory/headings.h"

#include "directory/columns.h"

static const struct {
    const char *spelling;
    Heading heading;
} LONG_FORMS[] = {
    {"recipientid", HEADING_RECIPIENT},     {"tenantid", HEADING_TENANT},
    {"emailaddress", (Heading)FIELD_EMAIL}, {"phonenumber", (Heading)FIELD_PHONE},
    {"isdisabled", HEADING_DISABLED},
};

const char *heading_name(Heading heading)
{
    static const char *const OTHERS[] = {"disabled", "recipient", "tenant"};
    return heading < HEADING_DISABLED ? FIELD_NAMES[heading] : OTHERS[heading - HEADING_DISABLED];
}

/* "E-mail" and "Time Zone" become "email" and "timezone". */
static char *fold(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *folded = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        if (g_unichar_isalnum(g_utf8_get_char(at)))
            g_string_append_unichar(folded, g_unichar_tolower(g_utf8_get_char(at)));
    return g_string_free(folded, FALSE);
}

static Heading find_exactly(const char *text)
{
    Heading heading = 0;
    while (heading < HEADING_OTHER && !g_str_equal(text, heading_name(heading)))
        heading++;
    return heading;
}

Heading heading_find(const char *text)
{
    Heading heading = find_exactly(text);
    if (heading != HEADING_OTHER)
        return heading;
    g_autofree char *folded = fold(text);
    for (size_t i = 0; i < G_N_ELEMENTS(LONG_FORMS); i++)
        if (g_str_equal(folded, LONG_FORMS[i].spelling))
            return LONG_FORMS[i].heading;
    return find_exactly(folded);
}

static bool check_slip(const char *column, const Layout *layout, GError **error)
{
    g_autofree char *folded = fold(column);
    for (Heading heading = 0; heading < HEADING_OTHER; heading++)
        if (layout->places[heading] < 0 && column_is_slip(folded, heading_name(heading)))
            return fail(error, EX_DATAERR, "unknown column \"%s\"; did you mean \"%s\"?", column,
                        heading_name(heading));
    return true;
}

bool layout_read(const char *const *columns, size_t count, Layout *layout, GError **error)
{
    for (int i = 0; i < HEADING_COUNT; i++)
        layout->places[i] = -1;
    bool others = false;
    for (size_t i = 0; i < count; i++) {
        Heading heading = heading_find(columns[i]);
        if (heading == HEADING_OTHER)
            others = true;
        else if (layout->places[heading] >= 0)
            return fail(error, EX_DATAERR, "two columns mean \"%s\"; remove or rename one",
                        heading_name(heading));
        else
            layout->places[heading] = (int)i;
    }
    for (size_t i = 0; others && i < count; i++)
        if (heading_find(columns[i]) == HEADING_OTHER && !check_slip(columns[i], layout, error))
            return false;
    return true;
}
