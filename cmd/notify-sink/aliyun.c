/* Aliyun's SendSms and QuerySendDetails. An error of the SMS service itself comes with a 200. */
#include "http.h"

enum { CHINA_HOURS_EAST = 8, LARGEST_PAGE = 50 };

static json_t *envelope(const char *code, const char *message)
{
    g_autofree char *id = g_uuid_string_random();
    return json_pack("{so so ss}", "Code", json_text_or_null(code), "Message",
                     json_text_or_null(message), "RequestId", id);
}

static bool succeed(Request *request, json_t *members)
{
    json_t *answer = envelope("OK", "OK");
    json_object_update_new(answer, members);
    return request_answer(request, 200, answer);
}

static json_t *error_body(const Refusal *refusal)
{
    return envelope(refusal->code, refusal->message);
}

/* The V3 signature in hex; NULL if it leaves out a header that it must cover, or the body. */
static char *signature(const Request *request, const char *signed_headers, const char *secret)
{
    g_auto(GStrv) names = g_strsplit(signed_headers, ";", -1);
    g_autoptr(GList) sent =
        g_list_sort(g_hash_table_get_keys(request->headers), (GCompareFunc)strcmp);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (const GList *each = sent; each; each = each->next) {
        const char *name = each->data;
        if (g_strv_contains((const char *const *)names, name))
            g_string_append_printf(lines, "%s:%s\n", name, request_header(request, name));
        else if (g_str_has_prefix(name, "x-acs-") || g_str_equal(name, "host") ||
                 g_str_equal(name, "content-type"))
            return NULL;
    }
    g_autofree char *body_hash = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, request->body->str, (gssize)request->body->len);
    if (g_strcmp0(request_header(request, "x-acs-content-sha256"), body_hash) != 0)
        return NULL;
    g_autofree char *query = request_sorted_query(request);
    g_autofree char *canonical = g_strjoin("\n", request->method, request->path, query, lines->str,
                                           signed_headers, body_hash, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, canonical, -1);
    g_autofree char *text = g_strconcat("ACS3-HMAC-SHA256\n", hash, NULL);
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret),
                                     text, -1);
}

static bool check_signature(Request *request, const char *key_id, const char *signed_headers,
                            const char *given)
{
    const Account *account = account_find(&aliyun_service, key_id);
    if (!account)
        return !account_find(&aliyun_service, NULL) ||
               request_refuse(request, 404, "InvalidAccessKeyId.NotFound", "No such access key");
    request->peer->target.account = account->name;
    g_autofree char *expected = signature(request, signed_headers, account->secret);
    if (g_strcmp0(given, expected) != 0)
        return request_refuse(request, 400, "SignatureDoesNotMatch", "The signature is wrong");

    const char *date = request_header(request, "x-acs-date");
    const char *nonce = request_header(request, "x-acs-signature-nonce");
    Millis signed_at;
    if (!date || !time_parse(date, NULL, &signed_at) || !signature_timely(signed_at))
        return request_refuse(request, 400, "InvalidTimeStamp.Expired", "The date is too far off");
    return (nonce && request_first_use(request, nonce)) ||
           request_refuse(request, 400, "SignatureNonceUsed", "The nonce is not a fresh one");
}

static bool authenticate(Request *request, const char *recipient)
{
    const char *header = request_header(request, "authorization");
    g_auto(GStrv) parts = g_regex_split_simple(
        "^ACS3-HMAC-SHA256 Credential=([^,]*),SignedHeaders=([^,]*),Signature=([^,]*)$",
        header ? header : "", G_REGEX_RAW, 0);
    if (g_strv_length(parts) != 5)
        return request_refuse(request, 400, "IncompleteSignature", "Sign with ACS3-HMAC-SHA256");
    return request_login(request, parts[1], recipient,
                         check_signature(request, parts[1], parts[2], parts[3]));
}

static bool require(Request *request, const char *name)
{
    const char *value = request_parameter(request, name);
    if (value && *value)
        return true;
    g_autofree char *code = g_strconcat("Missing", name, NULL);
    return request_refuse(request, 400, code, "A mandatory parameter is missing");
}

static bool check_sms(Request *request, const Sms *sms)
{
    if (!require(request, "PhoneNumbers") || !require(request, "SignName") ||
        !require(request, "TemplateCode"))
        return false;
    if (!g_regex_match_simple("^\\+?[0-9]{7,17}$", request->peer->target.recipient, G_REGEX_RAW, 0))
        return request_refuse(request, 200, "isv.MOBILE_NUMBER_ILLEGAL", "Not one phone number");
    if (strstr(sms->sender, "【") || strstr(sms->sender, "】"))
        return request_refuse(request, 200, "isv.SMS_SIGNATURE_ILLEGAL", "Leave out the brackets");
    return sms_variables_valid(sms->variables) ||
           request_refuse(request, 200, "isv.INVALID_JSON_PARAM", "Not a JSON object of strings");
}

