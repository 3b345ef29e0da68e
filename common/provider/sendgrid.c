/* SendGrid's Event Webhook, signed with ECDSA. */
#include "provider/service.h"

static const EventWord KINDS[] = {
    {"processed", EVIDENCE_ACCEPTED},
    {"deferred", EVIDENCE_DELAYED},
    {"delivered", EVIDENCE_DELIVERED},
    {"bounce", EVIDENCE_BOUNCED},
    {"dropped", EVIDENCE_BOUNCED},
    {"spamreport", EVIDENCE_COMPLAINED},
    {"unsubscribe", EVIDENCE_ACCEPTED},
    {"group_unsubscribe", EVIDENCE_ACCEPTED},
    {0},
};

static bool read_event(const json_t *entry, Report *report, GError **error)
{
    const char *word = json_member_text(entry, "event");
    if (!word)
        return fail(error, EX_DATAERR, "not an event of SendGrid: it has no \"event\"");
    /* It begins with the id of the 250. */
    const char *long_id = json_member_text(entry, "sg_message_id");
    g_autofree char *id = long_id ? g_strndup(long_id, strcspn(long_id, ".")) : NULL;
    const char *reason = json_member_text(entry, "reason");
    MailEvent event = {
        .kind = event_kind(KINDS, word),
        .token = json_member_text(entry, "notify"),
        .message_id = json_member_text(entry, "smtp-id"),
        .remote_id = id,
        .address = json_member_text(entry, "email"),
        .status = json_member_text(entry, "status"),
        .words = reason ? reason : json_member_text(entry, "response"),
        .hard = g_str_equal(word, "bounce") &&
                g_strcmp0(json_member_text(entry, "type"), "blocked") != 0,
        .unsubscribed = g_str_has_suffix(word, "unsubscribe"),
    };
    return mail_report("sendgrid", &event, report);
}

/* Its age is not judged: a batch is retried for a day, and a replay adds nothing. */
static bool is_signed(const Call *call, Pledge *pledge G_GNUC_UNUSED)
{
    const char *time = call_header(call, "X-Twilio-Email-Event-Webhook-Timestamp");
    const char *signature = call_header(call, "X-Twilio-Email-Event-Webhook-Signature");
    const char *const *key = route_settings(call->route, "signing_key");
    if (!time || !signature || !key)
        return false;
    g_autoptr(GString) text = g_string_new(time);
    g_string_append_len(text, call->body->str, (gssize)call->body->len);
    while (*key && !call->verify(*key, signature, text->str, text->len))
        key++;
    return *key != NULL;
}

static void add_headers(const Draft *draft, GString *mail)
{
    g_string_append_printf(mail, "X-SMTPAPI: {\"unique_args\":{\"notify\":\"%s\"}}\r\n",
                           draft->attempt_token);
}

const MailService sendgrid_mail = {
    .name = "sendgrid",
    .headers = add_headers,
    .callback = {"sendgrid", "Read SendGrid's events.", "notify-feedback sendgrid < events.json",
                 .read_json = read_event, .is_signed = is_signed},
    .base64_key = "the Event Webhook's verification key",
};
