#include "ledger/counts.h"

#include "base/progress.h"
#include "config/endpoint.h"
#include "ledger/expiring.h"
#include "ledger/internal.h"
#include "ledger/queues.h"
#include "ledger/search.h"
#include "policy/words.h"

enum {
    BOUNCE_SAMPLE = 200, /* of a route's accepted intents, */
    BOUNCE_REACH = 5000, /* found within so many ids */
    FEWEST_BOUNCES = 10, /* that are worth a sample */
};

#define ROUTE_OF_A "coalesce(a.site || '/', '') || a.route"
#define LAST_ATTEMPT_A                                                                             \
    " CROSS JOIN notify_attempt_log a WHERE a.intent_id = w.id AND a.n = w.attempts"

/* When w became due. An attempt that came to nothing moves due_at on, but not this. */
#define FIRST_DUE                                                                                  \
    "CASE WHEN w.attempts > w.retried_after THEN (SELECT a.started_at FROM notify_attempt_log a"   \
    " WHERE a.intent_id = w.id AND a.n = w.retried_after + 1) ELSE w.due_at END"

static void tally_free(void *tally)
{
    g_free(((Tally *)tally)->event);
    g_free(tally);
}

static guint tally_hash(const void *data)
{
    const Tally *tally = data;
    return g_str_hash(tally->event) + (tally->state << 8U) + tally->reason;
}

static int by_kind(const Tally *a, const Tally *b)
{
    int order = strcmp(a->event, b->event);
    if (!order)
        order = (int)a->state - (int)b->state;
    if (!order)
        order = (int)a->reason - (int)b->reason;
    return order ? order : (int)a->delivery - (int)b->delivery;
}

static gboolean tally_equal(const void *a, const void *b)
{
    return by_kind(a, b) == 0;
}

static int by_weight(const void *first, const void *second)
{
    const Tally *a = *(Tally *const *)first;
    const Tally *b = *(Tally *const *)second;
    if (a->state == b->state && a->count != b->count && g_str_equal(a->event, b->event))
        return a->count < b->count ? 1 : -1;
    return by_kind(a, b);
}

/* A Tally's `count` and `barred`, at the time ?1. */
#define COUNTS                                                                                     \
    "count(*), count(CASE WHEN w.pruned = 1 OR w.copies_max > 0 OR w.expires_at <= ?1 THEN 1 END)"

/* Takes rows of event, state, reason, delivery, count and barred. Returns the sum of the counts. */
static int64_t add_rows(GPtrArray *tallies, GHashTable *known, Rows *result)
{
    g_autoptr(Rows) rows = result;
    int64_t total = 0;
    while (rows_next(rows)) {
        Tally kind = {.event = (char *)rows_text(rows, 0)};
        state_parse(rows_text(rows, 1), &kind.state);
        reason_parse(rows_text(rows, 2), &kind.reason);
        delivery_parse(rows_text(rows, 3), &kind.delivery);
        Tally *tally = g_hash_table_lookup(known, &kind);
        if (!tally) {
            tally = g_memdup2(&kind, sizeof kind);
            tally->event = g_strdup(kind.event);
            g_ptr_array_add(tallies, tally);
            g_hash_table_add(known, tally);
        }
        tally->count += rows_integer(rows, 4);
        tally->barred += rows_integer(rows, 5);
        total += rows_integer(rows, 4);
    }
    return total;
}

/* In stretches, since without WAL a long read would hold up the application's writes. */
GPtrArray *counts_tallies(Ledger *ledger, Millis now)
{
    GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) known = g_hash_table_new(tally_hash, tally_equal);
    int64_t total = 0;
    for (int64_t after = 0, end; (end = search_stretch_end(ledger, after)); after = end) {
        total += add_rows(
            tallies, known,
            db_query(
                ledger->db,
                "SELECT k.event, w.state, w.reason, w.delivery, " COUNTS
                " FROM notify_keys k JOIN notify_work w ON w.id = k.id"
                " WHERE k.id > ?2 AND k.id <= ?3 AND w.id > ?2 AND w.id <= ?3 GROUP BY 1, 2, 3, 4",
                DB_ARGS(DB_INT(now), DB_INT(after), DB_INT(end))));
        progress_show("intents", total);
    }
    progress_clear();
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

