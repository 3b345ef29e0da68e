#include "ledger/search.h"

#include "base/worker.h"
#include "ledger/expiring.h"
#include "ledger/internal.h"
#include "ledger/queues.h"
#include "policy/words.h"

#define STRETCH 2000 /* how many intents one brief read may cover */

struct Search {
    Ledger *ledger;
    const Filter *filter;
    int64_t after, newest; /* the ids in (after, newest] are still to be looked at */
    GArray *ids;           /* found, and not yet loaded */
    GPtrArray *page;
};

/* Part of a WHERE clause over notify_keys k and notify_work w, with its arguments. */
typedef struct {
    GString *sql;
    GArray *values;
} Where;

void filter_clear(Filter *filter)
{
    g_strfreev(filter->states);
    g_strfreev(filter->reasons);
    g_strfreev(filter->deliveries);
    g_strfreev(filter->routes);
    g_clear_pointer(&filter->expiring, g_array_unref);
}

static void add(Where *where, const char *sql, DbValue value)
{
    g_string_append(where->sql, sql);
    g_array_append_val(where->values, value);
}

static void add_text(Where *where, const char *sql, const char *text)
{
    if (text)
        add(where, sql, DB_STR(text));
}

/* "BEFORE IN (?, ?)AFTER", unless there is no list. */
static void add_list(Where *where, const char *before, char **list, const char *after)
{
    if (!list)
        return;
    g_string_append(where->sql, before);
    for (char **item = list; *item; item++)
        add(where, item == list ? " IN (?" : ", ?", DB_STR(*item));
    g_string_append_printf(where->sql, ")%s", after);
}

/*
 * With keep_matching, the only place that says what a filter means. The || '' hides a column from
 * the planner, which must follow the index that the caller chose.
 */
static void add_filter(Where *where, const Filter *filter, Db *db)
{
    add(where, " WHERE w.created_at >= ?", DB_INT(filter->since));
    add(where, " AND w.created_at < ?", DB_INT(filter->until));
    add_text(where, " AND k.event = ?", filter->event);
    add_text(where, " AND k.tenant = ?", filter->tenant);
    add_text(where, " AND k.recipient = ?", filter->recipient);
    add_text(where, " AND k.object || '' = ?", filter->object);
    add_text(where, " AND w.site = ?", filter->site);
    add_text(where, " AND substr(w.site, 1, 200) = substr(?, 1, 200)", filter->site);
    add_list(where, " AND w.state", filter->states, "");
    add_list(where, " AND COALESCE(w.reason, 'none')", filter->reasons, "");
    add_list(where, " AND COALESCE(w.delivery, 'none')", filter->deliveries, "");
    add_list(where, " AND (w.held_for", filter->routes, "");
    add_list(where,
             " OR EXISTS (SELECT 1 FROM notify_attempt_log a WHERE a.intent_id = w.id"
             " AND COALESCE(a.site || '/', '') || a.route",
             filter->routes, ")");
    add_list(where,
             " OR EXISTS (SELECT 1 FROM notify_pruned_sends a WHERE a.intent_id = w.id"
             " AND COALESCE(a.site || '/', '') || a.route",
             filter->routes, "))");
    if (filter->overdue)
        add(where, " AND w.queue || '' = '" QUEUE_WATCHED "' AND w.due_at <= ?",
            DB_INT(db_now(db)));
    if (filter->expiring)
        g_string_append(where->sql, " AND w.state = 'pending'");
    if (filter->uncancelled)
        g_string_append(where->sql, " AND w.state <> 'cancelled' AND w.cancelling = 0");
    if (filter->troubled)
        g_string_append(where->sql, " AND w.queue || '' = '" QUEUE_TROUBLED "'");
}

