#include "ledger/rekey.h"

#include "ledger/internal.h"

/* NULL if there is no text, or no key that opens it. */
static char *resealed(const char *sealed, const Key *old, const Key *new)
{
    g_autofree char *secret = sealed && old ? key_unseal(old, sealed, NULL) : NULL;
    return secret ? key_seal(new, secret) : NULL;
}

static void reseal_grants(Db *db, const Key *old, const Key *new)
{
    g_autoptr(Rows) rows = db_select(
        db, &(DbSelect){"SELECT name, sealed, CASE WHEN worker IS NOT NULL THEN lease_until END"
                        " FROM notify_grants",
                        .lock = DB_LOCK});
    while (rows_next(rows)) {
        /* Its old refresh token may be spent already, and the new one could not be stored. */
        if (rows_integer(rows, 2) > db_now(db))
            db_fail(db, EX_TEMPFAIL, "a sender is renewing an OAuth token; try again");
        g_autofree char *sealed = resealed(rows_text(rows, 1), old, new);
        db_exec(db, "UPDATE notify_grants SET sealed = ? WHERE name = ?",
                DB_ARGS(DB_STR(sealed), DB_STR(rows_text(rows, 0))));
    }
}

static void replace_key(Db *db, const Key *old, const Key *new, const char *const *spared)
{
    g_autoptr(Rows) row = db_select(
        db, &(DbSelect){"SELECT key_check, copied_from FROM notify_ledger", .lock = DB_LOCK});
    const char *recorded = rows_next(row) ? rows_text(row, 0) : NULL;
    Digest check = key_check(new);
    if (g_strcmp0(recorded, check.text) == 0) /* a commit that only seemed to fail */
        return;
    if (old && g_strcmp0(recorded, key_check(old).text) != 0)
        db_fail(db, EX_CONFIG, "another rekey has just replaced the key");
    g_autofree char *bequest = old ? key_bequest(old, new, db_now(db), spared) : NULL;
    g_autofree char *source = recorded ? resealed(rows_text(row, 1), old, new) : NULL;
    db_exec(db, "UPDATE notify_ledger SET key_check = ?, former_keys = ?, copied_from = ?",
            DB_ARGS(DB_STR(check.text), DB_STR(bequest), DB_STR(source)));
    if (old)
        reseal_grants(db, old, new);
    else
        db_exec(db, "DELETE FROM notify_grants", DB_NO_ARGS);
}

bool ledger_replace_key(Ledger *ledger, const Key *old, const Key *new, const char *const *spared,
                        GError **error)
{
    Db *db = ledger->db;
    do {
        db_begin(db);
        replace_key(db, old, new, spared);
    } while (db_commit_or_retry(db));
    if (!db_check(db, error))
        return false;
    db_scrub(db);
    db_check(db, NULL); /* a log that a reader keeps in use is emptied at a later checkpoint */
    return true;
}

bool ledger_refile_suppression(Ledger *ledger, const Digest *old, const Digest *new, GError **error)
{
    Db *db = ledger->db;
    do {
        db_begin(db);
        if (!db_query_integer(db, "SELECT 1 FROM notify_suppressions WHERE fingerprint = ?",
                              DB_ARGS(DB_STR(new->text))))
            db_exec(db,
                    "UPDATE notify_suppressions SET address = coalesce(address, (SELECT"
                    " max(a.address) FROM notify_attempt_log a WHERE a.fingerprint = ?2 AND"
                    " a.intent_id = notify_suppressions.intent_id)), fingerprint = ?1"
                    " WHERE fingerprint = ?2",
                    DB_ARGS(DB_STR(new->text), DB_STR(old->text)));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
