#include "provider/common.h"

#include <fnmatch.h>

bool code_sort(const CodeRule *rules, Verdict *verdict)
{
    for (; rules->codes; rules++) {
        g_auto(GStrv) patterns = g_strsplit(rules->codes, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (fnmatch(*pattern, verdict->code, 0) == 0) {
                verdict->outcome = rules->outcome;
                verdict->blame = rules->blame;
                return true;
            }
    }
    return false;
}

json_t *caller_ask(const Caller *caller, HttpRequest *request, GError **error)
{
    HttpReply reply;
    bool answered = caller->call(caller->http, request, &reply, error);
    http_request_clear(request);
    if (!answered)
        return NULL;
    Verdict verdict = {.outcome = OUTCOME_UNKNOWN};
    g_snprintf(verdict.code, sizeof verdict.code, "%ld", reply.status);
    provider_of(caller->route->type)->verdict(caller->route, NULL, &reply, &verdict);
    if (verdict.outcome == OUTCOME_ACCEPTED)
        return json_parse(reply.body->str, reply.body->len, error);
    fail(error, reply.status == 404 ? EX_NOINPUT : EX_UNAVAILABLE, "%s %s", verdict.code,
         verdict.reply);
    return NULL;
}

bool sign_name_check(Route *route, GError **error)
{
    g_autofree char *copy = g_strdup(route_setting(route, "sign_name"));
    if (!copy)
        return true;
    char *name = g_strstrip(copy);
    if (g_str_has_prefix(name, "【") && g_str_has_suffix(name, "】")) {
        name[strlen(name) - strlen("】")] = '\0';
        name = g_strstrip(name + strlen("【"));
    }
    route_set(route, "sign_name", name);
    return *name || fail(error, EX_CONFIG, "\"sign_name\" is empty");
}

char *scalar_member(const json_t *object, const char *name)
{
    return json_scalar_text(json_object_get(object, name));
}

/* Only a failure keeps its code, so that a push and a poll make the same evidence. */
Evidence receipt_make(const char *source, EvidenceKind kind, const char *code, const char *words)
{
    Evidence evidence = {.kind = kind};
    text_copy(evidence.source, sizeof evidence.source, source);
    if (kind == EVIDENCE_BOUNCED)
        evidence_describe(&evidence, code, words);
    return evidence;
}

bool receipt_name(Evidence *evidence, const char *token, const char *remote_id)
{
    if (token)
        token_parse(token, &evidence->token);
    g_autofree char *printable = text_printable(remote_id ? remote_id : "");
    text_copy(evidence->remote_id, sizeof evidence->remote_id, printable);
    return evidence->token.id || *evidence->remote_id;
}

bool signature_fresh(const char *seconds, Millis now, Millis tolerance)
{
    return seconds && g_ascii_string_to_signed(seconds, 10, (now - tolerance) / SECOND,
                                               (now + tolerance) / SECOND, NULL, NULL);
}

int64_t parts_member(const json_t *object, const char *name)
{
    enum { MOST_PARTS = 255 }; /* that a text's header can number */
    g_autofree char *text = json_id_text(json_object_get(object, name));
    int64_t parts = 0;
    return text && g_ascii_string_to_signed(text, 10, 1, MOST_PARTS, &parts, NULL) ? parts : 0;
}