static GPtrArray *tally_troubled(Ledger *ledger, Millis now, Millis since)
{
    GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) known = g_hash_table_new(tally_hash, tally_equal);
    add_rows(tallies, known,
             db_query(ledger->db,
                      "SELECT '', state, reason, NULL, " COUNTS " FROM notify_work w"
                      " WHERE queue = '" QUEUE_TROUBLED "' AND sort_key = 0 AND turn = ''"
                      " AND due_at >= ?2 GROUP BY 2, 3",
                      DB_ARGS(DB_INT(now), DB_INT(since))));
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

static Backlog read_backlog(Rows *result)
{
    g_autoptr(Rows) rows = result;
    return rows_next(rows) ? (Backlog){rows_integer(rows, 0), rows_integer(rows, 1)} : (Backlog){0};
}

/* Counts those that pass a condition on w, and first became due by ?1. */
#define FIRST_DUE_WHERE(condition)                                                                 \
    "SELECT count(*), min(at) FROM (SELECT " FIRST_DUE " AS at FROM notify_work w"                 \
    " WHERE " condition ") waiting WHERE at <= ?1"
#define IN_DUE "w.queue >= '" QUEUE_DUE "' AND w.queue < '" QUEUE_DUE_END "'"
#define IN_LATER "w.queue = '" QUEUE_LATER "' AND w.sort_key = 0 AND w.turn = ''"

static void merge(Backlog *total, Backlog part)
{
    if (part.count && (!total->count || part.oldest < total->oldest))
        total->oldest = part.oldest;
    total->count += part.count;
}

static Backlog due_since(Ledger *ledger, Millis until, Millis now)
{
    Backlog total =
        read_backlog(db_query(ledger->db, FIRST_DUE_WHERE(IN_DUE), DB_ARGS(DB_INT(until))));
    merge(&total, read_backlog(db_query(ledger->db, FIRST_DUE_WHERE(IN_LATER " AND w.due_at <= ?2"),
                                        DB_ARGS(DB_INT(until), DB_INT(now)))));
    return total;
}

/* Those of one of the queues that have neither priorities nor turns. */
static Backlog backlog(Ledger *ledger, const char *queue, Millis until)
{
    return read_backlog(db_query(ledger->db,
                                 "SELECT count(*), min(due_at) FROM notify_work"
                                 " WHERE queue = ? AND sort_key = 0 AND turn = '' AND due_at <= ?",
                                 DB_ARGS(DB_STR(queue), DB_INT(until))));
}

static void paused_route_clear(void *route)
{
    g_free(((PausedRoute *)route)->id);
}

static void cause_clear(void *cause)
{
    g_free(((Cause *)cause)->name);
    g_free(((Cause *)cause)->why);
}

static GArray *causes_new(void)
{
    GArray *causes = g_array_new(false, false, sizeof(Cause));
    g_array_set_clear_func(causes, cause_clear);
    return causes;
}

/* Copies the strings. It joins an earlier one that has the same reason, name and why. */
static void causes_add(GArray *causes, Cause cause)
{
    for (guint i = causes->len; i-- > 0;) {
        Cause *known = &g_array_index(causes, Cause, i);
        if (known->reason == cause.reason && g_str_equal(known->name, cause.name) &&
            !g_strcmp0(known->why, cause.why)) {
            merge(&known->backlog, cause.backlog);
            known->among += cause.among;
            return;
        }
    }
    cause.name = g_strdup(cause.name);
    cause.why = g_strdup(cause.why);
    g_array_append_val(causes, cause);
}

