/* A Standard Webhooks receiver. It acts on the first copy of each id, and only logs the others. */
#include "http.h"

static json_t *error_body(const Refusal *refusal)
{
    return json_pack("{so}", "error", json_text_or_null(refusal->message));
}

static bool check_secret(const char *secret, GError **error)
{
    return g_regex_match_simple("^(whsec_)?([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}=*$", secret, 0,
                                0) ||
           fail(error, EX_USAGE, "--account: a webhook's secret is whsec_ and then base64");
}

static char *signature(const char *secret, const char *id, const char *timestamp,
                       const GString *body)
{
    secret += g_str_has_prefix(secret, "whsec_") ? strlen("whsec_") : 0;
    int length = (int)strcspn(secret, "=");
    g_autofree char *key = g_strdup_printf("%.*s%.*s", length, secret, (4 - length % 4) % 4, "==");
    size_t size = 0;
    g_base64_decode_inplace(key, &size);
    g_autofree char *prefix = g_strconcat(id, ".", timestamp, ".", NULL);
    g_autoptr(GHmac) mac = g_hmac_new(G_CHECKSUM_SHA256, (guchar *)key, size);
    g_hmac_update(mac, (guchar *)prefix, -1);
    g_hmac_update(mac, (guchar *)body->str, (gssize)body->len);
    guint8 digest[32];
    size = sizeof digest;
    g_hmac_get_digest(mac, digest, &size);
    g_autofree char *encoded = g_base64_encode(digest, size);
    return g_strconcat("v1,", encoded, NULL);
}

static bool authenticate(Request *request, const char *id)
{
    const char *timestamp = request_header(request, "webhook-timestamp");
    const char *signatures = request_header(request, "webhook-signature");
    int64_t seconds = 0;
    if (!id || !timestamp || (!signatures && account_find(&webhook_service, NULL)) ||
        !g_ascii_string_to_signed(timestamp, 10, 0, NEVER / SECOND, &seconds, NULL))
        return request_refuse(request, 400, NULL, "A webhook- header is missing or malformed");

    g_auto(GStrv) given = g_strsplit(signatures ? signatures : "", " ", -1);
    const Account *signer = sink.accounts;
    for (; signer; signer = signer->next) {
        if (signer->service != &webhook_service)
            continue;
        g_autofree char *expected = signature(signer->secret, id, timestamp, request->body);
        if (g_strv_contains((const char *const *)given, expected))
            break;
    }
    bool ok = signer ? signature_timely(seconds * SECOND) : !account_find(&webhook_service, NULL);
    return request_login(request, signer ? signer->name : NULL, request->path, ok) ||
           request_refuse(request, 401, NULL,
                          signer ? "The timestamp is too far off" : "No signature matches");
}

static bool serve(Request *request)
{
    const char *id = request_header(request, "webhook-id");
    if (!g_str_equal(request->method, "POST"))
        return request_refuse(request, 405, NULL, "A webhook is a POST");
    if (!authenticate(request, id) || !request_passes(request, AT_FINAL))
        return false;

    const GString *body = request->body;
    json_t *payload = json_parse(body->str, body->len, NULL);
    bool effect = request_first_use(request, id);
    request_take(request, id,
                 json_pack("{sb so so}", "effect", effect, "idempotency_key",
                           json_text_or_null(request_header(request, "idempotency-key")), "body",
                           payload ? payload : json_text_or_null(body->str)));
    return request_answer(request, 200, json_pack("{sb}", "duplicate", !effect));
}

const Service webhook_service = {
    .name = "webhook",
    .channel = "webhook",
    .path = "",
    .serve = serve,
    .error_body = error_body,
    .refused = {400, NULL, "Refused"},
    .deferred = {429, NULL, "Try again later"},
    .broken = {500, NULL, "Internal error"},
    .check_secret = check_secret,
};
