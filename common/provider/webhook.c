/* Standard Webhooks, with an Idempotency-Key. It has no probe: any request could have an effect. */
#include "provider/common.h"

static const Setting SETTINGS[] = {{"secret", SETTING_SECRETS, .example = EXAMPLE_SECRET}, {0}};

static bool check(Route *route, GError **error)
{
    for (const char *const *secret = route_settings(route, "secret"); secret && *secret; secret++) {
        g_autoptr(GBytes) key = webhook_key(*secret);
        if (!key)
            return fail(error, EX_CONFIG,
                        "\"secret\" must be whsec_ and then base64, as made by: "
                        "echo whsec_$(openssl rand -base64 32)");
    }
    return true;
}

static void webhook_request(const Route *route, const Message *message, Millis now,
                            HttpRequest *request)
{
    int64_t seconds = now / SECOND;
    g_autofree char *timestamp = g_strdup_printf("%" PRId64, seconds);
    g_autofree char *signature =
        webhook_signature(route_settings(route, "secret"), message->message_id, seconds,
                          message->body->str, message->body->len);
    g_autofree char *key = g_strconcat("\"", message->message_id, "\"", NULL);
    const Pair headers[] = {
        {"Content-Type", "application/json"},
        {"webhook-id", message->message_id},
        {"webhook-timestamp", timestamp},
        {"webhook-signature", signature},
        {"Idempotency-Key", key},
        {0},
    };
    http_request_set(request, route->url, headers, message->body->str);
}

static const char *status_advice(long status)
{
    if (status >= 300 && status < 400)
        return "a redirect, which is never followed; set \"url\" to the new address";
    if (status == 401 || status == 403)
        return "the endpoint refuses us; check \"secret\"";
    if (status == 400)
        return "the endpoint refuses the request; if it refuses all, check \"secret\"";
    if (status == 404 || status == 405 || status == 410)
        return "there is no such endpoint; check \"url\"";
    return status == 429 ? "the endpoint asks for fewer requests" : "";
}

/* None of the body is kept: an application's error page may quote anything. */
static void webhook_verdict(const Route *route G_GNUC_UNUSED, const Message *message G_GNUC_UNUSED,
                            const HttpReply *reply, Verdict *verdict)
{
    if (reply->status < 300)
        verdict->outcome = OUTCOME_ACCEPTED;
    else
        http_sort(reply->status, verdict);
    /* The standard retries every failure but "Gone". */
    if (reply->status == 410) {
        verdict->outcome = OUTCOME_REJECTED;
        verdict->blame = BLAME_MESSAGE;
    } else if (verdict->outcome == OUTCOME_REJECTED) {
        verdict->outcome = OUTCOME_DEFERRED;
    }
    g_strlcpy(verdict->reply, status_advice(reply->status), sizeof verdict->reply);
}

const Provider webhook_provider = {
    .type = {.name = "webhook",
             .channel = &webhook_channel,
             .example_url = "\"https://erp.example.com/hook\"",
             .settings = SETTINGS,
             .check = check},
    .request = webhook_request,
    .verdict = webhook_verdict,
};
