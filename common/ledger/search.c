#include "ledger/search.h"

#include "ledger/internal.h"
#include "ledger/lanes.h"
#include "policy/words.h"

enum { STRETCH = 2000 };

#define SELECT_INTENTS                                                                             \
    "SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.priority,"        \
    " w.not_before, w.expires_at, w.template_version, w.state, w.reason, w.attempts,"              \
    " w.copies_min, w.copies_max, w.delivery, w.created_at, w.next_at, w.held_for"                 \
    " FROM notify_keys k JOIN notify_work w ON w.id = k.id WHERE "

struct Search {
    Ledger *ledger;
    const Filter *filter;
    Millis now;
    int64_t after, newest;
    GHashTable *routes;
    GPtrArray *page;
};

/* A statement under construction. */
typedef struct {
    GString *sql;
    GArray *values;
} Query;

static bool chosen(Choices choices, unsigned value)
{
    return !choices || (choices & CHOICE(value));
}

static bool same_if_wanted(const char *wanted, const char *text)
{
    return !wanted || g_strcmp0(wanted, text) == 0;
}

bool filter_admits_attempt(const Filter *filter, const Attempt *attempt)
{
    g_autofree char *id = attempt_route_id(attempt);
    return !filter->routes || g_strv_contains((const char *const *)filter->routes, id);
}

static bool admits_route(const Filter *filter, const Intent *intent)
{
    if (!filter->routes)
        return true;
    for (guint i = 0; i < intent->attempts->len; i++)
        if (filter_admits_attempt(filter, intent->attempts->pdata[i]))
            return true;
    return intent->held_for &&
           g_strv_contains((const char *const *)filter->routes, intent->held_for);
}

bool filter_admits(const Filter *filter, const Intent *intent, Millis now)
{
    return chosen(filter->states, intent->state) && chosen(filter->reasons, intent->reason) &&
           chosen(filter->deliveries, intent->delivery) &&
           same_if_wanted(filter->event, intent->key.event) &&
           same_if_wanted(filter->tenant, intent->key.tenant) &&
           same_if_wanted(filter->recipient, intent->key.recipient) &&
           same_if_wanted(filter->object, intent->key.object) &&
           same_if_wanted(filter->site, intent->site) && admits_route(filter, intent) &&
           intent->created_at >= filter->since && intent->created_at < filter->until &&
           (!filter->overdue || (intent->confirm_by && intent->confirm_by <= now)) &&
           (!filter->troubled || intent->troubled);
}

static void add(Query *query, const char *sql, DbValue value)
{
    g_string_append(query->sql, sql);
    g_array_append_val(query->values, value);
}

static void add_if_wanted(Query *query, const char *sql, const char *wanted)
{
    if (wanted)
        add(query, sql, DB_STR(wanted));
}

static void add_choice(Query *query, Choices choices, unsigned value, const char *word)
{
    if (choices & CHOICE(value))
        add(query, choices & (CHOICE(value) - 1) ? ", ?" : "?", DB_STR(word ? word : ""));
}

static void add_choices(Query *query, const Filter *filter)
{
    if (filter->states) {
        g_string_append(query->sql, " AND w.state IN (");
        for (State state = 0; filter->states >> state; state++)
            add_choice(query, filter->states, state, state_word(state));
        g_string_append_c(query->sql, ')');
    }
    if (filter->reasons) {
        g_string_append(query->sql, " AND COALESCE(w.reason, '') IN (");
        for (Reason reason = 0; filter->reasons >> reason; reason++)
            add_choice(query, filter->reasons, reason, reason_word(reason));
        g_string_append_c(query->sql, ')');
    }
    if (filter->deliveries) {
        g_string_append(query->sql, " AND COALESCE(w.delivery, '') IN (");
        for (Delivery delivery = 0; filter->deliveries >> delivery; delivery++)
            add_choice(query, filter->deliveries, delivery, delivery_word(delivery));
        g_string_append_c(query->sql, ')');
    }
}

