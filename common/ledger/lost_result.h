/* Records the result of an attempt that its own worker could not. */
#pragma once

#include "ledger/evidence.h"

typedef struct {
    int64_t intent_id, attempt;
    const char *message_id;
    Verdict verdict;
} LostResult;

/* One transaction, or none in a dry run. Fails with EX_DATAERR if this ledger has no such attempt.
 */
bool ledger_file_result(Ledger *ledger, const LostResult *result, bool dry_run, Filing *filing,
                        GError **error);
