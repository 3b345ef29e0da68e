#include "report/books.h"

#include "base/progress.h"
#include "base/text.h"

enum { MOST_DEFECTS = 100 }; /* of one query's rows, that are named */

#define CREATE_ROWS                                                                                \
    "CREATE TABLE expected (n INTEGER PRIMARY KEY, event, object, tenant, recipient, version,"     \
    " site, data, at, counted, found DEFAULT 0,"                                                   \
    " UNIQUE (event, object, tenant, recipient, version))"

#define KEY_ARGS(key)                                                                              \
    DB_STR((key).event), DB_STR((key).object), DB_STR((key).tenant), DB_STR((key).recipient),      \
        DB_STR((key).version)

static void book_free(void *book)
{
    g_free(((Book *)book)->event);
    g_free(book);
}

static Book *book_for(Books *books, const char *event)
{
    Book *book = g_hash_table_lookup(books->by_event, event);
    if (book)
        return book;
    book = g_new0(Book, 1);
    book->event = g_strdup(event);
    g_ptr_array_add(books->books, book);
    g_hash_table_insert(books->by_event, book->event, book);
    return book;
}

static bool in_period(const Filter *filter, Millis time)
{
    return time >= filter->since && time < filter->until;
}

/* A query under way. Defects are printed after it, since stderr may block while it holds a lock. */
typedef struct {
    Db *rows;
    Filter filter;
    Book *book;
    GTimeZone *utc;
    GStringChunk *texts; /* of the row in hand */
    GPtrArray *defects;
    bool needs_time, lacks_time, lacks_column;
} ExpectQuery;

/* A column as the text that the enqueue view would make of it. */
static char *column(ExpectQuery *query, const json_t *row, const char *name, const char *otherwise)
{
    const json_t *value = json_object_get(row, name);
    bool nested = json_is_object(value) || json_is_array(value);
    g_autofree char *text = nested ? json_text(value) : json_id_text(value);
    return text && *text ? g_string_chunk_insert(query->texts, text) : (char *)otherwise;
}

/* Takes the text. */
static void add_defect(ExpectQuery *query, char *text)
{
    if (query->defects->len < MOST_DEFECTS)
        g_ptr_array_add(query->defects, g_steal_pointer(&text));
    else if (query->defects->len == MOST_DEFECTS)
        g_ptr_array_add(query->defects, g_strdup("further rows are faulty too"));
    g_free(text);
}

static Millis row_time(ExpectQuery *query, const char *object, const json_t *at)
{
    g_autofree char *text = json_scalar_text(at);
    Millis time = 0;
    if (text && *text && !time_parse(text, query->utc, &time))
        add_defect(query,
                   g_strdup_printf("%s: \"at\" is neither RFC 3339 nor epoch seconds, so the "
                                   "row counts in every period",
                                   object));
    return time;
}

/* Of two rows with one key, the first that lies in the period stands. */
static void keep_row(Db *rows, const Expectation *row, bool counted)
{
    db_upsert(rows,
              "INSERT INTO expected (event, object, tenant, recipient, version, site, data, at,"
              " counted) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
              "event, object, tenant, recipient, version",
              "site = ?6, data = ?7, at = ?8, counted = ?9 WHERE ?9 > counted",
              DB_ARGS(KEY_ARGS(row->key), DB_STR(row->site), DB_STR(row->data), DB_INT(row->at),
                      DB_INT(counted)));
}

