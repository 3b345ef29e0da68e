/* SMS through Tencent Cloud's API of 2021-01-11, signed with TC3-HMAC-SHA256. */
#include "provider/common.h"

enum { MOST_RECORDS = 100, MOST_HALVINGS = 8 };

#define CLOCK_SKEW (5 * MINUTE) /* beyond which Tencent refuses a request */
#define RECORDS_KEPT (7 * DAY - CLOCK_SKEW)

static const Setting SETTINGS[] = {
    {"secret_id", SETTING_ACCOUNT, .example = "\"AKID...\"",
     .variables = {"TENCENTCLOUD_SECRET_ID"}},
    {"secret_key", SETTING_SECRET, .example = EXAMPLE_SECRET,
     .variables = {"TENCENTCLOUD_SECRET_KEY"}},
    {"app_id", SETTING_ACCOUNT, .example = "\"1400000000\", the SdkAppId"},
    {"sign_name", .kind = SETTING_ACCOUNT},
    {"region", .kind = SETTING_LINE},
    CALLBACK_SECRET_SETTING,
    {0},
};

static const CodeRule RULES[] = {
    {OUTCOME_ACCEPTED, BLAME_NONE, "Ok"},
    {OUTCOME_DEFERRED, BLAME_THROTTLE,
     "LimitExceeded.PhoneNumber* LimitExceeded.DeliveryFrequencyLimit"},
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "AuthFailure* UnauthorizedOperation* RequestLimitExceeded* LimitExceeded* "
     "FailedOperation.InsufficientBalanceInSmsPackage FailedOperation.Signature* "
     "FailedOperation.MissingSignature InvalidParameterValue.SdkAppIdNotExist "
     "InternalError.RequestTimeException InternalError.Sig* UnsupportedRegion InvalidAction "
     "NoSuchVersion"},
    {OUTCOME_DEFERRED, BLAME_MESSAGE, "FailedOperation.MarketingSendTimeConstraint"},
    {OUTCOME_REJECTED, BLAME_ADDRESS,
     "InvalidParameterValue.IncorrectPhoneNumber FailedOperation.PhoneNumberInBlacklist "
     "UnsupportedOperation.*Region"},
    {OUTCOME_REJECTED, BLAME_MESSAGE,
     "FailedOperation.* InvalidParameter* MissingParameter* UnsupportedOperation*"},
    {0},
};

static char *tencent_authorization(const char *id, const char *secret, const char *host,
                                   const char *body, int64_t seconds)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(seconds);
    g_autofree char *date = g_date_time_format(moment, "%F");
    g_autofree char *body_hash = sha256_hex(body, strlen(body));
    const Pair headers[] = {{"content-type", "application/json"}, {"host", host}, {0}};
    g_autoptr(GString) names = g_string_new(NULL);
    g_autofree char *hash = canonical_request_hash(
        &(CanonicalRequest){"POST", "/", &(Pair){0}, headers, body_hash}, names);
    g_autofree char *text = g_strdup_printf("TC3-HMAC-SHA256\n%" PRId64 "\n%s/sms/tc3_request\n%s",
                                            seconds, date, hash);

    g_autofree char *first = g_strconcat("TC3", secret, NULL);
    guint8 key[SHA256_BYTES];
    hmac_sha256(first, strlen(first), date, key);
    hmac_sha256(key, sizeof key, "sms", key);
    hmac_sha256(key, sizeof key, "tc3_request", key);
    g_autofree char *signature =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, sizeof key, text, -1);
    return g_strdup_printf(
        "TC3-HMAC-SHA256 Credential=%s/%s/sms/tc3_request, SignedHeaders=%s, Signature=%s", id,
        date, names->str, signature);
}

