#include "ledger/counts.h"

#include "base/progress.h"
#include "ledger/internal.h"
#include "ledger/lanes.h"
#include "ledger/search.h"
#include "policy/words.h"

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

/* Takes rows of event, state, reason, delivery and count. Returns how many intents they hold. */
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
        total += rows_integer(rows, 4);
    }
    return total;
}

/* In stretches, since without WAL a long read would hold up the application's writes. */
GPtrArray *counts_tallies(Ledger *ledger)
{
    GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) known = g_hash_table_new(tally_hash, tally_equal);
    int64_t total = 0;
    for (int64_t after = 0, end; (end = search_stretch_end(ledger, after)); after = end) {
        total += add_rows(
            tallies, known,
            db_query(ledger->db,
                     "SELECT k.event, w.state, w.reason, w.delivery, count(*)"
                     " FROM notify_keys k JOIN notify_work w ON w.id = k.id"
                     " WHERE k.id > ? AND k.id <= ? AND w.id > ? AND w.id <= ? GROUP BY 1, 2, 3, 4",
                     DB_ARGS(DB_INT(after), DB_INT(end), DB_INT(after), DB_INT(end))));
        progress_show("intents", total);
    }
    progress_clear();
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

static GPtrArray *tally_troubled(Ledger *ledger, Millis since)
{
    GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) known = g_hash_table_new(tally_hash, tally_equal);
    add_rows(tallies, known,
             db_query(ledger->db,
                      "SELECT '', state, reason, NULL, count(*) FROM notify_work"
                      " WHERE queue = 'troubled' AND sort_key = 0 AND due_at >= ? GROUP BY 2, 3",
                      DB_ARGS(DB_INT(since))));
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

/* The intents of one rank of a lane whose due_at is no later than `until`. */
static Backlog lane_backlog(Ledger *ledger, const char *lane, int64_t rank, Millis until)
{
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT count(*), min(due_at) FROM notify_work"
                                    " WHERE queue = ? AND sort_key = ? AND due_at <= ?",
                                    DB_ARGS(DB_STR(lane), DB_INT(rank), DB_INT(until)));
    if (!rows_next(rows))
        return (Backlog){0};
    return (Backlog){rows_integer(rows, 0), rows_integer(rows, 1)};
}

/* When the first of them was enqueued, retried or past its not_before, whatever held it since. */
static Millis lane_start(Ledger *ledger, const char *lane, int64_t rank)
{
    return db_query_integer(
        ledger->db,
        "SELECT min(CASE WHEN not_before > queued THEN not_before ELSE queued END) FROM"
        " (SELECT not_before,"
        "  CASE WHEN retried_at > 0 THEN retried_at ELSE created_at END AS queued"
        "  FROM notify_work WHERE queue = ? AND sort_key = ?) waiting",
        DB_ARGS(DB_STR(lane), DB_INT(rank)));
}

static void paused_route_clear(void *route)
{
    g_free(((PausedRoute *)route)->id);
}

static GArray *paused_among(GHashTable *routes)
{
    GArray *paused = g_array_new(false, false, sizeof(PausedRoute));
    g_array_set_clear_func(paused, paused_route_clear);
    g_autofree const char **ids = table_names(routes);
    for (const char **id = ids; *id; id++) {
        const Health *health = g_hash_table_lookup(routes, *id);
        if (health->pause == PAUSE_NONE)
            continue;
        PausedRoute route = {.id = g_strdup(*id), .health = *health};
        g_array_append_val(paused, route);
    }
    return paused;
}

static PausedRoute *find_paused(const Counts *counts, const char *id)
{
    for (guint i = 0; id && i < counts->paused->len; i++)
        if (g_str_equal(g_array_index(counts->paused, PausedRoute, i).id, id))
            return &g_array_index(counts->paused, PausedRoute, i);
    return NULL;
}

static void merge(Backlog *total, Backlog part)
{
    if (part.count && (!total->count || part.oldest < total->oldest))
        total->oldest = part.oldest;
    total->count += part.count;
}

/* Nothing in the lane was due before `opened`, when its route's rate let it go. */
static Backlog due_by(Ledger *ledger, const Place *head, Millis opened, Millis time)
{
    if (head->due_at > time || opened > time)
        return (Backlog){0};
    Backlog backlog = lane_backlog(ledger, head->lane, head->rank, time);
    backlog.oldest = MAX(backlog.oldest, opened);
    return backlog;
}

static void add_lane(Counts *counts, Ledger *ledger, const Place *head, GHashTable *routes)
{
    const char *route = lane_route(head->lane);
    const Health *health = route ? g_hash_table_lookup(routes, route) : NULL;
    PausedRoute *paused = find_paused(counts, route);
    Millis opened = health && !paused ? health->throttled_until : 0;
    Backlog due = due_by(ledger, head, opened, counts->now);
    if (paused) {
        /* Each look at a paused route moves due_at on, which would make a long outage seem new. */
        Millis start = lane_start(ledger, head->lane, head->rank);
        due.oldest = MIN(due.oldest, MAX(start, paused->health.paused_at));
        merge(&paused->waiting, due);
    } else {
        merge(&counts->late, due_by(ledger, head, opened, counts->now - counts->max_age));
    }
    merge(&counts->due, due);
}

Counts counts_take(Ledger *ledger, Millis now, Millis since, Millis max_age)
{
    g_autoptr(GHashTable) routes = ledger_read_routes(ledger);
    Counts counts = {
        .now = now,
        .since = since,
        .max_age = max_age,
        .abandoned = lane_backlog(ledger, LANE_LEASED, 0, now - max_age),
        .review = lane_backlog(ledger, LANE_REVIEW, 0, NEVER),
        .overdue = lane_backlog(ledger, LANE_WATCHED, 0, now),
        .troubled = tally_troubled(ledger, since),
        .paused = paused_among(routes),
        .unmatched = db_query_integer(ledger->db, "SELECT count(*) FROM notify_strays", DB_NO_ARGS),
    };
    /* As of time 0 no rank is due, so none is left out. */
    g_autoptr(GArray) heads = lanes_heads(ledger, 0);
    for (guint i = 0; i < heads->len; i++)
        if (lane_pending(g_array_index(heads, Place, i).lane))
            add_lane(&counts, ledger, &g_array_index(heads, Place, i), routes);
    return counts;
}

void counts_clear(Counts *counts)
{
    g_ptr_array_unref(counts->troubled);
    g_array_unref(counts->paused);
}

int64_t counts_troubled(const Counts *counts, State state)
{
    int64_t count = 0;
    for (guint i = 0; i < counts->troubled->len; i++) {
        const Tally *tally = counts->troubled->pdata[i];
        count += tally->state == state ? tally->count : 0;
    }
    return count;
}

void counts_outcomes(Ledger *ledger, const int64_t *ids, size_t count,
                     int64_t counts[OUTCOME_UNKNOWN + 1])
{
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_INT(ids[i]);
    g_autoptr(Rows) rows =
        db_query_in(ledger->db, "SELECT outcome, count(*) FROM notify_attempt_log WHERE intent_id",
                    (DbArgs){keys, count}, "GROUP BY 1");
    for (Outcome outcome; rows_next(rows);)
        if (outcome_parse(rows_text(rows, 0), &outcome))
            counts[outcome] += rows_integer(rows, 1);
}