/* What a pause or a fault explains is not late, and nothing is due before its hold opens. */
static void add_holds(Counts *counts, Ledger *ledger, GHashTable *paused_by_key)
{
    Millis late = counts->now - counts->max_age;
    g_autoptr(Rows) rows = db_query(
        ledger->db,
        "SELECT h.name, h.reason, h.cause, h.opens_at, count(*), min(w.due_at), min(w.created_at),"
        " count(CASE WHEN w.due_at <= ? THEN 1 END), h.why, h.since,"
        " min(CASE WHEN w.not_before > w.created_at THEN w.not_before ELSE w.created_at END)"
        " FROM notify_holds h CROSS JOIN notify_work w WHERE w.queue = h.name"
        " GROUP BY 1, 2, 3, 4, 9, 10 ORDER BY 2, 1",
        DB_ARGS(DB_INT(late)));
    while (rows_next(rows)) {
        const char *name = rows_text(rows, 0) + strlen(QUEUE_HOLD);
        g_autofree char *event = g_strndup(name, strcspn(name, "\t"));
        Reason reason = REASON_NONE;
        reason_parse(rows_text(rows, 1), &reason);
        Millis opens_at = rows_integer(rows, 3);
        counts->limited |= reason == REASON_RATE || reason == REASON_PER_RECIPIENT;
        PausedRoute *paused = reason == REASON_ROUTE_PAUSED
                                  ? pauses_find(paused_by_key, rows_text(rows, 2), event)
                                  : NULL;
        Backlog all = {rows_integer(rows, 4), MAX(rows_integer(rows, 5), opens_at)};
        if (paused) {
            /* A probe moves due_at on, which would make a long outage seem new. */
            all.oldest =
                MIN(rows_integer(rows, 5), MAX(rows_integer(rows, 6), paused->status.paused_at));
            merge(&paused->waiting, all);
        } else if (reason != REASON_ROUTE_PAUSED &&
                   (opens_at == HOLD_POLLED || opens_at == NEVER)) {
            /* A hold is made anew when all its intents are tried at once, so a file's lateness
             * goes by the intent alone. */
            Millis since = reason == REASON_NO_ATTACHMENT ? 0 : rows_integer(rows, 9);
            all.oldest = MIN(rows_integer(rows, 5), MAX(rows_integer(rows, 10), since));
            causes_add(counts->held,
                       (Cause){reason, event, (char *)rows_text(rows, 8), .backlog = all});
        } else if (all.oldest <= late) {
            merge(&counts->late, (Backlog){rows_integer(rows, 7), all.oldest});
        }
        if (all.oldest <= counts->now)
            merge(&counts->due, all);
    }
}

static GArray *sample_bounces(Db *db, Millis since)
{
    GArray *bounces = causes_new();
    g_autoptr(Rows) routes = db_query(
        db,
        "SELECT " ROUTE_OF_A ", max(w.id), count(*), min(w.created_at)"
        " FROM notify_work w" LAST_ATTEMPT_A " AND w.queue IN ('" QUEUE_BOUNCED "', '" QUEUE_WATCHED
        "') AND w.sort_key = 0"
        " AND w.turn = '' AND w.due_at >= ? AND w.delivery = 'bounced' GROUP BY 1 ORDER BY 1",
        DB_ARGS(DB_INT(since)));
    while (rows_next(routes)) {
        if (rows_integer(routes, 2) < FEWEST_BOUNCES)
            continue;
        int64_t last = rows_integer(routes, 1);
        g_autoptr(Rows) sample =
            db_query(db,
                     "SELECT count(CASE WHEN delivery = 'bounced' THEN queue END), count(*)"
                     " FROM (SELECT w.delivery, w.queue FROM notify_work w" LAST_ATTEMPT_A
                     " AND w.id > ? AND w.id <= ? AND w.state = 'accepted' AND " ROUTE_OF_A " = ?"
                     " ORDER BY w.id DESC LIMIT ?) latest",
                     DB_ARGS(DB_INT(last - BOUNCE_REACH), DB_INT(last),
                             DB_STR(rows_text(routes, 0)), DB_INT(BOUNCE_SAMPLE)));
        if (rows_next(sample) && rows_integer(sample, 0) >= FEWEST_BOUNCES)
            causes_add(bounces,
                       (Cause){.name = (char *)rows_text(routes, 0),
                               .backlog = {rows_integer(sample, 0), rows_integer(routes, 3)},
                               .among = rows_integer(sample, 1)});
    }
    return bounces;
}

static GArray *read_fallbacks(Db *db, Millis since)
{
    GArray *fallbacks = causes_new();
    g_autoptr(Rows) rows = db_query(
        db,
        "SELECT site, why, attempts, first_at FROM notify_fallbacks WHERE last_at >= ? ORDER BY 1",
        DB_ARGS(DB_INT(since)));
    while (rows_next(rows))
        causes_add(fallbacks, (Cause){.name = (char *)rows_text(rows, 0),
                                      .why = (char *)rows_text(rows, 1),
                                      .backlog = {rows_integer(rows, 2), rows_integer(rows, 3)}});
    return fallbacks;
}

