/* Prune, adopt and erase: walks over the whole ledger, in steps too small to hold up others. */
#pragma once

#include "ledger/contacts.h"

typedef struct {
    Millis age; /* since the intent last changed */
    bool dry_run;
    int64_t pruned, spared; /* the result; spared are as old, but unsettled */
} Pruning;

/* What was pruned before a failure stays pruned, and is counted. */
bool ledger_prune(Ledger *ledger, Pruning *pruning, GError **error);

/* Moves to review every intent that was pending or claimed when this began. */
bool ledger_adopt(Ledger *ledger, const char *who, int64_t *adopted, GError **error);

typedef struct {
    int64_t erased;    /* intents that lost their data */
    int64_t cancelled; /* intents that were waiting to be sent */
    bool removed;      /* the built-in contact */
} Erasure;

/*
 * Forgets a person, or with a NULL recipient the whole tenant: erases the intents' data, cancels
 * what waits, and removes the contacts.
 */
bool ledger_erase(Ledger *ledger, const Person *person, const char *who, Erasure *erasure,
                  GError **error);
