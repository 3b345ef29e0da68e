/* SMS through Aliyun's Dysmsapi, signed with ACS3-HMAC-SHA256. */
#include "provider/common.h"

enum { PAGE_SIZE = 50, MAX_PAGES = 1000 };

/* Aliyun refuses a request whose time is further than this from its own. */
#define CLOCK_SKEW (15 * MINUTE)

static const Setting SETTINGS[] = {
    {"access_key_id", SETTING_ACCOUNT, .example = "\"LTAI...\"",
     .variables = {"ALIYUN_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_ID"}},
    {"access_key_secret", SETTING_SECRET, .example = EXAMPLE_SECRET,
     .variables = {"ALIYUN_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"}},
    {"security_token", .kind = SETTING_SECRET},
    {"sign_name", SETTING_ACCOUNT, .example = "\"Shop\", as approved",
     .variables = {"ALIYUN_SMS_SIGN_NAME"}},
    CALLBACK_SECRET_SETTING,
    {0},
};

static const CodeRule RULES[] = {
    {OUTCOME_ACCEPTED, BLAME_NONE, "OK"},
    {OUTCOME_DEFERRED, BLAME_THROTTLE, "isv.BUSINESS_LIMIT_CONTROL"},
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

static bool check(Route *route, GError **error)
{
    /* The SDK's token is valid only with the SDK's key. */
    const char *id = route_setting(route, "access_key_id");
    const char *token = g_getenv("ALIBABA_CLOUD_SECURITY_TOKEN");
    if (!route->site && !route_gives(route, "security_token") && token && *token && id &&
        g_strcmp0(id, g_getenv("ALIBABA_CLOUD_ACCESS_KEY_ID")) == 0)
        route_set(route, "security_token", token);
    return sign_name_check(route, error);
}

/* An E.164 number as Aliyun writes it. */
static char *aliyun_number(const char *phone)
{
    if (g_str_has_prefix(phone, "+86"))
        return g_strdup(phone + strlen("+86"));
    /* Bare, +1 380 555 0123 would be some stranger's mobile on the mainland. */
    bool looks_mainland = phone[1] == '1' && phone[2] >= '3' && strlen(phone + 1) == 11;
    return g_strconcat(looks_mainland ? "00" : "", phone + 1, NULL);
}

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

static void prepare(const Route *route, const char *action, const Pair *parameters, Millis now,
                    HttpRequest *out)
{
    g_autoptr(GUri) base = g_uri_parse(route->url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *origin =
        g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(base), NULL, g_uri_get_host(base),
                   g_uri_get_port(base), "", NULL, NULL);
    const char *path = *g_uri_get_path(base) ? g_uri_get_path(base) : "/";
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(now / SECOND);
    g_autofree char *date = g_date_time_format_iso8601(moment);
    g_autofree char *nonce = g_uuid_string_random();
    g_autofree char *body_hash = sha256_hex("", 0);
    Pair headers[] = {
        {"authorization", NULL},
        {"accept", NULL},
        {"host", strrchr(origin, '/') + 1},
        {"x-acs-action", action},
        {"x-acs-content-sha256", body_hash},
        {"x-acs-date", date},
        {"x-acs-security-token", route_setting(route, "security_token")},
        {"x-acs-signature-nonce", nonce},
        {"x-acs-version", "2017-05-25"},
        {0},
    };
    CanonicalRequest request = {"POST", path, parameters, headers, body_hash};
    g_autofree char *authorization = aliyun_authorization(
        &request, route_setting(route, "access_key_id"), route_setting(route, "access_key_secret"));
    headers[0].value = authorization;
    headers[1].value = "application/json";
    g_autofree char *query = canonical_query(parameters);
    g_autofree char *url = g_strconcat(origin, path, "?", query, NULL);
    http_request_set(out, url, headers, "");
}

static void aliyun_request(const Route *route, const Message *message, Millis now,
                           HttpRequest *request)
{
    g_autofree char *number = aliyun_number(message->address);
    const char *variables = message->body->str;
    const Pair parameters[] = {
        {"PhoneNumbers", number},
        {"SignName", route_setting(route, "sign_name")},
        {"TemplateCode", message->template},
        {"TemplateParam", strcmp(variables, "{}") == 0 ? NULL : variables},
        {"OutId", message->attempt_token},
        {0},
    };
    prepare(route, "SendSms", parameters, now, request);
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

static void aliyun_verdict(const Route *route, const Message *message, const HttpReply *reply,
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
    if (!code_sort(RULES, verdict))
        http_sort(reply->status, verdict);
    if (id && verdict->outcome == OUTCOME_ACCEPTED)
        code_copy(verdict->remote_id, sizeof verdict->remote_id, id);
    verdict->retry_after = throttled_for(reply);
    if (!words)
        return;
    if (verdict->blame == BLAME_THROTTLE)
        verdict->retry_after = MAX(verdict->retry_after, limit_window(words));
    /* Its own words would quote the whole request. */
    if (strstr(verdict->code, "Signature") && verdict->blame == BLAME_ROUTE)
        words = "the signature was refused; check \"access_key_secret\"";
    verdict_quote(verdict, words, route, message);
}

/* One entry of an SmsReport push. */
static bool read_push(const json_t *entry, Report *report, GError **error)
{
    Evidence *evidence = &report->evidence;
    g_autofree char *success = scalar_member(entry, "success");
    bool delivered = g_strcmp0(success, "true") == 0;
    if (!delivered && g_strcmp0(success, "false") != 0)
        return fail(error, EX_DATAERR, "not an SmsReport: \"success\" must be true or false");
    g_autofree char *code = scalar_member(entry, "err_code");
    *evidence = receipt_make("aliyun", delivered ? EVIDENCE_DELIVERED : EVIDENCE_BOUNCED, code,
                             json_member_text(entry, "err_msg"));
    evidence->parts = parts_member(entry, "sms_size");
    return receipt_name(evidence, json_member_text(entry, "out_id"),
                        json_member_text(entry, "biz_id")) ||
           fail(error, EX_DATAERR, "the report has no \"biz_id\", and no \"out_id\" of ours");
}

/* Aliyun files a message under its date in UTC+8. */
static int64_t china_day(Millis time)
{
    return (time + 8 * HOUR) / DAY;
}

static const json_t *find_record(const json_t *records, const Inquiry *inquiry)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *out_id = json_member_text(record, "OutId");
        /* A listing by BizId holds our message alone, and may leave the OutId out. */
        if (out_id && *out_id ? g_str_equal(out_id, inquiry->attempt_token)
                              : inquiry->remote_id != NULL)
            return record;
    }
    return NULL;
}

