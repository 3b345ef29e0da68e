#include "ledger/install.h"

#include "ledger/internal.h"
#include "ledger/schema.h"

#include <errno.h>
#include <unistd.h>

bool ledger_install(Ledger *ledger, SchemaChange *change, GError **error)
{
    return schema_install(ledger->db, change, error);
}

bool ledger_absent(Ledger *ledger)
{
    g_autoptr(GError) error = NULL;
    return !schema_verify(ledger->db, &error) && error->code == EX_NOINPUT;
}

char *ledger_advice(Ledger *ledger)
{
    return db_advice(ledger->db);
}

int ledger_format(const char *location)
{
    return schema_format(dialect_for(location));
}

char *ledger_script(const char *location, int from)
{
    return schema_script(dialect_for(location), from);
}

/* *check stays NULL if none is recorded. */
static bool read_check(Db *db, char **check, GError **error)
{
    g_autoptr(Rows) rows = db_query(db, "SELECT key_check FROM notify_ledger", DB_NO_ARGS);
    if (rows_next(rows))
        *check = g_strdup(rows_text(rows, 0));
    return db_check(db, error);
}

static Digest check_of(const Key *key)
{
    return KEY_DIGEST(key, "ledger");
}

bool ledger_verify_key(Ledger *ledger, const Key *key, GError **error)
{
    Db *db = ledger->db;
    g_autofree char *recorded = NULL;
    if (!read_check(db, &recorded, error))
        return false;
    if (!recorded)
        return fail(error, EX_CONFIG, "%s: the ledger has no key yet; run notify-admin init",
                    db_name(db));
    return g_str_equal(recorded, check_of(key).text) ||
           fail(error, EX_CONFIG,
                "%s is not the key that the ledger in %s was made with; restore that one or set "
                "\"key_file\"",
                ledger->config->key_file, db_name(db));
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

/* Of two that race to create the file, the loser loads the winner's. */
static Key *load_or_create(const char *path, bool *created, GError **error)
{
    if (!is_missing(path))
        return key_load(path, error);
    g_autoptr(GError) problem = NULL;
    Key *key = key_create(path, &problem);
    *created = key != NULL;
    if (!key && !is_missing(path))
        return key_load(path, error);
    if (!key)
        fail(error, problem->code, "%s", problem->message);
    return key;
}

/* The key file is durable before the ledger names it, so a crash between them loses nothing. */
bool ledger_establish_key(Ledger *ledger, bool *created, GError **error)
{
    Db *db = ledger->db;
    const char *key_file = ledger->config->key_file;
    g_autofree char *recorded = NULL;
    if (!read_check(db, &recorded, error))
        return false;
    if (recorded && is_missing(key_file))
        return fail(error, EX_CONFIG,
                    "%s is missing, and the ledger in %s was made with a key; restore the file or "
                    "set \"key_file\" (notify-admin(1) says what to do if it is lost)",
                    key_file, db_name(db));
    g_autoptr(Key) key = load_or_create(key_file, created, error);
    if (!key)
        return false;
    if (!recorded) {
        Digest check = check_of(key);
        do {
            db_begin(db);
            db_exec(db, "UPDATE notify_ledger SET key_check = ? WHERE key_check IS NULL",
                    DB_ARGS(DB_STR(check.text)));
        } while (db_commit_or_retry(db));
    }
    return ledger_verify_key(ledger, key, error);
}
