#include "send/pool.h"

#include "config/endpoint.h"

#include <sys/resource.h>

#define IDLE_LIMIT (5 * SECOND)
#define SHARED_IDLE_LIMIT (SECOND / 2) /* where "connections" makes others wait for it */
#define CEILING_TRUSTED (5 * SECOND)
#define ASK_AGAIN (SECOND / 10)           /* for connections that other senders hold */
#define CONNECTIONS_PATIENCE (5 * SECOND) /* while they hold them all */

enum { OTHER_DESCRIPTORS = 64 };

/* How this sender stands with a route. Its pauses are everyone's, and are in the ledger. */
typedef enum {
    USE_UNPROVEN, /* one connection goes first, so that a wrong password costs one login */
    USE_PROVEN,
    USE_FAULTED,
} RouteUse;

struct Pool {
    Presence presence; /* first, so that it leads here; the recorder's while `telling` */
    bool telling;
    Presence told;
    Millis told_at, starved_since;

    Pools *all;
    RouteQueue *queue;
    Config *config; /* holds the route */
    const Route *route;
    RouteUse use;
    GPtrArray *slots;
    guint ceiling; /* the server refused a connection beyond so many */
    Millis ceiling_until;
};

void pools_init(Pools *pools, Network *network, guint most_busy)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    /* A connection may need two descriptors while it is being made. */
    guint most =
        (guint)(CLAMP(limit.rlim_cur, OTHER_DESCRIPTORS + 8, 65536) - OTHER_DESCRIPTORS) / 2;
    *pools = (Pools){network, most_busy, 0, most, g_ptr_array_new()};
}

void pools_clear(Pools *pools)
{
    g_ptr_array_unref(pools->untold);
    network_free(pools->network);
}

/* The only place where the use of a route changes. */
static void use_enter(Pool *pool, RouteUse use)
{
    g_assert(use != USE_PROVEN || pool->use == USE_UNPROVEN);
    pool->use = use;
}

static void slot_free(void *data)
{
    Slot *slot = data;
    slot->pool->all->slots--;
    connection_close(slot->connection);
    g_free(slot->recipient_scope);
    g_free(slot);
}

Pool *pool_new(Pools *pools, RouteQueue *queue, Config *config, const Route *route)
{
    Pool *pool = g_new0(Pool, 1);
    pool->presence.route_id = g_strdup(route->id);
    pool->all = pools;
    pool->queue = queue;
    pool->config = config_ref(config);
    pool->route = endpoint_ref(route);
    pool->slots = g_ptr_array_new_with_free_func(slot_free);
    return pool;
}

void pool_free(Pool *pool)
{
    g_ptr_array_unref(pool->slots);
    endpoint_unref(pool->route);
    config_unref(pool->config);
    g_free((char *)pool->presence.route_id);
    g_free(pool);
}

void pool_follow(Pool *pool, Config *config, const Route *route)
{
    if (!g_str_equal(pool->route->digest.text, route->digest.text)) {
        pool->ceiling_until = 0;
        if (pool->use == USE_PROVEN)
            use_enter(pool, USE_UNPROVEN);
    }
    endpoint_unref(pool->route);
    config_unref(pool->config);
    pool->config = config_ref(config);
    pool->route = endpoint_ref(route);
}

const GPtrArray *pool_slots(const Pool *pool)
{
    return pool->slots;
}

static guint count_slots(const Pool *pool, bool ready, bool used)
{
    guint count = 0;
    for (guint i = 0; i < pool->slots->len; i++) {
        const Slot *slot = pool->slots->pdata[i];
        count += slot->ready == ready && (slot->job != NULL) == used;
    }
    return count;
}

guint pool_count_idle(const Pool *pool)
{
    return count_slots(pool, true, false);
}

Slot *pool_idle_slot(Pool *pool, bool for_probe)
{
    for (guint i = pool->slots->len; i-- > 0;) {
        Slot *slot = pool->slots->pdata[i];
        if (!slot->ready || slot->job)
            continue;
        if (connection_usable(slot->connection) &&
            (!for_probe || connection_may_probe(slot->connection)) &&
            g_str_equal(slot->settings.text, pool->route->digest.text))
            return slot;
        g_ptr_array_remove_index_fast(pool->slots, i);
    }
    return NULL;
}

