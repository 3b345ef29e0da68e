#include "net/http_client.h"

#include "net/quote.h"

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

void http_prepare(Http *http, const HttpRequest *request)
{
    Transport *transport = http->transport;
    CURL *curl = transport->curl;
    /* An empty value removes one of libcurl's own headers. */
    struct curl_slist *list =
        curl_slist_append(curl_slist_append(NULL, "Expect:"), "Content-Type:");
    for (guint i = 0; i < request->headers->len; i++)
        list = curl_slist_append(list, request->headers->pdata[i]);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list);
    curl_slist_free_all(transport->headers);
    transport->headers = list;
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)transport_disturbed(transport));
    if (request->body)
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, request->body);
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

bool http_call(Http *http, const HttpRequest *request, HttpReply *reply, GError **error)
{
    http_prepare(http, request);
    transport_run(http->transport);
    *reply = http_reply(http);
    if (reply->status)
        return true;
    Verdict verdict = {0};
    verdict_quote(&verdict, http->transport->problem, http->route, NULL);
    return verdict_fail(&verdict, error);
}

bool http_reach(const Route *route, GError **error)
{
    g_autoptr(Transport) transport = transport_new(route);
    curl_easy_setopt(transport->curl, CURLOPT_CONNECT_ONLY, 1L);
    transport_run(transport);
    if (transport->result == CURLE_OK)
        return true;
    Verdict verdict = {0};
    verdict_quote(&verdict, transport->problem, route, NULL);
    return verdict_fail(&verdict, error);
}
