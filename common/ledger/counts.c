#include "ledger/counts.h"

#include "base/progress.h"
#include "ledger/internal.h"
#include "ledger/queues.h"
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
                      " WHERE queue = 'troubled' AND sort_key = 0 AND turn = ''"
                      " AND due_at >= ? GROUP BY 2, 3",
                      DB_ARGS(DB_INT(since))));
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

/* The intents, due by `until`, of the queues from `first` up to but without `end`. */
static Backlog queues_backlog(Ledger *ledger, const char *first, const char *end, Millis until)
{
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT count(*), min(due_at) FROM notify_work"
                                    " WHERE queue >= ? AND queue < ? AND due_at <= ?",
                                    DB_ARGS(DB_STR(first), DB_STR(end), DB_INT(until)));
    return rows_next(rows) ? (Backlog){rows_integer(rows, 0), rows_integer(rows, 1)} : (Backlog){0};
}

/* Those of one of the queues that have neither priorities nor turns. */
static Backlog backlog(Ledger *ledger, const char *queue, Millis until)
{
    g_autoptr(Rows) rows =
        db_query(ledger->db,
                 "SELECT count(*), min(due_at) FROM notify_work"
                 " WHERE queue = ? AND sort_key = 0 AND turn = '' AND due_at <= ?",
                 DB_ARGS(DB_STR(queue), DB_INT(until)));
    return rows_next(rows) ? (Backlog){rows_integer(rows, 0), rows_integer(rows, 1)} : (Backlog){0};
}

static void paused_route_clear(void *route)
{
    g_free(((PausedRoute *)route)->id);
}

static void merge(Backlog *total, Backlog part)
{
    if (part.count && (!total->count || part.oldest < total->oldest))
        total->oldest = part.oldest;
    total->count += part.count;
}

/* What a pause explains is not late, and nothing in a hold was due before the hold opened. */
static void add_holds(Counts *counts, Ledger *ledger, GHashTable *paused_by_key)
{
    Millis late = counts->now - counts->max_age;
    g_autoptr(Rows) rows = db_query(
        ledger->db,
        "SELECT h.name, h.reason, h.cause, h.opens_at, count(*), min(w.due_at), min(w.created_at),"
        " count(CASE WHEN w.due_at <= ? THEN 1 END)"
        " FROM notify_holds h CROSS JOIN notify_work w WHERE w.queue = h.name GROUP BY 1, 2, 3, 4",
        DB_ARGS(DB_INT(late)));
    while (rows_next(rows)) {
        const char *name = rows_text(rows, 0) + strlen(QUEUE_HOLD);
        g_autofree char *event = g_strndup(name, strcspn(name, "\t"));
        PausedRoute *paused = g_str_equal(rows_text(rows, 1), reason_word(REASON_ROUTE_PAUSED))
                                  ? pauses_find(paused_by_key, rows_text(rows, 2), event)
                                  : NULL;
        Backlog all = {rows_integer(rows, 4), MAX(rows_integer(rows, 5), rows_integer(rows, 3))};
        if (paused) {
            /* A probe moves due_at on, which would make a long outage seem new. */
            all.oldest =
                MIN(rows_integer(rows, 5), MAX(rows_integer(rows, 6), paused->status.paused_at));
            merge(&paused->waiting, all);
        } else if (all.oldest <= late) {
            merge(&counts->late, (Backlog){rows_integer(rows, 7), all.oldest});
        }
        if (all.oldest <= counts->now)
            merge(&counts->due, all);
    }
}

Counts counts_take(Ledger *ledger, Millis now, Millis since, Millis max_age)
{
    Counts counts = {
        .now = now,
        .since = since,
        .max_age = max_age,
        .due = queues_backlog(ledger, QUEUE_DUE, QUEUE_DUE_END, NEVER),
        .late = queues_backlog(ledger, QUEUE_DUE, QUEUE_DUE_END, now - max_age),
        .abandoned = backlog(ledger, QUEUE_LEASED, now - max_age),
        .review = backlog(ledger, QUEUE_REVIEW, NEVER),
        .overdue = backlog(ledger, QUEUE_WATCHED, now),
        .troubled = tally_troubled(ledger, since),
        .paused = g_array_new(false, false, sizeof(PausedRoute)),
        .unmatched = db_query_integer(ledger->db, "SELECT count(*) FROM notify_strays", DB_NO_ARGS),
    };
    merge(&counts.due, backlog(ledger, QUEUE_LATER, now));
    merge(&counts.late, backlog(ledger, QUEUE_LATER, now - max_age));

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
    return counts;
}

void counts_clear(Counts *counts)
{
    g_ptr_array_unref(counts->troubled);
    g_array_unref(counts->paused);
}
