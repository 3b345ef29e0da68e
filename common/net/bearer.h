/* The OAuth access tokens of a loop's routes. Each is got on a thread, so the loop never waits. */
#pragma once

#include "net/loop.h"
#include "net/oauth.h"

typedef struct Bearers Bearers;
typedef struct Bearer Bearer;

Bearers *bearers_new(Loop *loop, const BearerSource *source);
/* Waits for any request whose answer may hold the only valid refresh token. */
void bearers_free(Bearers *bearers);

/* That of a route with "oauth2", else NULL. It lasts as long as the Bearers. */
Bearer *bearer_of(Bearers *bearers, Config *config, const Route *route);

/* The token, or NULL if none is valid. If it is due for renewal, that begins meanwhile. */
const char *bearer_token(Bearer *bearer);

/*
 * After bearer_token gave NULL. A later turn of the loop calls `done`, with the token or with the
 * problem, unless bearer_forget came first.
 */
typedef struct {
    void (*done)(void *owner, const char *token, const char *problem);
    void *owner;
} BearerWait;
void bearer_wait(Bearer *bearer, BearerWait *wait);
void bearer_forget(Bearer *bearer, BearerWait *wait);

/*
 * What a server made of a login with this token. A refused one is dropped. Says whether another
 * may fare better: not if this one was new from the endpoint, and had never worked.
 */
void bearer_accepted(Bearer *bearer);
bool bearer_refused(Bearer *bearer, const char *token);
