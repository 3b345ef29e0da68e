/* Twilio's Messages resource: create, fetch and list. */
#include "http.h"

#include <inttypes.h>

enum { USUAL_PAGE = 50, LARGEST_PAGE = 1000, USUAL_DELIVERY_ERROR = 30003 };

static json_t *code_number(const char *code)
{
    return code ? json_integer(g_ascii_strtoll(code, NULL, 10)) : json_null();
}

static json_t *error_body(const Refusal *refusal)
{
    return json_pack("{so so si}", "code", code_number(refusal->code), "message",
                     json_text_or_null(refusal->message), "status", (int)refusal->status);
}

static bool not_found(Request *request)
{
    return request_refuse(request, 404, "20404", "The requested resource was not found");
}

static bool authenticate(Request *request, const char *account, const char *recipient)
{
    char *token = NULL;
    char *name = MHD_basic_auth_get_username_password(request->connection, &token);
    /* An API key serves any account. */
    bool named = name && (g_str_equal(name, account) || g_str_has_prefix(name, "SK"));
    bool ok = request_login(request, name, recipient,
                            named && account_admits(&twilio_service, name, token));
    MHD_free(name);
    MHD_free(token);
    return ok || request_refuse(request, 401, "20003", "Authenticate");
}

static json_t *resource(const Sms *sms, const char *status, json_t *error_code)
{
    g_autoptr(json_t) time = sms_time(sms, 0, "%a, %d %b %Y %T +0000");
    g_autofree char *parts = g_strdup_printf("%d", sms_parts(sms));
    return json_pack(
        "{ss so so so so ss so sn ss ss sO sO sO}", "sid", sms->remote_id, "account_sid",
        json_text_or_null(sms->target.account), "to", json_text_or_null(sms->target.recipient),
        "from", json_text_or_null(sms->sender), "body", sms_content(sms), "status", status,
        "error_code", error_code, "error_message", "direction", "outbound-api", "num_segments",
        parts, "date_created", time, "date_sent", time, "date_updated", time);
}

static json_t *current_resource(const Sms *sms)
{
    SmsStatus status = sms_status(sms);
    if (status != SMS_UNDELIVERED)
        return resource(sms, status == SMS_DELIVERED ? "delivered" : "sent", json_null());
    const char *code = sms->fate->code;
    return resource(sms, "undelivered",
                    code ? code_number(code) : json_integer(USUAL_DELIVERY_ERROR));
}

