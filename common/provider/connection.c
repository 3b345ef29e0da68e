#include "provider/connection.h"

#include "config/endpoint.h"
#include "net/http_client.h"
#include "net/smtp_session.h"

struct Network {
    Loop *loop;
    Bearers *bearers;
    GQueue events; /* of Connection */
};

typedef enum { CONNECTION_WORKING, CONNECTION_REPORTING, CONNECTION_IDLE } ConnectionState;

struct Connection {
    Network *network;
    Config *config;
    const Route *route;
    SmtpSession *smtp; /* one of these two */
    Http *http;
    const Message *message;
    bool probed; /* its last request was the harmless call */
    ConnectionState state;
    ConnectionEvent event; /* while reporting, */
    GList link;            /* and its place among the network's events */
};

Network *network_new(BearerSource source)
{
    Loop *loop = loop_new();
    return g_memdup2(&(Network){loop, bearers_new(loop, &source), G_QUEUE_INIT}, sizeof(Network));
}

void network_free(Network *network)
{
    if (!network)
        return;
    bearers_free(network->bearers);
    loop_free(network->loop);
    g_free(network);
}

void network_wait(Network *network, struct pollfd *others, size_t count, int64_t micros)
{
    int64_t start = g_get_monotonic_time();
    int64_t left = network->events.length ? 0 : MAX(micros, 0);
    while (!loop_turn(network->loop, others, count, left) && !network->events.length && left > 0)
        left = micros - (g_get_monotonic_time() - start);
}

bool network_next(Network *network, ConnectionEvent *event)
{
    GList *link = g_queue_pop_head_link(&network->events);
    if (!link)
        return false;
    Connection *connection = link->data;
    connection->state = CONNECTION_IDLE;
    *event = connection->event;
    return true;
}

/* No verdict means that it is ready. */
static void report(void *owner, const Verdict *verdict)
{
    Connection *connection = owner;
    g_assert(connection->state == CONNECTION_WORKING);
    connection->state = CONNECTION_REPORTING;
    connection->event.kind = verdict ? CONNECTION_VERDICT : CONNECTION_READY;
    connection->event.verdict = verdict ? *verdict : (Verdict){0};
    g_queue_push_tail_link(&connection->network->events, &connection->link);
}

static Verdict judge(const Http *http, const Message *message, HttpReply *reply)
{
    Verdict seen;
    *reply = http_reply(http, &seen);
    Verdict verdict = seen;
    if (reply->status) {
        verdict.reply[0] = '\0';
        provider_of(http->route->type)->verdict(http->route, message, reply, &verdict);
    }
    /* An answer that was cut short is better explained by what cut it. */
    if (verdict.outcome == OUTCOME_UNKNOWN && seen.reply[0])
        memcpy(verdict.reply, seen.reply, sizeof verdict.reply);
    return verdict;
}

static void report_reply(void *owner)
{
    Connection *connection = owner;
    Verdict verdict = judge(connection->http, connection->message, &(HttpReply){0});
    report(connection, &verdict);
}

static bool probe_passed(const Http *http, HttpReply *reply, Verdict *verdict)
{
    const Provider *provider = provider_of(http->route->type);
    *verdict = judge(http, NULL, reply);
    return reply->status && (provider->probe_passed ? provider->probe_passed(reply, verdict)
                                                    : verdict->outcome == OUTCOME_ACCEPTED);
}

/*
 * Only an answer that would leave a message in doubt holds it back. A plain refusal may be of this
 * call alone, as to a key that can only send, and would cost the message nothing.
 */
static void report_probe(void *owner)
{
    Connection *connection = owner;
    HttpReply reply;
    Verdict verdict;
    connection->probed = probe_passed(connection->http, &reply, &verdict) ||
                         (reply.status && verdict.outcome != OUTCOME_UNKNOWN);
    verdict.outcome = OUTCOME_DEFERRED;
    verdict.stage = STAGE_CONNECT;
    verdict.blame = BLAME_ROUTE;
    report(connection, connection->probed ? NULL : &verdict);
}

Connection *connection_open(Network *network, Config *config, const Route *route, bool probing,
                            void *owner)
{
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){network,
                               config_ref(config),
                               endpoint_ref(route),
                               .state = CONNECTION_WORKING,
                               .event.owner = owner,
                               .link.data = connection};
    const Provider *provider = provider_of(route->type);
    if (!provider->request) {
        connection->smtp = smtp_open(
            network->loop, route, bearer_of(network->bearers, config, route), report, connection);
        return connection;
    }
    connection->http = http_open(network->loop, route);
    if (probing && provider->probe) {
        g_auto(HttpRequest) request = {0};
        provider->probe(route, clock_wall(), &request);
        http_start(connection->http, &request, report_probe, connection);
    } else {
        report(connection, NULL);
    }
    return connection;
}

bool connection_may_probe(const Connection *connection)
{
    return connection->probed || !provider_of(connection->route->type)->probe;
}

bool connection_usable(const Connection *connection)
{
    return connection->state == CONNECTION_IDLE &&
           (connection->http || smtp_usable(connection->smtp));
}

void connection_announce(Connection *connection, const Message *message)
{
    if (connection->smtp)
        smtp_announce(connection->smtp, message);
}

void connection_withdraw(Connection *connection)
{
    if (connection->smtp)
        smtp_withdraw(connection->smtp);
}

void connection_send(Connection *connection, const Message *message)
{
    g_assert(connection_usable(connection));
    connection->state = CONNECTION_WORKING;
    connection->message = message;
    connection->probed = false;
    if (connection->smtp) {
        smtp_send(connection->smtp, message);
        return;
    }
    g_auto(HttpRequest) request = {0};
    const Route *route = connection->route;
    provider_of(route->type)->request(route, message, clock_wall(), &request);
    http_start(connection->http, &request, report_reply, connection);
}

void connection_close(Connection *connection)
{
    if (!connection)
        return;
    if (connection->state == CONNECTION_REPORTING)
        g_queue_unlink(&connection->network->events, &connection->link);
    g_clear_pointer(&connection->smtp, smtp_close);
    http_free(connection->http);
    endpoint_unref(connection->route);
    config_unref(connection->config);
    g_free(connection);
}

bool route_probe(Config *config, const Route *route, BearerSource source, GError **error)
{
    const Provider *provider = provider_of(route->type);
    if (provider->request) {
        g_autoptr(Http) http = http_new(route);
        if (!provider->probe)
            return http_reach(http, error);
        g_auto(HttpRequest) request = {0};
        HttpReply reply;
        Verdict verdict;
        provider->probe(route, clock_wall(), &request);
        return http_call(http, &request, &reply, error) &&
               (probe_passed(http, &reply, &verdict) || verdict_fail(&verdict, error));
    }
    Network *network = network_new(source);
    Connection *connection = connection_open(network, config, route, false, NULL);
    ConnectionEvent event;
    while (!network_next(network, &event))
        network_wait(network, NULL, 0, INT64_MAX);
    connection_close(connection);
    network_free(network);
    return event.kind == CONNECTION_READY || verdict_fail(&event.verdict, error);
}
