/* A link that carries each message as one HTTP request. It connects within the request. */
#include "net/quote.h"
#include "provider/driver.h"

#include <poll.h>

typedef struct {
    Link link;
    Http *http;
    const Message *message; /* NULL when idle */
} HttpLink;

static Link *http_link_open(const Route *route)
{
    HttpLink *link = g_new0(HttpLink, 1);
    link->http = http_new(route);
    return &link->link;
}

static void http_link_send(Link *base, const Message *message)
{
    HttpLink *link = (HttpLink *)base;
    link->message = message;
    g_auto(HttpRequest) request = {0};
    provider_of(link->http->route->type)
        ->request(link->http->route, message, clock_wall(), &request);
    http_prepare(link->http, &request);
    transport_start(link->http->transport);
}

static void judge(const Http *http, const Message *message, Verdict *verdict)
{
    HttpReply reply = http_reply(http);
    if (reply.status) {
        *verdict = (Verdict){OUTCOME_UNKNOWN, STAGE_RESPONSE, .retry_after = reply.retry_after};
        g_snprintf(verdict->code, sizeof verdict->code, "%ld", reply.status);
        provider_of(http->route->type)->verdict(http->route, message, &reply, verdict);
        /* An answer that was cut short is better explained by what cut it. */
        if (verdict->outcome == OUTCOME_UNKNOWN && http->transport->result != CURLE_OK)
            verdict_quote(verdict, http->transport->problem, http->route, NULL);
        return;
    }
    if (http->transport->requested) {
        bool writing = http->transport->result == CURLE_SEND_ERROR;
        *verdict = (Verdict){.outcome = OUTCOME_UNKNOWN,
                             .stage = writing ? STAGE_REQUEST : STAGE_RESPONSE};
    } else {
        *verdict = (Verdict){OUTCOME_DEFERRED, STAGE_CONNECT, .blame = BLAME_ROUTE};
    }
    verdict_quote(verdict, http->transport->problem, http->route, NULL);
}

static LinkStatus http_link_advance(Link *base, Verdict *verdict)
{
    HttpLink *link = (HttpLink *)base;
    if (!link->message)
        return LINK_READY;
    if (!transport_finished(link->http->transport))
        return LINK_BUSY;
    judge(link->http, link->message, verdict);
    link->message = NULL;
    return LINK_VERDICT;
}

/* The transport's thread keeps the timeout, so this deadline only has to lie ahead. */
static LinkWait http_link_wait(const Link *base)
{
    const Http *http = ((const HttpLink *)base)->http;
    return (LinkWait){http->transport->done, POLLIN, clock_steady() + MINUTE};
}

static bool http_link_usable(const Link *base)
{
    const HttpLink *link = (const HttpLink *)base;
    return !link->message && link->http->transport->result == CURLE_OK;
}

static void http_link_close(Link *base)
{
    http_free(((HttpLink *)base)->http);
    g_free(base);
}

const LinkType http_link = {http_link_open, http_link_send,   http_link_advance,
                            http_link_wait, http_link_usable, http_link_close};
