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
} Inventory;

const char *schema_sql(DbKind kind)
{
    return (const char *)(kind == DB_SQLITE ? sqlite_sql : postgres_sql);
}

/* The parts are read off the migrations: each line that starts with CREATE names one. */
static void find_lost_part(const char *sql, GHashTable *present, Inventory *inventory)
{
    for (const char *line = sql; (line = strstr(line + 1, "\nCREATE "));) {
        if (g_str_has_prefix(line, "\nCREATE OR REPLACE FUNCTION"))
            continue; /* it cannot go without the trigger or index that uses it */
        const char *name = strstr(line, "notify_");
        g_snprintf(inventory->lost, sizeof inventory->lost, "%.*s", (int)strcspn(name, " (;\n"),
                   name);
        if (!g_hash_table_contains(present, inventory->lost))
            return;
    }
    inventory->lost[0] = '\0';
}

static Inventory take_inventory(Db *db)
{
    g_autoptr(Rows) parts = db_query(db, list_parts[db_kind(db)], DB_NO_ARGS);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    while (rows_next(parts))
        g_hash_table_add(present, (void *)rows_text(parts, 0));

    Inventory inventory = {.exists = g_hash_table_contains(present, "notify_ledger") ||
                                     g_hash_table_contains(present, "notify_keys")};
    find_lost_part(schema_sql(db_kind(db)), present, &inventory);
    if (g_hash_table_contains(present, "notify_ledger"))
        inventory.version = db_query_integer(db, "SELECT version FROM notify_ledger", DB_NO_ARGS);
    return inventory;
}

static bool judge(Db *db, const Inventory *inventory, GError **error)
{
    if (!inventory->exists)
        return fail(error, EX_NOINPUT, "%s holds no ledger; run notify-admin init", db_name(db));
    if (inventory->version > SCHEMA_VERSION)
        return fail(error, EX_CONFIG,
                    "%s: the ledger has version %" PRId64 ", and this program knows only %d; "
                    "upgrade notify-outbox",
                    db_name(db), inventory->version, SCHEMA_VERSION);
    if (inventory->lost[0])
        return fail(error, EX_CONFIG,
                    "%s: the ledger has lost %s; run notify-admin init to repair it", db_name(db),
                    inventory->lost);
    if (inventory->version < SCHEMA_VERSION)
        return fail(error, EX_CONFIG,
                    "%s: the ledger has version %" PRId64 "; run notify-admin init to reach %d",
                    db_name(db), inventory->version, SCHEMA_VERSION);
    return true;
}

bool schema_verify(Db *db, GError **error)
{
    Inventory inventory = take_inventory(db);
    return db_check(db, error) && judge(db, &inventory, error);
}

static bool needs_work(Db *db)
{
    Inventory inventory = take_inventory(db);
    return inventory.version <= SCHEMA_VERSION && !judge(db, &inventory, NULL);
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
