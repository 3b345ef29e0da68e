/* Work on the whole ledger, in steps so small that the application does not feel them. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    Millis age; /* since the intent last changed */
    bool dry_run;
    int64_t pruned, spared; /* the result; spared are as old, but unsettled */
} Pruning;

/* What was pruned before a failure stays pruned, and is counted. */
bool ledger_prune(Ledger *ledger, Pruning *pruning, GError **error);

/* Moves to review every intent that was pending or claimed when this began. */
bool ledger_adopt(Ledger *ledger, const char *who, int64_t *adopted, GError **error);
