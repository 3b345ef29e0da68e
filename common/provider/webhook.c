/* Standard Webhooks, with an Idempotency-Key. It has no probe: any request could have an effect. */
#include "provider/common.h"

static const Setting SETTINGS[] = {
    {"secret", .kind = SETTING_SECRETS},
    {"endpoint", .kind = SETTING_QUERY},
    {"allow_private", .kind = SETTING_FLAG},
    {0},
};

static const char *check_keys(const Route *route)
{
    bool by_query = route_gives(route, "endpoint");
    if (route_gives(route, "allow_private") && !by_query)
        return "\"allow_private\" has an effect only beside \"endpoint\"";
    if (by_query && route->proxy && !route_setting(route, "allow_private"))
        return "only the \"proxy\" can judge an endpoint's address; see that it refuses private "
               "ones, and set \"allow_private\": true";
    return NULL;
}

/* Outside the template's own quotes a value is a number, true or false, or gets quotes too. */
static void json_escape(GString *output, const char *value)
{
    bool quoted = false;
    const char *line = memrchr(output->str, '\n', output->len); /* no string spans two */
    for (size_t i = line ? (size_t)(line - output->str) : 0; i < output->len;
         i += output->str[i] == '\\' ? 2 : 1)
        quoted ^= output->str[i] == '"';
    g_autoptr(json_t) bare = quoted ? NULL : json_parse(value, strlen(value), NULL);
    g_autoptr(json_t) string = json_text_or_null(value);
    g_autofree char *text = json_text(string);
    g_autofree char *word = json_is_numeric(bare) || json_is_boolean(bare) ? json_text(bare) : NULL;
    if (quoted)
        g_string_append_len(output, text + 1, (gssize)strlen(text) - 2);
    else
        g_string_append(output, g_strcmp0(word, value) == 0 ? value : text);
}

static bool check(Route *route, GError **error)
{
    if (!route_gives(route, "secret") && !route_gives(route, "endpoint"))
        route->channel = &unsigned_webhook_channel;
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
    const char *const *secrets = route_settings(route, "secret");
    g_autofree char *signature = secrets && *secrets
                                     ? webhook_signature(secrets, message->message_id, seconds,
                                                         message->body->str, message->body->len)
                                     : NULL;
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
static void webhook_verdict(const Route *route, const Message *message G_GNUC_UNUSED,
                            const HttpReply *reply, Verdict *verdict)
{
    if (reply->status < 300)
        verdict->outcome = OUTCOME_ACCEPTED;
    else
        http_sort(reply->status, verdict);
    if (route->base && verdict->blame) {
        /* Whatever a customer's endpoint refuses is for that customer to mend. */
        verdict->outcome = OUTCOME_DEFERRED;
        verdict->blame = BLAME_ROUTE;
    } else if (reply->status == 410) {
        /* The standard retries every failure but "Gone". */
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
             .url_kind = SETTING_ACCOUNT,
             .file = {"json", .escape = json_escape},
             .check_keys = check_keys,
             .check = check},
    .request = webhook_request,
    .verdict = webhook_verdict,
};
