/* Aliyun's SendSms and QuerySendDetails. An error of the SMS service itself comes with a 200. */
#include "gateway.h"

#include "net/sign.h"

#include <string.h>

enum { CHINA_HOURS_EAST = 8, LARGEST_PAGE = 50 };

static char *aliyun_authorization(const CanonicalRequest *request, const char *key_id,
                                  const char *secret)
{
    g_autoptr(GString) names = g_string_new(NULL);
    g_autofree char *hash = canonical_request_hash(request, names);
    g_autofree char *text = g_strconcat("ACS3-HMAC-SHA256\n", hash, NULL);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret), text, -1);
    return g_strdup_printf("ACS3-HMAC-SHA256 Credential=%s,SignedHeaders=%s,Signature=%s", key_id,
                           names->str, signature);
}

static const char *parameter(const Request *request, const char *name)
{
    return g_hash_table_lookup(request->query, name);
}

static json_t *envelope(const char *code, const char *message)
{
    g_autofree char *id = g_uuid_string_random();
    return json_pack("{so so ss}", "Code", json_text_or_null(code), "Message",
                     json_text_or_null(message), "RequestId", id);
}

static json_t *word_refusal(const Refusal *refusal)
{
    return envelope(refusal->code, refusal->message);
}

static enum MHD_Result find_unsigned(void *signed_names, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                     const char *name, const char *value G_GNUC_UNUSED)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    char ***names = signed_names;
    if ((g_str_has_prefix(lower, "x-acs-") || g_str_equal(lower, "host") ||
         g_str_equal(lower, "content-type")) &&
        !g_strv_contains((const char *const *)*names, lower))
        *names = NULL;
    return *names ? MHD_YES : MHD_NO;
}

static bool covers_headers(const Request *request, char **signed_names)
{
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, find_unsigned,
                              (void *)&signed_names);
    return signed_names != NULL;
}

static char *expected_authorization(const Request *request, const Account *account,
                                    char *const *signed_names, const char *body_hash)
{
    g_autoptr(GArray) headers = g_array_new(true, true, sizeof(Pair));
    for (char *const *name = signed_names; *name; name++)
        g_array_append_vals(headers, &(Pair){*name, request_header(request, *name)}, 1);

    g_autoptr(GArray) query = g_array_new(true, true, sizeof(Pair));
    g_autoptr(GList) names = g_hash_table_get_keys(request->query);
    for (const GList *name = names; name; name = name->next)
        g_array_append_vals(query, &(Pair){name->data, parameter(request, name->data)}, 1);

    const CanonicalRequest signed_part = {
        .method = request->method,
        .path = request->path,
        .query = (const Pair *)query->data,
        .headers = (const Pair *)headers->data,
        .body_hash = body_hash,
    };
    return aliyun_authorization(&signed_part, account->name, account->secret);
}

static bool check_signature(Request *request, const char *authorization, char **signed_names)
{
    const Sink *sink = request->peer->sink;
    if (!sink_account(sink, PROVIDER_ALIYUN, NULL))
        return true;
    const Account *account = sink_account(sink, PROVIDER_ALIYUN, request->account);
    if (!account)
        return request_refuse(request, 404, "InvalidAccessKeyId.NotFound", "No such access key");

    g_autofree char *hash = sha256_hex(request->body->str, request->body->len);
    g_autofree char *expected = expected_authorization(request, account, signed_names, hash);
    if (!g_str_equal(authorization, expected) || !covers_headers(request, signed_names) ||
        g_strcmp0(request_header(request, "x-acs-content-sha256"), hash) != 0)
        return request_refuse(request, 400, "SignatureDoesNotMatch", "The signature is wrong");

    const char *date = request_header(request, "x-acs-date");
    const char *nonce = request_header(request, "x-acs-signature-nonce");
    Millis signed_at;
    if (!date || !time_parse(date, NULL, &signed_at) || !sink_timely(sink, signed_at))
        return request_refuse(request, 400, "InvalidTimeStamp.Expired", "The date is too far off");
    return (nonce && request_first_use(request, nonce)) ||
           request_refuse(request, 400, "SignatureNonceUsed", "The nonce is not a fresh one");
}

static bool authenticate(Request *request, const char *recipient)
{
    const char *header = request_header(request, "Authorization");
    const char *authorization = header ? header : "";
    g_auto(GStrv) parts = g_strsplit_set(authorization, "=,", -1);
    if (g_strv_length(parts) != 6 || !g_str_equal(parts[0], "ACS3-HMAC-SHA256 Credential"))
        return request_refuse(request, 400, "IncompleteSignature", "Sign with ACS3-HMAC-SHA256");
    request_identify(request, parts[1], recipient);
    g_auto(GStrv) signed_names = g_strsplit(parts[3], ";", -1);
    bool ok = check_signature(request, authorization, signed_names);
    peer_trace_login(request->peer, request->account, ok);
    return ok;
}

