#include "net/oauth.h"

#include "net/http_client.h"
#include "net/quote.h"
#include "net/sign.h"

#define UNSTATED_LIFE (10 * MINUTE)
#define LONGEST_LIFE DAY

void oauth_token_clear(OAuthToken *token)
{
    g_free(token->access);
    g_free(token->refresh);
    *token = (OAuthToken){0};
}

static const char *advice(const char *code)
{
    if (g_str_equal(code, "invalid_grant"))
        return " (the route needs a new \"refresh_token\")";
    return g_str_has_suffix(code, "_client") ? " (check \"client_id\" and \"client_secret\")" : "";
}

static bool refusal(const Route *route, const char *refresh, long status, const json_t *answer,
                    GError **error)
{
    const char *code = json_member_text(answer, "error");
    const char *description = json_member_text(answer, "error_description");
    g_autoptr(GString) words = g_string_new(code ? code : "with no usable token");
    g_string_append(words, advice(words->str));
    if (description)
        g_string_append(g_string_append(words, ": "), description);
    if (refresh)
        g_string_replace(words, refresh, "***", 0);
    Verdict verdict = {0};
    verdict_quote(&verdict, words->str, route, NULL);
    return fail(error, EX_UNAVAILABLE, "the token endpoint answered %ld %s", status, verdict.reply);
}

/* A token goes into a login, where a control character would begin another field. */
static char *token_member(const json_t *answer, const char *name)
{
    const char *text = json_member_text(answer, name);
    for (const char *at = text; at && *at; at++)
        if (!g_ascii_isprint(*at))
            return NULL;
    return text && *text ? g_strdup(text) : NULL;
}

/* Some endpoints give the seconds as a string. */
static Millis lifetime(const json_t *answer)
{
    g_autofree char *text = json_scalar_text(json_object_get(answer, "expires_in"));
    int64_t seconds = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return seconds > 0 ? MIN(seconds, LONGEST_LIFE / SECOND) * SECOND : UNSTATED_LIFE;
}

bool oauth_read(const Route *route, const char *refresh, const HttpReply *reply, Millis asked_at,
                OAuthToken *token, GError **error)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    if (reply->status < 300) {
        Millis life = lifetime(answer);
        *token = (OAuthToken){token_member(answer, "access_token"),
                              token_member(answer, "refresh_token"), asked_at + life * 3 / 4,
                              asked_at + life * 19 / 20, .untried = true};
    }
    return token->access || refusal(route, refresh, reply->status, answer, error);
}

/* A process that is leaving waits only for an answer that may hold its next refresh token. */
static bool await_answer(const Http *http, bool refreshing, const _Atomic bool *leaving,
                         HttpReply *reply, GError **error)
{
    while (http->transport->busy) {
        if (*leaving && !(refreshing && http->transport->requested)) {
            fail(error, EX_UNAVAILABLE, "not waited for");
            return false;
        }
        loop_turn(http->loop, NULL, 0, G_USEC_PER_SEC / 10);
    }
    Verdict verdict;
    *reply = http_reply(http, &verdict);
    return reply->status || verdict_fail(&verdict, error);
}

bool oauth_request(const Route *route, const char *refresh, const _Atomic bool *leaving,
                   OAuthToken *token, GError **error)
{
    const Pair fields[] = {
        {"grant_type", refresh ? "refresh_token" : "client_credentials"},
        {"client_id", route_setting(route, "oauth2.client_id")},
        {"client_secret", route_setting(route, "oauth2.client_secret")},
        {"scope", route_setting(route, "oauth2.scope")},
        {"refresh_token", refresh},
        {0},
    };
    const Pair headers[] = {
        {"Accept", "application/json"},
        {"Content-Type", "application/x-www-form-urlencoded"},
        {0},
    };
    g_autofree char *form = canonical_query(fields);
    g_auto(HttpRequest) request = {0};
    http_request_set(&request, route_setting(route, "oauth2.token_url"), headers, form);
    g_autoptr(Http) http = http_new(route);
    HttpReply reply = {0};
    Millis asked_at = clock_wall();
    http_start(http, &request, NULL, NULL);
    if (!await_answer(http, refresh != NULL, leaving, &reply, error)) {
        g_prefix_error(error, "the token endpoint: ");
        return false;
    }
    return oauth_read(route, refresh, &reply, asked_at, token, error);
}
