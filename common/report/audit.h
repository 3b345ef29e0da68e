/* Holds the ledger against a receiver's own log. */
#pragma once

#include "app/context.h"
#include "base/lines.h"
#include "ledger/search.h"
#include "policy/bounds.h"

typedef struct {
    const char *problem; /* "never_sent", "too_few" or "too_many" */
    const char *message_id;
    const Intent *intent; /* NULL for a message that was never sent, which has a line instead */
    int64_t line, copies;
    Bounds bounds;
} Discrepancy;

typedef struct {
    int64_t messages, intents, discrepancies;
    bool matched; /* whether any intent passed the filter */
} AuditTotals;

typedef void AuditReport(const Discrepancy *discrepancy, Output *output);

/*
 * The filter says which intents the log must have; too many copies are wrong whatever it says. The
 * context needs its key. Bad lines are left for lines_finish.
 */
bool audit_run(Context *context, const Filter *filter, Lines *log, AuditReport *report,
               Output *output, AuditTotals *totals, GError **error);
