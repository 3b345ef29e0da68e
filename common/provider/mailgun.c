/* Mailgun's webhooks. Their signature covers a time and a nonce, but not the event. */
#include "base/limits.h"
#include "provider/common.h"
#include "provider/service.h"

static const EventWord KINDS[] = {
    {"accepted", EVIDENCE_ACCEPTED},
    {"delivered", EVIDENCE_DELIVERED},
    {"failed", EVIDENCE_BOUNCED},
    {"rejected", EVIDENCE_BOUNCED},
    {"complained", EVIDENCE_COMPLAINED},
    {"unsubscribed", EVIDENCE_ACCEPTED},
    {0},
};

static bool read_event(const json_t *entry, Report *report, GError **error)
{
    const json_t *data = json_object_get(entry, "event-data");
    const char *word = json_member_text(data, "event");
    if (!word)
        return fail(error, EX_DATAERR, "not an event of Mailgun: it has no \"event-data\"");
    const char *reason = json_member_text(data, "reason");
    const char *words = event_text(data, "delivery-status/message");
    MailEvent event = {
        .kind = event_kind(KINDS, word),
        .token = event_text(data, "user-variables/notify"),
        .message_id = event_text(data, "message/headers/message-id"),
        .address = json_member_text(data, "recipient"),
        .words = words && *words ? words : reason,
        .hard = g_strcmp0(reason, "bounce") == 0,
        .unsubscribed = g_str_equal(word, "unsubscribed"),
    };
    if (g_strcmp0(json_member_text(data, "severity"), "temporary") == 0)
        event.kind = EVIDENCE_DELAYED;
    return mail_report("mailgun", &event, report);
}

static bool is_signed(const Call *call, Pledge *pledge)
{
    const char *const *key = route_settings(call->route, "signing_key");
    if (!key || call->body->len > LIMIT_PUSH_ENTRY)
        return false;
    g_autoptr(json_t) body = json_parse(call->body->str, call->body->len, NULL);
    g_autofree char *time = json_scalar_text(event_member(body, "signature/timestamp"));
    const char *nonce = event_text(body, "signature/token");
    const json_t *data = json_object_get(body, "event-data");
    if (!nonce || !data || !signature_fresh(time, call->now, PLEDGE_LIFETIME))
        return false;
    g_autofree char *text = g_strconcat(time, nonce, NULL);
    for (; *key; key++) {
        g_autofree char *ours = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)*key,
                                                          strlen(*key), text, -1);
        if (!secret_equal(ours, event_text(body, "signature/signature")))
            continue;
        g_autofree char *event = json_dumps(data, JSON_SORT_KEYS | JSON_ENCODE_ANY);
        if (!event)
            return false;
        *pledge = (Pledge){KEY_DIGEST(NULL, "nonce", ours), KEY_DIGEST(NULL, "event", event)};
        return true;
    }
    return false;
}

static void add_headers(const Draft *draft, GString *mail)
{
    g_string_append_printf(mail, "X-Mailgun-Variables: {\"notify\":\"%s\"}\r\n",
                           draft->attempt_token);
}

const MailService mailgun_mail = {
    .name = "mailgun",
    .headers = add_headers,
    .callback = {"mailgun", "Read Mailgun's events.", "notify-feedback mailgun < event.json",
                 .read_json = read_event, .is_signed = is_signed, .refusal = 406},
};
