#include "ledger/erase.h"

#include "ledger/internal.h"

enum { BATCH = 100 };

/* Those in review stay there: whether a copy exists is still for an operator to settle. */
static void erase_intent(Ledger *ledger, Intent *intent, const char *who, Erasure *erasure)
{
    Decision cancel = {.kind = FACT_CANCEL, .who = who, .note = "the recipient was erased"};
    bool waiting = intent->state == STATE_PENDING || intent->state == STATE_CLAIMED;
    if (waiting && !intent_decide(intent, &cancel, db_now(ledger->db)))
        erasure->cancelled++;
    if (intent->data) {
        g_clear_pointer(&intent->data, g_free);
        intent->changed = true;
        erasure->erased++;
    }
    ledger_save(ledger, intent);
}

static void erase_batch(Ledger *ledger, const int64_t *ids, size_t count, const char *who,
                        Erasure *total)
{
    Erasure after;
    do {
        after = *total;
        db_begin(ledger->db);
        g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count);
        for (guint i = 0; i < intents->len; i++)
            erase_intent(ledger, intents->pdata[i], who, &after);
    } while (db_commit_or_retry(ledger->db));
    *total = after;
}

bool ledger_erase(Ledger *ledger, const char *tenant, const char *recipient, const char *who,
                  Erasure *erasure, GError **error)
{
    *erasure = (Erasure){0};
    /* One pass over the keys: an index by recipient would tax every enqueue for a rare need. */
    g_autoptr(Rows) rows =
        db_query(ledger->db,
                 "SELECT k.id FROM notify_keys k JOIN notify_work w ON w.id = k.id"
                 " WHERE k.recipient = ? AND k.tenant = ?"
                 " AND (w.data IS NOT NULL OR w.state IN ('pending', 'claimed')) ORDER BY k.id",
                 DB_ARGS(DB_STR(recipient), DB_STR(tenant)));
    for (size_t count = BATCH; count == BATCH && !db_failed(ledger->db);) {
        int64_t ids[BATCH];
        for (count = 0; count < BATCH && rows_next(rows); count++)
            ids[count] = rows_integer(rows, 0);
        if (count > 0)
            erase_batch(ledger, ids, count, who, erasure);
    }
    return db_check(ledger->db, error);
}
