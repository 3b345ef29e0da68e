#include "ledger/summaries.h"

#include "ledger/internal.h"
#include "policy/words.h"

enum { DENSE = 4 }; /* a range this many times longer than a list of ids is still read faster */

/* Rows in order of their first column, an intent's id. */
typedef struct {
    Rows *rows;
    int64_t id; /* of the row that is ready; INT64_MAX at the end */
    bool taken;
} Cursor;

static void cursor_clear(Cursor *cursor)
{
    rows_free(cursor->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cursor, cursor_clear)

/* `sql` ends with the column of ids. The cursor may also have rows of other intents. */
static Cursor cursor_open(Db *db, const char *sql, const GArray *ids, const char *rest)
{
    int64_t first = g_array_index(ids, int64_t, 0),
            last = g_array_index(ids, int64_t, ids->len - 1);
    if (last - first < DENSE * (int64_t)ids->len) {
        g_autofree char *range = g_strconcat(sql, " BETWEEN ? AND ? ", rest, NULL);
        return (Cursor){.rows = db_query(db, range, DB_ARGS(DB_INT(first), DB_INT(last)))};
    }
    g_autofree DbValue *keys = g_new(DbValue, ids->len);
    for (guint i = 0; i < ids->len; i++)
        keys[i] = DB_INT(g_array_index(ids, int64_t, i));
    return (Cursor){.rows = db_query_in(db, sql, (DbArgs){keys, ids->len}, rest)};
}

/* The next row of this intent, or NULL. Ask in order of id. */
static Rows *cursor_next(Cursor *cursor, int64_t id)
{
    while (cursor->taken || cursor->id < id) {
        cursor->id = rows_next(cursor->rows) ? rows_integer(cursor->rows, 0) : INT64_MAX;
        cursor->taken = false;
    }
    cursor->taken = cursor->id == id;
    return cursor->taken ? cursor->rows : NULL;
}

/* They are not joined, since PostgreSQL would bound only one side by a range. */
#define SELECT_KEYS "SELECT id, tenant, event FROM notify_keys WHERE id"
#define SELECT_WORK                                                                                \
    "SELECT id, state, delivery, created_at, not_before, copies_min, copies_max"                   \
    " FROM notify_work WHERE id"

static Summary read_summary(Rows *key, Rows *row)
{
    Summary summary = {
        .tenant = rows_text(key, 1),
        .event = rows_text(key, 2),
        .state = STATE_REVIEW,
        .created_at = rows_integer(row, 3),
        .due_at = MAX(rows_integer(row, 3), rows_integer(row, 4)),
        .copies_min = rows_integer(row, 5),
        .copies_max = rows_integer(row, 6),
    };
    state_parse(rows_text(row, 1), &summary.state);
    delivery_parse(rows_text(row, 2), &summary.delivery);
    return summary;
}

#define SELECT_ATTEMPTS                                                                            \
    "SELECT intent_id, n, route, site, outcome, started_at, ended_at, price, parts"                \
    " FROM notify_attempt_log WHERE intent_id"

/* It borrows its texts, so it is freed with g_free. */
static Attempt *read_attempt(Rows *row)
{
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->n = rows_integer(row, 1);
    attempt->route = (char *)rows_text(row, 2);
    attempt->site = (char *)rows_text(row, 3);
    outcome_parse(rows_text(row, 4), &attempt->verdict.outcome);
    attempt->started_at = rows_integer(row, 5);
    attempt->ended_at = rows_integer(row, 6);
    attempt->price = rows_integer(row, 7);
    attempt->verdict.parts = rows_integer(row, 8);
    return attempt;
}

#define SELECT_FACTS                                                                               \
    "SELECT intent_id, kind, attempt, outcome, parts FROM notify_facts WHERE intent_id"

static Fact *read_fact(Rows *row)
{
    Fact *fact = g_new0(Fact, 1);
    fact_parse(rows_text(row, 1), &fact->kind);
    fact->attempt = rows_integer(row, 2);
    outcome_parse(rows_text(row, 3), &fact->outcome);
    fact->parts = rows_integer(row, 4);
    return fact;
}

#define SELECT_PRUNED                                                                              \
    "SELECT intent_id, n, route, site, outcome, accepted_at, price, parts"                         \
    " FROM notify_pruned_sends WHERE intent_id"

static Send read_send(Rows *row)
{
    Send send = {
        .n = rows_integer(row, 1),
        .route = rows_text(row, 2),
        .site = rows_text(row, 3),
        .accepted_at = rows_integer(row, 5),
        .price = rows_integer(row, 6),
        .parts = rows_integer(row, 7),
    };
    outcome_parse(rows_text(row, 4), &send.outcome);
    return send;
}

void sends_keep(Db *db, const Intent *intent)
{
    g_autoptr(GArray) sends = g_array_new(false, false, sizeof(Send));
    intent_sends(intent, sends);
    for (guint i = 0; i < sends->len; i++) {
        const Send *send = &g_array_index(sends, Send, i);
        db_exec(db,
                "INSERT INTO notify_pruned_sends (intent_id, n, route, site, fingerprint, outcome,"
                " accepted_at, price, parts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                DB_ARGS(DB_INT(intent->id), DB_INT(send->n), DB_STR(send->route),
                        DB_STR(send->site), DB_STR(send->fingerprint),
                        DB_STR(outcome_word(send->outcome)), db_optional(send->accepted_at),
                        db_optional(send->price), DB_INT(send->parts)));
    }
}