static void add_routes(Query *query, char **routes)
{
    for (char **route = routes; *route; route++) {
        add(query, route == routes ? " AND (w.held_for = ?" : " OR w.held_for = ?", DB_STR(*route));
        add(query,
            " OR EXISTS (SELECT 1 FROM notify_attempt_log a WHERE a.intent_id = k.id"
            " AND COALESCE(a.site || '/', '') || a.route = ?)",
            DB_STR(*route));
    }
    g_string_append_c(query->sql, ')');
}

/* The || '' keeps a planner from walking an index that has already proved too long. */
static void add_filter(Query *query, const Filter *filter, Millis now)
{
    add(query, " AND w.created_at >= ?", DB_INT(filter->since));
    add(query, " AND w.created_at < ?", DB_INT(filter->until));
    add_if_wanted(query, " AND k.event = ?", filter->event);
    add_if_wanted(query, " AND k.tenant = ?", filter->tenant);
    add_if_wanted(query, " AND k.recipient = ?", filter->recipient);
    add_if_wanted(query, " AND k.object || '' = ?", filter->object);
    add_if_wanted(query, " AND w.site = ?", filter->site);
    add_choices(query, filter);
    if (filter->routes)
        add_routes(query, filter->routes);
    if (filter->overdue)
        add(query, " AND w.queue || '' = '" LANE_WATCHED "' AND w.due_at <= ?", DB_INT(now));
    if (filter->troubled)
        g_string_append(query->sql, " AND w.queue || '' = '" LANE_TROUBLED "'");
}

Millis search_next_at(const Intent *intent, GHashTable *routes)
{
    if (intent->state != STATE_PENDING)
        return 0;
    const Health *health = intent->held_for ? g_hash_table_lookup(routes, intent->held_for) : NULL;
    if (!health)
        return intent->next_at;
    Millis probe_at = health->pause == PAUSE_AUTOMATIC ? health->probe_at : 0;
    return MAX(intent->next_at, MAX(health->throttled_until, probe_at));
}

static Intent *intent_from_row(Rows *rows, GHashTable *routes)
{
    Intent *intent = intent_new();
    int column = 0;
    intent->id = rows_integer(rows, column++);
    intent->key.tenant = g_strdup(rows_text(rows, column++));
    intent->key.event = g_strdup(rows_text(rows, column++));
    intent->key.object = g_strdup(rows_text(rows, column++));
    intent->key.version = g_strdup(rows_text(rows, column++));
    intent->key.recipient = g_strdup(rows_text(rows, column++));
    intent->site = g_strdup(rows_text(rows, column++));
    intent->priority = rows_integer(rows, column++);
    intent->not_before = rows_integer(rows, column++);
    intent->expires_at = rows_integer(rows, column++);
    intent->template_version = rows_integer(rows, column++);
    if (!state_parse(rows_text(rows, column++), &intent->state))
        intent->state = STATE_REVIEW;
    reason_parse(rows_text(rows, column++), &intent->reason);
    intent->attempt_count = rows_integer(rows, column++);
    intent->copies_min = rows_integer(rows, column++);
    intent->copies_max = rows_integer(rows, column++);
    delivery_parse(rows_text(rows, column++), &intent->delivery);
    intent->created_at = rows_integer(rows, column++);
    intent->next_at = rows_integer(rows, column++);
    intent->held_for = g_strdup(rows_text(rows, column));
    intent->next_at = search_next_at(intent, routes);
    return intent;
}

static int by_id(const void *a, const void *b)
{
    int64_t first = (*(Intent *const *)a)->id;
    int64_t second = (*(Intent *const *)b)->id;
    return (first > second) - (first < second);
}

