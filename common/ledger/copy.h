/* Moving a ledger to another database, of any kind. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    bool moved;       /* this run finished the move; else an earlier one had */
    int64_t intents;  /* that arrived under their own ids, in this run */
    int64_t rows;     /* of all tables, that were found to be the same in both */
    int64_t escaped;  /* texts that were not UTF-8 */
    int64_t late;     /* intents that came too late to keep their ids, and were enqueued anew */
    int64_t requests; /* cancels, choices and erases that were passed on */
} Copying;

/*
 * Stops `source` from sending, fills `target` (from ledger_create), compares them, and lets the
 * target send. Safe to interrupt and to repeat: once the move is done, it only passes on what the
 * application has written to the source since.
 */
bool ledger_copy(Ledger *source, Ledger *target, Copying *copying, GError **error);