/* A malformed form is an empty one. */
static GHashTable *parse_form(const char *text)
{
    GHashTable *form = g_uri_parse_params(text, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    return form ? form : g_hash_table_new(g_str_hash, g_str_equal);
}

/* Twilio takes no name of the client's for a message, so the callback's URL carries it. */
static char *name_in_callback(const char *url)
{
    const char *query = url ? strchr(url, '?') : NULL;
    g_autoptr(GHashTable) parameters = parse_form(query ? query + 1 : "");
    return g_strdup(g_hash_table_lookup(parameters, "notify"));
}

static bool check_sms(Request *request, const Sms *sms, const char *to)
{
    if (!to)
        return request_refuse(request, 400, "21604", "A 'To' phone number is required");
    if (!g_regex_match_simple("^\\+[1-9][0-9]{6,14}$", to, G_REGEX_RAW, 0))
        return request_refuse(request, 400, "21211", "Invalid 'To' phone number");
    if (!sms->sender)
        return request_refuse(request, 400, "21603", "A 'From' or a service is required");
    if (!sms->template)
        return request_refuse(request, 400, "21602", "A 'ContentSid' or a 'Body' is required");
    return sms_variables_valid(sms->variables) ||
           request_refuse(request, 400, "21656", "The ContentVariables parameter is invalid");
}

static const char *either(GHashTable *form, const char *first, const char *second)
{
    const char *value = g_hash_table_lookup(form, first);
    return value ? value : g_hash_table_lookup(form, second);
}

static bool create(Request *request, const char *account)
{
    g_autoptr(GHashTable) form = parse_form(request->body->str);
    g_autofree char *sid = g_strdup_printf("SM%08x%08x%08x%08x", g_random_int(), g_random_int(),
                                           g_random_int(), g_random_int());
    const char *to = g_hash_table_lookup(form, "To");
    Sms sms = {
        .sender = either(form, "From", "MessagingServiceSid"),
        .template = either(form, "ContentSid", "Body"),
        .variables = g_hash_table_lookup(form, "ContentVariables"),
        .remote_id = sid,
    };
    if (!authenticate(request, account, to) || !check_sms(request, &sms, to) ||
        !request_passes(request, AT_FINAL))
        return false;
    g_autofree char *name = name_in_callback(g_hash_table_lookup(form, "StatusCallback"));
    sms_take(request, &sms, name);
    const char *status = g_hash_table_contains(form, "From") ? "queued" : "accepted";
    return request_answer(request, 201, resource(&sms, status, json_null()));
}

static bool fetch(Request *request, const char *account, const char *sid)
{
    if (!authenticate(request, account, NULL))
        return false;
    g_autoptr(GPtrArray) listed = sms_listed(&request->peer->target);
    const Sms *found = NULL;
    for (unsigned i = 0; !found && i < listed->len; i++) {
        const Sms *sms = listed->pdata[i];
        found = g_str_equal(sms->remote_id, sid) ? sms : NULL;
    }
    request->peer->target.recipient = found ? found->target.recipient : NULL;
    if (!request_passes(request, AT_QUERY))
        return false;
    return found ? request_answer(request, 200, current_resource(found)) : not_found(request);
}

/* Compares a time in UTC with a filter, as far as the filter goes; 0 if there is none. */
static int compare_time(const Request *request, const char *time, const char *filter_name)
{
    const char *filter = request_parameter(request, filter_name);
    return filter ? strncmp(time, filter, strcspn(filter, ".Z")) : 0;
}

static bool is_asked_for(const Request *request, const Sms *sms)
{
    const char *from = request_parameter(request, "From");
    TimeText time = time_text(sms->time);
    return (!from || g_str_equal(from, sms->sender)) &&
           compare_time(request, time.text, "DateSent") == 0 &&
           compare_time(request, time.text, "DateSent>") >= 0 &&
           compare_time(request, time.text, "DateSent<") <= 0;
}

static bool read_number(Request *request, const char *name, int64_t least, int64_t most,
                        int64_t *value)
{
    const char *text = request_parameter(request, name);
    return !text || g_ascii_string_to_signed(text, 10, least, most, value, NULL) ||
           request_refuse(request, 400, "20001", "No such page or page size");
}

/* The request's own URI, for another page. */
static json_t *page_uri(Request *request, int64_t page)
{
    g_autofree char *number = g_strdup_printf("%" PRId64, page);
    g_hash_table_insert(request->query, g_strdup("Page"), (char *)keep(number));
    g_autofree char *query = request_sorted_query(request);
    g_autofree char *uri = g_strconcat(request->path, "?", query, NULL);
    return json_text_or_null(uri);
}

static bool list(Request *request, const char *account)
{
    int64_t page = 0, size = USUAL_PAGE, total = 0;
    if (!authenticate(request, account, request_parameter(request, "To")) ||
        !read_number(request, "Page", 0, INT32_MAX, &page) ||
        !read_number(request, "PageSize", 1, LARGEST_PAGE, &size) ||
        !request_passes(request, AT_QUERY))
        return false;

    json_t *messages = json_array();
    g_autoptr(GPtrArray) listed = sms_listed(&request->peer->target);
    for (unsigned i = listed->len; i-- > 0;) {
        if (is_asked_for(request, listed->pdata[i]) && total++ / size == page)
            json_array_append_new(messages, current_resource(listed->pdata[i]));
    }
    json_t *next = total > (page + 1) * size ? page_uri(request, page + 1) : json_null();
    return request_answer(request, 200,
                          json_pack("{so sI sI so}", "messages", messages, "page", (json_int_t)page,
                                    "page_size", (json_int_t)size, "next_page_uri", next));
}

static bool serve(Request *request)
{
    /* Splitting at a match of the whole path leaves "", the groups that matched, and "". */
    g_auto(GStrv) parts =
        g_regex_split_simple("^/2010-04-01/Accounts/([^/]+)/Messages(?:/([^/]+))?\\.json$",
                             request->path, G_REGEX_RAW, 0);
    unsigned count = g_strv_length(parts);
    bool get = g_str_equal(request->method, "GET");
    if (count == 3 && g_str_equal(request->method, "POST"))
        return create(request, parts[1]);
    if (count == 3 && get)
        return list(request, parts[1]);
    return count == 4 && get ? fetch(request, parts[1], parts[2]) : not_found(request);
}

const Service twilio_service = {
    .name = "twilio",
    .channel = "sms",
    .path = "/2010-04-01/",
    .serve = serve,
    .error_body = error_body,
    .refused = {400, "21211", "Refused"},
    .deferred = {429, "20429", "Too Many Requests"},
    .broken = {500, "20500", "Internal Server Error"},
};
