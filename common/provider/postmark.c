/* Postmark's webhooks, which are not signed. */
#include "provider/service.h"

static const EventWord RECORDS[] = {
    {"Delivery", EVIDENCE_DELIVERED},
    {"Bounce", EVIDENCE_BOUNCED},
    {"SpamComplaint", EVIDENCE_COMPLAINED},
    {"SubscriptionChange", EVIDENCE_ACCEPTED},
    {0},
};

/* Postmark calls whatever comes back a bounce. These types are none. */
static const EventWord NO_BOUNCES[] = {
    {"Transient", EVIDENCE_DELAYED},
    {"SpamComplaint", EVIDENCE_COMPLAINED},
    {"AutoResponder", EVIDENCE_ACCEPTED},
    {"AddressChange", EVIDENCE_ACCEPTED},
    {"ChallengeVerification", EVIDENCE_ACCEPTED},
    {"OpenRelayTest", EVIDENCE_ACCEPTED},
    {"Subscribe", EVIDENCE_ACCEPTED},
    {"Unsubscribe", EVIDENCE_ACCEPTED},
    {0},
};

/* Bounces and complaints change a subscription too, and have events of their own. */
static bool person_unsubscribed(const json_t *entry)
{
    return json_is_true(json_object_get(entry, "SuppressSending")) &&
           g_strcmp0(json_member_text(entry, "Origin"), "Recipient") == 0 &&
           g_strcmp0(json_member_text(entry, "SuppressionReason"), "ManualSuppression") == 0;
}

static bool read_event(const json_t *entry, Report *report, GError **error)
{
    const char *record = json_member_text(entry, "RecordType");
    if (!record)
        return fail(error, EX_DATAERR, "not an event of Postmark: it has no \"RecordType\"");
    const char *type = json_member_text(entry, "Type");
    const char *email = json_member_text(entry, "Email");
    MailEvent event = {
        .kind = event_kind(RECORDS, record),
        .token = event_text(entry, "Metadata/notify"),
        .remote_id = json_member_text(entry, "MessageID"),
        .address = email ? email : json_member_text(entry, "Recipient"),
        .words = json_member_text(entry, "Details"),
        .hard = g_strcmp0(type, "HardBounce") == 0,
        .unsubscribed = person_unsubscribed(entry),
    };
    if (event.kind == EVIDENCE_BOUNCED && event_kind(NO_BOUNCES, type) != EVIDENCE_NONE)
        event.kind = event_kind(NO_BOUNCES, type);
    return mail_report("postmark", &event, report);
}

static void add_headers(const Draft *draft, GString *mail)
{
    g_string_append_printf(mail, "X-PM-Metadata-notify: %s\r\nX-PM-KeepID: true\r\n",
                           draft->attempt_token);
}

const MailService postmark_mail = {
    .name = "postmark",
    .headers = add_headers,
    .callback = {"postmark", "Read Postmark's events.", "notify-feedback postmark < event.json",
                 .read_json = read_event, .refusal = 403},
};
