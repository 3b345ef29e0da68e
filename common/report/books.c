#include "report/books.h"

#include "base/progress.h"
#include "base/text.h"

static guint object_hash(const void *data)
{
    const IntentKey *key = data;
    return g_str_hash(key->object) * 1021 + g_str_hash(key->tenant);
}

static gboolean object_equal(const void *first, const void *second)
{
    const IntentKey *a = first;
    const IntentKey *b = second;
    return g_str_equal(a->object, b->object) && g_str_equal(a->tenant, b->tenant);
}

static guint key_hash(const void *data)
{
    const IntentKey *key = data;
    return (object_hash(key) * 1021 + g_str_hash(key->recipient)) * 31 + g_str_hash(key->version);
}

static gboolean key_equal(const void *first, const void *second)
{
    const IntentKey *a = first;
    const IntentKey *b = second;
    return object_equal(a, b) && g_str_equal(a->recipient, b->recipient) &&
           g_str_equal(a->version, b->version);
}

static void book_free(void *data)
{
    Book *book = data;
    g_free(book->event);
    g_ptr_array_unref(book->expectations);
    g_hash_table_unref(book->by_key);
    g_string_chunk_free(book->texts);
    g_free(book);
}

static Book *book_for(Books *books, const char *event)
{
    Book *book = g_hash_table_lookup(books->by_event, event);
    if (book)
        return book;
    book = g_new0(Book, 1);
    book->event = g_strdup(event);
    book->expectations = g_ptr_array_new_with_free_func(g_free);
    book->by_key = g_hash_table_new(key_hash, key_equal);
    book->texts = g_string_chunk_new(4096);
    g_ptr_array_add(books->books, book);
    g_hash_table_insert(books->by_event, book->event, book);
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
    g_autofree char *text = nested ? json_text(value) : json_id_text(value);
    return text && *text ? g_string_chunk_insert(book->texts, text) : (char *)otherwise;
}

/* A query under way. Defects are printed after it, since stderr may block while it holds a lock. */
typedef struct {
    const Filter *filter;
    Book *book;
    GTimeZone *utc;
    GPtrArray *defects;
    bool lacks_column;
} ExpectQuery;

static Millis row_time(ExpectQuery *query, const char *object, const json_t *at)
{
    g_autofree char *text = json_scalar_text(at);
    Millis time = 0;
    if (text && *text && !time_parse(text, query->utc, &time))
        g_ptr_array_add(query->defects,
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
    ExpectQuery *query = data;
    Book *book = query->book;
    query->lacks_column =
        !json_object_get(columns, "object") || !json_object_get(columns, "recipient");
    Expectation row = {.key = {.tenant = column(book, columns, "tenant", "default"),
                               .event = book->event,
                               .object = column(book, columns, "object", NULL),
                               .version = column(book, columns, "version", "1"),
                               .recipient = column(book, columns, "recipient", "")}};
    const char *tenant = query->filter->tenant;
    if (query->lacks_column || (tenant && !g_str_equal(tenant, row.key.tenant)))
        return;
    if (!row.key.object) {
        g_ptr_array_add(query->defects, g_strdup("a row has an empty object, and is left out"));
        return;
    }
    row.at = row_time(query, row.key.object, json_object_get(columns, "at"));
    row.counted = !row.at || in_period(query->filter, row.at);
    if (row.counted) {
        row.site = column(book, columns, "site", NULL);
        row.data = column(book, columns, "data", NULL);
    }
    expect_once(book, &row);
}

static void add_trouble(Books *books, const Book *book, int status, const char *message)
{
    complain("events.%s.expect: %s", book->event, message);
    books->trouble = books->trouble ? books->trouble : status;
}

static void open_book(Books *books, const Event *event)
{
    Book *book = book_for(books, event->name);
    if (!event->expect)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GPtrArray) defects = g_ptr_array_new_with_free_func(g_free);
    ExpectQuery query = {.filter = books->filter, .book = book, .utc = utc, .defects = defects};
    const Context *context = books->context;
    book->compared =
        app_each_row(context->app, context->config, event->expect, take_row, &query, &error) &&
        (!query.lacks_column ||
         fail(&error, EX_CONFIG, "it needs columns named object and recipient; use AS"));
    if (!book->compared) {
        g_hash_table_remove_all(book->by_key);
        g_ptr_array_set_size(book->expectations, 0);
        add_trouble(books, book, error->code, error->message);
    }
    for (guint i = 0; i < defects->len; i++)
        add_trouble(books, book, EX_DATAERR, defects->pdata[i]);
}

Books *books_open(Context *context, const Filter *filter, GError **error)
{
    g_autoptr(Books) books = g_new(Books, 1);
    *books = (Books){.context = context,
                     .filter = filter,
                     .books = g_ptr_array_new_with_free_func(book_free),
                     .by_event = g_hash_table_new(g_str_hash, g_str_equal),
                     .scope = {.event = filter->event, .tenant = filter->tenant, .until = NEVER}};
    /* Before the queries, or the intent of an order placed after them would seem unexpected. */
    books->search = search_new(context->ledger, &books->scope);
    if (!ledger_check(context->ledger, error))
        return NULL;

    g_autofree const char **names = table_names(context->config->events);
    for (const char **name = names; *name; name++)
        if (!filter->event || g_str_equal(filter->event, *name))
            open_book(books, config_event(context->config, *name));
    return g_steal_pointer(&books);
}

void books_close(Books *books)
{
    search_free(books->search);
    g_hash_table_unref(books->by_event);
    g_ptr_array_unref(books->books);
    g_free(books);
}

/* Enters the intent in its book, if it belongs to the period. Returns whether it is unexpected. */
static bool enter(Books *books, const Intent *intent)
{
    Book *book = book_for(books, intent->key.event);
    Expectation *row = g_hash_table_lookup(book->by_key, &intent->key);
    if (row)
        row->found = true;
    if (row ? !row->counted : !in_period(books->filter, intent->created_at))
        return false;
    book->intents++;
    book->states[intent->state]++;
    book->attempts += intent->attempt_count;
    for (guint i = 0; i < intent->attempts->len; i++)
        book->outcomes[((const Attempt *)intent->attempts->pdata[i])->verdict.outcome]++;
    book->unexpected += book->compared && !row;
    return book->compared && !row;
}

GPtrArray *books_next(Books *books)
{
    GPtrArray *page = search_next(books->search);
    if (page)
        progress_show("intents", books->intents += page->len);
    for (guint i = page ? page->len : 0; i-- > 0;)
        if (!enter(books, page->pdata[i]))
            g_ptr_array_remove_index(page, i);
    return page;
}

static void add_up(Book *book)
{
    g_autoptr(GHashTable) objects = g_hash_table_new(object_hash, object_equal);
    for (guint i = 0; i < book->expectations->len; i++) {
        Expectation *row = book->expectations->pdata[i];
        book->expected += row->counted;
        book->missing += row->counted && !row->found;
        if (row->counted)
            g_hash_table_add(objects, &row->key);
    }
    book->objects = g_hash_table_size(objects);
}

static int by_event(const void *a, const void *b)
{
    return strcmp((*(Book *const *)a)->event, (*(Book *const *)b)->event);
}

bool books_finish(Books *books, GError **error)
{
    while (books_next(books))
        continue;
    progress_clear();
    for (guint i = 0; i < books->books->len; i++)
        add_up(books->books->pdata[i]);
    g_ptr_array_sort(books->books, by_event);
    return ledger_check(books->context->ledger, error);
}
