/* Checks what people type or paste, on its way into the built-in contacts. */
#include "import.h"

#include "base/address.h"
#include "base/text.h"

enum { MOST_ID = 512, MOST_LOCALE = 35, MOST_ZONES_KEPT = 1024 };

static bool check_locale(const char *text, GError **error)
{
    size_t language = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z);
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.@");
    if (language >= 2 && language <= 3 && !g_ascii_isdigit(text[language]) && !text[length] &&
        length <= MOST_LOCALE)
        return true;
    return fail(error, EX_DATAERR, "the locale must be a language tag, such as en or zh-CN");
}

static bool check_timezone(const char *text, GError **error)
{
    static GHashTable *zones; /* names found good, since finding one reads a file */
    if (!zones)
        zones = g_hash_table_new(g_str_hash, g_str_equal);
    if (g_hash_table_contains(zones, text))
        return true;
    g_autoptr(GTimeZone) zone = timezone_find(text);
    if (!zone)
        return fail(error, EX_DATAERR, "unknown time zone; use a name such as Asia/Shanghai");
    if (g_hash_table_size(zones) < MOST_ZONES_KEPT)
        g_hash_table_add(zones, g_strdup(text));
    return true;
}

/* A blank field is "". */
static char *value_field(Field field, const char *text, const char *country_code, GError **error)
{
    g_autofree char *value = text_trimmed(text);
    if (!*value)
        return g_steal_pointer(&value);
    switch (field) {
    case FIELD_EMAIL:
        return email_normalise(value, error);
    case FIELD_PHONE:
        return phone_normalise(value, country_code, error);
    case FIELD_LOCALE:
        return check_locale(value, error) ? g_steal_pointer(&value) : NULL;
    case FIELD_TIMEZONE:
        return check_timezone(value, error) ? g_steal_pointer(&value) : NULL;
    }
    g_assert_not_reached();
}

/* "1.23457E+11", or "1E+11". */
static bool is_rounded_number(const char *text)
{
    size_t mantissa = strspn(text, G_CSET_DIGITS ".,");
    return g_ascii_isdigit(*text) && g_ascii_toupper(text[mantissa]) == 'E' &&
           text[mantissa + 1] == '+';
}

char *value_id(const char *what, const char *text, GError **error)
{
    g_autofree char *id = text_trimmed(text);
    g_autofree char *printable = text_printable(id);
    if (!*id)
        fail(error, EX_DATAERR, "the %s is blank", what);
    else if (strlen(id) > MOST_ID)
        fail(error, EX_DATAERR, "the %s is longer than the limit of %d bytes", what, MOST_ID);
    else if (!g_str_equal(id, printable))
        fail(error, EX_DATAERR, "the %s holds a control character", what);
    else if (strstr(id, "\ufffd"))
        fail(error, EX_DATAERR, "the %s holds a character that was lost in an encoding", what);
    else if (is_rounded_number(id))
        fail(error, EX_DATAERR,
             "a spreadsheet turned the %s into scientific notation, which loses digits; format the "
             "column as text and enter it again",
             what);
    else
        return g_steal_pointer(&id);
    return NULL;
}

static bool value_switch(const char *text, Switch *state, GError **error)
{
    static const char *const YES[] = {"true", "t", "yes", "y", "on", "1", "1.0", "是", NULL};
    static const char *const NO[] = {"false", "f", "no", "n", "off", "0", "0.0", "否", NULL};
    g_autofree char *trimmed = text_trimmed(text);
    g_autofree char *word = g_ascii_strdown(trimmed, -1);
    if (!*word)
        *state = SWITCH_KEEP;
    else if (g_strv_contains(YES, word))
        *state = SWITCH_DISABLE;
    else if (g_strv_contains(NO, word))
        *state = SWITCH_ENABLE;
    else
        return fail(error, EX_DATAERR, "disabled must be true or false, yes or no, or 1 or 0");
    return true;
}

bool change_parse(const char *const *texts, const char *country_code, ContactChange *change,
                  GPtrArray *left_out, GError **error)
{
    if (!texts[HEADING_RECIPIENT])
        return fail(error, EX_DATAERR, "no \"recipient\"");
    *change = (ContactChange){.recipient = value_id("recipient", texts[HEADING_RECIPIENT], error)};
    change->tenant = value_id("tenant", texts[HEADING_TENANT], error);
    if (texts[HEADING_DISABLED])
        value_switch(texts[HEADING_DISABLED], &change->state, error);
    bool useful = change->state == SWITCH_DISABLE;
    g_autoptr(GError) first = NULL;
    for (Field field = 0; field < (Field)FIELD_COUNT; field++) {
        g_autoptr(GError) cause = NULL;
        if (texts[field])
            change->fields[field] = value_field(field, texts[field], country_code, &cause);
        useful |= change->fields[field] && *change->fields[field];
        if (cause && left_out)
            g_ptr_array_add(left_out, g_strdup_printf("%s; the row is taken without its %s",
                                                      cause->message, FIELD_NAMES[field]));
        if (!first)
            first = g_steal_pointer(&cause);
    }
    if (first && !(left_out && useful))
        fail(error, first->code, "%s", first->message);
    if (*error)
        contact_change_clear(change);
    return !*error;
}
