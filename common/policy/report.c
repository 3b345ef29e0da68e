#include "policy/report.h"

#include "base/address.h"
#include "base/redact.h"
#include "base/text.h"
#include "policy/words.h"

#include <string.h>

#define COPY(target, text) text_copy(target, sizeof(target), text)

Digest report_address(const Key *key, const char *address)
{
    if (!key || !address)
        return (Digest){""};
    g_autofree char *normal = email_normalise(address, NULL);
    g_autofree char *valid = g_utf8_make_valid(normal ? normal : address, -1);
    g_autofree char *folded = g_utf8_strdown(valid, -1);
    return key_address(key, folded);
}

void report_describe(Report *report, const char *code, const char *note)
{
    redact(report->code, sizeof report->code, code ? code : "", NULL);
    redact(report->note, sizeof report->note, note ? note : "", NULL);
}

#define LAYOUT "{ss sI ss sI ss sb ss ss ss ss ss sb sb ss}"

char *report_text(const Report *report)
{
    TokenText token = report->token.id ? token_text(&report->token) : (TokenText){""};
    const char *kind = evidence_word(report->kind);
    /* clang-format off */
    g_autoptr(json_t) object = json_pack(LAYOUT,
        "token", token.text, "id", (json_int_t)report->intent_id, "remote_id", report->remote_id,
        "attempt", (json_int_t)report->attempt, "kind", kind ? kind : "", "dead", report->dead,
        "source", report->source, "code", report->code, "note", report->note,
        "to", report->recipient.text, "orig_to", report->original_recipient.text,
        "needs_to", report->needs_recipient, "others", report->others_too,
        "origin", report->origin.text);
    /* clang-format on */
    return json_text(object);
}

static const char *member(const json_t *object, const char *name)
{
    const char *text = json_member_text(object, name);
    return text ? text : "";
}

bool report_parse(const char *text, Report *report)
{
    g_autoptr(json_t) object = json_parse(text, strlen(text), NULL);
    *report = (Report){
        .intent_id = json_integer_value(json_object_get(object, "id")),
        .attempt = json_integer_value(json_object_get(object, "attempt")),
        .dead = json_is_true(json_object_get(object, "dead")),
        .needs_recipient = json_is_true(json_object_get(object, "needs_to")),
        .others_too = json_is_true(json_object_get(object, "others")),
    };
    COPY(report->remote_id, member(object, "remote_id"));
    COPY(report->source, member(object, "source"));
    COPY(report->code, member(object, "code"));
    COPY(report->note, member(object, "note"));
    COPY(report->recipient.text, member(object, "to"));
    COPY(report->original_recipient.text, member(object, "orig_to"));
    COPY(report->origin.text, member(object, "origin"));

    const char *token = member(object, "token");
    const char *kind = member(object, "kind");
    return object && (!*token || token_parse(token, &report->token)) &&
           evidence_parse(*kind ? kind : NULL, &report->kind);
}

static bool sent_to(const Intent *intent, const Key *key, const Digest *address)
{
    if (!*address->text)
        return false;
    Digest fingerprint = key_fingerprint_of(key, intent->key.tenant, address);
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (g_strcmp0(attempt->fingerprint, fingerprint.text) == 0)
            return true;
    }
    return false;
}

static char *or_null(char *text)
{
    return *text ? text : NULL;
}

Fact report_fact(Report *report, const Key *key, const Intent *intent)
{
    bool direct = !*report->recipient.text || sent_to(intent, key, &report->recipient);
    bool ours = direct || sent_to(intent, key, &report->original_recipient);
    Fact fact = {
        .kind = FACT_EVIDENCE,
        .attempt = report->attempt ? report->attempt : report->token.attempt,
        .source = report->source,
    };
    if (!ours && report->needs_recipient)
        return fact;
    if (!ours && report->others_too) {
        fact.evidence = EVIDENCE_ACCEPTED;
        return fact;
    }
    fact.evidence = report->kind;
    /* That one member of an alias is dead does not make the alias so. */
    fact.blame = report->dead && direct ? BLAME_DEAD_ADDRESS : BLAME_NONE;
    fact.code = or_null(report->code);
    fact.note = or_null(report->note);
    fact.remote_id = or_null(report->remote_id);
    return fact;
}
