#include "ledger/lanes.h"

#include "ledger/internal.h"

char *lane_of_event(const char *event)
{
    enum { LONGEST = 200 }; /* characters, as in the enqueue triggers */
    g_autofree char *valid = g_utf8_make_valid(event, -1);
    if (g_utf8_strlen(valid, -1) > LONGEST)
        *g_utf8_offset_to_pointer(valid, LONGEST) = '\0';
    return g_strconcat(LANE_EVENT, valid, NULL);
}

static Place pending_place(const Intent *intent)
{
    Place place = {.rank = -intent->priority, .due_at = intent->next_at};
    if (intent->held_for)
        place.lane = g_strconcat(LANE_ROUTE, intent->held_for, NULL);
    else if (intent->reason == REASON_QUERY_FAILED)
        place.lane = g_strdup(LANE_QUERY);
    else
        place.lane = lane_of_event(intent->key.event);
    if (intent->held_for || intent->deadline < intent->next_at)
        place.wake_at = intent->deadline;
    return place;
}

Place lane_place(const Intent *intent)
{
    if (intent->state == STATE_CLAIMED || intent_open_attempt(intent))
        return (Place){.lane = g_strdup(LANE_LEASED), .due_at = intent->lease_until};
    if (intent->state == STATE_PENDING)
        return pending_place(intent);
    if (intent->state == STATE_REVIEW)
        return (Place){.lane = g_strdup(LANE_REVIEW), .due_at = intent->changed_at};
    if (intent->troubled)
        return (Place){.lane = g_strdup(LANE_TROUBLED), .due_at = intent->changed_at};
    if (intent->confirm_by)
        return (Place){.lane = g_strdup(LANE_WATCHED), .due_at = intent->confirm_by};
    return (Place){0};
}

const char *lane_route(const char *lane)
{
    return g_str_has_prefix(lane, LANE_ROUTE) ? lane + strlen(LANE_ROUTE) : NULL;
}

bool lane_pending(const char *lane)
{
    return g_str_equal(lane, LANE_QUERY) || g_str_has_prefix(lane, LANE_EVENT) || lane_route(lane);
}

static void place_clear(void *place)
{
    g_free(((Place *)place)->lane);
}

GArray *lanes_heads(Ledger *ledger, Millis now)
{
    /* One index seek for each head. */
    g_autoptr(Rows) rows = db_query(
        ledger->db,
        "WITH RECURSIVE head (id, earlier_lane, due) AS ("
        " SELECT id, queue, 0 FROM (SELECT id, queue FROM notify_work WHERE queue IS NOT NULL"
        "   ORDER BY queue, sort_key, due_at LIMIT 1) AS first"
        " UNION ALL SELECT COALESCE("
        "  (SELECT id FROM notify_work n WHERE n.queue = w.queue AND n.sort_key > w.sort_key"
        "   AND (head.earlier_lane <> w.queue OR head.due < 8) ORDER BY n.sort_key, n.due_at LIMIT "
        "1),"
        "  (SELECT id FROM notify_work n WHERE n.queue > w.queue"
        "   ORDER BY n.queue, n.sort_key, n.due_at LIMIT 1)),"
        "  w.queue, CASE WHEN head.earlier_lane = w.queue THEN head.due ELSE 0 END"
        "   + CASE WHEN w.due_at <= ? THEN 1 ELSE 0 END"
        " FROM head CROSS JOIN notify_work w WHERE w.id = head.id)"
        " SELECT w.queue, w.sort_key, w.due_at FROM head CROSS JOIN notify_work w WHERE w.id = "
        "head.id",
        DB_ARGS(DB_INT(now)));
    GArray *heads = g_array_new(false, false, sizeof(Place));
    g_array_set_clear_func(heads, place_clear);
    while (rows_next(rows)) {
        Place head = {.lane = g_strdup(rows_text(rows, 0)),
                      .rank = rows_integer(rows, 1),
                      .due_at = rows_integer(rows, 2)};
        g_array_append_val(heads, head);
    }
    return heads;
}

Millis lanes_first_wake(Ledger *ledger)
{
    g_autoptr(Rows) rows = db_query(
        ledger->db, "SELECT wake_at FROM notify_work WHERE wake_at IS NOT NULL ORDER BY 1 LIMIT 1",
        DB_NO_ARGS);
    return rows_next(rows) ? rows_integer(rows, 0) : NEVER;
}

#define IN_LANE                                                                                    \
    "SELECT id, due_at FROM notify_work w WHERE queue = ? AND sort_key = ? AND due_at <= ?"
#define WOKEN "SELECT id, wake_at FROM notify_work w WHERE wake_at <= ?"
#define FILTERED                                                                                   \
    " AND (SELECT event = COALESCE(?, event) AND tenant = COALESCE(?, tenant)"                     \
    " FROM notify_keys k WHERE k.id = w.id)"
#define BY_DUE " ORDER BY due_at, id LIMIT ?"
#define BY_WAKE " ORDER BY wake_at LIMIT ?"

int64_t lanes_take(Ledger *ledger, const Place *from, const LaneFilter *filter, int64_t limit,
                   bool lock, GArray *entries)
{
    /* By lane or not, by filter or not. */
    static const char *const queries[2][2] = {{WOKEN BY_WAKE, WOKEN FILTERED BY_WAKE},
                                              {IN_LANE BY_DUE, IN_LANE FILTERED BY_DUE}};
    bool filtered = filter->event || filter->tenant;
    DbValue values[6];
    size_t count = 0;
    if (from->lane) {
        values[count++] = DB_STR(from->lane);
        values[count++] = DB_INT(from->rank);
    }
    values[count++] = DB_INT(from->due_at);
    if (filtered) {
        values[count++] = DB_STR(filter->event);
        values[count++] = DB_STR(filter->tenant);
    }
    values[count++] = DB_INT(limit);
    g_autoptr(Rows) rows =
        db_select(ledger->db, &(DbSelect){queries[from->lane != NULL][filtered],
                                          {values, count},
                                          .lock = lock ? DB_SKIP_LOCKED : DB_UNLOCKED});
    while (rows_next(rows)) {
        LaneEntry entry = {rows_integer(rows, 0), rows_integer(rows, 1)};
        g_array_append_val(entries, entry);
    }
    return (int64_t)rows_count(rows);
}