static int by_id(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* A server joins row by row, which would be half of what a whole report costs it. */
static bool needs_keys(const Filter *filter)
{
    return filter->event || filter->tenant || filter->recipient || filter->object;
}

/* Sets `ids` to at most STRETCH ids, in order, that pass both the filter and the condition. */
static void find(Db *db, const Filter *filter, DbSelect condition, GArray *ids)
{
    g_autoptr(GString) sql = g_string_new(
        needs_keys(filter) ? "SELECT w.id FROM notify_keys k JOIN notify_work w ON w.id = k.id"
                           : "SELECT w.id FROM notify_work w");
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    add_filter(&(Where){sql, values}, filter, db);
    g_string_append_printf(sql, " AND %s", condition.sql);
    g_array_append_vals(values, condition.args.values, (guint)condition.args.count);

    g_autoptr(Rows) rows = db_select(db, &(DbSelect){sql->str,
                                                     {(DbValue *)values->data, values->len},
                                                     .in = condition.in,
                                                     .rest = "LIMIT " G_STRINGIFY(STRETCH)});
    g_array_set_size(ids, 0);
    while (rows_next(rows))
        g_array_append_vals(ids, &(int64_t){rows_integer(rows, 0)}, 1);
    g_array_sort(ids, by_id);
}

/* A fingerprint differs by tenant, so SQL cannot compare it; and an index would slow every send. */
static void add_tried_at(Db *db, const Filter *filter, const char *table, DbArgs ids, GArray *found)
{
    g_autofree char *sql =
        g_strconcat("SELECT k.id, k.tenant, a.fingerprint FROM ", table,
                    " a JOIN notify_keys k ON k.id = a.intent_id WHERE a.intent_id", NULL);
    g_autoptr(Rows) rows = db_query_in(db, sql, ids, NULL);
    const char *tenant = NULL;
    Digest wanted = {""};
    while (rows_next(rows)) {
        if (g_strcmp0(tenant, rows_text(rows, 1)) != 0)
            wanted = key_fingerprint_of(filter->to.key, tenant = rows_text(rows, 1),
                                        &filter->to.address);
        if (g_strcmp0(wanted.text, rows_text(rows, 2)) == 0)
            g_array_append_vals(found, &(int64_t){rows_integer(rows, 0)}, 1);
    }
}

static void add_bound_for(Db *db, const Filter *filter, DbArgs ids, GArray *found)
{
    g_autoptr(Rows) rows =
        db_query_in(db,
                    "SELECT k.id, k.tenant, k.event, k.object, k.version, k.recipient"
                    " FROM notify_work w JOIN notify_keys k ON k.id = w.id"
                    " WHERE (w.attempts = 0 OR w.state = 'pending') AND w.id",
                    ids, "ORDER BY k.event");
    for (bool more = rows_next(rows); more && !db_failed(db);) {
        int64_t asked[SEARCH_PAGE];
        IntentKey keys[SEARCH_PAGE];
        const IntentKey *each[SEARCH_PAGE];
        bool matches[SEARCH_PAGE] = {0};
        size_t count = 0;
        do {
            asked[count] = rows_integer(rows, 0);
            keys[count] = (IntentKey){(char *)rows_text(rows, 1), (char *)rows_text(rows, 2),
                                      (char *)rows_text(rows, 3), (char *)rows_text(rows, 4),
                                      (char *)rows_text(rows, 5)};
            each[count] = &keys[count];
            more = rows_next(rows);
        } while (++count < SEARCH_PAGE && more && g_str_equal(keys->event, rows_text(rows, 2)));
        g_autoptr(GError) error = NULL;
        if (!filter->to.ask(each, matches, count, filter->to.data, &error))
            db_fail(db, error->code, "%s", error->message);
        for (size_t i = 0; i < count; i++)
            if (matches[i])
                g_array_append_val(found, asked[i]);
    }
}

static void keep_among(GArray *ids, GArray *wanted)
{
    guint kept = 0;
    for (guint i = 0; i < ids->len; i++)
        if (g_array_binary_search(wanted, &g_array_index(ids, int64_t, i), by_id, NULL))
            g_array_index(ids, int64_t, kept++) = g_array_index(ids, int64_t, i);
    g_array_set_size(ids, kept);
}

static void keep_addressed(Db *db, const Filter *filter, GArray *ids)
{
    g_autofree DbValue *keys = g_new(DbValue, ids->len);
    DbArgs in = {keys, ids->len};
    for (guint i = 0; i < ids->len; i++)
        keys[i] = DB_INT(g_array_index(ids, int64_t, i));
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(int64_t));
    add_tried_at(db, filter, "notify_attempt_log", in, found);
    add_tried_at(db, filter, "notify_pruned_sends", in, found);
    add_bound_for(db, filter, in, found);
    g_array_sort(found, by_id);
    keep_among(ids, found);
}