/* A doubt is a customer's if the last attempt went to their endpoint, and we saw it to its end. */
static void add_reviews(Counts *counts, Ledger *ledger)
{
    g_autoptr(Rows) rows = db_query(
        ledger->db,
        "SELECT a.route, count(*), min(w.due_at) FROM notify_work w LEFT JOIN notify_attempt_log a"
        " ON a.intent_id = w.id AND a.n = w.attempts AND a.lapsed = 0 AND w.reason <> 'adopted'"
        " WHERE w.queue = '" QUEUE_REVIEW "' GROUP BY a.route",
        DB_NO_ARGS);
    while (rows_next(rows)) {
        const char *name = rows_text(rows, 0);
        const Route *route = name ? config_route(ledger->config, name) : NULL;
        merge(route && endpoint_query(route) ? &counts->customers_review : &counts->review,
              (Backlog){rows_integer(rows, 1), rows_integer(rows, 2)});
    }
}

Counts counts_take(Ledger *ledger, Millis now, Millis since, Millis troubled_since, Millis max_age)
{
    Counts counts = {
        .now = now,
        .since = since,
        .troubled_since = troubled_since,
        .max_age = max_age,
        .due = due_since(ledger, NEVER, now),
        .late = due_since(ledger, now - max_age, now),
        .put_off = read_backlog(db_query(
            ledger->db, FIRST_DUE_WHERE(IN_LATER " AND w.due_at > ?2 AND w.reason = 'deferred'"),
            DB_ARGS(DB_INT(now - max_age), DB_INT(now)))),
        .held = causes_new(),
        .bounces = sample_bounces(ledger->db, since),
        .fallbacks = read_fallbacks(ledger->db, since),
        .abandoned = backlog(ledger, QUEUE_LEASED, now - max_age),
        .overdue = backlog(ledger, QUEUE_WATCHED, now),
        .troubled = tally_troubled(ledger, now, troubled_since),
        .paused = g_array_new(false, false, sizeof(PausedRoute)),
        .unmatched = db_query_integer(ledger->db, "SELECT count(*) FROM notify_strays", DB_NO_ARGS),
    };

    g_autoptr(GHashTable) pauses = ledger_read_pauses(ledger);
    g_autofree const char **keys = table_names(pauses);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    g_array_set_clear_func(counts.paused, paused_route_clear);
    g_array_set_size(counts.paused, g_hash_table_size(pauses));
    for (guint i = 0; i < counts.paused->len; i++) {
        PausedRoute *route = &g_array_index(counts.paused, PausedRoute, i);
        *route = (PausedRoute){g_strdup(keys[i]),
                               .status = *(RouteStatus *)g_hash_table_lookup(pauses, keys[i])};
        g_hash_table_insert(by_key, route->id, route);
    }
    add_holds(&counts, ledger, by_key);
    add_reviews(&counts, ledger);
    return counts;
}

GHashTable *counts_pauses(const Counts *counts)
{
    GHashTable *pauses = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < counts->paused->len; i++) {
        PausedRoute *route = &g_array_index(counts->paused, PausedRoute, i);
        g_hash_table_insert(pauses, route->id, &route->status);
    }
    return pauses;
}

void counts_clear(Counts *counts)
{
    g_ptr_array_unref(counts->troubled);
    g_array_unref(counts->paused);
    g_array_unref(counts->held);
    g_array_unref(counts->bounces);
    g_array_unref(counts->fallbacks);
}

GArray *counts_doomed(Ledger *ledger, const Config *config, Millis now)
{
    GArray *doomed = causes_new();
    g_autoptr(GArray) forecasts = ledger_forecast(ledger, config, now, NULL);
    for (guint i = 0; i < forecasts->len; i++) {
        const Forecast *forecast = &g_array_index(forecasts, Forecast, i);
        if (forecast->late)
            causes_add(doomed, (Cause){forecast->reason, forecast->route->id,
                                       .backlog = {forecast->late, forecast->oldest},
                                       .among = forecast->waiting});
    }
    return doomed;
}
