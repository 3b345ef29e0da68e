/* DingTalk's custom robot. Its plain text has no markup, and mentions nobody without "at". */
#include "provider/robot.h"

#define RATE_BAN (10 * MINUTE)

static const Setting SETTINGS[] = {{"secret", .kind = SETTING_SECRET}, {0}};

static const CodeRule RULES[] = {
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "410100 130101 300001 300005 310000 400013 400101 400102 400106"},
    {OUTCOME_UNKNOWN, BLAME_NONE, "-1"},
    {0},
};

static char *signed_url(const char *url, const char *secret, Millis now)
{
    g_autofree char *time = g_strdup_printf("%" PRId64, now);
    g_autofree char *text = g_strconcat(time, "\n", secret, NULL);
    g_autofree char *signature = robot_signature(secret, text);
    g_autofree char *escaped = g_uri_escape_string(signature, NULL, false);
    return g_strconcat(url, strchr(url, '?') ? "&" : "?", "timestamp=", time, "&sign=", escaped,
                       NULL);
}

static void dingtalk_request(const Route *route, const Message *message, Millis now,
                             HttpRequest *request)
{
    const char *secret = route_setting(route, "secret");
    g_autofree char *url = secret ? signed_url(route->url, secret, now) : g_strdup(route->url);
    robot_post(request, url,
               json_pack("{ss s{so}}", "msgtype", "text", "text", "content",
                         json_text_or_null(message->body->str)));
}

static void dingtalk_verdict(const Route *route, const Message *message, const HttpReply *reply,
                             Verdict *verdict)
{
    robot_verdict(&(RobotAnswers){"errcode", "errmsg", RULES}, route, message, reply, verdict);
    if (g_str_equal(verdict->code, "410100") || g_str_equal(verdict->code, "130101"))
        verdict->retry_after = MAX(verdict->retry_after, RATE_BAN);
    /* One code serves for the signature, the source address and the robot's keywords. */
    const char *said = reply->body->str;
    if (g_str_equal(verdict->code, "310000") &&
        (strstr(said, "keywords") || strstr(said, "关键词"))) {
        verdict->outcome = OUTCOME_REJECTED;
        verdict->blame = BLAME_MESSAGE;
    }
}

const Provider dingtalk_provider = {
    .type = {"dingtalk", ROBOT_TYPE, .settings = SETTINGS, .rate = {{{20, MINUTE}}, 1},
             .file = {.extension = "chat"}},
    .request = dingtalk_request,
    .verdict = dingtalk_verdict,
};
