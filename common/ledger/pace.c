#include "ledger/pace.h"

#include "base/worker.h"

#define ROUTE_SCOPE "route:"
#define ROUNDING 2 /* milliseconds that two truncated clocks may differ by */

static char *scope_of(const Route *route, const Digest *address)
{
    return address ? g_strconcat("address:", address->text, ":", route->id, NULL)
                   : g_strconcat(ROUTE_SCOPE, route->id, NULL);
}

Allowance pace_allow(Db *db, const Route *route, const Digest *address, int64_t wanted, Millis now)
{
    const Rates *rates = address ? &route->per_recipient : &route->rate;
    g_autofree char *scope = scope_of(route, address);
    Allowance allowance = {.granted = wanted};
    for (const Rate *rate = rates->each; rate < rates->each + rates->count; rate++) {
        /* Newest first, the sends that the wanted ones would push past the count. */
        int64_t asked = MIN(wanted, rate->count);
        g_autoptr(Rows) rows =
            db_query(db,
                     "SELECT at FROM notify_pace WHERE scope = ? AND at > ? ORDER BY at DESC LIMIT "
                     "? OFFSET ?",
                     DB_ARGS(DB_STR(scope), DB_INT(now - rate->window - ROUNDING), DB_INT(asked),
                             DB_INT(rate->count - asked)));
        int64_t granted = asked - (int64_t)rows_count(rows);
        Millis oldest = granted < asked ? NEVER : now;
        while (rows_next(rows))
            oldest = MIN(oldest, rows_integer(rows, 0));
        Millis next_at = MIN(oldest, now) + rate->window + ROUNDING;
        if (granted < allowance.granted ||
            (granted == allowance.granted && granted < wanted && next_at > allowance.next_at))
            allowance = (Allowance){granted, next_at, *rate, oldest == NEVER};
    }
    return allowance;
}

void pace_begin(Db *db, const Route *route, const Digest *address, int64_t intent, int64_t attempt)
{
    const Rates *rates = address ? &route->per_recipient : &route->rate;
    if (!rates->count)
        return;
    Millis longest = 0;
    for (int i = 0; i < rates->count; i++)
        longest = MAX(longest, rates->each[i].window);
    g_autofree char *scope = scope_of(route, address);
    db_exec(db,
            "INSERT INTO notify_pace (intent_id, n, scope, at, keep_for, forget_at)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            DB_ARGS(DB_INT(intent), DB_INT(attempt), DB_STR(scope), DB_INT(NEVER),
                    DB_INT(longest + ROUNDING), DB_INT(NEVER)));
}

void pace_end(Db *db, int64_t intent, const Attempt *attempt)
{
    /* A refused request still loads the server, but it troubles no recipient. */
    Outcome outcome = attempt->verdict.outcome;
    if (outcome == OUTCOME_REJECTED || outcome == OUTCOME_DEFERRED)
        db_exec(db,
                "DELETE FROM notify_pace WHERE intent_id = ? AND n = ?"
                " AND scope NOT LIKE '" ROUTE_SCOPE "%'",
                DB_ARGS(DB_INT(intent), DB_INT(attempt->n)));
    db_exec(db,
            "UPDATE notify_pace SET at = ?, forget_at = keep_for + ?"
            " WHERE intent_id = ? AND n = ? AND at = ?",
            DB_ARGS(DB_INT(attempt->ended_at), DB_INT(attempt->ended_at), DB_INT(intent),
                    DB_INT(attempt->n), DB_INT(NEVER)));
}

void pace_end_orphans(Db *db, const Route *route, Millis now)
{
    g_autoptr(Rows) rows = db_query(
        db,
        "SELECT a.intent_id, a.n, a.worker FROM notify_pace p CROSS JOIN notify_attempt_log a"
        " WHERE p.forget_at = ? AND a.intent_id = p.intent_id AND a.n = p.n AND a.route = ?",
        DB_ARGS(DB_INT(NEVER), DB_STR(route->name)));
    while (rows_next(rows))
        if (worker_dead(rows_text(rows, 2)))
            pace_end(db, rows_integer(rows, 0),
                     &(Attempt){.n = rows_integer(rows, 1), .ended_at = now});
}

void pace_forget(Db *db, Millis now)
{
    /* A minute's grace, for a transaction that read the clock before this one did. */
    db_delete(db, "notify_pace", "intent_id, n, scope", "forget_at < ?",
              DB_ARGS(DB_INT(now - MINUTE)), 500);
}
