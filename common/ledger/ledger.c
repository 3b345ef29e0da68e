#include "ledger/ledger.h"

#include "ledger/schema.h"

Ledger *ledger_open(Config *config, GError **error)
{
    g_autoptr(Db) db =
        db_open(config->db, config->app_db ? DB_OWNER : DB_GUEST, config->db_timeout, error);
    if (!db || !schema_verify(db, error))
        return NULL;
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){g_steal_pointer(&db), config_ref(config)};
    return ledger;
}

void ledger_close(Ledger *ledger)
{
    db_close(ledger->db);
    config_unref(ledger->config);
    g_free(ledger);
}

bool ledger_check_key(Ledger *ledger, const Key *key, GError **error)
{
    g_autoptr(Rows) rows = db_query(ledger->db, "SELECT key_check FROM notify_ledger", DB_NO_ARGS);
    if (!db_check(ledger->db, error))
        return false;
    const char *recorded = rows_next(rows) ? rows_text(rows, 0) : NULL;
    if (!recorded)
        return fail(error, EX_CONFIG, "%s: the ledger has no key yet; run notify-admin init",
                    db_name(ledger->db));
    return g_str_equal(recorded, KEY_DIGEST(key, "ledger").text) ||
           fail(error, EX_CONFIG,
                "%s is not the key of the ledger in %s; restore the right key file",
                ledger->config->key_file, db_name(ledger->db));
}
