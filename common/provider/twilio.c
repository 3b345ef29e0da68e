/* SMS through Twilio's Messages API, with a Content template or our own text. */
#include "base/limits.h"
#include "provider/common.h"

/* The parameter of the status callback's query that names the attempt. */
#define ATTEMPT_PARAMETER "notify"

enum { SHA1_IN_BASE64 = 28 };

static const Setting SETTINGS[] = {
    {"account_sid", SETTING_ACCOUNT, .example = "\"AC...\""},
    {"auth_token", .kind = SETTING_SECRET},
    {"api_key", .kind = SETTING_ACCOUNT},
    {"api_secret", .kind = SETTING_SECRET},
    {"from", .kind = SETTING_LINE},
    {"messaging_service_sid", .kind = SETTING_LINE},
    {"status_callback", .kind = SETTING_URL},
    {"signing_key", .kind = SETTING_SECRET, .inbound = true},
    CALLBACK_SECRET_SETTING,
    {0},
};

static const CodeRule RULES[] = {
    {OUTCOME_REJECTED, BLAME_ADDRESS,
     "21211 21214 21217 21265 21266 21268 21401 21407 21408 21421 21608 21610 21612 21614 21635"},
    {OUTCOME_REJECTED, BLAME_MESSAGE, "21602 21604 21617 21654 21655 21656"},
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "10001 20003 20005 20006 20008 20403 20404 21210 21212 21213 21267 21472 21603 21606 21607 "
     "21609 21657 21659 21660 21661 21663 21701 21702 21703 21704 21705 21709 "
     "14107 20429 21611 63038"},
    {0},
};

static const char *check_keys(const Route *route)
{
    if (route_gives(route, "api_key") != route_gives(route, "api_secret"))
        return "needs both \"api_key\" and \"api_secret\", or neither";
    if (!route_gives(route, "auth_token") && !route_gives(route, "api_key"))
        return "needs \"auth_token\", or \"api_key\" and \"api_secret\"";
    bool has_sender = route_gives(route, "from") || route_gives(route, "messaging_service_sid");
    return has_sender ? NULL : "needs \"from\" or \"messaging_service_sid\"";
}

static bool is_content_sid(const char *name)
{
    return g_str_has_prefix(name, "HX") &&
           !name[2 + strspn(name + 2, G_CSET_DIGITS "abcdefABCDEF")];
}

static void prepare(const Route *route, const char *resource, const char *form,
                    HttpRequest *request)
{
    g_autofree char *account =
        g_uri_escape_string(route_setting(route, "account_sid"), NULL, false);
    g_autofree char *url = g_strconcat(route->url, g_str_has_suffix(route->url, "/") ? "" : "/",
                                       "2010-04-01/Accounts/", account, "/", resource, NULL);
    const Pair headers[] = {
        {"Accept", "application/json"},
        {"Content-Type", form ? "application/x-www-form-urlencoded" : NULL},
        {0},
    };
    http_request_set(request, url, headers, form);
    bool by_key = route_gives(route, "api_key");
    http_request_login(request, route_setting(route, by_key ? "api_key" : "account_sid"),
                       route_setting(route, by_key ? "api_secret" : "auth_token"));
}

/* A fragment, in which Twilio takes options for the callback, stays last. */
static char *callback_url(const char *url, const char *attempt_token)
{
    if (!url)
        return NULL;
    size_t length = strcspn(url, "#");
    return g_strdup_printf("%.*s%c" ATTEMPT_PARAMETER "=%s%s", (int)length, url,
                           memchr(url, '?', length) ? '&' : '?', attempt_token, url + length);
}

static void twilio_request(const Route *route, const Message *message, Millis now G_GNUC_UNUSED,
                           HttpRequest *request)
{
    g_autofree char *callback =
        callback_url(route_setting(route, "status_callback"), message->attempt_token);
    const char *body = message->body->str;
    bool text = message->from_file;
    const Pair fields[] = {
        {"To", message->address},
        {"From", route_setting(route, "from")},
        {"MessagingServiceSid", route_setting(route, "messaging_service_sid")},
        {"Body", text ? body : NULL},
        {"ContentSid", text ? NULL : message->template},
        {"ContentVariables", text || strcmp(body, "{}") == 0 ? NULL : body},
        {"StatusCallback", callback},
        {0},
    };
    g_autofree char *form = canonical_query(fields);
    prepare(route, "Messages.json", form, request);
}

