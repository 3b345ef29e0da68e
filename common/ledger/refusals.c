/* Undoes what a run of refusals did, once its length shows that the route was at fault. */
#include "ledger/internal.h"

/* The run's intents, and those of the same people that have changed since it began. */
static GArray *find_affected(Ledger *ledger, const RouteStatus *run)
{
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    for (const Refusal *at = run->refusals; at < run->refusals + run->refusal_count; at++) {
        g_array_append_val(ids, at->intent);
        if (!at->recipient)
            continue;
        g_autoptr(Rows) rows = db_query(
            ledger->db,
            "SELECT k.id FROM notify_keys one CROSS JOIN notify_keys k CROSS JOIN notify_work w"
            " WHERE one.id = ? AND k.recipient = one.recipient AND k.tenant = one.tenant"
            " AND one.recipient <> '' AND w.id = k.id AND k.id <> one.id"
            " AND w.state IN ('failed', 'skipped', 'pending', 'review') AND w.changed_at >="
            " (SELECT started_at FROM notify_attempt_log WHERE intent_id = ?1 AND n = ?2)",
            DB_ARGS(DB_INT(at->intent), DB_INT(at->attempt)));
        while (rows_next(rows))
            g_array_append_vals(ids, &(int64_t){rows_integer(rows, 0)}, 1);
    }
    return ids;
}

int64_t refusals_excuse(Ledger *ledger, const RouteStatus *run, const char *route_id,
                        const char *event, const GPtrArray *changes, Millis now)
{
    g_autoptr(GArray) ids = find_affected(ledger, run);
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, (int64_t *)ids->data, ids->len, DB_LOCK);
    Millis since = now;
    for (const Refusal *at = run->refusals; at < run->refusals + run->refusal_count; at++) {
        const Intent *intent = intents_find(intents, at->intent);
        const Attempt *attempt = intent ? intent_attempt(intent, at->attempt) : NULL;
        since = attempt ? MIN(since, attempt->ended_at) : since;
    }

    int64_t revived = 0;
    for (guint i = 0; i < intents->len; i++) {
        Intent *intent = intents->pdata[i];
        bool in_hand = false;
        for (guint j = 0; j < changes->len; j++) {
            Intent *own = ((Change *)changes->pdata[j])->intent;
            in_hand |= own->id == intent->id;
            intent = own->id == intent->id ? own : intent;
        }
        bool failed = intent->state == STATE_FAILED;
        if (!event)
            intent_excuse_and_defer(intent, route_id, since, now);
        else if (g_str_equal(intent->key.event, event))
            intent_excuse(intent, route_id, since, now);
        /* If its address is suppressed for another cause, it will be skipped again. */
        if (intent->state == STATE_SKIPPED && intent->reason == REASON_SUPPRESSED)
            intent_unskip(intent, now);
        revived += failed && !in_hand && intent->state == STATE_PENDING;
        ledger_save(ledger, intent);
    }
    return revived;
}
