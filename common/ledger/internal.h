/*
 * What the files of ledger/ share; no other folder includes it.
 *
 * A change is one transaction: lock and load, ask policy/, save, commit. Intents are locked before
 * routes, so that two workers cannot deadlock. Errors stick in the Db.
 */
#pragma once

#include "db/db.h"
#include "ledger/ledger.h"

struct Ledger {
    Db *db;
    Config *config;
};

/* As ledger_read, and locks them. */
GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count);

/*
 * Locks intents that were loaded earlier, and loads again only those that have changed since, or
 * whose revision the caller has set to STALE_REVISION. Returns those.
 */
#define STALE_REVISION (-1)
GPtrArray *ledger_relock(Ledger *ledger, Intent *const *intents, size_t count);

/*
 * Writes what the policy changed, once for each intent and transaction. With it go the erasing of
 * sensitive data, the watch for confirm_within, and the suppression of an address that a new
 * verdict or new evidence shows to be dead or complaining.
 */
void ledger_save(Ledger *ledger, Intent *intent);

Health ledger_lock_route(Ledger *ledger, const char *route_id);
void ledger_save_route(Ledger *ledger, const char *route_id, const Health *health);

/* After a route has reopened: what waits for another may be able to use it, so look again. */
void ledger_reconsider_held(Ledger *ledger);

/* As ledger_enqueue, within the caller's transaction. */
void enqueue_write(Db *db, const GPtrArray *requests);

/* Suppresses the address that the attempt, which may be NULL, went to. */
void suppress_address(Db *db, const Intent *intent, const Attempt *attempt, const char *cause);