static void twilio_verdict(const Route *route, const Message *message, const HttpReply *reply,
                           Verdict *verdict)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    const char *sid = json_member_text(answer, "sid");
    const char *words = json_member_text(answer, reply->status < 300 ? "status" : "message");
    const json_t *code = json_object_get(answer, "code");
    if (json_is_integer(code))
        g_snprintf(verdict->code, sizeof verdict->code, "%" JSON_INTEGER_FORMAT,
                   json_integer_value(code));
    if (reply->status == 201 || (reply->status < 300 && sid)) {
        verdict->outcome = OUTCOME_ACCEPTED;
        code_copy(verdict->remote_id, sizeof verdict->remote_id, sid ? sid : "");
        verdict->parts = parts_member(answer, "num_segments");
    } else if (reply->status >= 500 || !code_sort(RULES, verdict)) {
        http_sort(reply->status, verdict);
    }
    verdict_quote(verdict, words ? words : "the answer is not Twilio's", route, message);
}

static EvidenceKind twilio_kind(const char *status)
{
    static const char *const arrived[] = {"delivered", "read", NULL};
    static const char *const failed[] = {"undelivered", "failed", "canceled", NULL};
    if (status && g_strv_contains(arrived, status))
        return EVIDENCE_DELIVERED;
    return status && g_strv_contains(failed, status) ? EVIDENCE_BOUNCED : EVIDENCE_ACCEPTED;
}

static GHashTable *parse_form(const char *text)
{
    return g_uri_parse_params(text, -1, "&", G_URI_PARAMS_WWW_FORM | G_URI_PARAMS_PARSE_RELAXED,
                              NULL);
}

static const char *field(GHashTable *form, const char *name, const char *older_name)
{
    const char *value = g_hash_table_lookup(form, name);
    return value ? value : g_hash_table_lookup(form, older_name);
}

static bool read_callback(const char *form, const char *query, Report *report, GError **error)
{
    Evidence *evidence = &report->evidence;
    g_autoptr(GHashTable) fields = parse_form(form);
    const char *status = fields ? field(fields, "MessageStatus", "SmsStatus") : NULL;
    if (!status || g_str_has_prefix(status, "receiv"))
        return fail(error, EX_DATAERR, "not the form of a status callback, with its MessageStatus");

    const char *mark = query ? strchr(query, '?') : NULL;
    g_autoptr(GHashTable) parameters = query ? parse_form(mark ? mark + 1 : query) : NULL;
    const char *token = g_hash_table_lookup(fields, ATTEMPT_PARAMETER);
    if (!token && parameters)
        token = g_hash_table_lookup(parameters, ATTEMPT_PARAMETER);
    *evidence =
        receipt_make("twilio", twilio_kind(status), g_hash_table_lookup(fields, "ErrorCode"), NULL);
    return receipt_name(evidence, token, field(fields, "MessageSid", "SmsSid")) ||
           fail(error, EX_DATAERR, "the callback has no MessageSid");
}

/* `fields` is what follows the URL in the signed text. */
static bool signed_with(const Call *call, const char *url, const GString *fields)
{
    const char *theirs = call_header(call, "X-Twilio-Signature");
    bool sha1 = strlen(theirs) == SHA1_IN_BASE64;
    const char *keys[] = {route_setting(call->route, "auth_token"),
                          route_setting(call->route, "signing_key")};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (!keys[i])
            continue;
        g_autoptr(GHmac) hmac = g_hmac_new(sha1 ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256,
                                           (const guchar *)keys[i], strlen(keys[i]));
        g_hmac_update(hmac, (const guchar *)url, -1);
        g_hmac_update(hmac, (const guchar *)fields->str, (gssize)fields->len);
        guint8 digest[SHA256_BYTES];
        gsize size = sizeof digest;
        g_hmac_get_digest(hmac, digest, &size);
        g_autofree char *ours = g_base64_encode(digest, size);
        if (secret_equal(ours, theirs))
            return true;
    }
    return false;
}