static void take_row(const json_t *columns, void *data)
{
    ExpectQuery *query = data;
    query->lacks_column =
        !json_object_get(columns, "object") || !json_object_get(columns, "recipient");
    query->lacks_time = query->needs_time && !json_object_get(columns, "at");
    g_string_chunk_clear(query->texts);
    Expectation row = {.key = {.tenant = column(query, columns, "tenant", "default"),
                               .event = query->book->event,
                               .object = column(query, columns, "object", NULL),
                               .version = column(query, columns, "version", "1"),
                               .recipient = column(query, columns, "recipient", "")}};
    const char *tenant = query->filter.tenant;
    if (query->lacks_column || query->lacks_time ||
        (tenant && !g_str_equal(tenant, row.key.tenant)))
        return;
    if (!row.key.object) {
        add_defect(query, g_strdup("a row has an empty object, and is left out"));
        return;
    }
    row.at = row_time(query, row.key.object, json_object_get(columns, "at"));
    bool counted = !row.at || in_period(&query->filter, row.at);
    if (counted) {
        row.site = column(query, columns, "site", NULL);
        row.data = column(query, columns, "data", NULL);
    }
    keep_row(query->rows, &row, counted);
}

void books_add_trouble(Books *books, const Book *book, int status, const char *message)
{
    complain("events.%s.expect: %s", book->event, message);
    books->trouble = books->trouble ? books->trouble : status;
}

static void open_book(Books *books, const Event *event)
{
    Book *book = book_for(books, event->name);
    if (event->incomplete)
        books_add_trouble(books, book, EX_CONFIG, event->incomplete);
    if (event->incomplete || !event->expect)
        return;
    const Context *context = books->context;
    g_autoptr(GError) error = NULL;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GStringChunk) texts = g_string_chunk_new(512);
    g_autoptr(GPtrArray) defects = g_ptr_array_new_with_free_func(g_free);
    ExpectQuery query = {books->rows, *books->filter, book, utc, texts, .defects = defects};
    if (books->rule == PERIOD_UNEXPIRED)
        query.filter.since = ledger_now(context->ledger) - event->expires;
    book->bounded = query.filter.since || query.filter.until != NEVER;
    query.needs_time = book->bounded && books->rule != PERIOD_LOOSE;
    book->compared =
        app_each_row(context->app, context->config, event->expect, take_row, &query, &error) &&
        (!query.lacks_column ||
         fail(&error, EX_CONFIG, "it needs columns named object and recipient; use AS")) &&
        (!query.lacks_time ||
         fail(&error, EX_USAGE,
              "it has no column named at, so its rows lie in no period; add one, or take rows of "
              "any age: books without a period, or missing --all"));
    if (!book->compared)
        books_add_trouble(books, book, error->code, error->message);
    for (guint i = 0; i < defects->len; i++)
        books_add_trouble(books, book, EX_DATAERR, defects->pdata[i]);
}

Books *books_open(Context *context, const Filter *filter, PeriodRule rule, GError **error)
{
    g_autoptr(Books) books = g_new(Books, 1);
    *books = (Books){.context = context,
                     .filter = filter,
                     .rule = rule,
                     .books = g_ptr_array_new_with_free_func(book_free),
                     .by_event = g_hash_table_new(g_str_hash, g_str_equal),
                     .scope = {.event = filter->event, .tenant = filter->tenant, .until = NEVER}};
    /* Before the queries, or the intent of an order placed after them would seem unexpected. */
    books->search = search_new(context->ledger, &books->scope);
    if (!ledger_check(context->ledger, error) || !(books->rows = db_open("", DB_OWNER, 0, error)))
        return NULL;
    db_begin(books->rows); /* never committed */
    db_script(books->rows, CREATE_ROWS);

    g_autofree const char **names = table_names(context->config->events);
    for (const char **name = names; *name; name++)
        if (!filter->event || g_str_equal(filter->event, *name))
            open_book(books, config_event(context->config, *name));
    return g_steal_pointer(&books);
}

void books_close(Books *books)
{
    search_free(books->search);
    g_clear_pointer(&books->rows, db_close);
    g_hash_table_unref(books->by_event);
    g_ptr_array_unref(books->books);
    g_free(books);
}

typedef enum { ROW_NONE, ROW_OUTSIDE, ROW_COUNTED } RowMatch;

