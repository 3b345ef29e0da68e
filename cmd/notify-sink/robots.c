/* The chat robots. An account's name is the token in the robot's URL, and its secret signs. */
#include "http.h"

static json_t *code_number(const Refusal *refusal)
{
    return json_integer(refusal->code ? g_ascii_strtoll(refusal->code, NULL, 10) : -1);
}

static json_t *errcode_body(const Refusal *refusal)
{
    return json_pack("{so so}", "errcode", code_number(refusal), "errmsg",
                     json_text_or_null(refusal->message));
}

static json_t *feishu_body(const Refusal *refusal)
{
    return json_pack("{so so}", "code", code_number(refusal), "msg",
                     json_text_or_null(refusal->message));
}

static json_t *slack_body(const Refusal *refusal)
{
    return json_text_or_null(refusal->code ? refusal->code : refusal->message);
}

static bool dingtalk_signed(const Request *request, const json_t *body G_GNUC_UNUSED,
                            const char *secret)
{
    const char *time = request_parameter(request, "timestamp");
    g_autofree char *text = g_strconcat(time ? time : "", "\n", secret, NULL);
    g_autofree char *expected = hmac_base64(G_CHECKSUM_SHA256, secret, strlen(secret), text);
    return g_strcmp0(expected, request_parameter(request, "sign")) == 0 &&
           signature_timely(g_ascii_strtoll(text, NULL, 10));
}

static bool feishu_signed(const Request *request G_GNUC_UNUSED, const json_t *body,
                          const char *secret)
{
    const char *time = json_member_text(body, "timestamp");
    g_autofree char *key = g_strconcat(time ? time : "", "\n", secret, NULL);
    g_autofree char *expected = hmac_base64(G_CHECKSUM_SHA256, key, strlen(key), "");
    return g_strcmp0(expected, json_member_text(body, "sign")) == 0 &&
           signature_timely(g_ascii_strtoll(key, NULL, 10) * SECOND);
}

typedef struct {
    const Service *service;
    const char *parameter;       /* that holds the token; if NULL, the path ends with it */
    const char *object, *member; /* where the body has the text */
    bool (*is_signed)(const Request *request, const json_t *body, const char *secret);
    Refusal no_robot;
    const char *unsigned_code;
} Robot;

static const Robot robots[] = {
    {&dingtalk_service, "access_token", "text", "content", dingtalk_signed,
     .no_robot = {200, "300005", "token is not exist"}, "310000"},
    {&wecom_service, "key", "text", "content", .no_robot = {200, "93000", "invalid webhook url"}},
    {&feishu_service, NULL, "content", "text", feishu_signed,
     .no_robot = {200, "19001", "access token invalid"}, "19021"},
    {&slack_service, .member = "text", .no_robot = {404, "no_service", "no_service"}},
};

static bool serve(Request *request)
{
    const Service *service = request->peer->target.service;
    const Robot *robot = robots;
    while (robot->service != service)
        robot++;
    g_autoptr(json_t) body = json_parse(request->body->str, request->body->len, NULL);
    const char *token = robot->parameter ? request_parameter(request, robot->parameter)
                                         : strrchr(request->path, '/') + 1;
    const Account *account = token ? account_find(service, token) : NULL;
    bool known = account || !account_find(service, NULL);
    bool trusted = !account || !*account->secret || !robot->is_signed ||
                   robot->is_signed(request, body, account->secret);
    if (!request_login(request, token, NULL, known && trusted))
        return known ? request_refuse(request, 200, robot->unsigned_code, "sign not match")
                     : request_refuse(request, robot->no_robot.status, robot->no_robot.code,
                                      robot->no_robot.message);
    const char *text = json_member_text(robot->object ? json_object_get(body, robot->object) : body,
                                        robot->member);
    if (!text || !*text)
        return request_refuse(request, service->refused.status, service->refused.code, "no text");
    if (!request_passes(request, AT_FINAL))
        return false;
    request_take(request, NULL, json_pack("{ss sO}", "text", text, "body", body));
    const Refusal none = {200, service == &slack_service ? "ok" : "0", "ok"};
    return request_answer(request, 200, service->error_body(&none));
}

#define ROBOT(robot, start, body)                                                                  \
    .name = (robot), .channel = "chat", .path = (start), .serve = serve, .error_body = (body)

const Service dingtalk_service = {
    ROBOT("dingtalk", "/robot/send", errcode_body),
    .refused = {200, "40035", "Refused"},
    .deferred = {200, "410100", "send too fast"},
    .broken = {500, "-1", "system busy"},
};

const Service wecom_service = {
    ROBOT("wecom", "/cgi-bin/webhook/send", errcode_body),
    .refused = {200, "40058", "Refused"},
    .deferred = {200, "45009", "api freq out of limit"},
    .broken = {500, "-1", "system busy"},
};

const Service feishu_service = {
    ROBOT("feishu", "/open-apis/bot/", feishu_body),
    .refused = {200, "9499", "Bad Request"},
    .deferred = {200, "11232", "frequency limited"},
    .broken = {500, "-1", "Internal error"},
};

const Service slack_service = {
    ROBOT("slack", "/services/", slack_body),
    .refused = {400, "invalid_payload", "Refused"},
    .deferred = {429, "rate_limited", "Too many requests"},
    .broken = {500, "rollup_error", "Internal error"},
};
