/*
 * An intent of an event with "digest" is first gathered: it waits, with the reason "digest", under
 * a name that it shares with its fellows. When the first of them has waited long enough, one
 * transaction makes the digest and merges them all. That needs no configuration.
 */
#pragma once

#include "ledger/ledger.h"
#include "policy/digest.h"

/* Gathers all that are due of the events that have a "digest". Says whether any were. */
bool ledger_gather(Ledger *ledger);

/* Makes some of the digests whose time has come. Says whether any had. */
bool ledger_fold(Ledger *ledger, Millis now);

/* A digest's members, in order of id. The array owns them. */
GPtrArray *ledger_members(Ledger *ledger, const Intent *digest);

typedef struct {
    int64_t id;
    Reason reason;
    bool defect;
    char *note;
} Omission;

/* Ends these members, if the digest's claim still stands and no copy of it can hold them. */
void ledger_leave_out(Ledger *ledger, const Intent *digest, const GArray *omissions);
