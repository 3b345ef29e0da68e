/* Shares a route's "connections" among workers. */
#pragma once

#include "ledger/internal.h"

/* A worker that holds or wants any must ask again well within this time. */
#define CONNECTIONS_LEASE (30 * SECOND)

/*
 * How many connections this worker may have, given that `open` are open now and that it could use
 * `wanted`. Those that are open stay counted until it reports them closed. Hold the route's lock.
 */
int64_t connections_share(Db *db, const Route *route, int64_t open, int64_t wanted, Millis now);