/* Fills the page with at most STRETCH of the intents that `where` and the filter admit. */
static void fetch(Search *search, const char *where, DbArgs args)
{
    g_autoptr(GString) sql = g_string_append(g_string_new(SELECT_INTENTS), where);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    g_array_append_vals(values, args.values, (guint)args.count);
    Query query = {sql, values};
    add_filter(&query, search->filter, search->now);
    add(&query, " LIMIT ?", DB_INT(STRETCH));

    g_autoptr(Rows) rows =
        db_query(search->ledger->db, sql->str, (DbArgs){(DbValue *)values->data, values->len});
    g_ptr_array_set_size(search->page, 0);
    while (rows_next(rows))
        g_ptr_array_add(search->page, intent_from_row(rows, search->routes));
    g_ptr_array_sort(search->page, by_id);
}

/* The lane that holds every intent that the filter admits, if there is one. */
static const char *lane_of(const Filter *filter)
{
    if (filter->overdue)
        return LANE_WATCHED;
    if (filter->troubled)
        return LANE_TROUBLED;
    return filter->states == CHOICE(STATE_REVIEW) ? LANE_REVIEW : NULL;
}

/* Whether an index applies and gave the whole answer in one page. */
static bool fetch_by_index(Search *search)
{
    const char *object = search->filter->object;
    const char *lane = lane_of(search->filter);
    if (object)
        fetch(search, "k.object = ? AND substr(k.object, 1, 200) = substr(?, 1, 200)",
              DB_ARGS(DB_STR(object), DB_STR(object)));
    else if (lane)
        fetch(search, "w.queue = ?", DB_ARGS(DB_STR(lane)));
    return (object || lane) && search->page->len < STRETCH;
}

int64_t search_stretch_end(Ledger *ledger, int64_t after)
{
    return db_query_integer(
        ledger->db,
        "SELECT max(id) FROM (SELECT id FROM notify_keys WHERE id > ? ORDER BY id LIMIT ?) stretch",
        DB_ARGS(DB_INT(after), DB_INT(STRETCH)));
}

Search *search_new(Ledger *ledger, const Filter *filter)
{
    Search *search = g_new0(Search, 1);
    search->ledger = ledger;
    search->filter = filter;
    search->now = db_now(ledger->db);
    search->newest = db_query_integer(ledger->db, "SELECT max(id) FROM notify_keys", DB_NO_ARGS);
    search->routes = ledger_read_routes(ledger);
    search->page = g_ptr_array_new_with_free_func((GDestroyNotify)intent_free);
    return search;
}

void search_free(Search *search)
{
    g_hash_table_unref(search->routes);
    g_ptr_array_unref(search->page);
    g_free(search);
}

GPtrArray *search_next(Search *search)
{
    if (search->after >= search->newest)
        return NULL;
    if (search->after == 0 && fetch_by_index(search)) {
        search->after = search->newest;
    } else {
        int64_t end = search_stretch_end(search->ledger, search->after);
        end = end && end < search->newest ? end : search->newest;
        fetch(search, "k.id > ? AND k.id <= ? AND w.id > ? AND w.id <= ?",
              DB_ARGS(DB_INT(search->after), DB_INT(end), DB_INT(search->after), DB_INT(end)));
        search->after = end;
    }
    return db_failed(search->ledger->db) ? NULL : search->page;
}

GHashTable *search_remote_ids(Ledger *ledger, const char *const *remote_ids, size_t count)
{
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_STR(remote_ids[i]);
    g_autoptr(Rows) rows =
        db_query_in(ledger->db, "SELECT remote_id, intent_id FROM notify_receipts WHERE remote_id",
                    (DbArgs){keys, count}, NULL);

    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    while (rows_next(rows)) {
        int64_t id = rows_integer(rows, 1);
        const int64_t *other = g_hash_table_lookup(found, rows_text(rows, 0));
        if (other && *other != id)
            id = 0;
        g_hash_table_insert(found, g_strdup(rows_text(rows, 0)), g_memdup2(&id, sizeof id));
    }
    return found;
}
