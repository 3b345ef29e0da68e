#include "scan/stale.h"

#include "db/driver.h"
#include "ledger/scans.h"
#include "policy/sendable.h"

#include <inttypes.h>

enum { MOST_ROWS_NAMED = 100 };

typedef struct {
    Context *context;
    const Scan *scan;
    const Event *event;
    const ScanPlan *plan;
    GPtrArray *objects;
    GHashTable *by_name;    /* name -> StaleObject */
    GHashTable *complaints; /* a row can be met twice */
} Search;

static void stale_object_free(void *data)
{
    StaleObject *object = data;
    g_free(object->name);
    g_ptr_array_unref(object->requests);
    g_free(object);
}

static void reject_row(Search *search, const json_t *row, const char *cause)
{
    guint named = g_hash_table_size(search->complaints);
    if (named > MOST_ROWS_NAMED)
        return;
    g_autofree char *object = json_scalar_text(json_object_get(row, "object"));
    char *line = g_strdup_printf("%.200s: %s", object ? object : "a row", cause);
    if (g_hash_table_add(search->complaints, line))
        complain("scan %s: %s", search->scan->name,
                 named < MOST_ROWS_NAMED ? line : "and more rows that cannot be used");
}

static bool read_since(Search *search, const json_t *row, Millis *since)
{
    g_autofree char *text = json_scalar_text(json_object_get(row, "since"));
    if (text && time_parse(text, search->scan->timezone, since))
        return true;
    g_autofree char *cause =
        text ? g_strdup_printf("since \"%.40s\" is not a date and time, or epoch seconds", text)
             : g_strdup("since is NULL; give it a time, or leave the row out of the query");
    reject_row(search, row, cause);
    return false;
}

/* The data column, under the columns that are named for the event's fields. NULL if faulty. */
static json_t *row_data(const Event *event, const json_t *row, GError **error)
{
    json_t *given = json_object_get(row, "data");
    g_autofree char *text = json_is_object(given) ? json_text(given) : json_scalar_text(given);
    g_autoptr(json_t) data = text && *text ? json_parse(text, strlen(text), NULL) : json_object();
    if (!json_is_object(data)) {
        fail(error, EX_DATAERR, "data must be a JSON object");
        return NULL;
    }
    for (char **field = event->fields; *field; field++)
        if (json_object_get(row, *field))
            json_object_set(data, *field, json_object_get(row, *field));
    return g_steal_pointer(&data);
}

static EnqueueRequest *row_request(const Search *search, const json_t *row, GError **error)
{
    static const char *const columns[] = {"tenant", "object", "version", "recipient", "site"};
    g_autoptr(json_t) data = row_data(search->event, row, error);
    if (!data)
        return NULL;
    g_autoptr(json_t) fields = json_pack("{sssO?}", "event", search->event->name, "data",
                                         json_object_size(data) ? data : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (json_object_get(row, columns[i]))
            json_object_set(fields, columns[i], json_object_get(row, columns[i]));
    return enqueue_request_parse(fields, search->context->config, error);
}

static gboolean same_recipient(const void *one, const void *other)
{
    const EnqueueRequest *first = one, *second = other;
    return g_str_equal(first->key.recipient, second->key.recipient);
}

static void add_request(Search *search, EnqueueRequest *request, Millis since)
{
    g_autofree char *name = scans_object_name(&request->key);
    StaleObject *object = g_hash_table_lookup(search->by_name, name);
    if (!object) {
        object = g_new(StaleObject, 1);
        *object = (StaleObject){g_steal_pointer(&name), since, enqueue_requests_new()};
        g_ptr_array_add(search->objects, object);
        g_hash_table_insert(search->by_name, object->name, object);
    }
    /* It is out of reach only if all its rows are. */
    Millis floor = search->plan->floor;
    bool both_in_reach = MIN(since, object->since) >= floor;
    object->since = both_in_reach ? MIN(since, object->since) : MAX(since, object->since);
    if (g_ptr_array_find_with_equal_func(object->requests, request, same_recipient, NULL))
        enqueue_request_free(request);
    else
        g_ptr_array_add(object->requests, request);
}

static void take_row(const json_t *row, void *data)
{
    Search *search = data;
    Millis since = 0;
    if (!read_since(search, row, &since) || !scan_owes(search->plan, since))
        return;
    g_autoptr(GError) problem = NULL;
    g_autoptr(EnqueueRequest) request = row_request(search, row, &problem);
    if (!request)
        reject_row(search, row, problem->message);
    else if (event_has_route(search->context->config, search->event, request->key.tenant,
                             request->site))
        add_request(search, g_steal_pointer(&request), since);
}

/* The bounds are our own literals, written into the query, since a parameter is always text. */
static bool take_rows(Search *search, const char *from, const char *to, GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);
    for (const char *at = search->scan->query, *end; *at; at = end) {
        end = sql_token_end(at);
        g_autofree char *token = g_strndup(at, end - at);
        const char *bound = g_str_equal(token, ":from") ? from : to;
        if (g_str_equal(token, ":from") || g_str_equal(token, ":to"))
            g_string_append_printf(query, " %s ", bound);
        else
            g_string_append(query, token);
    }
    Context *context = search->context;
    return app_each_row(context->app, context->config, query->str, take_row, search, error);
}

