#include "ledger/connections.h"

#include "base/worker.h"

#define TURN SECOND /* how long a worker keeps its last connection while another has none */

typedef struct {
    int64_t held, held_by_others;
    Millis since;        /* when this worker began to hold some, or to wait */
    Millis others_since; /* when the longest-waiting other began to wait, or NEVER */
} Shares;

static void forget_worker(Db *db, const Route *route, const char *worker)
{
    db_exec(db, "DELETE FROM notify_connections WHERE route = ? AND worker = ?",
            DB_ARGS(DB_STR(route->id), DB_STR(worker)));
}

static Shares read_shares(Db *db, const Route *route, Millis now)
{
    Shares shares = {.since = now, .others_since = NEVER};
    g_autoptr(Rows) rows = db_query(
        db, "SELECT worker, held, since, lease_until FROM notify_connections WHERE route = ?",
        DB_ARGS(DB_STR(route->id)));
    while (rows_next(rows)) {
        const char *worker = rows_text(rows, 0);
        int64_t held = rows_integer(rows, 1);
        if (g_str_equal(worker, worker_self())) {
            shares.held = held;
            shares.since = rows_integer(rows, 2);
        } else if (rows_integer(rows, 3) < now || worker_dead(worker)) {
            forget_worker(db, route, worker);
        } else if (held) {
            shares.held_by_others += held;
        } else {
            shares.others_since = MIN(shares.others_since, rows_integer(rows, 2));
        }
    }
    return shares;
}

static int64_t fair_share(const Shares *shares, int64_t limit, int64_t wanted, Millis now)
{
    int64_t room = MAX(limit - shares->held_by_others, 0);
    if (shares->others_since == NEVER)
        return MIN(wanted, room);
    bool my_turn =
        shares->held ? now - shares->since < TURN : shares->since <= shares->others_since;
    return MIN(wanted, room == 1 ? my_turn : room / 2);
}

int64_t connections_share(Db *db, const Route *route, int64_t open, int64_t wanted, Millis now)
{
    Shares shares = read_shares(db, route, now);
    int64_t allowed = fair_share(&shares, route->connections, wanted, now);
    int64_t held = MAX(allowed, open);
    forget_worker(db, route, worker_self());
    if (held || wanted)
        db_exec(db,
                "INSERT INTO notify_connections (route, worker, held, since, lease_until)"
                " VALUES (?, ?, ?, ?, ?)",
                DB_ARGS(DB_STR(route->id), DB_STR(worker_self()), DB_INT(held),
                        DB_INT(!held == !shares.held ? shares.since : now),
                        DB_INT(now + (held ? CONNECTIONS_LEASE : 2 * TURN))));
    return allowed;
}