/* Takes the parameters. */
static void prepare(const Route *route, const char *action, json_t *parameters, Millis now,
                    HttpRequest *request)
{
    json_object_set_new(parameters, "SmsSdkAppId",
                        json_text_or_null(route_setting(route, "app_id")));
    g_autofree char *body = json_text(parameters);
    json_decref(parameters);
    const char *start = strstr(route->url, "//") + 2, *region = route_setting(route, "region");
    g_autofree char *host = g_strndup(start, strcspn(start, "/?#"));
    g_autofree char *timestamp = g_strdup_printf("%" PRId64, now / SECOND);
    g_autofree char *authorization =
        tencent_authorization(route_setting(route, "secret_id"), route_setting(route, "secret_key"),
                              host, body, now / SECOND);
    const Pair headers[] = {
        {"Authorization", authorization},
        {"Content-Type", "application/json"},
        {"Host", host},
        {"X-TC-Action", action},
        {"X-TC-Region", region ? region : "ap-guangzhou"},
        {"X-TC-Timestamp", timestamp},
        {"X-TC-Version", "2021-01-11"},
        {0},
    };
    http_request_set(request, route->url, headers, body);
}

static void tencent_request(const Route *route, const Message *message, Millis now,
                            HttpRequest *request)
{
    g_autoptr(json_t) named = json_parse(message->body->str, message->body->len, NULL);
    json_t *values = json_array();
    for (void *at = json_object_iter(named); at; at = json_object_iter_next(named, at))
        json_array_append(values, json_object_iter_value(at));
    prepare(route, "SendSms",
            json_pack("{s[s] ss* ss so ss}", "PhoneNumberSet", message->address, "SignName",
                      message->sign_name, "TemplateId", message->template, "TemplateParamSet",
                      values, "SessionContext", message->attempt_token),
            now, request);
}

/* Only the code tells which of a number's limits was reached. */
static Millis limit_window(const char *code)
{
    if (strstr(code, "Daily"))
        return DAY;
    return strstr(code, "OneHour") ? HOUR : 30 * SECOND;
}

static const json_t *records_of(const json_t *answer)
{
    return json_object_get(json_object_get(answer, "Response"), "PullSmsSendStatusSet");
}

/* A 200 may hold an error for the request, or one for the number. */
static void tencent_verdict(const Route *route, const Message *message, const HttpReply *reply,
                            Verdict *verdict)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    const json_t *response = json_object_get(answer, "Response");
    const json_t *status = json_object_get(response, "Error");
    if (!json_is_object(status))
        status = json_array_get(json_object_get(response, "SendStatusSet"), 0);
    const char *code = json_member_text(status, "Code"), *id = json_member_text(status, "SerialNo");
    if (!message && !code && json_is_array(records_of(answer)))
        code = "Ok";
    if (code)
        code_copy(verdict->code, sizeof verdict->code, code);
    if (!code_sort(RULES, verdict))
        http_sort(reply->status, verdict);
    if (id && verdict->outcome == OUTCOME_ACCEPTED)
        code_copy(verdict->remote_id, sizeof verdict->remote_id, id);
    if (verdict->outcome == OUTCOME_ACCEPTED)
        verdict->parts = parts_member(status, "Fee");
    if (verdict->blame == BLAME_THROTTLE)
        verdict->retry_after = MAX(verdict->retry_after, limit_window(verdict->code));
    const char *words = code ? json_member_text(status, "Message") : "the answer is not Tencent's";
    verdict_quote(verdict, words ? words : "", route, message);
}

static EvidenceKind receipt_kind(const char *status)
{
    if (g_strcmp0(status, "SUCCESS") == 0)
        return EVIDENCE_DELIVERED;
    return g_strcmp0(status, "FAIL") == 0 ? EVIDENCE_BOUNCED : EVIDENCE_ACCEPTED;
}

