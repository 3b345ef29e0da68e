#include "provider/http.h"

#include "provider/quote.h"

#include <string.h>

#define MOST_RETRY_AFTER (30 * DAY)

Http *http_new(const Route *route)
{
    Http *http = g_new(Http, 1);
    *http = (Http){route, transport_new(route)};
    CURL *curl = http->transport->curl;
    /* An idle HTTP/2 connection speaks unasked, which would look like its closing. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "notify-outbox/" NOTIFY_VERSION);
    return http;
}

void http_free(Http *http)
{
    if (!http)
        return;
    transport_free(http->transport);
    g_free(http);
}

static struct curl_slist *header_add(struct curl_slist *list, const char *name, const char *value)
{
    g_autofree char *line = g_strdelimit(g_strconcat(name, ": ", value, NULL), "\r\n", ' ');
    list = curl_slist_append(list, line);
    if (!list)
        g_error("out of memory");
    return list;
}

void http_prepare(Http *http, const char *url, const Pair *headers, const char *body)
{
    Transport *transport = http->transport;
    CURL *curl = transport->curl;
    /* An empty value removes one of libcurl's own headers. */
    struct curl_slist *list = header_add(header_add(NULL, "Expect", ""), "Content-Type", "");
    for (; headers->name; headers++)
        if (headers->value)
            list = header_add(list, headers->name, headers->value);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
    curl_slist_free_all(transport->headers);
    transport->headers = list;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)transport_disturbed(transport));
    if (body)
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body);
    else
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
}

HttpReply http_reply(const Http *http)
{
    const Transport *transport = http->transport;
    long status = 0;
    curl_off_t seconds = 0;
    curl_easy_getinfo(transport->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transport->curl, CURLINFO_RETRY_AFTER, &seconds);
    if (!transport->requested || status < 200)
        return (HttpReply){.body = transport->body};
    return (HttpReply){status, transport->body,
                       CLAMP(seconds, 0, MOST_RETRY_AFTER / SECOND) * SECOND, transport->head->str};
}

bool http_call(Http *http, HttpReply *reply, GError **error)
{
    transport_run(http->transport);
    *reply = http_reply(http);
    if (reply->status)
        return true;
    Verdict verdict = {0};
    verdict_quote(&verdict, http->transport->problem, http->route, NULL);
    return verdict_fail(&verdict, error);
}

static bool faults_route(long status)
{
    return status < 400 || status == 401 || status == 402 || status == 403 || status == 404 ||
           status == 405 || status == 407 || status == 410 || status == 421 || status == 426 ||
           status == 429;
}

void http_sort(long status, Verdict *verdict)
{
    if (status < 300 || status >= 500) {
        verdict->outcome = OUTCOME_UNKNOWN;
        return;
    }
    bool passing = status == 408 || status == 409 || status == 423 || status == 425;
    verdict->outcome = passing || faults_route(status) ? OUTCOME_DEFERRED : OUTCOME_REJECTED;
    verdict->blame = faults_route(status) ? BLAME_ROUTE : BLAME_MESSAGE;
}

bool verdict_fail(const Verdict *verdict, GError **error)
{
    return fail(error, EX_UNAVAILABLE, "%s%s%s", verdict->code,
                verdict->code[0] && verdict->reply[0] ? " " : "", verdict->reply);
}