void filter_keep_expiring(Filter *filter, Ledger *ledger, const Config *config)
{
    filter->expiring = g_array_new(false, false, sizeof(int64_t));
    g_array_unref(ledger_forecast(ledger, config, db_now(ledger->db), filter->expiring));
    g_array_sort(filter->expiring, by_id);
}

/* The part of a filter that SQL cannot apply. */
static void keep_matching(Db *db, const Filter *filter, GArray *ids)
{
    if (filter->expiring)
        keep_among(ids, filter->expiring);
    if (filter->to.key && ids->len)
        keep_addressed(db, filter, ids);
}

/* Drops those of at most SEARCH_PAGE intents that fail the filter as the ledger stands now. */
static void apply_filter(Db *db, const Filter *filter, GPtrArray *intents)
{
    DbValue keys[SEARCH_PAGE];
    for (guint i = 0; i < intents->len; i++)
        keys[i] = DB_INT(((const Intent *)intents->pdata[i])->id);
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(int64_t));
    find(db, filter, (DbSelect){"w.id", .in = &(DbArgs){keys, intents->len}}, ids);
    keep_matching(db, filter, ids);
    for (guint i = intents->len; i-- > 0;)
        if (!g_array_binary_search(ids, &keys[i].integer, by_id, NULL))
            g_ptr_array_remove_index(intents, i);
}

void search_make_page(Ledger *ledger, const Filter *filter, GPtrArray *intents)
{
    apply_filter(ledger->db, filter, intents);
    const char *hold = NULL;
    Millis opens_at = 0;
    for (guint i = 0; i < intents->len; i++) {
        Intent *intent = intents->pdata[i];
        if (intent->hold && g_strcmp0(hold, intent->hold) != 0)
            opens_at = db_query_integer(
                ledger->db, "SELECT opens_at FROM notify_holds WHERE name = ? AND opens_at < ?",
                DB_ARGS(DB_STR(hold = intent->hold), DB_INT(NEVER)));
        if (intent->state != STATE_PENDING)
            intent->next_at = 0;
        else if (intent->hold)
            intent->next_at = MAX(intent->next_at, opens_at);
    }
}

/* The queue that holds every intent that passes the filter, if there is one. */
static const char *queue_of(const Filter *filter)
{
    if (filter->overdue)
        return QUEUE_WATCHED;
    if (filter->troubled)
        return QUEUE_TROUBLED;
    char **states = filter->states;
    return states && !states[1] && g_str_equal(*states, state_word(STATE_REVIEW)) ? QUEUE_REVIEW
                                                                                  : NULL;
}

/* Whether an index applies, and gave the whole answer in one brief read. */
static bool find_by_index(Search *search)
{
    const char *object = search->filter->object;
    const char *queue = queue_of(search->filter);
    if (!object && !queue)
        return false;
    DbSelect by_object = {"k.object = ? AND substr(k.object, 1, 200) = substr(?, 1, 200)",
                          .args = DB_ARGS(DB_STR(object), DB_STR(object))};
    DbSelect by_queue = {"w.queue = ?", .args = DB_ARGS(DB_STR(queue))};
    find(search->ledger->db, search->filter, object ? by_object : by_queue, search->ids);
    return search->ids->len < STRETCH;
}

int64_t search_stretch_end(Ledger *ledger, int64_t after)
{
    return db_query_integer(
        ledger->db,
        "SELECT max(id) FROM (SELECT id FROM notify_keys WHERE id > ? ORDER BY id LIMIT ?) stretch",
        DB_ARGS(DB_INT(after), DB_INT(STRETCH)));
}

/* As search_stretch_end, but counting only the filter's recipient or site, by its index. */
static int64_t stretch_end(const Search *search, int64_t after)
{
    const Filter *filter = search->filter;
    if (!filter->recipient && !filter->site)
        return search_stretch_end(search->ledger, after);
    g_autofree char *sql = g_strconcat(
        "SELECT max(id) FROM (SELECT id FROM ",
        filter->recipient
            ? "notify_keys WHERE recipient = ?1"
            : "notify_work WHERE site = ?1 AND substr(site, 1, 200) = substr(?1, 1, 200)",
        " AND id > ?2 ORDER BY id LIMIT " G_STRINGIFY(STRETCH) ") stretch", NULL);
    const char *name = filter->recipient ? filter->recipient : filter->site;
    return db_query_integer(search->ledger->db, sql, DB_ARGS(DB_STR(name), DB_INT(after)));
}