static Evidence read_detail(const json_t *record)
{
    g_autofree char *status = scalar_member(record, "SendStatus");
    g_autofree char *code = scalar_member(record, "ErrCode");
    EvidenceKind kind = g_strcmp0(status, "3") == 0   ? EVIDENCE_DELIVERED
                        : g_strcmp0(status, "2") == 0 ? EVIDENCE_BOUNCED
                                                      : EVIDENCE_ACCEPTED;
    return receipt_make("aliyun", kind, code, NULL);
}

static void prepare_query(const Route *route, const Inquiry *inquiry, int64_t day, int page,
                          Millis now, HttpRequest *request)
{
    g_autoptr(GDateTime) midnight = g_date_time_new_from_unix_utc(day * (DAY / SECOND));
    g_autofree char *date = g_date_time_format(midnight, "%Y%m%d");
    g_autofree char *number = aliyun_number(inquiry->address);
    g_autofree char *size = g_strdup_printf("%d", PAGE_SIZE);
    g_autofree char *place = g_strdup_printf("%d", page);
    const Pair parameters[] = {
        {"PhoneNumber", number},
        {"SendDate", date},
        {"PageSize", size},
        {"CurrentPage", place},
        {"BizId", inquiry->remote_id},
        {0},
    };
    prepare(route, "QuerySendDetails", parameters, now, request);
}

static bool search_day(const Caller *caller, const Inquiry *inquiry, int64_t day,
                       Evidence *evidence, GError **error)
{
    size_t seen = 0;
    for (int page = 1; page <= MAX_PAGES; page++) {
        HttpRequest request = {0};
        prepare_query(caller->route, inquiry, day, page, clock_wall(), &request);
        g_autoptr(json_t) answer = caller_ask(caller, &request, error);
        if (!answer)
            return false;
        const json_t *records =
            json_object_get(json_object_get(answer, "SmsSendDetailDTOs"), "SmsSendDetailDTO");
        const json_t *record = find_record(records, inquiry);
        if (record)
            *evidence = read_detail(record);

        /* TotalCount may promise more than there is, and a page may be short without being last. */
        g_autofree char *promised = scalar_member(answer, "TotalCount");
        size_t count = json_array_size(records);
        seen += count;
        bool more = count >= PAGE_SIZE || (promised && seen < g_ascii_strtoull(promised, NULL, 10));
        if (record || count == 0 || !more)
            break;
    }
    return true;
}

static bool aliyun_poll(const Caller *caller, const Inquiry *inquiry, Evidence *evidence,
                        GError **error)
{
    int64_t likeliest = china_day(inquiry->started_at);
    int64_t first = china_day(inquiry->started_at - CLOCK_SKEW);
    int64_t last = china_day(MIN(inquiry->ended_at + CLOCK_SKEW, inquiry->now));
    if (!search_day(caller, inquiry, likeliest, evidence, error))
        return false;
    for (int64_t day = first; day <= last && evidence->kind == EVIDENCE_NONE; day++) {
        if (day != likeliest && !search_day(caller, inquiry, day, evidence, error))
            return false;
    }
    return true;
}

/* Asks what was sent to a number today. */
static void aliyun_probe(const Route *route, Millis now, HttpRequest *request)
{
    prepare_query(route, &(Inquiry){.address = "+8613800138000"}, china_day(now), 1, now, request);
}

/* A key that may only send has still been recognised. */
static bool aliyun_probe_passed(const HttpReply *reply G_GNUC_UNUSED, const Verdict *verdict)
{
    return verdict->outcome == OUTCOME_ACCEPTED ||
           g_str_equal(verdict->code, "isp.RAM_PERMISSION_DENY");
}

const Provider aliyun_provider = {
    .type = {.name = "aliyun",
             .channel = &sms_channel,
             .default_url = "https://dysmsapi.aliyuncs.com",
             .settings = SETTINGS,
             .check = check},
    .request = aliyun_request,
    .verdict = aliyun_verdict,
    .probe = aliyun_probe,
    .probe_passed = aliyun_probe_passed,
    .poll = aliyun_poll,
    .poll_needs_address = true,
    .callback = &(const Callback){"aliyun", "Read Aliyun's SmsReport pushes.",
                                  "notify-feedback aliyun < report.json", .read_json = read_push,
                                  .answer = "{\"code\":0,\"msg\":\"ok\"}"},
};
