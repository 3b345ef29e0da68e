/* WeCom's group robot. It signs nothing, and obeys <@user> even in plain text. */
#include "provider/robot.h"

static const Setting SETTINGS[] = {{0}};

static const CodeRule RULES[] = {
    {OUTCOME_DEFERRED, BLAME_ROUTE, "45009 45033 93000 93001 93004 93008"},
    {OUTCOME_UNKNOWN, BLAME_NONE, "-1"},
    {0},
};

static void wecom_request(const Route *route, const Message *message, Millis now G_GNUC_UNUSED,
                          HttpRequest *request)
{
    robot_post(request, route->url,
               json_pack("{ss s{so}}", "msgtype", "text", "text", "content",
                         json_text_or_null(message->body->str)));
}

static void wecom_verdict(const Route *route, const Message *message, const HttpReply *reply,
                          Verdict *verdict)
{
    robot_verdict(&(RobotAnswers){"errcode", "errmsg", RULES}, route, message, reply, verdict);
    if (g_str_equal(verdict->code, "45009"))
        verdict->retry_after = MAX(verdict->retry_after, MINUTE);
}

const Provider wecom_provider = {
    .type = {"wecom", ROBOT_TYPE, .settings = SETTINGS, .rate = {{{20, MINUTE}}, 1},
             .file = {"chat", .escape = robot_escape_tags}},
    .request = wecom_request,
    .verdict = wecom_verdict,
};
