/* Whether the views, triggers and functions in the database are those of objects.sql. */
#include "ledger/internal.h"

#include <stdio.h>

/* Up to its semicolon, or for a function, to the end of its body. A trigger may have a body too. */
static char *statement_at(const char *start, const char *kind)
{
    const char *body = strstr(start, "\nBEGIN"), *end = strstr(start, ";\n");
    if (g_str_equal(kind, "FUNCTION"))
        end = strstr(strstr(start, "$$") + 2, "$$");
    else if (body && body < end && strchr(body + 1, '\n') == body + strlen("\nBEGIN"))
        end = strstr(body, "\nEND;") + strlen("\nEND");
    return g_strndup(start, (size_t)(end - start));
}

static char *plan_of(Db *db, const char *query)
{
    g_autofree char *sql = g_strconcat("EXPLAIN (VERBOSE, COSTS OFF) ", query, NULL);
    g_autoptr(Rows) rows = db_query(db, sql, DB_NO_ARGS);
    GString *plan = g_string_new(NULL);
    while (rows_next(rows))
        if (!g_str_has_prefix(rows_text(rows, 0), "Query Identifier"))
            g_string_append(plan, rows_text(rows, 0));
    g_auto(GStrv) columns = db_describe(db, query, NULL, 0, NULL);
    for (char **column = columns; column && *column; column++)
        g_string_append_printf(plan, " %s", *column);
    return g_string_free(plan, false);
}

static bool same_plan(Db *db, const char *name, const char *statement)
{
    g_autofree char *theirs = g_strdup_printf("SELECT * FROM %s", name);
    g_autofree char *ours =
        g_strdup_printf("SELECT * FROM (%s) AS %s", strstr(statement, " AS") + 3, name);
    g_autofree char *their_plan = plan_of(db, theirs), *our_plan = plan_of(db, ours);
    return g_str_equal(their_plan, our_plan);
}

static bool same_text(const char *kind, const char *statement, const char *found)
{
    g_autofree char *ours = NULL;
    if (g_str_equal(kind, "FUNCTION"))
        ours = g_strconcat(strstr(statement, "SECURITY DEFINER") ? "SECURITY DEFINER " : "",
                           strstr(statement, "$$") + 2, NULL);
    else
        ours = g_strconcat("CREATE ", statement, NULL);
    return db_sql_same(ours, found);
}

char *definitions_differing(Db *db, const char *objects)
{
    const char *find = schema_query(db_dialect(db), "find_altered");
    if (find) {
        g_autoptr(Rows) altered = db_query(db, find, DB_NO_ARGS);
        return rows_next(altered) ? g_strdup(rows_text(altered, 0)) : NULL;
    }
    const char *list = schema_query(db_dialect(db), "list_definitions");
    if (!list)
        return NULL;
    g_autoptr(Rows) rows = db_query(db, list, DB_NO_ARGS);
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    while (rows_next(rows))
        g_hash_table_insert(found, (void *)rows_text(rows, 0), (void *)rows_text(rows, 1));

    for (const char *at = objects; (at = strstr(at, "\nCREATE ")) && !db_failed(db);) {
        at += strlen("\nCREATE ");
        at += g_str_has_prefix(at, "OR REPLACE ") ? strlen("OR REPLACE ") : 0;
        char kind[16], name[64];
        if (sscanf(at, "%15s %63[a-z0-9_]", kind, name) != 2 ||
            !g_strv_contains((const char *[]){"VIEW", "TRIGGER", "FUNCTION", NULL}, kind))
            continue;
        g_autofree char *statement = statement_at(at, kind);
        const char *text = g_hash_table_lookup(found, name);
        if (!g_hash_table_contains(found, name) ||
            !(text ? same_text(kind, statement, text) : same_plan(db, name, statement)))
            return g_strdup(name);
    }
    return NULL;
}