/* Half the descriptors are kept for routes that have none, and the last of those for main's. */
static bool may_connect(const Pool *pool)
{
    const Route *route = pool->route;
    guint slots = pool->slots->len;
    guint eighths = slots ? 4 : 8 - (route->site || route->base);
    int64_t allowed = route->base ? ENDPOINT_SHARE : INT64_MAX;
    if (route->connections)
        allowed = pool->told.granted;
    return slots < MIN(allowed, pool->all->most_busy) && (slots == 0 || pool->use == USE_PROVEN) &&
           pool->all->slots < pool->all->most_slots * eighths / 8 &&
           (slots < pool->ceiling || clock_steady() >= pool->ceiling_until);
}

void pool_grow(Pool *pool, guint wanted, bool for_probe)
{
    for (guint coming = count_slots(pool, false, false); coming < wanted && may_connect(pool);
         coming++) {
        Slot *slot = g_new(Slot, 1);
        *slot = (Slot){.pool = pool, .queue = pool->queue, .settings = pool->route->digest};
        slot->connection =
            connection_open(pool->all->network, pool->config, pool->route, for_probe, slot);
        g_ptr_array_add(pool->slots, slot);
        pool->all->slots++;
    }
}

void pool_trim(Pool *pool, bool all)
{
    Millis before = clock_steady() - (pool->route->connections ? SHARED_IDLE_LIMIT : IDLE_LIMIT);
    for (guint i = pool->slots->len; i-- > 0;) {
        const Slot *slot = pool->slots->pdata[i];
        if (!slot->job && (all || (slot->ready && slot->idle_since < before)))
            g_ptr_array_remove_index_fast(pool->slots, i);
    }
}

void slot_take(Slot *slot, Job *job)
{
    slot->recipient_scope = g_strdup(job->work.change.recipient_scope);
    slot->job = job;
    job->slot = slot;
}

void slot_release(Slot *slot)
{
    slot->job->slot = NULL;
    slot->job = NULL;
    slot->idle_since = clock_steady();
    g_clear_pointer(&slot->recipient_scope, g_free);
}

void slot_works(Slot *slot)
{
    slot->ready = true;
    slot->idle_since = clock_steady();
    if (slot->pool->use == USE_UNPROVEN)
        use_enter(slot->pool, USE_PROVEN);
}

bool slot_refused(Slot *slot)
{
    Pool *pool = slot->pool;
    g_ptr_array_remove_fast(pool->slots, slot);
    pool->ceiling = pool->slots->len - count_slots(pool, false, false);
    pool->ceiling_until = pool->ceiling ? clock_steady() + CEILING_TRUSTED : 0;
    return pool->ceiling > 0;
}

void pool_set_faulted(Pool *pool, bool faulted)
{
    use_enter(pool, faulted ? USE_FAULTED : USE_UNPROVEN);
}

bool pool_faulted(const Pool *pool)
{
    return pool->use == USE_FAULTED;
}

/* Without "connections", other senders need only know whether this one has any. */
void pool_ask(Pool *pool, guint startable, bool any_waiting)
{
    Presence *told = &pool->told;
    Millis now = clock_steady();
    guint slots = pool->slots->len;
    Presence next = {pool->presence.route_id, slots || any_waiting,
                     .most = pool->route->connections};
    next.open = next.most ? slots : slots > count_slots(pool, false, false);
    if (next.most)
        next.wanted =
            MIN(MAX(startable + count_slots(pool, true, true), slots), pool->all->most_busy);
    if (!next.wanted || told->granted || !pool->starved_since)
        pool->starved_since = now;

    bool changed = next.present != told->present ||
                   (next.most ? next.wanted != told->wanted : next.open != told->open);
    bool short_of_some = told->granted < MIN(told->wanted, next.most);
    bool due =
        next.present && now - pool->told_at >= (short_of_some ? ASK_AGAIN : PRESENCE_LEASE / 3);
    if (pool->telling || !(changed || due))
        return;
    /* What it gives up may be another's as soon as this is committed. */
    told->granted = MIN(told->granted, next.wanted);
    pool->presence = next;
    pool->telling = true;
    g_ptr_array_add(pool->all->untold, &pool->presence);
}

RouteQueue *presence_recorded(Presence *presence)
{
    Pool *pool = (Pool *)presence;
    pool->telling = false;
    pool->told = *presence;
    pool->told_at = clock_steady();
    return pool->queue;
}

bool pool_limited(const Pool *pool)
{
    const Presence *told = &pool->told;
    return clock_steady() < pool->ceiling_until ||
           (told->most && (told->granted < told->wanted || told->granted == told->most));
}

bool pool_starved(const Pool *pool)
{
    return pool->told.wanted && !pool->told.granted &&
           clock_steady() - pool->starved_since > CONNECTIONS_PATIENCE;
}

bool pool_unused(const Pool *pool)
{
    return !pool->slots->len && !pool->told.present && !pool->telling && !pool_faulted(pool);
}