/*
 * A column of text compares letter by letter, whatever its zone and whether a T or a space follows
 * its date. These bounds are wide enough for all of those; take_row makes the exact cut.
 */
static bool take_by_date(Search *search, GError **error)
{
    Span span = scan_bounds(search->plan);
    g_autofree char *from = g_strdup_printf("'%s'", time_text(span.from - 2 * DAY).text);
    g_autofree char *to = g_strdup_printf("'%s'", time_text(span.to + DAY).text);
    return take_rows(search, from, to, error);
}

/* `quote` is "'" for text, or "" for numbers. */
static bool take_by_epoch(Search *search, const char *quote, GError **error)
{
    Span span = scan_bounds(search->plan);
    int64_t first = MAX(span.from / SECOND - 1, 0), last = MAX(span.to / SECOND + 1, 0);
    g_autofree char *from = g_strdup_printf("%s%" PRId64 "%s", quote, first, quote);
    g_autofree char *to = g_strdup_printf("%s%" PRId64 "%s", quote, last, quote);
    return take_rows(search, from, to, error);
}

/*
 * Nothing says whether :from and :to will meet dates or epoch seconds. PostgreSQL refuses the wrong
 * kind. SQLite just matches nothing, and one column may hold several, so it is asked every way.
 */
static bool search_rows(Search *search, GError **error)
{
    const Config *config = search->context->config;
    const char *query = search->scan->query;
    if (!db_sql_binds(query, "from") && !db_sql_binds(query, "to"))
        return take_by_date(search, error);
    bool sqlite = dialect_for(config->app_db ? config->app_db : config->db)->loose_types;
    if (sqlite)
        return take_by_date(search, error) && take_by_epoch(search, "'", error) &&
               take_by_epoch(search, "", error);

    g_autoptr(GError) first = NULL;
    g_autoptr(GError) second = NULL;
    if (take_by_date(search, &first) ||
        (first->code == EX_CONFIG && take_by_epoch(search, "", &second)))
        return true;
    if (!second)
        return fail(error, first->code, "%s", first->message);
    return fail(error, second->code, "%s; and with :from and :to as epoch seconds: %s",
                first->message, second->message);
}

static int oldest_first(const void *one, const void *other)
{
    const StaleObject *first = *(StaleObject *const *)one, *second = *(StaleObject *const *)other;
    if (first->since != second->since)
        return first->since < second->since ? -1 : 1;
    return strcmp(first->name, second->name);
}

GPtrArray *stale_objects(Context *context, const Scan *scan, const ScanPlan *plan, bool *bad_rows,
                         GError **error)
{
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func(stale_object_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Event *event = config_event(context->config, scan->event);
    Search search = {context, scan, event, plan, objects, by_name, complaints};
    if (!app_check_query(context->app, context->config, QUERY_SCAN, scan->query, error) ||
        !search_rows(&search, error))
        return NULL;

    *bad_rows |= g_hash_table_size(complaints) > 0;
    g_ptr_array_sort(objects, oldest_first);
    return g_steal_pointer(&objects);
}
