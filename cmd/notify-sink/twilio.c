/* Twilio's Messages resource: create, fetch and list. */
#include "gateway.h"

#include "net/sign.h"

#include <inttypes.h>
#include <string.h>

enum { USUAL_PAGE = 50, LARGEST_PAGE = 1000, USUAL_DELIVERY_ERROR = 30003 };

static json_t *code_number(const char *code)
{
    return code ? json_integer(g_ascii_strtoll(code, NULL, 10)) : json_null();
}

static json_t *word_refusal(const Refusal *refusal)
{
    return json_pack("{so so si}", "code", code_number(refusal->code), "message",
                     json_text_or_null(refusal->message), "status", (int)refusal->status);
}

static void not_found(Request *request)
{
    request_refuse(request, 404, "20404", "The requested resource was not found");
}

static bool authenticate(Request *request, const char *account, const char *recipient)
{
    char *token = NULL;
    char *name = MHD_basic_auth_get_username_password(request->connection, &token);
    bool ok = g_strcmp0(name, account) == 0 &&
              sink_admits(request->peer->sink, PROVIDER_TWILIO, name, token);
    peer_trace_login(request->peer, name, ok);
    MHD_free(name);
    MHD_free(token);
    request_identify(request, account, recipient);
    return ok || request_refuse(request, 401, "20003", "Authenticate");
}

static json_t *resource(const Request *request, const Sms *sms, const char *status,
                        json_t *error_code)
{
    g_autoptr(json_t) time = sms_time(sms, 0, "%a, %d %b %Y %T +0000");
    return json_pack("{ss so so so so ss so sn ss ss sO sO sO}", "sid", sms->remote_id,
                     "account_sid", json_text_or_null(request->account), "to",
                     json_text_or_null(sms->recipient), "from", json_text_or_null(sms->sender),
                     "body", sms_content(sms), "status", status, "error_code", error_code,
                     "error_message", "direction", "outbound-api", "num_segments", "1",
                     "date_created", time, "date_sent", time, "date_updated", time);
}

