/*
 * Amazon SES, whose events come through SNS. SNS's signature is no use here: anyone's topic is
 * validly signed, and the certificate would have to be fetched.
 */
#include "provider/service.h"

static const EventWord KINDS[] = {
    {"Send", EVIDENCE_ACCEPTED},         {"DeliveryDelay", EVIDENCE_DELAYED},
    {"Delivery", EVIDENCE_DELIVERED},    {"Bounce", EVIDENCE_BOUNCED},
    {"Reject", EVIDENCE_BOUNCED},        {"Complaint", EVIDENCE_COMPLAINED},
    {"Subscription", EVIDENCE_ACCEPTED}, {0},
};

static bool is(const json_t *event, const char *path, const char *word)
{
    return g_strcmp0(event_text(event, path), word) == 0;
}

static bool read_event(const json_t *entry, Report *report, GError **error)
{
    const char *word = json_member_text(entry, "eventType");
    if (!word)
        word = json_member_text(entry, "notificationType");
    if (!word)
        return fail(error, EX_DATAERR, "not an event of SES: it has no \"eventType\"");
    const json_t *about = event_member(entry, "bounce/bouncedRecipients/0");
    if (!about)
        about = event_member(entry, "deliveryDelay/delayedRecipients/0");
    if (!about)
        about = event_member(entry, "complaint/complainedRecipients/0");
    /* With these two, no server was asked. */
    bool withheld = is(entry, "bounce/bounceSubType", "Suppressed") ||
                    is(entry, "bounce/bounceSubType", "OnAccountSuppressionList");
    MailEvent event = {
        .kind = event_kind(KINDS, word),
        .token = event_text(entry, "mail/tags/notify/0"),
        .message_id = event_header_token(event_member(entry, "mail/headers")),
        .remote_id = event_text(entry, "mail/messageId"),
        .address = json_member_text(about, "emailAddress"),
        .status = json_member_text(about, "status"),
        .words =
            about ? json_member_text(about, "diagnosticCode") : event_text(entry, "reject/reason"),
        .hard = is(entry, "bounce/bounceType", "Permanent") && !withheld,
        .unsubscribed =
            json_is_true(event_member(entry, "subscription/newTopicPreferences/unsubscribeAll")),
    };
    if (is(entry, "complaint/complaintFeedbackType", "not-spam"))
        event.kind = EVIDENCE_DELIVERED;
    return mail_report("ses", &event, report);
}

/* An event in SNS's envelope, or bare, as with raw delivery. */
static bool read_envelope(const json_t *entry, Report *report, GError **error)
{
    const char *link = json_member_text(entry, "SubscribeURL");
    if (link && is(entry, "Type", "SubscriptionConfirmation"))
        g_snprintf(report->notice, sizeof report->notice,
                   "SNS sends no event until this link is opened: %s", link);
    if (!json_member_text(entry, "Type"))
        return read_event(entry, report, error);
    const char *text =
        is(entry, "Type", "Notification") ? json_member_text(entry, "Message") : NULL;
    /* The first message to a topic is a sentence. */
    if (!text || text[strspn(text, " \t\r\n")] != '{')
        return true;
    g_autoptr(json_t) event = json_parse(text, strlen(text), error);
    return event && read_event(event, report, error);
}

static void add_headers(const Draft *draft, GString *mail)
{
    const char *set = route_setting(draft->route, "configuration_set");
    if (set)
        g_string_append_printf(mail, "X-SES-CONFIGURATION-SET: %s\r\n", set);
    g_string_append_printf(mail, "X-SES-MESSAGE-TAGS: notify=%s\r\n", draft->attempt_token);
}

const MailService ses_mail = {
    .name = "ses",
    .headers = add_headers,
    .callback = {"ses", "Read Amazon SES's events.", "notify-feedback ses < event.json",
                 .read_json = read_envelope},
};
