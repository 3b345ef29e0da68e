#include "base/file.h"
#include "ledger/install.h"
#include "ledger/internal.h"
#include "ledger/queues.h"

static Ledger *ledger_new(Config *config, DbAccess access, GError **error)
{
    Db *db = db_open(config->db, access, config->db_timeout, error);
    if (!db)
        return NULL;
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){.db = db, .config = config_ref(config)};
    return ledger;
}

Ledger *ledger_connect(Config *config, GError **error)
{
    return ledger_new(config, config->app_db ? DB_OWNER : DB_GUEST, error);
}

Ledger *ledger_create(Config *config, GError **error)
{
    return ledger_new(config, DB_CREATE, error);
}

Ledger *ledger_open(Config *config, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_connect(config, error);
    if (!ledger || !schema_verify(ledger->db, error))
        return NULL;
    inbox_drain(ledger);
    return db_check(ledger->db, error) ? g_steal_pointer(&ledger) : NULL;
}

void ledger_close(Ledger *ledger)
{
    db_close(ledger->db);
    config_unref(ledger->config);
    g_free(ledger);
}

Config *ledger_config(const Ledger *ledger)
{
    return ledger->config;
}

void ledger_set_config(Ledger *ledger, Config *config)
{
    Config *old = ledger->config;
    ledger->config = config_ref(config);
    config_unref(old);
}

const char *ledger_name(const Ledger *ledger)
{
    return db_name(ledger->db);
}

Millis ledger_now(Ledger *ledger)
{
    return db_now(ledger->db);
}

bool ledger_check(Ledger *ledger, GError **error)
{
    return db_check(ledger->db, error);
}

bool ledger_failed(const Ledger *ledger)
{
    return db_failed(ledger->db);
}

/* One seek in each of four indexes: far less than a claimer's survey. */
static bool has_work_before(Db *db, Millis time)
{
    g_autoptr(Rows) rows = db_query(
        db,
        "SELECT 1 FROM notify_work WHERE queue > '" QUEUE_DUE "' AND queue < '" QUEUE_DUE_END "'"
        " UNION ALL SELECT 1 FROM notify_work WHERE wake_at < ?1"
        " UNION ALL SELECT 1 FROM notify_requests WHERE due_at < ?1"
        " UNION ALL SELECT 1 FROM notify_holds WHERE opens_at >= 0 AND opens_at < ?1 LIMIT 1",
        DB_ARGS(DB_INT(time)));
    return rows_count(rows) > 0 || !db_check(db, NULL); /* the caller's next read meets it again */
}

bool ledger_wait(Ledger *ledger, int wake_fd, Millis timeout)
{
    enum { REST = 4 };   /* times as long as a look took */
    enum { SLACK = 20 }; /* what falls due as the wait ends is no news */
    Db *db = ledger->db;
    Millis deadline = clock_steady() + timeout, horizon = db_now(db) + timeout - SLACK;
    /* Most commits are the application's own business. */
    for (Millis left = timeout; left > 0 && db_wait(db, wake_fd, left);
         left = deadline - clock_steady()) {
        Millis began = clock_steady();
        if (db_failed(db) || inbox_drain(ledger) || has_work_before(db, horizon))
            return true;
        /* An old snapshot can make the question costly: then ask it less often. */
        if (fd_readable(wake_fd, (int)MIN(REST * (clock_steady() - began), left)))
            break;
    }
    return false;
}
