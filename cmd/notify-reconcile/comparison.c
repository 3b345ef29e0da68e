#include "comparison.h"

#include "filters.h"
#include "records.h"

#include "base/progress.h"
#include "ledger/counts.h"

static guint key_hash(const void *data)
{
    const IntentKey *key = data;
    return (g_str_hash(key->object) * 1021 + g_str_hash(key->recipient)) * 1021 +
           g_str_hash(key->tenant) * 31 + g_str_hash(key->version);
}

static gboolean key_equal(const void *first, const void *second)
{
    const IntentKey *a = first;
    const IntentKey *b = second;
    return g_str_equal(a->object, b->object) && g_str_equal(a->recipient, b->recipient) &&
           g_str_equal(a->tenant, b->tenant) && g_str_equal(a->version, b->version);
}

static guint object_hash(const void *key)
{
    return g_str_hash(((const IntentKey *)key)->object) * 1021 +
           g_str_hash(((const IntentKey *)key)->tenant);
}

static gboolean object_equal(const void *first, const void *second)
{
    const IntentKey *a = first;
    const IntentKey *b = second;
    return g_str_equal(a->object, b->object) && g_str_equal(a->tenant, b->tenant);
}

static void book_free(void *data)
{
    Book *book = data;
    g_free(book->event);
    g_ptr_array_unref(book->expectations);
    g_hash_table_unref(book->by_key);
    g_string_chunk_free(book->texts);
    g_array_unref(book->uncounted);
    g_free(book);
}

static Book *book_for(Comparison *comparison, const char *event)
{
    Book *book = g_hash_table_lookup(comparison->by_event, event);
    if (book)
        return book;
    book = g_new0(Book, 1);
    book->event = g_strdup(event);
    book->expectations = g_ptr_array_new_with_free_func(g_free);
    book->by_key = g_hash_table_new(key_hash, key_equal);
    book->texts = g_string_chunk_new(4096);
    book->uncounted = g_array_new(false, false, sizeof(int64_t));
    g_ptr_array_add(comparison->books, book);
    g_hash_table_insert(comparison->by_event, book->event, book);
    return book;
}

static bool in_period(const Filter *filter, Millis time)
{
    return time >= filter->since && time < filter->until;
}

/* A column as the text that the enqueue view would make of it. */
static char *column(Book *book, const json_t *row, const char *name, const char *otherwise)
{
    const json_t *value = json_object_get(row, name);
    bool nested = json_is_object(value) || json_is_array(value);
    g_autofree char *text = nested ? json_text(value) : json_scalar_text(value);
    return text && *text ? g_string_chunk_insert(book->texts, text) : (char *)otherwise;
}

/* A query under way. Its cursor is open, so what is wrong with a row is told afterwards. */
typedef struct {
    const Filter *filter;
    Book *book;
    GTimeZone *utc;
    GPtrArray *defects;
    bool lacks_column;
} Asking;

static Millis row_time(Asking *asking, const char *object, const json_t *at)
{
    g_autofree char *text = json_scalar_text(at);
    Millis time = 0;
    if (text && *text && !time_parse(text, asking->utc, &time))
        g_ptr_array_add(asking->defects,
                        g_strdup_printf("%s: \"at\" is neither RFC 3339 nor epoch seconds, so the "
                                        "row counts in every period",
                                        object));
    return time;
}

static void expect_once(Book *book, const Expectation *row)
{
    Expectation *known = g_hash_table_lookup(book->by_key, &row->key);
    if (!known) {
        known = g_memdup2(row, sizeof *row);
        g_ptr_array_add(book->expectations, known);
        g_hash_table_add(book->by_key, known);
    } else if (row->counted && !known->counted) {
        *known = *row;
    }
}

static void take_row(const json_t *columns, void *data)
{
    Asking *asking = data;
    Book *book = asking->book;
    asking->lacks_column =
        !json_object_get(columns, "object") || !json_object_get(columns, "recipient");
    Expectation row = {.key = {.tenant = column(book, columns, "tenant", "default"),
                               .event = book->event,
                               .object = column(book, columns, "object", NULL),
                               .version = column(book, columns, "version", "1"),
                               .recipient = column(book, columns, "recipient", "")}};
    const char *tenant = asking->filter->tenant;
    if (asking->lacks_column || (tenant && !g_str_equal(tenant, row.key.tenant)))
        return;
    if (!row.key.object) {
        g_ptr_array_add(asking->defects, g_strdup("a row has an empty object, and is left out"));
        return;
    }
    row.at = row_time(asking, row.key.object, json_object_get(columns, "at"));
    row.counted = !row.at || in_period(asking->filter, row.at);
    if (row.counted) {
        row.site = column(book, columns, "site", NULL);
        row.data = column(book, columns, "data", NULL);
    }
    expect_once(book, &row);
}

