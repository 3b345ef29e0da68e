#include "ledger/expiring.h"

#include "ledger/internal.h"
#include "ledger/queues.h"
#include "policy/limit.h"
#include "policy/plan.h"
#include "policy/words.h"

/* Intents that follow each other, and have about the same deadline. */
typedef struct {
    int64_t first_id, count;
    Millis deadline;
} Run;

/* The intents of one queue, priority and tenant, which go in order. */
typedef struct {
    int64_t priority;
    GArray *runs; /* of Run */
    guint next;
} Lane;

typedef struct {
    Forecast forecast;
    Millis from; /* when it next lets one go */
    GQueue lanes;
} Limit;

typedef struct {
    Db *db;
    const Config *config;
    Millis now;
    GArray *late_ids;
    GTree *limits; /* scope -> Limit */
    bool unswept;  /* so the queues may hold what the application has withdrawn */
} Reckoning;

static void lane_free(void *lane)
{
    g_array_unref(((Lane *)lane)->runs);
    g_free(lane);
}

static int by_priority(const void *first, const void *second, void *unused G_GNUC_UNUSED)
{
    const Lane *a = first;
    const Lane *b = second;
    return (a->priority < b->priority) - (a->priority > b->priority);
}

static int by_scope(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

/* A rate's scope is its route's id, and a recipient's is "address:DIGEST:ROUTE". */
static Limit *find_limit(Reckoning *reckoning, Reason reason, const char *scope, Millis opens_at)
{
    g_auto(GStrv) parts = g_strsplit(scope, ":", reason == REASON_RATE ? 1 : 3);
    const Route *route =
        *parts ? config_route(reckoning->config, parts[g_strv_length(parts) - 1]) : NULL;
    Limit *limit = g_tree_lookup(reckoning->limits, scope);
    if (!limit && route) {
        limit = g_new(Limit, 1);
        *limit = (Limit){{route, reason, .oldest = NEVER}, NEVER, G_QUEUE_INIT};
        g_tree_insert(reckoning->limits, g_strdup(scope), limit);
    }
    if (limit)
        limit->from = MIN(limit->from, MAX(opens_at, reckoning->now));
    return limit;
}

/* Its event's name, its site's, and for a hold, more. */
static char **queue_parts(const char *queue)
{
    return g_strsplit(strchr(queue, ':') + 1, "\t", 3);
}

#define MINUTE_OF(column) ", w." column " - w." column " % 60000"
#define SELECT_RUNS                                                                                \
    "SELECT w.queue, w.sort_key, w.turn, min(w.due_at), min(w.id), count(*), max(w.created_at),"   \
    " max(w.not_before), max(w.retried_at), max(w.expires_at)"
// clang-format off
#define ALIKE \
    MINUTE_OF("due_at") MINUTE_OF("created_at") MINUTE_OF("not_before") MINUTE_OF("retried_at") \
    MINUTE_OF("expires_at")
// clang-format on

#define NOT_WITHDRAWN                                                                              \
    " AND NOT EXISTS (SELECT 1 FROM notify_withdrawn x WHERE x.id = w.id"                          \
    " AND x.asked_at >= coalesce(w.retried_at, 0))"

static Rows *select_runs(const Reckoning *reckoning, const char *sql, DbArgs args)
{
    g_autofree char *whole =
        g_strconcat(sql, reckoning->unswept ? NOT_WITHDRAWN : "", " GROUP BY 1, 2, 3",
                    reckoning->late_ids ? ", w.id" : ALIKE, " ORDER BY 1, 2, 3, 4, 5", NULL);
    return db_query(reckoning->db, whole, args);
}

/* Adds the lane that begins at the current row, and moves past it. Says whether a row follows. */
static bool add_lane(const Reckoning *reckoning, Limit *limit, Rows *rows)
{
    const char *queue = rows_text(rows, 0), *turn = rows_text(rows, 2);
    int64_t sort_key = rows_integer(rows, 1);
    g_auto(GStrv) parts = queue_parts(queue);
    const Event *event = limit ? config_event(reckoning->config, parts[0]) : NULL;
    Lane *lane = NULL;
    if (event) {
        lane = g_new0(Lane, 1);
        lane->priority = sort_key == SORT_KEY_ZERO ? 0 : sort_key ? -sort_key : event->priority;
        lane->runs = g_array_new(false, false, sizeof(Run));
        g_queue_push_tail(&limit->lanes, lane);
        limit->forecast.oldest = MIN(limit->forecast.oldest, rows_integer(rows, 3));
    }
    bool more = true;
    for (; more && g_str_equal(queue, rows_text(rows, 0)) && sort_key == rows_integer(rows, 1) &&
           g_str_equal(turn, rows_text(rows, 2));
         more = rows_next(rows)) {
        /* Of an event that has digests, only those reach a limit. */
        Intent latest = {.created_at = rows_integer(rows, 6),
                         .not_before = rows_integer(rows, 7),
                         .retried_at = rows_integer(rows, 8),
                         .expires_at = rows_integer(rows, 9),
                         .members = 1};
        Run run = {rows_integer(rows, 4), rows_integer(rows, 5),
                   event ? plan_deadline(event, &latest) : 0};
        if (lane && run.deadline > reckoning->now)
            g_array_append_val(lane->runs, run);
    }
    return more;
}

static void add_held(Reckoning *reckoning)
{
    g_autoptr(Rows) rows =
        select_runs(reckoning,
                    SELECT_RUNS ", min(h.reason), min(h.cause), min(h.opens_at)"
                                " FROM notify_holds h CROSS JOIN notify_work w"
                                " WHERE w.queue = h.name AND h.reason IN ('rate', 'per_recipient')",
                    DB_NO_ARGS);
    for (bool more = rows_next(rows); more;) {
        Reason reason = REASON_RATE;
        reason_parse(rows_text(rows, 10), &reason);
        more = add_lane(reckoning,
                        find_limit(reckoning, reason, rows_text(rows, 11), rows_integer(rows, 12)),
                        rows);
    }
}

static void add_due(Reckoning *reckoning, const char *queue)
{
    g_auto(GStrv) parts = queue_parts(queue);
    const Event *event = config_event(reckoning->config, parts[0]);
    const Route *route =
        event && !event->digest ? event_sole_route(reckoning->config, event, parts[1]) : NULL;
    if (!route || !route->rate.count)
        return;
    Limit *limit = g_tree_lookup(reckoning->limits, route->id);
    if (!limit)
        limit = find_limit(reckoning, REASON_RATE, route->id, 0);
    g_autoptr(Rows) rows = select_runs(
        reckoning, SELECT_RUNS " FROM notify_work w WHERE w.queue = ?", DB_ARGS(DB_STR(queue)));
    for (bool more = rows_next(rows); more;)
        more = add_lane(reckoning, limit, rows);
}

/* Gives the lane one turn, after passing over what is late by then. False if it has none left. */
static bool serve_lane(Limit *limit, Lane *lane, GArray *late_ids)
{
    Forecast *forecast = &limit->forecast;
    const Route *route = forecast->route;
    const Rates *rates = forecast->reason == REASON_RATE ? &route->rate : &route->per_recipient;
    for (; lane->next < lane->runs->len; lane->next++) {
        Run *run = &g_array_index(lane->runs, Run, lane->next);
        if (forecast->waiting - forecast->late <
            limit_capacity(rates, run->deadline - limit->from)) {
            forecast->waiting++;
            lane->next += --run->count == 0;
            return true;
        }
        forecast->waiting += run->count;
        forecast->late += run->count;
        if (late_ids)
            g_array_append_val(late_ids, run->first_id);
    }
    return false;
}

/* Empties the lanes as notify-claim would: the most urgent first, and equals in turns. */
static void serve_lanes(Limit *limit, GArray *late_ids)
{
    GQueue *lanes = &limit->lanes, round = G_QUEUE_INIT;
    g_queue_sort(lanes, by_priority, NULL);
    while (lanes->length || round.length) {
        while (lanes->length &&
               (!round.length || !by_priority(round.head->data, lanes->head->data, NULL)))
            g_queue_push_tail(&round, g_queue_pop_head(lanes));
        Lane *lane = g_queue_pop_head(&round);
        if (serve_lane(limit, lane, late_ids))
            g_queue_push_tail(&round, lane);
        else
            lane_free(lane);
    }
}

GArray *ledger_forecast(Ledger *ledger, const Config *config, Millis now, GArray *late_ids)
{
    g_autoptr(GTree) limits = g_tree_new_full(by_scope, NULL, g_free, g_free);
    Reckoning reckoning = {
        ledger->db,
        config,
        now,
        late_ids,
        limits,
        db_query_integer(ledger->db, "SELECT 1 FROM notify_requests WHERE due_at <= 1 LIMIT 1",
                         DB_NO_ARGS)};
    add_held(&reckoning);
    for (g_autofree char *queue = g_strdup(QUEUE_DUE); due_queue_next(ledger->db, &queue);)
        add_due(&reckoning, queue);
    GArray *forecasts = g_array_new(false, false, sizeof(Forecast));
    for (GTreeNode *node = g_tree_node_first(limits); node; node = g_tree_node_next(node)) {
        Limit *limit = g_tree_node_value(node);
        serve_lanes(limit, late_ids);
        g_array_append_val(forecasts, limit->forecast);
    }
    return forecasts;
}