/* Twilio signs the public URL without its login, and now with its port and now without. */
static bool signed_for(const Call *call, const char *url, const GString *fields)
{
    g_autoptr(GUri) uri = url ? g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (!uri || !g_uri_get_host(uri))
        return false;
    const char *scheme = g_uri_get_scheme(uri), *query = strchr(call->target, '?');
    int usual = g_str_equal(scheme, "https") ? 443 : 80;
    const int ports[] = {-1, g_uri_get_port(uri) < 0 ? usual : g_uri_get_port(uri)};
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        g_autofree char *public =
            g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, g_uri_get_host(uri), ports[i],
                       g_uri_get_path(uri), query ? query + 1 : NULL, NULL);
        if (signed_with(call, public, fields))
            return true;
    }
    return false;
}

static bool is_signed(const Call *call, Pledge *pledge G_GNUC_UNUSED)
{
    if (!call_header(call, "X-Twilio-Signature") || call->body->len > LIMIT_PUSH_ENTRY)
        return false;
    g_autoptr(GHashTable) form = parse_form(call->body->str);
    if (!form)
        return false;
    g_autoptr(GString) fields = g_string_new(NULL);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(form), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        g_string_append(g_string_append(fields, name->data), g_hash_table_lookup(form, name->data));

    /* Without "status_callback", the URL was set at Twilio and only the web server knows it. */
    const char *host = call_header(call, "Host"), *scheme = call_header(call, "X-Forwarded-Proto");
    g_autofree char *asked =
        host ? g_strconcat(scheme ? scheme : "https", "://", host, call->target, NULL) : NULL;
    return signed_for(call, route_setting(call->route, "status_callback"), fields) ||
           signed_for(call, asked, fields);
}

static bool twilio_poll(const Caller *caller, const Inquiry *inquiry, Evidence *evidence,
                        GError **error)
{
    if (!inquiry->remote_id)
        return true;
    g_autofree char *sid = g_uri_escape_string(inquiry->remote_id, NULL, false);
    g_autofree char *resource = g_strdup_printf("Messages/%s.json", sid);
    HttpRequest request = {0};
    prepare(caller->route, resource, NULL, &request);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) message = caller_ask(caller, &request, &cause);
    if (!message)
        return cause->code == EX_NOINPUT || fail(error, cause->code, "%s", cause->message);
    g_autofree char *code = scalar_member(message, "error_code");
    if (g_strcmp0(json_member_text(message, "sid"), inquiry->remote_id) != 0)
        return true;
    *evidence =
        receipt_make("twilio", twilio_kind(json_member_text(message, "status")), code, NULL);
    evidence->parts = parts_member(message, "num_segments");
    return true;
}

static void twilio_probe(const Route *route, Millis now G_GNUC_UNUSED, HttpRequest *request)
{
    prepare(route, "Messages.json?PageSize=1", NULL, request);
}

static bool twilio_probe_passed(const HttpReply *reply, const Verdict *verdict G_GNUC_UNUSED)
{
    g_autoptr(json_t) answer = json_parse(reply->body->str, reply->body->len, NULL);
    return reply->status == 200 && answer;
}

const Provider twilio_provider = {
    .type = {.name = "twilio",
             .channel = &sms_channel,
             .default_url = "https://api.twilio.com",
             .settings = SETTINGS,
             .file = {"sms", .is_code = is_content_sid},
             .check_keys = check_keys},
    .request = twilio_request,
    .verdict = twilio_verdict,
    .probe = twilio_probe,
    .probe_passed = twilio_probe_passed,
    .poll = twilio_poll,
    .callback = &(const Callback){"twilio", "Read Twilio's status callbacks.",
                                  "notify-feedback twilio --query \"$QUERY_STRING\" < form",
                                  .read_form = read_callback, .is_signed = is_signed},
};
