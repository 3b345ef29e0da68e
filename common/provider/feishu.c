/* The custom bot of Feishu and Lark. It obeys <at> even in plain text. */
#include "provider/robot.h"

static const Setting SETTINGS[] = {{"secret", .kind = SETTING_SECRET}, {0}};

static const CodeRule RULES[] = {
    {OUTCOME_DEFERRED, BLAME_ROUTE, "11232 19001 19007 19021 19022"},
    {0},
};

static void feishu_request(const Route *route, const Message *message, Millis now,
                           HttpRequest *request)
{
    const char *secret = route_setting(route, "secret");
    g_autofree char *time = secret ? g_strdup_printf("%" PRId64, now / SECOND) : NULL;
    g_autofree char *key = secret ? g_strconcat(time, "\n", secret, NULL) : NULL;
    g_autofree char *signature = secret ? robot_signature(key, "") : NULL;
    robot_post(request, route->url,
               json_pack("{ss* ss* ss s{so}}", "timestamp", time, "sign", signature, "msg_type",
                         "text", "content", "text", json_text_or_null(message->body->str)));
}

static void feishu_verdict(const Route *route, const Message *message, const HttpReply *reply,
                           Verdict *verdict)
{
    robot_verdict(&(RobotAnswers){"code", "msg", RULES}, route, message, reply, verdict);
    if (g_str_equal(verdict->code, "11232"))
        verdict->retry_after = MAX(verdict->retry_after, SECOND);
}

const Provider feishu_provider = {
    .type = {"feishu", ROBOT_TYPE, .settings = SETTINGS, .rate = {{{5, SECOND}, {100, MINUTE}}, 2},
             .file = {"chat", .escape = robot_escape_tags}},
    .request = feishu_request,
    .verdict = feishu_verdict,
};