static json_t *current_resource(const Request *request, const Sms *sms)
{
    SmsStatus status = sms_status(request, sms);
    if (status != SMS_UNDELIVERED)
        return resource(request, sms, status == SMS_DELIVERED ? "delivered" : "sent", json_null());
    const char *code = sms->fate->code;
    return resource(request, sms, "undelivered",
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

static bool check_sms(Request *request, const Sms *sms)
{
    if (!sms->recipient)
        return request_refuse(request, 400, "21604", "A 'To' phone number is required");
    if (!g_regex_match_simple("^\\+[1-9][0-9]{6,14}$", sms->recipient, G_REGEX_RAW, 0))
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

static void create(Request *request, const char *account)
{
    g_autoptr(GHashTable) form = parse_form(request->body->str);
    g_autofree char *digits = random_hex(32);
    g_autofree char *sid = g_strconcat("SM", digits, NULL);
    const Sms sms = {
        .recipient = g_hash_table_lookup(form, "To"),
        .sender = either(form, "From", "MessagingServiceSid"),
        .template = either(form, "ContentSid", "Body"),
        .variables = g_hash_table_lookup(form, "ContentVariables"),
        .remote_id = sid,
        .time = clock_wall(),
    };
    if (!authenticate(request, account, sms.recipient) || !check_sms(request, &sms) ||
        !request_passes(request, AT_FINAL))
        return;
    g_autofree char *name = name_in_callback(g_hash_table_lookup(form, "StatusCallback"));
    sms_take(request, &sms, name ? name : sid);
    if (request_passes(request, AT_REPLY)) {
        const char *status = g_hash_table_contains(form, "From") ? "queued" : "accepted";
        request_answer(request, 201, resource(request, &sms, status, json_null()));
    }
}

static void fetch(Request *request, const char *account, const char *sid)
{
    if (!authenticate(request, account, NULL))
        return;
    g_autoptr(GPtrArray) listed = sms_listed(request);
    const Sms *found = NULL;
    for (unsigned i = 0; !found && i < listed->len; i++) {
        const Sms *sms = listed->pdata[i];
        found = g_str_equal(sms->remote_id, sid) ? sms : NULL;
    }
    request_identify(request, account, found ? found->recipient : NULL);
    if (!request_passes(request, AT_QUERY))
        return;
    if (found)
        request_answer(request, 200, current_resource(request, found));
    else
        not_found(request);
}

/* Compares a time in UTC with a filter, as far as the filter goes; 0 if there is none. */
static int compare_time(const Request *request, const char *time, const char *filter_name)
{
    const char *filter = g_hash_table_lookup(request->query, filter_name);
    return filter ? strncmp(time, filter, strcspn(filter, ".Z")) : 0;
}

static bool is_asked_for(const Request *request, const Sms *sms)
{
    const char *from = g_hash_table_lookup(request->query, "From");
    TimeText time = time_text(sms->time);
    return (!request->recipient || g_str_equal(request->recipient, sms->recipient)) &&
           (!from || g_str_equal(from, sms->sender)) &&
           compare_time(request, time.text, "DateSent") == 0 &&
           compare_time(request, time.text, "DateSent>") >= 0 &&
           compare_time(request, time.text, "DateSent<") <= 0;
}

static bool read_number(Request *request, const char *name, int64_t least, int64_t most,
                        int64_t *value)
{
    const char *text = g_hash_table_lookup(request->query, name);
    return !text || g_ascii_string_to_signed(text, 10, least, most, value, NULL) ||
           request_refuse(request, 400, "20001", "No such page or page size");
}

static json_t *page_uri(const Request *request, int64_t page)
{
    static const char *const kept[] = {"To",        "From",      "DateSent",
                                       "DateSent>", "DateSent<", "PageSize"};
    g_autofree char *number = g_strdup_printf("%" PRId64, page);
    Pair parameters[G_N_ELEMENTS(kept) + 2] = {{"Page", number}};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        parameters[i + 1] = (Pair){kept[i], g_hash_table_lookup(request->query, kept[i])};
    g_autofree char *query = canonical_query(parameters);
    g_autofree char *uri = g_strconcat(request->path, "?", query, NULL);
    return json_text_or_null(uri);
}

static void list(Request *request, const char *account)
{
    int64_t page = 0, size = USUAL_PAGE, total = 0;
    if (!authenticate(request, account, g_hash_table_lookup(request->query, "To")) ||
        !read_number(request, "Page", 0, INT32_MAX, &page) ||
        !read_number(request, "PageSize", 1, LARGEST_PAGE, &size) ||
        !request_passes(request, AT_QUERY))
        return;

    json_t *messages = json_array();
    g_autoptr(GPtrArray) listed = sms_listed(request);
    for (unsigned i = listed->len; i-- > 0;) {
        if (is_asked_for(request, listed->pdata[i]) && total++ / size == page)
            json_array_append_new(messages, current_resource(request, listed->pdata[i]));
    }
    json_t *next = total > (page + 1) * size ? page_uri(request, page + 1) : json_null();
    request_answer(request, 200,
                   json_pack("{so sI sI so}", "messages", messages, "page", (json_int_t)page,
                             "page_size", (json_int_t)size, "next_page_uri", next));
}

static void serve(Request *request)
{
    /* Splitting at a match of the whole path leaves "", the groups that matched, and "". */
    g_auto(GStrv) parts =
        g_regex_split_simple("^/2010-04-01/Accounts/([^/]+)/Messages(?:/([^/]+))?\\.json$",
                             request->path, G_REGEX_RAW, 0);
    unsigned count = g_strv_length(parts);
    bool get = g_str_equal(request->method, "GET");
    if (count == 3 && g_str_equal(request->method, "POST"))
        create(request, parts[1]);
    else if (count == 3 && get)
        list(request, parts[1]);
    else if (count == 4 && get)
        fetch(request, parts[1], parts[2]);
    else
        not_found(request);
}

const Gateway twilio_gateway = {
    .provider = PROVIDER_TWILIO,
    .serve = serve,
    .word_refusal = word_refusal,
    .refused = {400, "21211", "Refused"},
    .deferred = {429, "20429", "Too Many Requests"},
    .broken = {500, "20500", "Internal Server Error"},
};
