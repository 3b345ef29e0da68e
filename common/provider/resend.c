/* Resend's webhooks, signed as Standard Webhooks under Svix's names. */
#include "provider/common.h"
#include "provider/service.h"

static const EventWord KINDS[] = {
    {"email.sent", EVIDENCE_ACCEPTED},         {"email.delivery_delayed", EVIDENCE_DELAYED},
    {"email.delivered", EVIDENCE_DELIVERED},   {"email.bounced", EVIDENCE_BOUNCED},
    {"email.failed", EVIDENCE_BOUNCED},        {"email.suppressed", EVIDENCE_BOUNCED},
    {"email.complained", EVIDENCE_COMPLAINED}, {0},
};

static bool read_event(const json_t *entry, Report *report, GError **error)
{
    static const char *const reasons[] = {"bounce/diagnosticCode/0", "bounce/message",
                                          "failed/reason", "suppressed/message"};
    const char *word = json_member_text(entry, "type");
    if (!word)
        return fail(error, EX_DATAERR, "not an event of Resend: it has no \"type\"");
    const json_t *data = json_object_get(entry, "data");
    const char *quoted = event_header_token(json_object_get(data, "headers"));
    MailEvent event = {
        .kind = event_kind(KINDS, word),
        .token = quoted ? quoted : event_text(data, "tags/notify"),
        .message_id = json_member_text(data, "message_id"),
        .remote_id = json_member_text(data, "email_id"),
        .address = event_text(data, "to/0"),
        .hard = g_strcmp0(event_text(data, "bounce/type"), "Permanent") == 0 &&
                g_strcmp0(event_text(data, "bounce/subType"), "Suppressed") != 0,
    };
    for (size_t i = 0; !event.words && i < G_N_ELEMENTS(reasons); i++)
        event.words = event_text(data, reasons[i]);
    return mail_report("resend", &event, report);
}

static bool is_signed(const Call *call, Pledge *pledge G_GNUC_UNUSED)
{
    const char *id = call_header(call, "svix-id"), *time = call_header(call, "svix-timestamp");
    const char *signatures = call_header(call, "svix-signature");
    const char *const *key = route_settings(call->route, "signing_key");
    if (!id || !signatures || !key || !signature_fresh(time, call->now, 5 * MINUTE))
        return false;
    g_auto(GStrv) theirs = g_strsplit(signatures, " ", -1);
    for (; *key; key++) {
        g_autofree char *ours =
            webhook_signature((const char *const[]){*key, NULL}, id,
                              g_ascii_strtoll(time, NULL, 10), call->body->str, call->body->len);
        for (char **signature = theirs; *signature; signature++)
            if (secret_equal(ours, *signature))
                return true;
    }
    return false;
}

/* Resend takes one mail for a key, and a repeat may not differ, so neither names the attempt. */
static void add_headers(const Draft *draft, GString *mail)
{
    g_string_append_printf(mail, "X-Notify: %s\r\nResend-Idempotency-Key: %s\r\n", draft->token,
                           draft->token);
}

const MailService resend_mail = {
    .name = "resend",
    .headers = add_headers,
    .callback = {"resend", "Read Resend's events.", "notify-feedback resend < event.json",
                 .read_json = read_event, .is_signed = is_signed},
    .base64_key = "the webhook's signing secret, whsec_...",
};
