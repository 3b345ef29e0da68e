/*
 * The record of recent sends that rates are counted against. A send counts from when its attempt
 * opens until a whole window after it ends, so no window at the server can hold too many, however
 * long the network took. Callers hold the route's lock.
 */
#pragma once

#include "ledger/internal.h"

typedef struct {
    int64_t granted;
    Millis next_at; /* if fewer were granted than wanted: the earliest time for another, */
    Rate binding;   /* the rate that says so, */
    bool unsure;    /* and whether that depends on attempts that are still open */
} Allowance;

/* `address` is a keyed digest, or NULL for the route as a whole. */
Allowance pace_allow(Db *db, const Route *route, const Digest *address, int64_t wanted, Millis now);
void pace_begin(Db *db, const Route *route, const Digest *address, int64_t intent, int64_t attempt);
void pace_end(Db *db, int64_t intent, const Attempt *attempt);

/* Counts the route's open attempts as ended now, where their workers are provably dead. */
void pace_end_orphans(Db *db, const Route *route, Millis now);

/* Deletes some of what no window reaches any more. */
void pace_forget(Db *db, Millis now);
