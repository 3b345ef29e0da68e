#include "net/http_client.h"

#include "net/quote.h"

#define MOST_RETRY_AFTER (30 * DAY)

Http *http_open(Loop *loop, const Route *route)
{
    return g_memdup2(&(Http){.route = route, .loop = loop}, sizeof(Http));
}

Http *http_new(const Route *route)
{
    Http *http = http_open(loop_new(), route);
    http->own_loop = http->loop;
    return http;
}

void http_free(Http *http)
{
    if (!http)
        return;
    transport_free(http->transport);
    loop_free(http->own_loop);
    curl_slist_free_all(http->headers);
    g_free(http);
}

static void add_header(Http *http, const char *line)
{
    http->headers = curl_slist_append(http->headers, line);
    if (!http->headers)
        g_error("out of memory");
}

void http_start(Http *http, const HttpRequest *request, void (*done)(void *owner), void *owner)
{
    /* A request written to a connection that the server has closed would be in needless doubt. */
    if (!http->transport || http->transport->result != CURLE_OK ||
        transport_disturbed(http->transport)) {
        transport_free(http->transport);
        http->transport = transport_new(http->loop, http->route);
    }
    g_clear_pointer(&http->headers, curl_slist_free_all);
    /* An empty value removes one of libcurl's own headers. */
    add_header(http, "Expect:");
    add_header(http, "Content-Type:");
    for (guint i = 0; i < request->headers->len; i++)
        add_header(http, request->headers->pdata[i]);

    CURL *curl = http->transport->curl;
    /* An idle HTTP/2 connection speaks unasked, which would look like its closing. */
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "notify-outbox/" NOTIFY_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, http->headers);
    if (curl_easy_setopt(curl, CURLOPT_URL, request->url) != CURLE_OK ||
        (request->body ? curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, request->body)
                       : curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L)) != CURLE_OK)
        g_error("out of memory");
    transport_start(http->transport, done, owner);
}

/* libcurl's own reading is cut to six hours since 8.14. */
Millis http_retry_after(const char *value, Millis now)
{
    bool is_date = strchr(value, ':');
    time_t date = is_date ? curl_getdate(value, NULL) : 0;
    double wait =
        is_date ? (double)date * SECOND - (double)now : g_ascii_strtod(value, NULL) * SECOND;
    return wait > 0 ? (Millis)MIN(wait, (double)MOST_RETRY_AFTER) : 0;
}

HttpReply http_reply(const Http *http, Verdict *verdict)
{
    const Transport *transport = http->transport;
    long status = 0;
    curl_easy_getinfo(transport->curl, CURLINFO_RESPONSE_CODE, &status);
    HttpReply reply = {.body = transport->body, .headers = transport->head->str};
    *verdict = (Verdict){.outcome = OUTCOME_UNKNOWN, .stage = STAGE_RESPONSE};
    if (!transport->requested) {
        *verdict = (Verdict){OUTCOME_DEFERRED, STAGE_CONNECT, .blame = BLAME_ROUTE};
    } else if (status >= 200) {
        reply.status = status;
        struct curl_header *header = NULL;
        if (curl_easy_header(transport->curl, "Retry-After", 0, CURLH_HEADER, -1, &header) ==
            CURLHE_OK)
            reply.retry_after = http_retry_after(header->value, clock_wall());
        verdict->retry_after = reply.retry_after;
        g_snprintf(verdict->code, sizeof verdict->code, "%ld", status);
    } else if (transport->result == CURLE_SEND_ERROR) {
        verdict->stage = STAGE_REQUEST;
    }
    if (transport->result != CURLE_OK || !reply.status)
        verdict_quote(verdict, transport->problem, http->route, NULL);
    return reply;
}

bool http_call(Http *http, const HttpRequest *request, HttpReply *reply, GError **error)
{
    http_start(http, request, NULL, NULL);
    while (http->transport->busy)
        loop_turn(http->loop, NULL, 0, INT64_MAX);
    Verdict verdict;
    *reply = http_reply(http, &verdict);
    return reply->status || verdict_fail(&verdict, error);
}

bool http_reach(const Http *http, GError **error)
{
    g_autoptr(Transport) transport = transport_new(http->loop, http->route);
    curl_easy_setopt(transport->curl, CURLOPT_CONNECT_ONLY, 1L);
    transport_start(transport, NULL, NULL);
    while (transport->busy)
        loop_turn(http->loop, NULL, 0, INT64_MAX);
    if (transport->result == CURLE_OK)
        return true;
    Verdict verdict = {0};
    verdict_quote(&verdict, transport->problem, http->route, NULL);
    return verdict_fail(&verdict, error);
}
