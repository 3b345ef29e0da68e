#include "send/grant.h"

#include "ledger/grants.h"

#define TURN_POLL (SECOND / 20)

/* What the ledger keeps. An access token serves only the scope and secret that it was got with. */
static char *seal(const Key *key, const Digest *use, const OAuthToken *token)
{
    g_autoptr(json_t) kept = json_pack(
        "{ss ss? ss sI sI}", "refresh", token->refresh, "access", token->access, "use", use->text,
        "renew_at", (json_int_t)token->renew_at, "expires_at", (json_int_t)token->expires_at);
    g_autofree char *text = json_text(kept);
    /* A route takes no secret with a line end, so no settings row can have this sent anywhere. */
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    return key_seal(key, line);
}

static bool unseal(const Key *key, const Digest *use, const char *sealed, OAuthToken *token,
                   GError **error)
{
    oauth_token_clear(token);
    g_autofree char *text = sealed ? key_unseal(key, sealed, error) : NULL;
    if (!text)
        return !sealed;
    g_autoptr(json_t) kept = json_parse(text, strlen(text), error);
    token->refresh = g_strdup(json_member_text(kept, "refresh"));
    if (g_strcmp0(json_member_text(kept, "use"), use->text) == 0) {
        token->access = g_strdup(json_member_text(kept, "access"));
        token->renew_at = json_integer_value(json_object_get(kept, "renew_at"));
        token->expires_at = json_integer_value(json_object_get(kept, "expires_at"));
    }
    return kept != NULL;
}

static bool current(const OAuthToken *token, const char *refused)
{
    return token->access && g_strcmp0(token->access, refused) != 0 &&
           clock_wall() < token->renew_at;
}

static const char *setting(const Route *route, const char *name)
{
    const char *text = route_setting(route, name);
    return text ? text : "";
}

/* The old refresh token is spent by now, so a ledger that is away is waited for. */
static bool store(Ledger *ledger, const Grant *grant, const char *sealed,
                  const _Atomic bool *leaving, GError **error)
{
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (ledger_return_grant(ledger, grant, sealed, &cause))
            return true;
        if (!sealed || *leaving || cause->code != EX_TEMPFAIL)
            return fail(error, cause->code, "cannot keep the refresh token: %s", cause->message);
        g_usleep(G_USEC_PER_SEC);
    }
}

/* With the turn taken, and `token` as it was stored. Ends the turn. */
static bool renew(const Key *key, const Route *route, Ledger *ledger, const Grant *grant,
                  const Digest *use, const _Atomic bool *leaving, OAuthToken *token, GError **error)
{
    g_autofree char *refresh =
        g_strdup(token->refresh ? token->refresh : setting(route, "oauth2.refresh_token"));
    oauth_token_clear(token);
    bool got = oauth_request(route, refresh, leaving, token, error);
    if (got && !token->refresh)
        token->refresh = g_steal_pointer(&refresh);
    g_autofree char *sealed = token->refresh ? seal(key, use, token) : NULL;
    return store(ledger, grant, sealed, leaving, got ? error : NULL) && got;
}

static bool get_by_refresh(const Key *key, const Route *route, Ledger *ledger, Grant *grant,
                           const char *refused, const _Atomic bool *leaving, OAuthToken *token,
                           GError **error)
{
    Digest use = KEY_DIGEST(key, "oauth2 use", setting(route, "oauth2.scope"),
                            setting(route, "oauth2.client_secret"));
    /* The timeout applies to connecting, and again to the answer. */
    Millis lease = 2 * route->timeout + MINUTE;
    bool taken = false;
    if (!ledger_read_grant(ledger, grant, error))
        return false;
    for (int round = 0; unseal(key, &use, grant->sealed, token, error); round++) {
        if (current(token, refused))
            return !taken || store(ledger, grant, NULL, leaving, error);
        if (taken)
            return renew(key, route, ledger, grant, &use, leaving, token, error);
        if (*leaving)
            return fail(error, EX_TEMPFAIL, "another process is renewing the token");
        g_usleep(round ? TURN_POLL * 1000 : 0);
        if (!ledger_take_grant(ledger, grant, lease, &taken, error))
            return false;
    }
    return false;
}

static bool get(const Key *key, Config *config, const Route *route, const char *refused,
                const _Atomic bool *leaving, OAuthToken *token, GError **error)
{
    const char *first = route_setting(route, "oauth2.refresh_token");
    oauth_token_clear(token);
    if (!first)
        return oauth_request(route, NULL, leaving, token, error);
    if (!key)
        return fail(error, EX_CONFIG,
                    "a refresh token is kept with the key file, which is lacking");
    g_autoptr(Ledger) ledger = ledger_open(config, error);
    /* Named after the configured token, so that a new one starts afresh; and it stays with its
     * host. */
    g_autoptr(GUri) url =
        g_uri_parse(setting(route, "oauth2.token_url"), G_URI_FLAGS_ENCODED, NULL);
    Grant grant = {KEY_DIGEST(key, "oauth2 grant", first, url ? g_uri_get_host(url) : ""),
                   g_random_int_range(1, INT32_MAX), NULL};
    bool got = ledger && ledger_verify_key(ledger, key, error) &&
               get_by_refresh(key, route, ledger, &grant, refused, leaving, token, error);
    g_free(grant.sealed);
    return got;
}

BearerSource grant_source(const Key *key)
{
    return (BearerSource){get, key};
}
