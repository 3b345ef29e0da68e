#include "provider/aliyun.h"

#include "net/quote.h"
#include "provider/driver.h"
#include "provider/signature.h"

#include <string.h>

static const CodeRule RULES[] = {
    {OUTCOME_ACCEPTED, BLAME_NONE, "OK"},
    {OUTCOME_DEFERRED, BLAME_ADDRESS, "isv.BUSINESS_LIMIT_CONTROL"},
    {OUTCOME_REJECTED, BLAME_ADDRESS,
     "isv.MOBILE_NUMBER_ILLEGAL isv.DOMESTIC_NUMBER_NOT_SUPPORTED isv.CUSTOMER_REFUSED "
     "isv.SMS_TEST_NUMBER_LIMIT"},
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "isv.AMOUNT_NOT_ENOUGH isv.OUT_OF_SERVICE isv.ACCOUNT_* isv.SECURITY_FROZEN_ACCOUNT "
     "isv.PRODUCT_UN* isv.DENY_IP_RANGE isv.DAY_LIMIT_CONTROL isv.MONTH_LIMIT_CONTROL "
     "isv.SMS_SIGNATURE_ILLEGAL isv.SMS_SIGN_ILLEGAL isv.SIGN_STATE_ILLEGAL "
     "isp.RAM_PERMISSION_DENY *Throttling* Forbidden* NoPermission* SignatureDoesNotMatch "
     "IncompleteSignature InvalidAccessKeyId* InvalidSecurityToken* InvalidTimeStamp* "
     "IllegalTimestamp InvalidVersion InvalidAction*"},
    /* With a used nonce, an earlier copy of this request has arrived. */
    {OUTCOME_UNKNOWN, BLAME_NONE, "isp.* SignatureNonceUsed InternalError* ServiceUnavailable*"},
    {OUTCOME_REJECTED, BLAME_MESSAGE, "isv.*"},
    {0},
};

char *aliyun_number(const char *phone)
{
    if (g_str_has_prefix(phone, "+86"))
        return g_strdup(phone + strlen("+86"));
    /* Bare, +1 380 555 0123 would be some stranger's mobile on the mainland. */
    bool looks_mainland = phone[1] == '1' && phone[2] >= '3' && strlen(phone + 1) == 11;
    return g_strconcat(looks_mainland ? "00" : "", phone + 1, NULL);
}

static void prepare(const Route *route, const char *action, const Pair *parameters,
                    HttpRequest *out)
{
    g_autoptr(GUri) base = g_uri_parse(route->url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *origin =
        g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(base), NULL, g_uri_get_host(base),
                   g_uri_get_port(base), "", NULL, NULL);
    const char *path = *g_uri_get_path(base) ? g_uri_get_path(base) : "/";
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(clock_wall() / SECOND);
    g_autofree char *date = g_date_time_format_iso8601(now);
    g_autofree char *nonce = g_uuid_string_random();
    g_autofree char *body_hash = sha256_hex("", 0);
    Pair headers[] = {
        {"authorization", NULL},
        {"accept", NULL},
        {"host", strrchr(origin, '/') + 1},
        {"x-acs-action", action},
        {"x-acs-content-sha256", body_hash},
        {"x-acs-date", date},
        {"x-acs-security-token", route->aliyun.security_token},
        {"x-acs-signature-nonce", nonce},
        {"x-acs-version", "2017-05-25"},
        {0},
    };
    AliyunRequest request = {"POST", path, parameters, headers, body_hash};
    g_autofree char *authorization = aliyun_authorization(&request, route->aliyun.access_key_id,
                                                          route->aliyun.access_key_secret);
    headers[0].value = authorization;
    headers[1].value = "application/json";
    g_autofree char *query = canonical_query(parameters);
    g_autofree char *url = g_strconcat(origin, path, "?", query, NULL);
    http_request_set(out, url, headers, "");
}

