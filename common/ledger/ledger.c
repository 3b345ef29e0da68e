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
