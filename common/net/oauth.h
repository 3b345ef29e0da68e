/* Asks a route's OAuth 2.0 token endpoint (RFC 6749) for an access token. */
#pragma once

#include "config/config.h"
#include "net/http.h"

/* Starts as all zeros, and owns its texts. */
typedef struct {
    char *access;
    char *refresh;               /* the one to use next, or NULL */
    Millis renew_at, expires_at; /* on clock_wall */
    bool untried;                /* it is new from the endpoint, and no login has used it */
} OAuthToken;

void oauth_token_clear(OAuthToken *token);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OAuthToken, oauth_token_clear)

/*
 * By this refresh token, or with NULL by the client's credentials alone. Waits for the answer, and
 * fails with EX_UNAVAILABLE in words that hold no secret. A new refresh token is given even then.
 */
bool oauth_request(const Route *route, const char *refresh, const _Atomic bool *leaving,
                   OAuthToken *token, GError **error);

/* Its second half, which reads the answer. */
bool oauth_read(const Route *route, const char *refresh, const HttpReply *reply, Millis asked_at,
                OAuthToken *token, GError **error);

/*
 * Gets a token other than `refused`, which may be NULL. It runs on a thread and may block, but
 * stops waiting for other processes once `*leaving` is set.
 */
typedef struct {
    bool (*get)(const Key *key, Config *config, const Route *route, const char *refused,
                const _Atomic bool *leaving, OAuthToken *token, GError **error);
    const Key *key;
} BearerSource;
