#include "provider/robot.h"

void robot_post(HttpRequest *request, const char *url, json_t *body)
{
    g_autofree char *text = json_text(body);
    json_decref(body);
    const Pair headers[] = {{"Content-Type", "application/json; charset=utf-8"}, {0}};
    http_request_set(request, url, headers, text);
}

void robot_escape_tags(GString *output, const char *value)
{
    for (; *value; value++)
        if (*value == '<' || *value == '>')
            g_string_append(output, *value == '<' ? "＜" : "＞");
        else
            g_string_append_c(output, *value);
}

char *robot_signature(const char *key, const char *text)
{
    guint8 digest[SHA256_BYTES];
    hmac_sha256(key, strlen(key), text, digest);
    return g_base64_encode(digest, sizeof digest);
}

void robot_verdict(const RobotAnswers *answers, const Route *route, const Message *message,
                   const HttpReply *reply, Verdict *verdict)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    g_autofree char *code = scalar_member(answer, answers->code_member);
    const char *words = json_member_text(answer, answers->words_member);
    http_sort(reply->status, verdict);
    if (!code || !g_ascii_string_to_signed(code, 10, G_MININT64, G_MAXINT64, NULL, NULL)) {
        g_snprintf(verdict->reply, sizeof verdict->reply, "the answer is not that of %s",
                   route->provider);
        return;
    }
    code_copy(verdict->code, sizeof verdict->code, code);
    if (!code_sort(answers->rules, verdict) && reply->status < 300) {
        bool taken = g_str_equal(code, "0");
        verdict->outcome = taken ? OUTCOME_ACCEPTED : OUTCOME_REJECTED;
        verdict->blame = taken ? BLAME_NONE : BLAME_MESSAGE;
    }
    verdict_quote(verdict, words ? words : "", route, message);
}
