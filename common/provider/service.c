#include "provider/service.h"

#include "base/text.h"
#include "net/diagnosis.h"
#include "provider/common.h"

enum { LONGEST_SET = 64 };

extern const MailService ses_mail, sendgrid_mail, mailgun_mail, postmark_mail, resend_mail;

const MailService *const MAIL_SERVICES[] = {
    &ses_mail, &sendgrid_mail, &mailgun_mail, &postmark_mail, &resend_mail, NULL,
};

const MailService *mail_service_of(const Route *route)
{
    const char *name = route_setting(route, "service");
    for (const MailService *const *service = MAIL_SERVICES; name && *service; service++)
        if (g_str_equal((*service)->name, name))
            return *service;
    return NULL;
}

void mail_service_headers(const Draft *draft, GString *mail)
{
    const MailService *service = mail_service_of(draft->route);
    if (service)
        service->headers(draft, mail);
}

const char *mail_service_check_keys(const Route *route)
{
    const MailService *service = mail_service_of(route);
    bool signs = route_gives(route, "signing_key");
    if (!service && route_gives(route, "service"))
        return "\"service\" must be ses, sendgrid, mailgun, postmark or resend";
    const char *set = route_setting(route, "configuration_set");
    if (set && service != &ses_mail)
        return "\"configuration_set\" needs \"service\": \"ses\"";
    if (set && (strlen(set) > LONGEST_SET ||
                set[strspn(set, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-")]))
        return "\"configuration_set\" takes up to 64 letters, digits, _ and -";
    if (!service && (signs || route_gives(route, "callback_secret")))
        return "needs \"service\", to say whose callbacks it takes";
    if (service && signs && !service->callback.is_signed)
        return "this service has no \"signing_key\"; give it a \"callback_secret\"";
    return NULL;
}

void mail_service_check_signing(Route *route)
{
    const MailService *service = mail_service_of(route);
    if (!service || !service->base64_key)
        return;
    for (const char *const *key = route_settings(route, "signing_key"); key && *key; key++) {
        g_autoptr(GBytes) bytes = webhook_key(*key);
        if (!bytes && !route->deaf_because)
            route->deaf_because =
                g_strdup_printf("route %s: \"signing_key\" must be %s, and not an API key",
                                route->id, service->base64_key);
    }
}

const json_t *event_member(const json_t *event, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        event = g_str_equal(*name, "0") ? json_array_get(event, 0) : json_object_get(event, *name);
    return event;
}

const char *event_text(const json_t *event, const char *path)
{
    return json_string_value(event_member(event, path));
}

EvidenceKind event_kind(const EventWord *words, const char *word)
{
    for (; words->word; words++)
        if (g_strcmp0(words->word, word) == 0)
            return words->kind;
    return EVIDENCE_NONE;
}

const char *event_header_token(const json_t *headers)
{
    const char *message_id = NULL;
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const char *name = json_member_text(json_array_get(headers, i), "name");
        const char *value = json_member_text(json_array_get(headers, i), "value");
        if (!name || !value || !token_parse(value, &(Token){0}))
            continue;
        if (strcasestr(name, "notify"))
            return value;
        if (g_ascii_strcasecmp(name, "Message-ID") == 0)
            message_id = value;
    }
    return message_id;
}

static void describe_trouble(const MailEvent *event, Evidence *evidence)
{
    const char *words = event->words ? event->words : "";
    g_autofree char *found = event->status ? NULL : diagnosis_status(words);
    const char *status = event->status ? event->status : found;
    evidence_describe(evidence, status, words);
    evidence->dead =
        event->kind == EVIDENCE_BOUNCED && event->hard && diagnosis_dead(status, words);
}

bool mail_report(const char *source, const MailEvent *event, Report *report)
{
    if (event->kind == EVIDENCE_NONE)
        return true;
    Evidence *evidence = &report->evidence;
    *evidence = receipt_make(source, event->kind, NULL, NULL);
    if (event->kind == EVIDENCE_BOUNCED || event->kind == EVIDENCE_DELAYED)
        describe_trouble(event, evidence);
    if (event->message_id)
        token_parse(event->message_id, &evidence->token);
    receipt_name(evidence, event->token, event->remote_id);
    text_copy(report->address, sizeof report->address, event->address);
    report->unsubscribed = event->unsubscribed;
    return true;
}
