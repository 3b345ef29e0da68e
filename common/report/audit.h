/* Holds the ledger against a receiver's own log. */
#pragma once

#include "app/context.h"
#include "base/lines.h"
#include "ledger/search.h"

typedef struct {
    int64_t messages, intents, discrepancies;
    bool matched; /* whether any intent passed the filter */
} AuditTotals;

/*
 * The filter says which intents the log must have; too many copies are wrong whatever it says. The
 * context needs its key. Prints what it finds. Bad lines are left for lines_finish.
 */
bool audit_run(Context *context, const Filter *filter, Lines *log, AuditTotals *totals,
               GError **error);