static bool send_sms(Request *request)
{
    g_autofree char *biz_id = g_strdup_printf(
        "%09d%09d^0", g_random_int_range(100000000, 1000000000), g_random_int_range(0, 1000000000));
    Sms sms = {
        .sender = request_parameter(request, "SignName"),
        .template = request_parameter(request, "TemplateCode"),
        .variables = request_parameter(request, "TemplateParam"),
        .out_id = request_parameter(request, "OutId"),
        .remote_id = biz_id,
    };
    if (!authenticate(request, request_parameter(request, "PhoneNumbers")) ||
        !check_sms(request, &sms) || !request_passes(request, AT_FINAL))
        return false;
    sms_take(request, &sms, sms.out_id);
    return succeed(request, json_pack("{ss}", "BizId", biz_id));
}

static json_t *detail(const Sms *sms)
{
    SmsStatus status = sms_status(sms);
    static const int numbers[] = {[SMS_PENDING] = 1, [SMS_UNDELIVERED] = 2, [SMS_DELIVERED] = 3};
    const char *code = status == SMS_DELIVERED ? "DELIVERED" : "";
    if (status == SMS_UNDELIVERED)
        code = sms->fate->code ? sms->fate->code : "UNDELIV";
    g_autoptr(json_t) time = sms_time(sms, CHINA_HOURS_EAST, "%F %T");
    return json_pack("{ss si so so so sO ss so}", "PhoneNum", sms->target.recipient, "SendStatus",
                     numbers[status], "ErrCode", json_text_or_null(code), "TemplateCode",
                     json_text_or_null(sms->template), "Content", sms_content(sms), "SendDate",
                     time, "ReceiveDate", status == SMS_PENDING ? "" : json_string_value(time),
                     "OutId", json_text_or_null(sms->out_id ? sms->out_id : ""));
}

static bool read_number(Request *request, const char *name, int64_t most, int64_t *value)
{
    return require(request, name) &&
           (g_ascii_string_to_signed(request_parameter(request, name), 10, 1, most, value, NULL) ||
            request_refuse(request, 200, "isv.INVALID_PARAMETERS", "No such page or page size"));
}

static bool query_send_details(Request *request)
{
    int64_t page = 0, size = 0, total = 0;
    if (!authenticate(request, request_parameter(request, "PhoneNumber")) ||
        !require(request, "PhoneNumber") || !require(request, "SendDate") ||
        !read_number(request, "PageSize", LARGEST_PAGE, &size) ||
        !read_number(request, "CurrentPage", INT32_MAX, &page) ||
        !request_passes(request, AT_QUERY))
        return false;

    json_t *details = json_array();
    g_autoptr(GPtrArray) listed = sms_listed(&request->peer->target);
    const char *biz_id = request_parameter(request, "BizId");
    for (unsigned i = 0; i < listed->len; i++) {
        const Sms *sms = listed->pdata[i];
        g_autoptr(json_t) day = sms_time(sms, CHINA_HOURS_EAST, "%Y%m%d");
        if (g_str_equal(json_string_value(day), request_parameter(request, "SendDate")) &&
            (!biz_id || g_str_equal(biz_id, sms->remote_id)) && total++ / size + 1 == page)
            json_array_append_new(details, detail(sms));
    }
    return succeed(request, json_pack("{sI s{so}}", "TotalCount", (json_int_t)total,
                                      "SmsSendDetailDTOs", "SmsSendDetailDTO", details));
}

static bool serve(Request *request)
{
    const char *action = request_header(request, "x-acs-action");
    if (g_strcmp0(request_header(request, "x-acs-version"), "2017-05-25") != 0)
        return request_refuse(request, 400, "InvalidVersion", "The version is 2017-05-25");
    if (g_str_equal(action, "SendSms"))
        return send_sms(request);
    if (g_str_equal(action, "QuerySendDetails"))
        return query_send_details(request);
    return request_refuse(request, 404, "InvalidAction.NotFound", "No such action");
}

const Service aliyun_service = {
    .name = "aliyun",
    .channel = "sms",
    .header = "x-acs-action",
    .serve = serve,
    .error_body = error_body,
    .refused = {200, "isv.MOBILE_NUMBER_ILLEGAL", "Refused"},
    .deferred = {200, "isv.BUSINESS_LIMIT_CONTROL", "Try again later"},
    .broken = {500, "InternalError", "Internal error"},
    .retry_header = "x-acs-retry-after",
    .bare_numbers = true,
};
