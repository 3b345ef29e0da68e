/* The ledger's handle, and loading and saving intents: lock, load, ask policy, save, commit. */
#pragma once

#include "db/db.h"
#include "policy/health.h"
#include "policy/intent.h"

typedef struct {
    Db *db;
    Config *config;
} Ledger;

/* Refuses a ledger that is missing, of another version, or has lost a view or a trigger. */
Ledger *ledger_open(Config *config, GError **error);
void ledger_close(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_close)

/*
 * The intents that exist among `ids`, whole, in order of id; the array owns them. ledger_lock is
 * for a write transaction. Errors stick in the database, here and below.
 */
GPtrArray *ledger_read(Ledger *ledger, const int64_t *ids, size_t count);
GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count);

/* Finds one in the array that either returned; NULL if it is not there. */
Intent *intents_find(const GPtrArray *intents, int64_t id);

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

/* A route's shared state. ledger_lock_route is for a write transaction, after any intents. */
Health ledger_read_route(Ledger *ledger, const char *route_id);
Health ledger_lock_route(Ledger *ledger, const char *route_id);
void ledger_save_route(Ledger *ledger, const char *route_id, const Health *health);

/* Every route that has a row: id -> Health. */
GHashTable *ledger_read_routes(Ledger *ledger);

/* After a route has reopened: what waits for another may be able to use it, so look again. */
void ledger_reconsider_held(Ledger *ledger);

/* An operator's pause, or the lifting of any pause. Each is a transaction of its own. */
bool ledger_pause(Ledger *ledger, const char *route_id, const char *why, GError **error);
bool ledger_resume(Ledger *ledger, const char *route_id, GError **error);