static bool require(Request *request, const char *name)
{
    const char *value = parameter(request, name);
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
    if (!g_regex_match_simple("^\\+?[0-9]{7,17}$", request->recipient, G_REGEX_RAW, 0))
        return request_refuse(request, 200, "isv.MOBILE_NUMBER_ILLEGAL", "Not one phone number");
    if (strstr(sms->sender, "【") || strstr(sms->sender, "】"))
        return request_refuse(request, 200, "isv.SMS_SIGNATURE_ILLEGAL", "Leave out the brackets");
    return sms_variables_valid(sms->variables) ||
           request_refuse(request, 200, "isv.INVALID_JSON_PARAM", "Not a JSON object of strings");
}

static void send_sms(Request *request)
{
    g_autofree char *biz_id = g_strdup_printf(
        "%09d%09d^0", g_random_int_range(100000000, 1000000000), g_random_int_range(0, 1000000000));
    const Sms sms = {
        .sender = parameter(request, "SignName"),
        .template = parameter(request, "TemplateCode"),
        .variables = parameter(request, "TemplateParam"),
        .out_id = parameter(request, "OutId"),
        .remote_id = biz_id,
        .time = clock_wall(),
    };
    if (!authenticate(request, parameter(request, "PhoneNumbers")) || !check_sms(request, &sms) ||
        !request_passes(request, AT_FINAL))
        return;
    sms_take(request, &sms, sms.out_id ? sms.out_id : biz_id);
    if (request_passes(request, AT_REPLY)) {
        json_t *answer = envelope("OK", "OK");
        json_object_set_new(answer, "BizId", json_string(biz_id));
        request_answer(request, 200, answer);
    }
}

static json_t *detail(const Sms *sms, SmsStatus status)
{
    static const int numbers[] = {[SMS_PENDING] = 1, [SMS_UNDELIVERED] = 2, [SMS_DELIVERED] = 3};
    const char *code = status == SMS_DELIVERED ? "DELIVERED" : "";
    if (status == SMS_UNDELIVERED)
        code = sms->fate->code ? sms->fate->code : "UNDELIV";
    g_autoptr(json_t) time = sms_time(sms, CHINA_HOURS_EAST, "%F %T");
    return json_pack("{ss si so so so sO ss so}", "PhoneNum", sms->recipient, "SendStatus",
                     numbers[status], "ErrCode", json_text_or_null(code), "TemplateCode",
                     json_text_or_null(sms->template), "Content", sms_content(sms), "SendDate",
                     time, "ReceiveDate", status == SMS_PENDING ? "" : json_string_value(time),
                     "OutId", json_text_or_null(sms->out_id ? sms->out_id : ""));
}

static bool is_asked_for(const Request *request, const Sms *sms)
{
    const char *biz_id = parameter(request, "BizId");
    g_autoptr(json_t) day = sms_time(sms, CHINA_HOURS_EAST, "%Y%m%d");
    return g_str_equal(sms->recipient, request->recipient) &&
           g_str_equal(json_string_value(day), parameter(request, "SendDate")) &&
           (!biz_id || g_str_equal(biz_id, sms->remote_id));
}

static bool read_number(Request *request, const char *name, int64_t most, int64_t *value)
{
    return require(request, name) &&
           (g_ascii_string_to_signed(parameter(request, name), 10, 1, most, value, NULL) ||
            request_refuse(request, 200, "isv.INVALID_PARAMETERS", "No such page or page size"));
}

static void query_send_details(Request *request)
{
    int64_t page = 0, size = 0, total = 0;
    if (!authenticate(request, parameter(request, "PhoneNumber")) ||
        !require(request, "PhoneNumber") || !require(request, "SendDate") ||
        !read_number(request, "PageSize", LARGEST_PAGE, &size) ||
        !read_number(request, "CurrentPage", INT32_MAX, &page) ||
        !request_passes(request, AT_QUERY))
        return;

    json_t *details = json_array();
    g_autoptr(GPtrArray) listed = sms_listed(request);
    for (unsigned i = 0; i < listed->len; i++) {
        const Sms *sms = listed->pdata[i];
        if (is_asked_for(request, sms) && total++ / size + 1 == page)
            json_array_append_new(details, detail(sms, sms_status(request, sms)));
    }
    json_t *answer = envelope("OK", "OK");
    json_object_set_new(answer, "TotalCount", json_integer(total));
    json_object_set_new(answer, "SmsSendDetailDTOs",
                        json_pack("{so}", "SmsSendDetailDTO", details));
    request_answer(request, 200, answer);
}

static void serve(Request *request)
{
    const char *action = request_header(request, "x-acs-action");
    if (g_strcmp0(request_header(request, "x-acs-version"), "2017-05-25") != 0)
        request_refuse(request, 400, "InvalidVersion", "The version is 2017-05-25");
    else if (g_str_equal(action, "SendSms"))
        send_sms(request);
    else if (g_str_equal(action, "QuerySendDetails"))
        query_send_details(request);
    else
        request_refuse(request, 404, "InvalidAction.NotFound", "No such action");
}

const Gateway aliyun_gateway = {
    .provider = PROVIDER_ALIYUN,
    .serve = serve,
    .word_refusal = word_refusal,
    .refused = {200, "isv.MOBILE_NUMBER_ILLEGAL", "Refused"},
    .deferred = {200, "isv.BUSINESS_LIMIT_CONTROL", "Try again later"},
    .broken = {500, "InternalError", "Internal error"},
};
