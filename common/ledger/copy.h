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
 * application has written to the source since, and `key` may be NULL.
 */
bool ledger_copy(Ledger *source, Ledger *target, const Key *key, Copying *copying, GError **error);

/* Whether it is the source of a move, or the target of an unfinished one. */
bool ledger_in_move(Ledger *ledger);

/* Whether it was moved here so lately that the application may still write to the source. */
bool ledger_moved_lately(Ledger *ledger);

typedef struct {
    char *source;  /* its name, to free; NULL if it is gone */
    int64_t count; /* of the intents and requests there that ledger_copy has yet to pass on */
} LeftBehind;

/* Looks into the ledger that this one was moved from, if any. Fails if that cannot be read. */
bool ledger_left_behind(Ledger *ledger, const Key *key, LeftBehind *left, GError **error);
