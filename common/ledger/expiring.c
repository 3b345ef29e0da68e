#include "ledger/expiring.h"

#include "ledger/internal.h"
#include "ledger/queues.h"
#include "policy/words.h"

int64_t limit_capacity(const Rates *rates, Millis span)
{
    int64_t most = INT64_MAX;
    for (const Rate *rate = rates->each; rate < rates->each + rates->count; rate++) {
        int64_t windows = span > 0 ? (span - 1) / rate->window + 1 : 0;
        most = MIN(most,
                   windows > INT64_MAX / MAX(rate->count, 1) ? INT64_MAX : windows * rate->count);
    }
    return most;
}

/* A recipient's scope is "address:DIGEST:ROUTE". */
const Route *limiting_route(const Config *config, Reason reason, const char *scope)
{
    g_auto(GStrv) parts = g_strsplit(scope, ":", reason == REASON_RATE ? 1 : 3);
    return *parts ? config_route(config, parts[g_strv_length(parts) - 1]) : NULL;
}

/* The intents of one hold, priority and tenant, which go in order. */
typedef struct {
    int64_t sort_key;
    GArray *waiting; /* of Waiting */
    guint next;
} Lane;

typedef struct {
    int64_t id;
    Millis deadline;
} Waiting;

static void lane_free(void *lane)
{
    g_array_unref(((Lane *)lane)->waiting);
    g_free(lane);
}

static int by_priority(const void *first, const void *second, void *unused G_GNUC_UNUSED)
{
    const Lane *a = first;
    const Lane *b = second;
    return (a->sort_key > b->sort_key) - (a->sort_key < b->sort_key);
}

static void add_lanes(Db *db, const Config *config, const char *hold, GQueue *lanes)
{
    const char *stream = hold + strlen(QUEUE_HOLD);
    g_autofree char *name = g_strndup(stream, strcspn(stream, "\t"));
    const Event *event = config_event(config, name);
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT sort_key, turn, id, deadline FROM notify_work"
                                    " WHERE queue = ? AND deadline > 0 ORDER BY 1, 2, due_at, 3",
                                    DB_ARGS(DB_STR(hold)));
    Lane *lane = NULL;
    const char *turn = NULL;
    for (int64_t stored = 0; rows_next(rows);) {
        if (!lane || stored != rows_integer(rows, 0) || !g_str_equal(turn, rows_text(rows, 1))) {
            stored = rows_integer(rows, 0);
            turn = rows_text(rows, 1);
            lane = g_new0(Lane, 1);
            lane->sort_key = stored == SORT_KEY_ZERO ? 0
                             : stored || !event      ? stored
                                                     : -event->priority;
            lane->waiting = g_array_new(false, false, sizeof(Waiting));
            g_queue_push_tail(lanes, lane);
        }
        Waiting waiting = {rows_integer(rows, 2), rows_integer(rows, 3)};
        g_array_append_val(lane->waiting, waiting);
    }
}

/* Empties the lanes as notify-claim would, in turns, and adds the ids that come too late. */
static void serve_lanes(GQueue *lanes, const Rates *rates, Millis from, GArray *late)
{
    g_queue_sort(lanes, by_priority, NULL);
    GQueue round = G_QUEUE_INIT;
    for (int64_t served = 0; lanes->length || round.length;) {
        while (lanes->length &&
               (!round.length || !by_priority(round.head->data, lanes->head->data, NULL)))
            g_queue_push_tail(&round, g_queue_pop_head(lanes));
        Lane *lane = g_queue_pop_head(&round);
        for (bool fits = false; !fits && lane->next < lane->waiting->len;) {
            Waiting waiting = g_array_index(lane->waiting, Waiting, lane->next++);
            fits = served < limit_capacity(rates, waiting.deadline - from);
            served += fits;
            if (!fits)
                g_array_append_val(late, waiting.id);
        }
        if (lane->next < lane->waiting->len)
            g_queue_push_tail(&round, lane);
        else
            lane_free(lane);
    }
}

GArray *ledger_expiring(Ledger *ledger, const Config *config, Millis now)
{
    GArray *late = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(Rows) holds = db_query(ledger->db,
                                     "SELECT reason, cause, opens_at, name FROM notify_holds"
                                     " WHERE reason IN ('rate', 'per_recipient') ORDER BY 2, 3, 4",
                                     DB_NO_ARGS);
    for (bool more = rows_next(holds); more;) {
        Reason reason = REASON_RATE;
        reason_parse(rows_text(holds, 0), &reason);
        const char *scope = rows_text(holds, 1);
        const Route *route = limiting_route(config, reason, scope);
        Millis from = MAX(rows_integer(holds, 2), now);
        GQueue lanes = G_QUEUE_INIT;
        for (; more && g_str_equal(scope, rows_text(holds, 1)); more = rows_next(holds))
            if (route)
                add_lanes(ledger->db, config, rows_text(holds, 3), &lanes);
        if (route)
            serve_lanes(&lanes, reason == REASON_RATE ? &route->rate : &route->per_recipient, from,
                        late);
    }
    return late;
}
