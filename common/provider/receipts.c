#include "provider/receipts.h"

#include "base/text.h"
#include "provider/twilio.h"

#include <string.h>

static char *scalar_member(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return value ? json_scalar_text(value) : NULL;
}

/* Only a failure keeps its code, so that a push and a poll make the same evidence. */
static Report receipt(const char *source, EvidenceKind kind, const char *code, const char *words)
{
    Report report = {.kind = kind};
    text_copy(report.source, sizeof report.source, source);
    if (kind == EVIDENCE_BOUNCED)
        report_describe(&report, code, words);
    return report;
}

/* False if neither names a message. */
static bool name_message(Report *report, const char *token, const char *remote_id)
{
    if (!token || !token_parse(token, &report->token))
        report->token = (Token){0};
    g_autofree char *printable = text_printable(remote_id ? remote_id : "");
    text_copy(report->remote_id, sizeof report->remote_id, printable);
    return report->token.id || *report->remote_id;
}

bool aliyun_read_receipt(const json_t *entry, Report *report, GError **error)
{
    g_autofree char *success = scalar_member(entry, "success");
    bool delivered = g_strcmp0(success, "true") == 0;
    if (!delivered && g_strcmp0(success, "false") != 0)
        return fail(error, EX_DATAERR, "not an SmsReport: \"success\" must be true or false");
    g_autofree char *code = scalar_member(entry, "err_code");
    *report = receipt("aliyun", delivered ? EVIDENCE_DELIVERED : EVIDENCE_BOUNCED, code,
                      json_member_text(entry, "err_msg"));
    return name_message(report, json_member_text(entry, "out_id"),
                        json_member_text(entry, "biz_id")) ||
           fail(error, EX_DATAERR, "the report has no \"biz_id\", and no \"out_id\" of ours");
}

Report aliyun_read_detail(const json_t *record)
{
    g_autofree char *status = scalar_member(record, "SendStatus");
    g_autofree char *code = scalar_member(record, "ErrCode");
    EvidenceKind kind = g_strcmp0(status, "3") == 0   ? EVIDENCE_DELIVERED
                        : g_strcmp0(status, "2") == 0 ? EVIDENCE_BOUNCED
                                                      : EVIDENCE_ACCEPTED;
    return receipt("aliyun", kind, code, NULL);
}

static EvidenceKind twilio_kind(const char *status)
{
    static const char *const arrived[] = {"delivered", "read", NULL};
    static const char *const failed[] = {"undelivered", "failed", "canceled", NULL};
    if (status && g_strv_contains(arrived, status))
        return EVIDENCE_DELIVERED;
    return status && g_strv_contains(failed, status) ? EVIDENCE_BOUNCED : EVIDENCE_ACCEPTED;
}

Report twilio_read_message(const json_t *message)
{
    g_autofree char *code = scalar_member(message, "error_code");
    return receipt("twilio", twilio_kind(json_member_text(message, "status")), code, NULL);
}

static GHashTable *parse_form(const char *text)
{
    return g_uri_parse_params(text, -1, "&", G_URI_PARAMS_WWW_FORM | G_URI_PARAMS_PARSE_RELAXED,
                              NULL);
}

static const char *field(GHashTable *form, const char *name, const char *older_name)
{
    const char *value = g_hash_table_lookup(form, name);
    return value ? value : g_hash_table_lookup(form, older_name);
}

bool twilio_read_callback(const char *form, const char *query, Report *report, GError **error)
{
    g_autoptr(GHashTable) fields = parse_form(form);
    const char *status = fields ? field(fields, "MessageStatus", "SmsStatus") : NULL;
    if (!status || g_str_has_prefix(status, "receiv"))
        return fail(error, EX_DATAERR, "not the form of a status callback, with its MessageStatus");

    const char *mark = query ? strchr(query, '?') : NULL;
    g_autoptr(GHashTable) parameters = query ? parse_form(mark ? mark + 1 : query) : NULL;
    const char *token = g_hash_table_lookup(fields, TWILIO_ATTEMPT_PARAMETER);
    if (!token && parameters)
        token = g_hash_table_lookup(parameters, TWILIO_ATTEMPT_PARAMETER);
    *report =
        receipt("twilio", twilio_kind(status), g_hash_table_lookup(fields, "ErrorCode"), NULL);
    return name_message(report, token, field(fields, "MessageSid", "SmsSid")) ||
           fail(error, EX_DATAERR, "the callback has no MessageSid");
}
