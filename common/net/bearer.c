#include "net/bearer.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define RENEWAL_RETRY (30 * SECOND)

struct Bearers {
    Loop *loop;
    BearerSource source;
    GHashTable *each; /* route's digest -> Bearer */
    _Atomic bool leaving;
};

struct Bearer {
    Bearers *bearers;
    Config *config; /* holds the route */
    const Route *route;
    OAuthToken token;
    GQueue waits; /* of BearerWait */

    /* While there is a thread, it has these to itself. It writes to the eventfd as it ends. */
    GThread *thread;
    char *refused;
    OAuthToken next;
    GError *error;
    int ended;
    Watch watch;
};

static void *get_token(void *data)
{
    Bearer *bearer = data;
    const BearerSource *source = &bearer->bearers->source;
    source->get(source->key, bearer->config, bearer->route, bearer->refused,
                &bearer->bearers->leaving, &bearer->next, &bearer->error);
    eventfd_write(bearer->ended, 1);
    return NULL;
}

static void join(Bearer *bearer)
{
    g_thread_join(g_steal_pointer(&bearer->thread));
    watch_socket(&bearer->watch, bearer->ended, 0);
    close(bearer->ended);
}

static void on_ended(void *data, CURLcode result G_GNUC_UNUSED)
{
    Bearer *bearer = data;
    join(bearer);
    g_autoptr(GError) error = g_steal_pointer(&bearer->error);
    if (error) {
        bearer->token.renew_at = clock_wall() + RENEWAL_RETRY;
    } else {
        oauth_token_clear(&bearer->token);
        bearer->token = bearer->next;
        bearer->next = (OAuthToken){0};
    }
    for (guint count = bearer->waits.length; count > 0; count--) {
        const BearerWait *wait = g_queue_pop_head(&bearer->waits);
        wait->done(wait->owner, error ? NULL : bearer->token.access, error ? error->message : NULL);
    }
}

static void renew(Bearer *bearer)
{
    if (bearer->thread)
        return;
    bearer->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bearer->ended < 0)
        g_error("cannot make an eventfd: %s", g_strerror(errno));
    watch_socket(&bearer->watch, bearer->ended, EPOLLIN);
    bearer->thread = g_thread_new("oauth", get_token, bearer);
}

static void bearer_free(void *data)
{
    Bearer *bearer = data;
    if (bearer->thread)
        join(bearer);
    oauth_token_clear(&bearer->token);
    oauth_token_clear(&bearer->next);
    g_clear_error(&bearer->error);
    g_free(bearer->refused);
    config_unref(bearer->config);
    g_free(bearer);
}

Bearers *bearers_new(Loop *loop, const BearerSource *source)
{
    Bearers *bearers = g_new(Bearers, 1);
    *bearers = (Bearers){loop, *source,
                         g_hash_table_new_full(g_str_hash, g_str_equal, NULL, bearer_free), false};
    return bearers;
}

void bearers_free(Bearers *bearers)
{
    bearers->leaving = true;
    g_hash_table_unref(bearers->each);
    g_free(bearers);
}

Bearer *bearer_of(Bearers *bearers, Config *config, const Route *route)
{
    if (!route_gives(route, "oauth2"))
        return NULL;
    Bearer *bearer = g_hash_table_lookup(bearers->each, route->digest.text);
    if (bearer)
        return bearer;
    bearer = g_new(Bearer, 1);
    *bearer = (Bearer){bearers, config_ref(config), route,
                       .watch = {.loop = bearers->loop, .wake = on_ended, .owner = bearer}};
    g_hash_table_insert(bearers->each, (char *)route->digest.text, bearer);
    return bearer;
}

const char *bearer_token(Bearer *bearer)
{
    Millis now = clock_wall();
    if (!bearer->token.access || now >= bearer->token.expires_at)
        return NULL;
    if (now >= bearer->token.renew_at)
        renew(bearer);
    return bearer->token.access;
}

void bearer_wait(Bearer *bearer, BearerWait *wait)
{
    g_queue_push_tail(&bearer->waits, wait);
    renew(bearer);
}

void bearer_forget(Bearer *bearer, BearerWait *wait)
{
    g_queue_remove(&bearer->waits, wait);
}

void bearer_accepted(Bearer *bearer)
{
    bearer->token.untried = false;
}

bool bearer_refused(Bearer *bearer, const char *token)
{
    if (g_strcmp0(token, bearer->token.access) != 0)
        return true;
    bool untried = bearer->token.untried;
    if (!bearer->thread) {
        g_free(bearer->refused);
        bearer->refused = g_strdup(token);
    }
    oauth_token_clear(&bearer->token);
    return !untried;
}
