#include "ledger/schema.h"

#include <inttypes.h>
#include <string.h>

enum { SCHEMA_VERSION = 1 };

static const unsigned char sqlite_sql[] = {
#include "schema/sqlite.inc"
};

static const unsigned char postgres_sql[] = {
#include "schema/postgres.inc"
};

static const char *const list_parts[] = {
    [DB_SQLITE] = "SELECT name FROM sqlite_master WHERE name GLOB 'notify_*'",
    [DB_POSTGRES] = "WITH ours AS (SELECT oid, relname FROM pg_class"
                    "  WHERE relname LIKE 'notify%' AND pg_table_is_visible(oid))"
                    " SELECT relname FROM ours UNION ALL"
                    " SELECT tgname FROM pg_trigger JOIN ours ON ours.oid = tgrelid"
                    " WHERE tgenabled <> 'D'",
};

typedef struct {
    bool exists;
    int64_t version; /* 0 if its row is gone */
    char lost[64];   /* the first part that is missing, or "" */
} Survey;

const char *schema_sql(DbKind kind)
{
    return (const char *)(kind == DB_SQLITE ? sqlite_sql : postgres_sql);
}

/* The parts are read off the migrations: each line that starts with CREATE names one. */
static void find_lost_part(const char *sql, GHashTable *present, Survey *survey)
{
    for (const char *line = sql; (line = strstr(line + 1, "\nCREATE "));) {
        if (g_str_has_prefix(line, "\nCREATE OR REPLACE FUNCTION"))
            continue; /* it cannot go without the trigger or index that uses it */
        const char *name = strstr(line, "notify_");
        g_snprintf(survey->lost, sizeof survey->lost, "%.*s", (int)strcspn(name, " (;\n"), name);
        if (!g_hash_table_contains(present, survey->lost))
            return;
    }
    survey->lost[0] = '\0';
}

static Survey take_survey(Db *db)
{
    g_autoptr(Rows) parts = db_query(db, list_parts[db_kind(db)], DB_NO_ARGS);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    while (rows_next(parts))
        g_hash_table_add(present, (void *)rows_text(parts, 0));

    Survey survey = {.exists = g_hash_table_contains(present, "notify_ledger") ||
                               g_hash_table_contains(present, "notify_keys")};
    find_lost_part(schema_sql(db_kind(db)), present, &survey);
    if (g_hash_table_contains(present, "notify_ledger")) {
        g_autoptr(Rows) rows = db_query(db, "SELECT version FROM notify_ledger", DB_NO_ARGS);
        survey.version = rows_next(rows) ? rows_integer(rows, 0) : 0;
    }
    return survey;
}

static bool judge(Db *db, const Survey *survey, GError **error)
{
    if (!survey->exists)
        return fail(error, EX_NOINPUT, "%s holds no ledger; run notify-admin init", db_name(db));
    if (survey->version > SCHEMA_VERSION)
        return fail(error, EX_CONFIG,
                    "%s: the ledger has version %" PRId64 ", and this program knows only %d; "
                    "upgrade notify-outbox",
                    db_name(db), survey->version, SCHEMA_VERSION);
    if (survey->lost[0])
        return fail(error, EX_CONFIG,
                    "%s: the ledger has lost %s; run notify-admin init to repair it", db_name(db),
                    survey->lost);
    if (survey->version < SCHEMA_VERSION)
        return fail(error, EX_CONFIG,
                    "%s: the ledger has version %" PRId64 "; run notify-admin init to reach %d",
                    db_name(db), survey->version, SCHEMA_VERSION);
    return true;
}

bool schema_verify(Db *db, GError **error)
{
    Survey survey = take_survey(db);
    return db_check(db, error) && judge(db, &survey, error);
}

static bool needs_work(Db *db)
{
    Survey survey = take_survey(db);
    return survey.version <= SCHEMA_VERSION && !judge(db, &survey, NULL);
}

bool schema_install(Db *db, GError **error)
{
    bool needed = needs_work(db);
    if (!db_check(db, error))
        return false;
    if (needed) {
        do {
            db_begin(db);
            if (db_kind(db) == DB_POSTGRES)
                db_exec(db, "SELECT pg_advisory_xact_lock(hashtext('notify_ledger'))", DB_NO_ARGS);
            if (needs_work(db))
                db_script(db, schema_sql(db_kind(db)));
        } while (db_commit_or_retry(db));
    }
    return schema_verify(db, error);
}
