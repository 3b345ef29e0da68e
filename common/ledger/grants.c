#include "ledger/grants.h"

#include "base/worker.h"
#include "ledger/internal.h"

/* Says whether it is another's turn. A lease from a clock that was since set back has lapsed. */
static bool load(Db *db, Grant *grant, DbLock lock)
{
    g_autoptr(Rows) rows =
        db_select(db, &(DbSelect){.sql = "SELECT sealed, ticket, worker, taken_at, lease_until"
                                         " FROM notify_grants WHERE name = ?",
                                  .args = DB_ARGS(DB_STR(grant->name.text)),
                                  .lock = lock});
    g_clear_pointer(&grant->sealed, g_free);
    if (!rows_next(rows))
        return false;
    grant->sealed = g_strdup(rows_text(rows, 0));
    Millis now = db_now(db);
    return rows_text(rows, 2) && rows_integer(rows, 1) != grant->ticket &&
           now > rows_integer(rows, 3) - MINUTE && now < rows_integer(rows, 4) &&
           !worker_dead(rows_text(rows, 2));
}

bool ledger_read_grant(Ledger *ledger, Grant *grant, GError **error)
{
    load(ledger->db, grant, DB_UNLOCKED);
    return db_check(ledger->db, error);
}

bool ledger_take_grant(Ledger *ledger, Grant *grant, Millis lease, bool *taken, GError **error)
{
    Db *db = ledger->db;
    *taken = false;
    if (load(db, grant, DB_UNLOCKED) || db_failed(db))
        return db_check(db, error);
    do {
        db_begin(db);
        db_upsert(db, "INSERT INTO notify_grants (name) VALUES (?)", "name", NULL,
                  DB_ARGS(DB_STR(grant->name.text)));
        *taken = !load(db, grant, DB_LOCK);
        Millis now = db_now(db);
        if (*taken)
            db_exec(db,
                    "UPDATE notify_grants SET ticket = ?, worker = ?, taken_at = ?, lease_until = ?"
                    " WHERE name = ?",
                    DB_ARGS(DB_INT(grant->ticket), DB_STR(worker_self()), DB_INT(now),
                            DB_INT(now + lease), DB_STR(grant->name.text)));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}

bool ledger_return_grant(Ledger *ledger, const Grant *grant, const char *sealed, GError **error)
{
    Db *db = ledger->db;
    /* If a commit that seemed to fail had happened, another may have stored a newer token since. */
    const char *store = "UPDATE notify_grants SET sealed = ? WHERE name = ?"
                        " AND coalesce(sealed, '') = ?";
    do {
        db_begin(db);
        if (sealed)
            db_exec(db, store,
                    DB_ARGS(DB_STR(sealed), DB_STR(grant->name.text),
                            DB_STR(grant->sealed ? grant->sealed : "")));
        db_exec(db, "UPDATE notify_grants SET worker = NULL WHERE name = ? AND ticket = ?",
                DB_ARGS(DB_STR(grant->name.text), DB_INT(grant->ticket)));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
