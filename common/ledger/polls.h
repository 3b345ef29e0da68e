/* Which SMS attempts to ask their provider about, and when. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    int64_t intent_id, attempt;
    char remote_id[96];
    Millis poll_at; /* 0: never again */
} Poll;

/* An array of Poll: those due by `until`, the longest due first. */
GArray *ledger_polls_due(Ledger *ledger, Millis until, GError **error);

/* Saves each one's poll_at, in one transaction. */
bool ledger_save_polls(Ledger *ledger, const Poll *polls, size_t count, GError **error);
