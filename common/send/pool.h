/*
 * One route's connections, and how many of them there may be: by --jobs, by the descriptors, by
 * what the server allows, and by the route's "connections", which all senders share through the
 * ledger.
 */
#pragma once

#include "send/job.h"

typedef struct Pool Pool;
typedef struct RouteQueue RouteQueue;

enum {
    ENDPOINT_SHARE = 4
}; /* a customer's endpoint's connections, unless its route says how many */

/* A connection, and what it is being used for. It is the owner in the network's events. */
struct Slot {
    Connection *connection;
    Pool *pool;
    RouteQueue *queue;
    bool ready;
    Job *job;
    char *recipient_scope; /* of that job */
    Digest settings;       /* of the route, when it was opened */
    Millis idle_since;
};

/* What all the pools share. */
typedef struct {
    Network *network;
    guint most_busy; /* --jobs */
    guint slots, most_slots;
    GPtrArray *untold; /* the Presences that the ledger has yet to hear of */
} Pools;

/* Raises the limit on descriptors as far as it goes. */
void pools_init(Pools *pools, Network *network, guint most_busy);
void pools_clear(Pools *pools);

Pool *pool_new(Pools *pools, RouteQueue *queue, Config *config, const Route *route);
void pool_free(Pool *pool);

/* New connections are made for this route, which is the same one under a later configuration. */
void pool_follow(Pool *pool, Config *config, const Route *route);

/* Of Slot. */
const GPtrArray *pool_slots(const Pool *pool);
guint pool_count_idle(const Pool *pool);

/* One that can carry a message now, or NULL. Closes those that never will. */
Slot *pool_idle_slot(Pool *pool, bool for_probe);

/* Connects, as far as it may, until `wanted` connections are on their way. */
void pool_grow(Pool *pool, guint wanted, bool for_probe);

/* Closes those that have been idle for long; with `all`, every one that has no job. */
void pool_trim(Pool *pool, bool all);

void slot_take(Slot *slot, Job *job);
void slot_release(Slot *slot);

/* It has logged in, or carried a message with no fault of the route. */
void slot_works(Slot *slot);

/* Closes it. Says whether others work, which makes this the server's limit and no fault. */
bool slot_refused(Slot *slot);

/* From a fault of the route until that is on record, nothing starts. */
void pool_set_faulted(Pool *pool, bool faulted);
bool pool_faulted(const Pool *pool);

/* Asks the ledger for connections for so many waiting jobs, if that has changed or is due. */
void pool_ask(Pool *pool, guint startable, bool any_waiting);
RouteQueue *presence_recorded(Presence *presence);

/* Whether the route can have no more connections; and whether it has long had none for its jobs. */
bool pool_limited(const Pool *pool);
bool pool_starved(const Pool *pool);

/* It has no connection, and nothing stands in the ledger for it. */
bool pool_unused(const Pool *pool);