static void find_stretch(Search *search)
{
    int64_t after = search->after;
    search->after = search->newest;
    if (after == 0 && find_by_index(search))
        return;
    int64_t end = stretch_end(search, after);
    search->after = end = end && end < search->newest ? end : search->newest;
    DbValue ends[] = {DB_INT(after), DB_INT(end), DB_INT(after), DB_INT(end)};
    DbSelect stretch = {"w.id > ? AND w.id <= ?", .args = {ends, 2}};
    if (needs_keys(search->filter))
        stretch =
            (DbSelect){"w.id > ? AND w.id <= ? AND k.id > ? AND k.id <= ?", .args = {ends, 4}};
    find(search->ledger->db, search->filter, stretch, search->ids);
}

static void find_more(Search *search)
{
    find_stretch(search);
    keep_matching(search->ledger->db, search->filter, search->ids);
}

Search *search_new(Ledger *ledger, const Filter *filter)
{
    Search *search = g_new(Search, 1);
    *search = (Search){
        .ledger = ledger,
        .filter = filter,
        .newest = db_query_integer(ledger->db, "SELECT max(id) FROM notify_keys", DB_NO_ARGS),
        .ids = g_array_new(false, false, sizeof(int64_t)),
        .page = g_ptr_array_new(),
    };
    return search;
}

void search_free(Search *search)
{
    g_array_unref(search->ids);
    g_ptr_array_unref(search->page);
    g_free(search);
}

GPtrArray *search_next(Search *search)
{
    if (!search->ids->len && search->after >= search->newest)
        return NULL;
    if (!search->ids->len)
        find_more(search);
    guint count = MIN(search->ids->len, SEARCH_PAGE);
    g_ptr_array_unref(search->page);
    search->page = ledger_read(search->ledger, (int64_t *)search->ids->data, count);
    if (count)
        g_array_remove_range(search->ids, 0, count);
    search_make_page(search->ledger, search->filter, search->page);
    return ledger_failed(search->ledger) ? NULL : search->page;
}

const GArray *search_next_ids(Search *search)
{
    if (search->after >= search->newest)
        return NULL;
    find_more(search);
    return ledger_failed(search->ledger) ? NULL : search->ids;
}

static void result_clear(void *result)
{
    intent_free(((DecisionResult *)result)->intent);
}

/* A commit in doubt is not repeated: a second retry could send a second copy. */
GArray *ledger_decide(Ledger *ledger, const Filter *filter, const GPtrArray *page,
                      Decision decision, bool dry_run, GError **error)
{
    int64_t ids[SEARCH_PAGE];
    for (guint i = 0; i < page->len; i++)
        ids[i] = ((const Intent *)page->pdata[i])->id;
    dry_run |= !page->len; /* no lock for nothing */
    if (!dry_run)
        db_begin(ledger->db);
    g_autoptr(GPtrArray) intents =
        ledger_lock(ledger, ids, page->len, dry_run ? DB_UNLOCKED : DB_LOCK);
    /* The page has passed for its address, and no lock may wait for the directory. */
    Filter rest = *filter;
    rest.to.key = NULL;
    apply_filter(ledger->db, &rest, intents);

    g_autoptr(GArray) results = g_array_new(false, false, sizeof(DecisionResult));
    g_array_set_clear_func(results, result_clear);
    Millis now = db_now(ledger->db);
    while (intents->len) {
        Intent *intent = g_ptr_array_steal_index(intents, 0);
        const Attempt *silent = intent_silent_attempt(intent);
        decision.worker_alive = silent && worker_alive(silent->worker);
        DecisionResult result = {.intent = intent, .was = intent->state};
        result.refusal = intent_decide(intent, &decision, now);
        g_array_append_val(results, result);
        if (!dry_run && !result.refusal)
            ledger_save(ledger, intent);
    }
    return (dry_run ? db_check : db_commit)(ledger->db, error) ? g_steal_pointer(&results) : NULL;
}
