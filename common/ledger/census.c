#include "ledger/census.h"

#include "base/output.h"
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
GPtrArray *census_all(Ledger *ledger)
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

GPtrArray *census_troubled(Ledger *ledger, Millis since)
{
    GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) known = g_hash_table_new(tally_hash, tally_equal);
    add_rows(tallies, known,
             db_query(ledger->db,
                      "SELECT '', state, reason, NULL, count(*) FROM notify_work"
                      " WHERE lane = 'troubled' AND rank = 0 AND due_at >= ? GROUP BY 2, 3",
                      DB_ARGS(DB_INT(since))));
    g_ptr_array_sort(tallies, by_weight);
    return tallies;
}

Backlog census_lane(Ledger *ledger, const char *lane, int64_t rank, Millis until)
{
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT count(*), min(due_at) FROM notify_work"
                                    " WHERE lane = ? AND rank = ? AND due_at <= ?",
                                    DB_ARGS(DB_STR(lane), DB_INT(rank), DB_INT(until)));
    if (!rows_next(rows))
        return (Backlog){0};
    return (Backlog){rows_integer(rows, 0), rows_integer(rows, 1)};
}

Millis census_lane_start(Ledger *ledger, const char *lane, int64_t rank)
{
    g_autoptr(Rows) rows =
        db_query(ledger->db,
                 "SELECT min(CASE WHEN not_before > queued THEN not_before ELSE queued END) FROM"
                 " (SELECT not_before, CASE WHEN renewed_at > 0 THEN renewed_at ELSE created_at "
                 "END AS queued"
                 "  FROM notify_work WHERE lane = ? AND rank = ?) waiting",
                 DB_ARGS(DB_STR(lane), DB_INT(rank)));
    return rows_next(rows) ? rows_integer(rows, 0) : 0;
}

int64_t census_strays(Ledger *ledger)
{
    g_autoptr(Rows) rows = db_query(ledger->db, "SELECT count(*) FROM notify_strays", DB_NO_ARGS);
    return rows_next(rows) ? rows_integer(rows, 0) : 0;
}

void census_outcomes(Ledger *ledger, const int64_t *ids, size_t count,
                     int64_t counts[OUTCOME_UNKNOWN + 1])
{
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_INT(ids[i]);
    g_autoptr(Rows) rows = db_query_any(
        ledger->db,
        "SELECT outcome, count(*) FROM notify_attempt_log WHERE intent_id = ANY(?) GROUP BY 1",
        (DbArgs){keys, count});
    for (Outcome outcome; rows_next(rows);)
        if (outcome_parse(rows_text(rows, 0), &outcome))
            counts[outcome] += rows_integer(rows, 1);
}
