/* Finds intents for people, in order of id and a page at a time, with no cursor left open. */
#pragma once

#include "ledger/ledger.h"

/* A set of states, reasons or deliveries. The empty set admits all. */
typedef uint64_t Choices;
#define CHOICE(value) ((Choices)1 << (value))

/* An intent must pass every member that is set. */
typedef struct {
    Choices states, reasons, deliveries;
    const char *event, *tenant, *site, *recipient, *object;
    char **routes;       /* ids: it was attempted on one of them, or is held for one */
    Millis since, until; /* created_at lies in [since, until) */
    bool overdue, troubled;
} Filter;

/* The same test as a search makes, for a whole intent that is already loaded. */
bool filter_admits(const Filter *filter, const Intent *intent, Millis now);
bool filter_admits_attempt(const Filter *filter, const Attempt *attempt);

/* next_at as notify_intents shows it. `routes` is from ledger_read_routes. */
Millis search_next_at(const Intent *intent, GHashTable *routes);

typedef struct Search Search;

/* Borrows the filter. It finds no intent that is enqueued later. */
Search *search_new(Ledger *ledger, const Filter *filter);
void search_free(Search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

/*
 * The next intents, perhaps none, as notify_intents shows them but for data; valid until the next
 * call. NULL at the end, or after a failure, which sticks in the database.
 */
GPtrArray *search_next(Search *search);

/* The last id of the stretch that follows `after`, short enough for one brief read; 0 at the end.
 */
int64_t search_stretch_end(Ledger *ledger, int64_t after);

/* Maps those of the providers' ids that are known to their intent's id, or to 0 if two share one.
 */
GHashTable *search_remote_ids(Ledger *ledger, const char *const *remote_ids, size_t count);
