/* A cell of an application's query, as JSON. */
#include "db/sqlite/sqlite.h"

#include <math.h>

enum { JSON_SUBTYPE = 'J', MOST_SCALE = 18 };

/* SQLite keeps 19.90 as 19.9 and 100.00 as 100; a type such as DECIMAL(12,2) restores them. */
static json_t *with_scale(json_t *number, const char *type)
{
    bool decimal =
        type && (!g_ascii_strncasecmp(type, "DEC", 3) || !g_ascii_strncasecmp(type, "NUM", 3));
    const char *comma = decimal ? strchr(type, ',') : NULL;
    gint64 scale = comma ? g_ascii_strtoll(comma + 1, NULL, 10) : 0;
    if (scale < 1 || scale > MOST_SCALE)
        return number;
    g_autofree char *text = json_scalar_text(number);
    const char *point = strchr(text, '.');
    int missing = (int)scale - (point ? (int)strlen(point + 1) : 0);
    if (missing <= 0 || strchr(text, 'e'))
        return number;
    json_decref(number);
    g_autofree char *digits = g_strdup_printf("%s%s%0*d", text, point ? "" : ".", missing, 0);
    return json_numeral(digits);
}

/*
 * SQLite marks what its JSON functions return, but loses the mark in a sort or a subquery. So in a
 * query that calls them, a computed column also counts if it spells a list or an object.
 */
static bool holds_json(sqlite3_stmt *statement, int column, bool marked, const char *text)
{
    const char *type = sqlite3_column_decltype(statement, column);
    if (type)
        return strcasestr(type, "json") != NULL;
    return marked ||
           ((*text == '[' || *text == '{') && strcasestr(sqlite3_sql(statement), "json_"));
}

json_t *sqlite_column_json(sqlite3_stmt *statement, int column)
{
    const char *declared = sqlite3_column_decltype(statement, column);
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return with_scale(json_integer(sqlite3_column_int64(statement, column)), declared);
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return with_scale(json_real(sqlite3_column_double(statement, column)), declared);
    bool marked = sqlite3_value_subtype(sqlite3_column_value(statement, column)) == JSON_SUBTYPE;
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text && holds_json(statement, column, marked, text) ? json_column(text)
                                                               : json_text_or_null(text);
}
