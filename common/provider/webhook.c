/* Standard Webhooks, with an Idempotency-Key. */
#include "net/quote.h"
#include "provider/driver.h"
#include "provider/signature.h"

#include <inttypes.h>
#include <string.h>

static bool secrets_check(const Route *route, GError **error)
{
    for (char **secret = route->webhook.secrets; secret && *secret; secret++) {
        g_autoptr(GBytes) key = webhook_key(*secret);
        if (!key)
            return fail(error, EX_CONFIG,
                        "\"secret\" must be whsec_ and then base64, as made by: "
                        "echo whsec_$(openssl rand -base64 32)");
    }
    return true;
}

static void webhook_check(const Route *route, GPtrArray *defects)
{
    g_autoptr(GError) error = NULL;
    if (!secrets_check(route, &error))
        g_ptr_array_add(defects, g_strdup(error->message));
}

static bool webhook_compose(const Draft *draft, Message *message, GError **error)
{
    if (!secrets_check(draft->route, error))
        return false;
    const IntentKey *key = draft->key;
    g_autoptr(json_t) body = json_pack(
        "{so so so so so so so so}", "type", json_text_or_null(key->event), "timestamp",
        json_time_or_null(draft->created_at), "tenant", json_text_or_null(key->tenant), "object",
        json_text_or_null(key->object), "version", json_text_or_null(key->version), "recipient",
        json_text_or_null(key->recipient), "site", json_text_or_null(draft->site), "data",
        draft->data ? json_incref((json_t *)draft->data) : json_object());
    g_autofree char *text = json_text(body);
    message->body = g_string_new(text);
    return true;
}

static void webhook_request(const Route *route, const Message *message, HttpRequest *request)
{
    int64_t now = clock_wall() / SECOND;
    g_autofree char *timestamp = g_strdup_printf("%" PRId64, now);
    g_autofree char *signature =
        webhook_signature((const char *const *)route->webhook.secrets, message->message_id, now,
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
    if (status == 404 || status == 405 || status == 410)
        return "there is no such endpoint; check \"url\"";
    return status == 429 ? "the endpoint asks for fewer requests" : "";
}

/* None of the body is kept: an application's error page may quote anything. */
static void webhook_judge(const Route *route G_GNUC_UNUSED, const Message *message G_GNUC_UNUSED,
                          const HttpReply *reply, Verdict *verdict)
{
    if (reply->status < 300)
        verdict->outcome = OUTCOME_ACCEPTED;
    else
        http_sort(reply->status, verdict);
    g_strlcpy(verdict->reply, status_advice(reply->status), sizeof verdict->reply);
}

const Driver webhook_driver = {
    .compose = webhook_compose,
    .check = webhook_check,
    .probe = http_reach,
    .link = &http_link,
    .request = webhook_request,
    .judge = webhook_judge,
};