static void aliyun_request(const Route *route, const Message *message, HttpRequest *request)
{
    g_autofree char *number = aliyun_number(message->address);
    const char *variables = message->body->str;
    const Pair parameters[] = {
        {"PhoneNumbers", number},
        {"SignName", route->aliyun.sign_name},
        {"TemplateCode", message->template},
        {"TemplateParam", strcmp(variables, "{}") == 0 ? NULL : variables},
        {"OutId", message->attempt_token},
        {0},
    };
    prepare(route, "SendSms", parameters, request);
}

/* Only the wording tells which of a number's limits was reached. */
static Millis limit_window(const char *words)
{
    if (strstr(words, "天级"))
        return DAY;
    if (strstr(words, "小时级"))
        return HOUR;
    return strstr(words, "分钟级") ? MINUTE : 0;
}

static Millis throttled_for(const HttpReply *reply)
{
    static const char name[] = "\nx-acs-retry-after:";
    const char *header = strcasestr(reply->headers, name);
    Millis wait = header ? g_ascii_strtoll(header + strlen(name), NULL, 10) : 0;
    return MAX(reply->retry_after, MIN(wait, DAY));
}

static void aliyun_judge(const Route *route, const Message *message, const HttpReply *reply,
                         Verdict *verdict)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    const char *code = json_member_text(answer, "Code");
    const char *words = json_member_text(answer, "Message");
    const char *id = json_member_text(answer, "BizId");
    if (code)
        code_copy(verdict->code, sizeof verdict->code, code);
    else
        words = "the answer is not Aliyun's";
    if (!sms_sort(RULES, verdict))
        http_sort(reply->status, verdict);
    if (id && verdict->outcome == OUTCOME_ACCEPTED)
        code_copy(verdict->remote_id, sizeof verdict->remote_id, id);
    verdict->retry_after = throttled_for(reply);
    if (!words)
        return;
    if (verdict->outcome == OUTCOME_DEFERRED && verdict->blame == BLAME_ADDRESS)
        verdict->retry_after = MAX(verdict->retry_after, limit_window(words));
    /* Its own words would quote the whole request. */
    if (strstr(verdict->code, "Signature") && verdict->blame == BLAME_ROUTE)
        words = "the signature was refused; check \"access_key_secret\"";
    verdict_quote(verdict, words, route, message);
}

static bool call(Http *http, const char *action, const Pair *parameters, HttpReply *reply,
                 Verdict *verdict, GError **error)
{
    g_auto(HttpRequest) request = {0};
    prepare(http->route, action, parameters, &request);
    if (!http_call(http, &request, reply, error))
        return false;
    g_snprintf(verdict->code, sizeof verdict->code, "%ld", reply->status);
    aliyun_judge(http->route, NULL, reply, verdict);
    return true;
}

json_t *aliyun_call(Http *http, const char *action, const Pair *parameters, GError **error)
{
    HttpReply reply;
    Verdict verdict = {0};
    if (!call(http, action, parameters, &reply, &verdict, error))
        return NULL;
    if (verdict.outcome == OUTCOME_ACCEPTED)
        return json_parse(reply.body->str, reply.body->len, error);
    verdict_fail(&verdict, error);
    return NULL;
}

/* Asks what was sent to a number today. A key that may only send has still been recognised. */
static bool aliyun_probe(const Route *route, GError **error)
{
    g_autoptr(Http) http = http_new(route);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%Y%m%d");
    const Pair parameters[] = {
        {"PhoneNumber", "13800138000"},
        {"SendDate", date},
        {"PageSize", "1"},
        {"CurrentPage", "1"},
        {0},
    };
    HttpReply reply;
    Verdict verdict = {0};
    return call(http, "QuerySendDetails", parameters, &reply, &verdict, error) &&
           (verdict.outcome == OUTCOME_ACCEPTED ||
            strcmp(verdict.code, "isp.RAM_PERMISSION_DENY") == 0 || verdict_fail(&verdict, error));
}

const Driver aliyun_driver = {
    .compose = sms_compose,
    .probe = aliyun_probe,
    .link = &http_link,
    .request = aliyun_request,
    .judge = aliyun_judge,
};