static void summarize(Db *db, const GArray *ids, TakeSummary *take, void *data)
{
    /* Pruned sends are read last, so an intent that is pruned meanwhile is whole there. */
    const char *order = "ORDER BY intent_id, n";
    g_auto(Cursor) keys = cursor_open(db, SELECT_KEYS, ids, "ORDER BY id");
    g_auto(Cursor) work = cursor_open(db, SELECT_WORK, ids, "ORDER BY id");
    g_auto(Cursor) attempts = cursor_open(db, SELECT_ATTEMPTS, ids, order);
    g_auto(Cursor) facts = cursor_open(db, SELECT_FACTS, ids, order);
    g_auto(Cursor) pruned = cursor_open(db, SELECT_PRUNED, ids, order);

    g_autoptr(GPtrArray) own_attempts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) own_facts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) sends = g_array_new(false, false, sizeof(Send));
    for (guint i = 0; i < ids->len && !db_failed(db); i++) {
        int64_t id = g_array_index(ids, int64_t, i);
        Rows *key = cursor_next(&keys, id), *row = cursor_next(&work, id);
        if (!key || !row)
            continue;
        Summary summary = read_summary(key, row);
        g_ptr_array_set_size(own_attempts, 0);
        g_ptr_array_set_size(own_facts, 0);
        g_array_set_size(sends, 0);
        while ((row = cursor_next(&attempts, id)))
            g_ptr_array_add(own_attempts, read_attempt(row));
        while ((row = cursor_next(&facts, id)))
            g_ptr_array_add(own_facts, read_fact(row));
        while ((row = cursor_next(&pruned, id))) {
            Send send = read_send(row);
            g_array_append_val(sends, send);
        }
        Intent history = {
            .attempts = own_attempts, .facts = own_facts, .copies_min = summary.copies_min};
        if (!sends->len)
            intent_sends(&history, sends);
        summary.sends = sends;
        take(&summary, data);
    }
}

bool ledger_summarize(Ledger *ledger, const Filter *filter, TakeSummary *take, void *data,
                      GError **error)
{
    g_autoptr(Search) search = search_new(ledger, filter);
    for (const GArray *ids; (ids = search_next_ids(search));)
        if (ids->len)
            summarize(ledger->db, ids, take, data);
    return db_check(ledger->db, error);
}