static RowMatch match_row(Db *rows, const IntentKey *key)
{
    g_autoptr(Rows) row = db_query(rows,
                                   "SELECT n, counted FROM expected WHERE event = ? AND object = ?"
                                   " AND tenant = ? AND recipient = ? AND version = ?",
                                   DB_ARGS(KEY_ARGS(*key)));
    if (!rows_next(row))
        return ROW_NONE;
    if (!rows_integer(row, 1))
        return ROW_OUTSIDE;
    db_exec(rows, "UPDATE expected SET found = 1 WHERE n = ?",
            DB_ARGS(DB_INT(rows_integer(row, 0))));
    return ROW_COUNTED;
}

/* Enters the intent in its book, if it belongs to the period. Returns whether it is unexpected. */
static bool enter(Books *books, const Intent *intent)
{
    Book *book = book_for(books, intent->key.event);
    RowMatch row = book->compared ? match_row(books->rows, &intent->key) : ROW_NONE;
    if (row ? row == ROW_OUTSIDE : !in_period(books->filter, intent->created_at))
        return false;
    book->intents++;
    book->states[intent->state]++;
    book->attempts += intent->attempt_count;
    for (guint i = 0; i < intent->attempts->len; i++)
        book->outcomes[((const Attempt *)intent->attempts->pdata[i])->verdict.outcome]++;
    /* The application expects a digest's members, and knows nothing of the digest. */
    bool unexpected = book->compared && !row && !intent->members;
    book->unexpected += unexpected;
    return unexpected;
}

GPtrArray *books_next(Books *books)
{
    GPtrArray *page = search_next(books->search);
    if (page)
        progress_show("intents", books->intents += page->len);
    for (guint i = page ? page->len : 0; i-- > 0;)
        if (!enter(books, page->pdata[i]))
            g_ptr_array_remove_index(page, i);
    return db_failed(books->rows) ? NULL : page;
}

static void add_up(Db *rows, Book *book)
{
    g_autoptr(Rows) sums =
        db_query(rows,
                 "SELECT count(*), sum(expected), sum(missing) FROM (SELECT count(*) AS expected,"
                 " sum(1 - found) AS missing FROM expected WHERE event = ? AND counted"
                 " GROUP BY object, tenant)",
                 DB_ARGS(DB_STR(book->event)));
    if (!book->compared || !rows_next(sums))
        return;
    book->objects = rows_integer(sums, 0);
    book->expected = rows_integer(sums, 1);
    book->missing = rows_integer(sums, 2);
}

static bool check_rows(Books *books, GError **error)
{
    if (db_check(books->rows, error))
        return true;
    g_prefix_error(error, "the temporary file in $TMPDIR or /var/tmp");
    return false;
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
        add_up(books->rows, books->books->pdata[i]);
    g_ptr_array_sort(books->books, by_event);
    return ledger_check(books->context->ledger, error) && check_rows(books, error);
}

bool books_each_missing(Books *books, const Book *book, TakeMissing *take, void *data,
                        GError **error)
{
    for (int64_t after = 0, left = book->missing; left > 0 && !db_failed(books->rows);
         left -= SEARCH_PAGE) {
        g_autoptr(Rows) rows =
            db_query(books->rows,
                     "SELECT n, tenant, object, version, recipient, site, data, at FROM expected"
                     " WHERE n > ? AND +event = ? AND counted AND NOT found ORDER BY n LIMIT ?",
                     DB_ARGS(DB_INT(after), DB_STR(book->event), DB_INT(SEARCH_PAGE)));
        while (rows_next(rows)) {
            after = rows_integer(rows, 0);
            IntentKey key = {(char *)rows_text(rows, 1), book->event, (char *)rows_text(rows, 2),
                             (char *)rows_text(rows, 3), (char *)rows_text(rows, 4)};
            take(&(Expectation){key, rows_text(rows, 5), rows_text(rows, 6), rows_integer(rows, 7)},
                 data);
        }
    }
    return check_rows(books, error);
}