static bool read_push(const json_t *entry, Report *report, GError **error)
{
    EvidenceKind kind = receipt_kind(json_member_text(entry, "report_status"));
    if (kind == EVIDENCE_ACCEPTED)
        return fail(error, EX_DATAERR, "not a receipt: \"report_status\" must be SUCCESS or FAIL");
    report->evidence = receipt_make("tencent", kind, json_member_text(entry, "errmsg"),
                                    json_member_text(entry, "description"));
    return receipt_name(&report->evidence, NULL, json_member_text(entry, "sid")) ||
           fail(error, EX_DATAERR, "the receipt has no \"sid\"");
}

static void prepare_pull(const Route *route, const char *number, Millis from, Millis to, Millis now,
                         HttpRequest *request)
{
    prepare(route, "PullSmsSendStatusByPhoneNumber",
            json_pack("{sI sI si si ss}", "BeginTime", (json_int_t)(from / SECOND), "EndTime",
                      (json_int_t)(to / SECOND), "Offset", 0, "Limit", MOST_RECORDS, "PhoneNumber",
                      number),
            now, request);
}

static bool is_ours(const json_t *record, const Inquiry *inquiry)
{
    return g_strcmp0(json_member_text(record, "SessionContext"), inquiry->attempt_token) == 0 ||
           (inquiry->remote_id &&
            g_strcmp0(json_member_text(record, "SerialNo"), inquiry->remote_id) == 0);
}

/* There is no second page, so a span whose page is full is searched in halves. */
static bool search_span(const Caller *caller, const Inquiry *inquiry, Millis from, Millis to,
                        int halvings, Evidence *evidence, GError **error)
{
    HttpRequest request = {0};
    prepare_pull(caller->route, inquiry->address, from, to, clock_wall(), &request);
    g_autoptr(json_t) answer = caller_ask(caller, &request, error);
    if (!answer)
        return false;
    const json_t *records = records_of(answer);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        if (is_ours(record, inquiry))
            *evidence =
                receipt_make("tencent", receipt_kind(json_member_text(record, "ReportStatus")),
                             json_member_text(record, "Description"), NULL);
    }
    if (evidence->kind || json_array_size(records) < MOST_RECORDS || halvings == MOST_HALVINGS)
        return true;
    Millis middle = from + (to - from) / 2;
    return search_span(caller, inquiry, from, middle, halvings + 1, evidence, error) &&
           (evidence->kind ||
            search_span(caller, inquiry, middle, to, halvings + 1, evidence, error));
}

static bool tencent_poll(const Caller *caller, const Inquiry *inquiry, Evidence *evidence,
                         GError **error)
{
    Millis oldest = inquiry->now - RECORDS_KEPT;
    return inquiry->ended_at < oldest ||
           search_span(caller, inquiry, MAX(inquiry->started_at - CLOCK_SKEW, oldest), inquiry->now,
                       0, evidence, error);
}

/* Asks for one fixed number's receipts of the last minute. */
static void tencent_probe(const Route *route, Millis now, HttpRequest *request)
{
    prepare_pull(route, "+8613800138000", now - MINUTE, now, now, request);
}

/* A key that may only send has still been recognised. */
static bool tencent_probe_passed(const HttpReply *reply G_GNUC_UNUSED, const Verdict *verdict)
{
    return verdict->outcome == OUTCOME_ACCEPTED ||
           g_str_equal(verdict->code, "AuthFailure.UnauthorizedOperation");
}

const Provider tencent_provider = {
    .type = {.name = "tencent",
             .channel = &sms_channel,
             .default_url = "https://sms.tencentcloudapi.com",
             .settings = SETTINGS,
             .check = sign_name_check},
    .request = tencent_request,
    .verdict = tencent_verdict,
    .probe = tencent_probe,
    .probe_passed = tencent_probe_passed,
    .poll = tencent_poll,
    .poll_needs_address = true,
    .callback = &(const Callback){"tencent", "Read Tencent's delivery receipts.",
                                  "notify-feedback tencent < receipts.json", .read_json = read_push,
                                  .answer = "{\"result\":0,\"errmsg\":\"OK\"}"},
};
