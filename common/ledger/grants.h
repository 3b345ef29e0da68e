/*
 * OAuth grants whose refresh token changes with each use. The ledger keeps the newest, sealed, and
 * lets one process at a time spend it.
 */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    Digest name;
    int64_t ticket; /* the caller's own, and not 0: it tells whose turn it is */
    char *sealed;   /* what was last stored, or NULL; the caller frees it */
} Grant;

/* Only reads `sealed`. */
bool ledger_read_grant(Ledger *ledger, Grant *grant, GError **error);

/* Reads `sealed`, and takes the turn for `lease` unless a process that may live has it. */
bool ledger_take_grant(Ledger *ledger, Grant *grant, Millis lease, bool *taken, GError **error);

/* Ends the turn, even a lapsed one. Unless NULL, `sealed` replaces what was read in it. */
bool ledger_return_grant(Ledger *ledger, const Grant *grant, const char *sealed, GError **error);