static void open_book(Comparison *comparison, const Event *event)
{
    Book *book = book_for(comparison, event->name);
    if (!event->expect)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GPtrArray) defects = g_ptr_array_new_with_free_func(g_free);
    Asking asking = {.filter = &comparison->filter, .book = book, .utc = utc, .defects = defects};
    const Context *context = comparison->context;
    book->compared =
        app_each_row(context->app, context->config, event->expect, take_row, &asking, &error) &&
        (!asking.lacks_column ||
         fail(&error, EX_CONFIG, "it needs columns named object and recipient; use AS"));
    if (!book->compared) {
        g_hash_table_remove_all(book->by_key);
        g_ptr_array_set_size(book->expectations, 0);
        complain("events.%s.expect: %s", event->name, error->message);
        fail_quietly(&comparison->trouble, error->code);
    }
    for (guint i = 0; i < defects->len; i++) {
        complain("events.%s.expect: %s", event->name, (const char *)defects->pdata[i]);
        fail_quietly(&comparison->trouble, EX_DATAERR);
    }
}

Comparison *comparison_open(const Invocation *invocation, GError **error)
{
    g_autoptr(Comparison) comparison = g_new0(Comparison, 1);
    comparison->books = g_ptr_array_new_with_free_func(book_free);
    comparison->by_event = g_hash_table_new(g_str_hash, g_str_equal);
    const Filter *filter = &comparison->filter;
    if (!filter_from_options(&comparison->filter, error) ||
        !(comparison->context = context_open(invocation, NEED_LEDGER, error)))
        return NULL;

    /* The search is bounded first, or an order placed after its query would seem unexpected. */
    comparison->scope = (Filter){.event = filter->event, .tenant = filter->tenant, .until = NEVER};
    comparison->search = search_new(comparison->context->ledger, &comparison->scope);
    if (!db_check(comparison->context->ledger->db, error))
        return NULL;
    const Config *config = comparison->context->config;
    if (filter->event && config->path && !config_event(config, filter->event)) {
        filter_doubt_event(filter, config);
        fail_quietly(error, EX_USAGE);
        return NULL;
    }

    GHashTableIter events;
    g_hash_table_iter_init(&events, config->events);
    for (void *event; g_hash_table_iter_next(&events, NULL, &event);)
        if (!filter->event || g_str_equal(filter->event, ((Event *)event)->name))
            open_book(comparison, event);
    return g_steal_pointer(&comparison);
}

void comparison_close(Comparison *comparison)
{
    g_clear_pointer(&comparison->search, search_free);
    g_clear_pointer(&comparison->context, context_close);
    g_hash_table_unref(comparison->by_event);
    g_ptr_array_unref(comparison->books);
    filter_clear(&comparison->filter);
    g_clear_error(&comparison->trouble);
    g_free(comparison);
}

/* Enters the intent in its book, if it belongs to the period. Returns whether it is unexpected. */
static bool enter(Comparison *comparison, const Intent *intent)
{
    Book *book = book_for(comparison, intent->key.event);
    Expectation *row = g_hash_table_lookup(book->by_key, &intent->key);
    if (row)
        row->found = true;
    if (row ? !row->counted : !in_period(&comparison->filter, intent->created_at))
        return false;
    book->intents++;
    book->states[intent->state]++;
    book->attempts += intent->attempt_count;
    if (intent->attempt_count)
        g_array_append_val(book->uncounted, intent->id);
    book->unexpected += book->compared && !row;
    return book->compared && !row;
}

static void count_outcomes(Comparison *comparison)
{
    for (guint i = 0; i < comparison->books->len; i++) {
        Book *book = comparison->books->pdata[i];
        counts_outcomes(comparison->context->ledger, (int64_t *)book->uncounted->data,
                        book->uncounted->len, book->outcomes);
        g_array_set_size(book->uncounted, 0);
    }
}

static void close_book(Book *book)
{
    g_autoptr(GHashTable) objects = g_hash_table_new(object_hash, object_equal);
    for (guint i = 0; i < book->expectations->len; i++) {
        Expectation *row = book->expectations->pdata[i];
        if (!row->counted)
            continue;
        book->expected++;
        book->missing += !row->found;
        g_hash_table_add(objects, &row->key);
    }
    book->objects = g_hash_table_size(objects);
}

static int by_event(const void *a, const void *b)
{
    return strcmp((*(Book *const *)a)->event, (*(Book *const *)b)->event);
}

bool comparison_run(Comparison *comparison, Output *listing, Format format, GError **error)
{
    Db *db = comparison->context->ledger->db;
    Millis now = db_now(db);
    int64_t seen = 0;
    for (GPtrArray *page; (page = search_next(comparison->search));) {
        for (guint i = 0; i < page->len; i++)
            if (enter(comparison, page->pdata[i]) && listing)
                output_record(listing, listing_record(page->pdata[i], format, now));
        count_outcomes(comparison);
        progress_show("intents", seen += page->len);
    }
    progress_clear();
    for (guint i = 0; i < comparison->books->len; i++)
        close_book(comparison->books->pdata[i]);
    g_ptr_array_sort(comparison->books, by_event);
    return db_check(db, error);
}

bool comparison_finish(const Comparison *comparison, GError **error)
{
    return !comparison->trouble || fail_quietly(error, comparison->trouble->code);
}
