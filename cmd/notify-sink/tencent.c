/* Tencent Cloud's SendSms and PullSmsSendStatusByPhoneNumber. */
#include "http.h"

/* An error about a number comes as that number's status, and any other for the whole request. */
static json_t *error_body(const Refusal *refusal)
{
    json_t *status = json_pack("{so so}", "Code", json_text_or_null(refusal->code), "Message",
                               json_text_or_null(refusal->message));
    return refusal->code && strstr(refusal->code, "PhoneNumber")
               ? json_pack("{s{s[o]}}", "Response", "SendStatusSet", status)
               : json_pack("{s{so}}", "Response", "Error", status);
}

/* `scope` is the date, the service and "tc3_request". */
static char *signature(const Request *request, const char *secret, char **scope, const char *time)
{
    const char *type = request_header(request, "content-type");
    const char *host = request_header(request, "host");
    g_autofree char *body =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->body->str, -1);
    g_autofree char *canonical =
        g_strdup_printf("POST\n/\n\ncontent-type:%s\nhost:%s\n\ncontent-type;host\n%s",
                        type ? type : "", host ? host : "", body);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, canonical, -1);
    g_autofree char *text = g_strdup_printf("TC3-HMAC-SHA256\n%s\n%s/%s/%s\n%s", time, scope[0],
                                            scope[1], scope[2], hash);
    g_autofree guchar *key = (guchar *)g_strconcat("TC3", secret, NULL);
    gsize size = strlen((char *)key);
    for (int i = 0; i < 3; i++) {
        g_autofree char *next = hmac_base64(G_CHECKSUM_SHA256, key, size, scope[i]);
        g_free(key);
        key = g_base64_decode(next, &size);
    }
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, size, text, -1);
}

static bool authenticate(Request *request, const char *recipient)
{
    const char *given = request_header(request, "authorization");
    const char *time = request_header(request, "x-tc-timestamp");
    g_auto(GStrv) parts =
        g_regex_split_simple("^TC3-HMAC-SHA256 Credential=([^/]+)/([^/]+)/(sms)/(tc3_request), "
                             "SignedHeaders=content-type;host, Signature=(\\w+)$",
                             given ? given : "", G_REGEX_RAW, 0);
    enum { ID = 1, SCOPE, SIGNATURE = 5 };
    int64_t seconds = 0;
    if (g_strv_length(parts) <= SIGNATURE || !time ||
        !g_ascii_string_to_signed(time, 10, 0, NEVER / SECOND, &seconds, NULL))
        return request_refuse(request, 200, "AuthFailure.InvalidAuthorization", "Malformed");
    const Account *account = account_find(&tencent_service, parts[ID]);
    g_autofree char *expected =
        account ? signature(request, account->secret, parts + SCOPE, time) : NULL;
    const char *code = NULL;
    if (!account && account_find(&tencent_service, NULL))
        code = "AuthFailure.SecretIdNotFound";
    else if (account && !g_str_equal(expected, parts[SIGNATURE]))
        code = "AuthFailure.SignatureFailure";
    else if (!signature_timely(seconds * SECOND))
        code = "AuthFailure.SignatureExpire";
    return request_login(request, parts[ID], recipient, !code) ||
           request_refuse(request, 200, code, "The credentials could not be validated");
}

static bool send_sms(Request *request, const json_t *body)
{
    const char *to = json_string_value(json_array_get(json_object_get(body, "PhoneNumberSet"), 0));
    const json_t *values = json_object_get(body, "TemplateParamSet");
    g_autofree char *variables = values ? json_text(values) : NULL;
    g_autofree char *serial = g_strdup_printf("9999:%010u%010u", g_random_int(), g_random_int());
    Sms sms = {.sender = json_member_text(body, "SignName"),
               .template = json_member_text(body, "TemplateId"),
               .variables = variables,
               .out_id = json_member_text(body, "SessionContext"),
               .remote_id = serial};
    if (!authenticate(request, to))
        return false;
    if (!to || !sms.template || !json_member_text(body, "SmsSdkAppId"))
        return request_refuse(request, 200, "MissingParameter", "A parameter is missing");
    if (!request_passes(request, AT_FINAL))
        return false;
    sms_take(request, &sms, sms.out_id);
    return request_answer(request, 200,
                          json_pack("{s{s[{ss ss ss ss si}]}}", "Response", "SendStatusSet", "Code",
                                    "Ok", "Message", "send success", "SerialNo", serial,
                                    "PhoneNumber", to, "Fee", sms_parts(&sms)));
}

/* It lists only what has a receipt, with the SessionContext that Tencent gives on request. */
static bool pull(Request *request, const json_t *body)
{
    if (!authenticate(request, json_member_text(body, "PhoneNumber")) ||
        !request_passes(request, AT_QUERY))
        return false;
    json_int_t from = json_integer_value(json_object_get(body, "BeginTime"));
    json_int_t to = json_integer_value(json_object_get(body, "EndTime"));
    size_t limit = (size_t)json_integer_value(json_object_get(body, "Limit"));
    json_t *records = json_array();
    g_autoptr(GPtrArray) listed = sms_listed(&request->peer->target);
    for (guint i = 0; i < listed->len && json_array_size(records) < limit; i++) {
        const Sms *sms = listed->pdata[i];
        if (sms_status(sms) == SMS_PENDING || sms->time / SECOND < from ||
            (to && sms->time / SECOND > to))
            continue;
        bool arrived = sms_status(sms) == SMS_DELIVERED;
        const char *code = arrived ? "DELIVRD" : sms->fate->code;
        json_array_append_new(records,
                              json_pack("{ss so ss so}", "SerialNo", sms->remote_id,
                                        "SessionContext", json_text_or_null(sms->out_id),
                                        "ReportStatus", arrived ? "SUCCESS" : "FAIL", "Description",
                                        json_text_or_null(code ? code : "UNDELIV")));
    }
    return request_answer(request, 200,
                          json_pack("{s{so}}", "Response", "PullSmsSendStatusSet", records));
}

static bool serve(Request *request)
{
    const char *action = request_header(request, "x-tc-action");
    g_autoptr(json_t) body = json_parse(request->body->str, request->body->len, NULL);
    if (g_str_equal(action, "SendSms"))
        return send_sms(request, body);
    return g_str_equal(action, "PullSmsSendStatusByPhoneNumber")
               ? pull(request, body)
               : request_refuse(request, 200, "InvalidAction", "No such action");
}

const Service tencent_service = {
    .name = "tencent",
    .channel = "sms",
    .header = "x-tc-action",
    .serve = serve,
    .error_body = error_body,
    .refused = {200, "InvalidParameterValue.IncorrectPhoneNumber", "Refused"},
    .deferred = {200, "LimitExceeded.PhoneNumberThirtySecondLimit", "Too frequent"},
    .broken = {500, "InternalError", "Internal error"},
};
