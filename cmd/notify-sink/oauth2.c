/* An OAuth 2.0 token endpoint. Each refresh token serves once, and the answer has the next. */
#include "http.h"

static GMutex lock;
static GHashTable *issued; /* access token -> when it expires */

bool oauth2_token_valid(const char *token)
{
    LOCK_UNTIL_RETURN(&lock);
    const Millis *expires_at = issued ? g_hash_table_lookup(issued, token) : NULL;
    return expires_at && clock_steady() < *expires_at;
}

static json_t *new_token(const char *kind)
{
    g_autofree char *random = g_uuid_string_random();
    return json_sprintf("sink-%s-%s", kind, random);
}

static json_t *issue(int64_t seconds)
{
    json_t *token = new_token("access");
    LOCK_UNTIL_RETURN(&lock);
    if (!issued)
        issued = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(issued, g_strdup(json_string_value(token)),
                        g_memdup2(&(Millis){clock_steady() + seconds * SECOND}, sizeof(Millis)));
    return token;
}

static json_t *error_body(const Refusal *refusal)
{
    return json_pack("{so so}", "error", json_text_or_null(refusal->code), "error_description",
                     json_text_or_null(refusal->message));
}

static bool serve(Request *request)
{
    const char *life = request_parameter(request, "expires_in");
    int64_t seconds = HOUR / SECOND;
    g_autoptr(GHashTable) form =
        g_uri_parse_params(request->body->str, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    if (!g_str_equal(request->method, "POST") || !form ||
        (life && !g_ascii_string_to_signed(life, 10, 1, INT32_MAX, &seconds, NULL)))
        return request_refuse(request, 400, "invalid_request", "POST a form");
    const char *client = g_hash_table_lookup(form, "client_id");
    const char *secret = g_hash_table_lookup(form, "client_secret");
    const char *grant = g_hash_table_lookup(form, "grant_type");
    const char *refresh = g_hash_table_lookup(form, "refresh_token");
    if (!request_login(request, client, NULL,
                       account_admits(&oauth2_service, client, secret ? secret : "")))
        return request_refuse(request, 401, "invalid_client", "No such client, or a wrong secret");
    if (g_strcmp0(grant, refresh ? "refresh_token" : "client_credentials") != 0)
        return request_refuse(request, 400, "unsupported_grant_type", "That grant is not served");
    if (!request_passes(request, AT_QUERY))
        return false;
    if (refresh && !request_first_use(request, refresh))
        return request_refuse(request, 400, "invalid_grant", "The refresh token has been used");
    peer_trace(request->peer, "token",
               json_pack("{ss so}", "grant", grant, "scope",
                         json_text_or_null(g_hash_table_lookup(form, "scope"))));
    return request_answer(request, 200,
                          json_pack("{so ss sI so*}", "access_token", issue(seconds), "token_type",
                                    "Bearer", "expires_in", (json_int_t)seconds, "refresh_token",
                                    refresh ? new_token("refresh") : NULL));
}

const Service oauth2_service = {
    .name = "oauth2",
    .channel = "mail",
    .path = "/oauth2/",
    .serve = serve,
    .error_body = error_body,
    .refused = {400, "invalid_grant", "Refused"},
    .deferred = {429, "temporarily_unavailable", "Try again later"},
    .broken = {500, "server_error", "Internal error"},
};
