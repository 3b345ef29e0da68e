#include "provider/twilio.h"

#include "net/quote.h"
#include "provider/driver.h"
#include "provider/signature.h"

#include <string.h>

static const CodeRule RULES[] = {
    {OUTCOME_REJECTED, BLAME_ADDRESS, "21211 21266 21408 21608 21610 21612 21614"},
    {OUTCOME_REJECTED, BLAME_MESSAGE, "21602 21604 21617 21654 21655 21656"},
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "10001 20003 20005 20008 20404 21212 21603 21606 21609 21659 21660 21701 21703 21704 "
     "14107 20429 21611 63038"},
    {0},
};

static void prepare(const Route *route, const char *resource, const char *form,
                    HttpRequest *request)
{
    g_autofree char *account = g_uri_escape_string(route->twilio.account_sid, NULL, false);
    g_autofree char *url = g_strconcat(route->url, g_str_has_suffix(route->url, "/") ? "" : "/",
                                       "2010-04-01/Accounts/", account, "/", resource, NULL);
    const Pair headers[] = {
        {"Accept", "application/json"},
        {"Content-Type", form ? "application/x-www-form-urlencoded" : NULL},
        {0},
    };
    http_request_set(request, url, headers, form);
    http_request_login(request, route->twilio.account_sid, route->twilio.auth_token);
}

/* A fragment, in which Twilio takes options for the callback, stays last. */
static char *callback_url(const char *url, const char *attempt_token)
{
    if (!url)
        return NULL;
    size_t length = strcspn(url, "#");
    return g_strdup_printf("%.*s%c" TWILIO_ATTEMPT_PARAMETER "=%s%s", (int)length, url,
                           memchr(url, '?', length) ? '&' : '?', attempt_token, url + length);
}

static void twilio_request(const Route *route, const Message *message, HttpRequest *request)
{
    g_autofree char *callback = callback_url(route->twilio.status_callback, message->attempt_token);
    const char *variables = message->body->str;
    const Pair fields[] = {
        {"To", message->address},
        {"From", route->twilio.from},
        {"MessagingServiceSid", route->twilio.messaging_service_sid},
        {"ContentSid", message->template},
        {"ContentVariables", strcmp(variables, "{}") == 0 ? NULL : variables},
        {"StatusCallback", callback},
        {0},
    };
    g_autofree char *form = canonical_query(fields);
    prepare(route, "Messages.json", form, request);
}

static void twilio_judge(const Route *route, const Message *message, const HttpReply *reply,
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
    } else if (reply->status >= 500 || !sms_sort(RULES, verdict)) {
        http_sort(reply->status, verdict);
    }
    verdict_quote(verdict, words ? words : "the answer is not Twilio's", route, message);
}

json_t *twilio_get(Http *http, const char *resource, GError **error)
{
    HttpReply reply;
    g_auto(HttpRequest) request = {0};
    prepare(http->route, resource, NULL, &request);
    if (!http_call(http, &request, &reply, error))
        return NULL;
    json_t *answer =
        reply.status == 200 ? json_parse(reply.body->str, reply.body->len, NULL) : NULL;
    if (answer)
        return answer;
    Verdict verdict = {0};
    g_snprintf(verdict.code, sizeof verdict.code, "%ld", reply.status);
    twilio_judge(http->route, NULL, &reply, &verdict);
    fail(error, reply.status == 404 ? EX_NOINPUT : EX_UNAVAILABLE, "%s %s", verdict.code,
         verdict.reply);
    return NULL;
}

static bool twilio_probe(const Route *route, GError **error)
{
    g_autoptr(Http) http = http_new(route);
    g_autoptr(json_t) answer = twilio_get(http, "Messages.json?PageSize=1", error);
    return answer != NULL;
}

const Driver twilio_driver = {
    .compose = sms_compose,
    .probe = twilio_probe,
    .link = &http_link,
    .request = twilio_request,
    .judge = twilio_judge,
};
