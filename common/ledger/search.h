/* Finds intents for people, in order of id and a page at a time, with no cursor left open. */
#pragma once

#include "ledger/ledger.h"

enum { SEARCH_PAGE = 100 }; /* the most intents in a page: few enough for one transaction */

/* Sets matches[i] if the directory has the filter's address for keys[i], all of one event. */
typedef bool AskDirectory(const IntentKey *const *keys, bool *matches, size_t count, void *data,
                          GError **error);

/* An intent must pass every member that is set. Lists end with NULL, and any one item will do. */
typedef struct {
    const char *event, *tenant, *site, *recipient, *object;
    char **states, **reasons, **deliveries; /* public words, or "none" */
    char **routes;                          /* ids: it was attempted on one, or is held for one */
    Millis since, until; /* created_at lies in [since, until); `until` is NEVER for no end */
    struct {
        const Key *key;    /* with it: an attempt went to this address, */
        Digest address;    /* which is from key_address; */
        AskDirectory *ask; /* or it is pending or was never tried, and this says so */
        void *data;
    } to;
    bool overdue, troubled;
    GArray *expiring; /* from filter_keep_expiring */
    bool uncancelled; /* no cancellation stands, nor waits for an attempt to end */
} Filter;

/* Narrows it to the intents that, as of now, will expire before a limit lets them go. */
void filter_keep_expiring(Filter *filter, Ledger *ledger, const Config *config);

void filter_clear(Filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

typedef struct Search Search;

/* Borrows the filter. It finds no intent that is enqueued later. */
Search *search_new(Ledger *ledger, const Filter *filter);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

/* The next page of intents, perhaps empty, until the next call. NULL at the end or on failure. */
GPtrArray *search_next(Search *search);

/* Instead of pages: the next ids in order, some thousands at most. Otherwise as search_next. */
const GArray *search_next_ids(Search *search);

/*
 * Makes a page of intents from ledger_read: drops those that fail the filter, and sets next_at as
 * notify_intents shows it. Such intents are for reading, and must not be saved.
 */
void search_make_page(Ledger *ledger, const Filter *filter, GPtrArray *intents);

typedef struct {
    Intent *intent;      /* as the decision left it */
    State was;           /* its state before */
    const char *refusal; /* from intent_decide */
} DecisionResult;

/*
 * Locks those of a page that still pass the filter, applies the decision to each, and commits,
 * unless it is a dry run. Returns a DecisionResult for each; NULL if it failed.
 */
GArray *ledger_decide(Ledger *ledger, const Filter *filter, const GPtrArray *page,
                      Decision decision, bool dry_run, GError **error);

/* The last id of the stretch after `after` that one brief read can cover; 0 at the end. */
int64_t search_stretch_end(Ledger *ledger, int64_t after);
