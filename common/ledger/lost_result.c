#include "ledger/lost_result.h"

#include "ledger/internal.h"

#include <inttypes.h>

/* False if the result is not this intent's. */
static bool finish(Ledger *ledger, Intent *intent, const LostResult *result, Filing *filing)
{
    const Attempt *attempt = intent_attempt(intent, result->attempt);
    if (!intent->pruned && (!attempt || g_strcmp0(attempt->message_id, result->message_id) != 0))
        return false;
    bool added = attempt && intent_finish(intent, attempt->n, &result->verdict, db_now(ledger->db));
    *filing =
        (Filing){added ? FILED_ADDED : FILED_KNOWN, intent->id, intent->state, intent->delivery};
    return true;
}

bool ledger_file_result(Ledger *ledger, const LostResult *result, bool dry_run, Filing *filing,
                        GError **error)
{
    g_autoptr(GPtrArray) trial = ledger_read(ledger, &result->intent_id, 1);
    bool found = trial->len == 1 && finish(ledger, trial->pdata[0], result, filing);
    bool writing = found && filing->result == FILED_ADDED && !dry_run && !db_failed(ledger->db);
    while (writing) {
        db_begin(ledger->db);
        g_autoptr(GPtrArray) intents = ledger_lock(ledger, &result->intent_id, 1);
        found = intents->len == 1 && finish(ledger, intents->pdata[0], result, filing);
        if (found)
            ledger_save(ledger, intents->pdata[0]);
        writing = db_commit_or_retry(ledger->db);
    }
    return db_check(ledger->db, error) &&
           (found || fail(error, EX_DATAERR,
                          "intent %" PRId64 " has no attempt %" PRId64
                          " with that message_id; is this the ledger that sent it?",
                          result->intent_id, result->attempt));
}
