/* Holds the intents against what each event's "expect" query says there should be. */
#pragma once

#include "app/context.h"
#include "ledger/search.h"

/* A row of an "expect" query. */
typedef struct {
    IntentKey key;
    const char *site, *data;
    Millis at; /* 0 if it has none */
} Expectation;

/* What is asked of the period. */
typedef enum {
    PERIOD_LOOSE,     /* a row without a time lies in every period */
    PERIOD_EXACT,     /* likewise, but a query without "at" is refused if there is a period */
    PERIOD_UNEXPIRED, /* as exact, and each event's period reaches back as far as its "expires" */
} PeriodRule;

/*
 * One event's account of a period. An intent goes into the period of its row, and only without
 * a row into that of its own created_at, so that intents = expected - missing + unexpected.
 */
typedef struct {
    char *event;
    bool compared; /* else there is no "expect" to go by, and it only counts intents */
    int64_t objects, expected, missing, unexpected;
    int64_t intents, states[STATE_COUNT];
    int64_t attempts, outcomes[OUTCOME_COUNT]; /* those of pruned intents have no outcome */
    bool bounded;                              /* its period has an end, or two */
} Book;

typedef struct {
    Context *context;
    const Filter *filter; /* its event, tenant and period apply */
    GPtrArray *books;     /* of Book */
    int trouble;          /* the exit status for the first fault, or 0; each was reported */

    PeriodRule rule;
    Db *rows; /* the queries' rows, in a nameless file once they outgrow a small cache */
    GHashTable *by_event;
    Filter scope; /* the filter without its period */
    Search *search;
    int64_t intents;
} Books;

/* Runs the queries. Borrows the context and the filter. */
Books *books_open(Context *context, const Filter *filter, PeriodRule rule, GError **error);
void books_close(Books *books);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Books, books_close)

/* Enters a page of the ledger in the books, and returns its unexpected intents, as search_next. */
GPtrArray *books_next(Books *books);

/* Enters the rest of the ledger, adds the books up, and sorts them by event. */
bool books_finish(Books *books, GError **error);

/* After that: lends `take` each row of the book that has no intent, in the query's order. */
typedef void TakeMissing(const Expectation *row, void *data);
bool books_each_missing(Books *books, const Book *book, TakeMissing *take, void *data,
                        GError **error);

/* Says what is wrong with the book's query, and keeps the status if it is the first. */
void books_add_trouble(Books *books, const Book *book, int status, const char *message);
