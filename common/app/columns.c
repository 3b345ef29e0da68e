#include "app/columns.h"

enum { SHORTEST_GUESSED = 5 };

static bool same_letter(char one, char other)
{
    return g_ascii_tolower(one) == g_ascii_tolower(other);
}

bool column_is_slip(const char *name, const char *known)
{
    /* "date" is a column of its own, not a slip for "data". */
    if (strlen(known) < SHORTEST_GUESSED)
        return false;
    for (; *name && same_letter(*name, *known); name++)
        known++;
    size_t left = strlen(name);
    size_t right = strlen(known);
    for (; left > 0 && right > 0 && same_letter(name[left - 1], known[right - 1]); left--)
        right--;
    return MAX(left, right) == 1 || (left == 2 && right == 2 && same_letter(name[0], known[1]) &&
                                     same_letter(name[1], known[0]));
}

static bool refuse_lookalike(const char *column, const char *known, GError **error)
{
    return fail(
        error, EX_CONFIG,
        "returns the column \"%s\" but not \"%s\"; write \"AS %s\" after it, or leave it out",
        column, known, known);
}

bool columns_check(const char *const *columns, const char *const *known, size_t required,
                   GError **error)
{
    for (size_t i = 0; known[i]; i++) {
        if (g_strv_contains(columns, known[i]))
            continue;
        for (const char *const *column = columns; *column; column++)
            if (column_is_slip(*column, known[i]) || g_ascii_strcasecmp(*column, known[i]) == 0)
                return refuse_lookalike(*column, known[i], error);
        if (i < required)
            return fail(error, EX_CONFIG, "must return a column named \"%s\"", known[i]);
    }
    return true;
}

static bool has_column(const char *const *columns, const char *name)
{
    while (*columns && g_ascii_strcasecmp(*columns, name) != 0)
        columns++;
    return *columns != NULL;
}

/* As in "emial", "email_address" or "is_disabled". */
static bool check_lookalikes(const char *const *columns, const char *known, GError **error)
{
    if (has_column(columns, known))
        return true;
    for (; *columns; columns++)
        if (column_is_slip(*columns, known) || strcasestr(*columns, known))
            return refuse_lookalike(*columns, known, error);
    return true;
}

static bool table_needs_field(GHashTable *routes, ContactField field)
{
    GHashTableIter each;
    gpointer route = NULL;
    for (g_hash_table_iter_init(&each, routes); g_hash_table_iter_next(&each, NULL, &route);)
        if (((Route *)route)->channel->contact == field)
            return true;
    return false;
}

static bool needs_field(const Config *config, ContactField field)
{
    GHashTableIter each;
    gpointer site = NULL;
    bool found = table_needs_field(config->routes, field);
    g_hash_table_iter_init(&each, config->sites);
    while (!found && g_hash_table_iter_next(&each, NULL, &site))
        found = table_needs_field(((Site *)site)->routes, field);
    return found;
}

bool columns_check_directory(const char *const *columns, const Config *config, GError **error)
{
    bool mail = needs_field(config, CONTACT_EMAIL);
    bool sms = needs_field(config, CONTACT_PHONE);
    if ((mail && !check_lookalikes(columns, "email", error)) ||
        (sms && !check_lookalikes(columns, "phone", error)) ||
        !check_lookalikes(columns, "disabled", error) ||
        !check_lookalikes(columns, "locale", error) ||
        !check_lookalikes(columns, "timezone", error))
        return false;
    if ((!mail && !sms) || has_column(columns, "email") || has_column(columns, "phone"))
        return true;
    return fail(error, EX_CONFIG, "must return a column named \"email\" or \"phone\"");
}

bool columns_check_attachments(const char *const *columns, GError **error)
{
    if (!check_lookalikes(columns, "name", error) || !check_lookalikes(columns, "type", error))
        return false;
    if (!has_column(columns, "name"))
        return fail(error, EX_CONFIG, "must return a column named \"name\"");
    return has_column(columns, "content") || has_column(columns, "path") ||
           (check_lookalikes(columns, "content", error) &&
            check_lookalikes(columns, "path", error) &&
            fail(error, EX_CONFIG, "must return a column named \"content\" or \"path\""));
}

char *column_text(json_t *row, const char *name)
{
    void *at = json_object_iter(row);
    while (at && g_ascii_strcasecmp(json_object_iter_key(at), name) != 0)
        at = json_object_iter_next(row, at);
    g_autofree char *text = at ? json_id_text(json_object_iter_value(at)) : NULL;
    return text && *g_strstrip(text) ? g_steal_pointer(&text) : NULL;
}
