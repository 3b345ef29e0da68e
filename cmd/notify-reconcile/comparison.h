/* Holds the intents against what each event's "expect" query says there should be. */
#pragma once

#include "app/context.h"
#include "ledger/search.h"

/* A row of an "expect" query. It begins with its key, and so stands for it in a hash table. */
typedef struct {
    IntentKey key;
    const char *site, *data;
    Millis at;    /* 0 if it has none */
    bool counted; /* it lies within the period */
    bool found;   /* it has an intent */
} Expectation;

/*
 * One event's account of a period. An intent goes into the period of its row, and only without
 * a row into that of its own created_at, so that intents = expected - missing + unexpected.
 */
typedef struct {
    char *event;
    bool compared; /* else there is no "expect" to go by, and it only counts intents */
    int64_t objects, expected, missing, unexpected;
    int64_t intents, states[STATE_CANCELLED + 1];
    int64_t attempts, outcomes[OUTCOME_UNKNOWN + 1]; /* those of pruned intents have no outcome */
    GPtrArray *expectations;                         /* in the query's order */

    GHashTable *by_key;
    GStringChunk *texts;
    GArray *uncounted; /* ids of the intents whose outcomes are still to be added */
} Book;

typedef struct {
    Context *context;
    Filter filter;
    GPtrArray *books; /* in order of event, once it has run */
    GError *trouble;  /* of a query or a row; it has been reported, and the rest went on */

    GHashTable *by_event;
    Filter scope;
    Search *search;
} Comparison;

/* Reads the options and runs the queries. */
Comparison *comparison_open(const Invocation *invocation, GError **error);
void comparison_close(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_close)

/* Goes through the ledger and fills in the books. Unexpected intents go to `listing`, if any. */
bool comparison_run(Comparison *comparison, Output *listing, Format format, GError **error);

/* Fails quietly if there was trouble. */
bool comparison_finish(const Comparison *comparison, GError **error);
