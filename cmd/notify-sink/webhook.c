/* A Standard Webhooks receiver. It acts on the first copy of each id, and only logs the others. */
#include "gateway.h"

#include "net/sign.h"

static json_t *word_refusal(const Refusal *refusal)
{
    return json_pack("{so}", "error", json_text_or_null(refusal->message));
}

static const Account *find_signer(const Request *request, const char *id, int64_t seconds,
                                  const char *header)
{
    const GArray *accounts = request->peer->sink->accounts;
    g_auto(GStrv) signatures = g_strsplit(header, " ", -1);
    for (unsigned i = 0; i < accounts->len; i++) {
        const Account *account = &g_array_index(accounts, Account, i);
        if (account->provider != PROVIDER_WEBHOOK)
            continue;
        const char *const secrets[] = {account->secret, NULL};
        g_autofree char *expected =
            webhook_signature(secrets, id, seconds, request->body->str, request->body->len);
        if (g_strv_contains((const char *const *)signatures, expected))
            return account;
    }
    return NULL;
}

static bool authenticate(Request *request, const char *id)
{
    const Sink *sink = request->peer->sink;
    const char *timestamp = request_header(request, "webhook-timestamp");
    const char *signatures = request_header(request, "webhook-signature");
    int64_t seconds = 0;
    if (!id || !timestamp || !signatures ||
        !g_ascii_string_to_signed(timestamp, 10, 0, NEVER / SECOND, &seconds, NULL))
        return request_refuse(request, 400, NULL, "A webhook- header is missing or malformed");

    const Account *signer = find_signer(request, id, seconds, signatures);
    bool ok =
        signer ? sink_timely(sink, seconds * SECOND) : !sink_account(sink, PROVIDER_WEBHOOK, NULL);
    request_identify(request, signer ? signer->name : NULL, request->path);
    peer_trace_login(request->peer, request->account, ok);
    return ok || request_refuse(request, 401, NULL,
                                signer ? "The timestamp is too far off" : "No signature matches");
}

static void serve(Request *request)
{
    const char *id = request_header(request, "webhook-id");
    if (!g_str_equal(request->method, "POST")) {
        request_refuse(request, 405, NULL, "A webhook is a POST");
        return;
    }
    if (!authenticate(request, id) || !request_passes(request, AT_FINAL))
        return;

    const GString *body = request->body;
    json_t *payload = json_parse(body->str, body->len, NULL);
    bool effect = request_first_use(request, id);
    peer_log_copy(request->peer, id,
                  json_pack("{sb so so}", "effect", effect, "idempotency_key",
                            json_text_or_null(request_header(request, "Idempotency-Key")), "body",
                            payload ? payload : json_text_or_null(body->str)));
    if (request_passes(request, AT_REPLY))
        request_answer(request, 200, json_pack("{sb}", "duplicate", !effect));
}

const Gateway webhook_gateway = {
    .provider = PROVIDER_WEBHOOK,
    .serve = serve,
    .word_refusal = word_refusal,
    .refused = {400, NULL, "Refused"},
    .deferred = {429, NULL, "Try again later"},
    .broken = {500, NULL, "Internal error"},
};
