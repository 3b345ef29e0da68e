/* Connections to routes: a message in, a verdict out. Only network_wait and route_probe block. */
#pragma once

#include "net/oauth.h"
#include "provider/provider.h"

#include <poll.h>

/* All of a process's connections. One thread uses it. It holds three descriptors. */
typedef struct Network Network;

/*
 * To one route, carrying one message at a time. It holds one descriptor, and two while it looks up
 * a name or tries two addresses.
 */
typedef struct Connection Connection;

typedef struct {
    void *owner;
    enum {
        CONNECTION_READY,   /* connected and logged in; HTTP connects only as it sends */
        CONNECTION_VERDICT, /* of the message, or of a failure to connect */
    } kind;
    Verdict verdict;
} ConnectionEvent;

Network *network_new(BearerSource source);
/* Its connections must have been closed. Waits for any refresh token that is on its way. */
void network_free(Network *network);

/*
 * Does I/O until there is an event, one of `others` is ready (their revents are set), a signal has
 * come or the time is up. Its cost grows with the connections that are busy, not the idle ones.
 */
void network_wait(Network *network, struct pollfd *others, size_t count, int64_t micros);

/* Takes the oldest event, if there is one. Each open and each send leads to exactly one. */
bool network_next(Network *network, ConnectionEvent *event);

/*
 * Starts to connect. Keeps a reference to the configuration that holds the route. If `probing`, it
 * first makes the provider's harmless call, so that an outage is a failure to connect.
 */
Connection *connection_open(Network *network, Config *config, const Route *route, bool probing,
                            void *owner);

/* Whether a probe may go next: the harmless call, if there is one, was its last request. */
bool connection_may_probe(const Connection *connection);

/*
 * Whether it is idle and can carry another message. Once true, this holds until the next send: if
 * the server hangs up meanwhile, that send connects again.
 */
bool connection_usable(const Connection *connection);

/*
 * Lets a mail's envelope go ahead, which can get nothing accepted. Either that message is sent
 * next, or it is withdrawn, which costs the connection.
 */
void connection_announce(Connection *connection, const Message *message);
void connection_withdraw(Connection *connection);

/* Starts to write at once, on a usable connection. The message must outlive the verdict. */
void connection_send(Connection *connection, const Message *message);

/* For one that is idle or connecting. Returns at once, and drops its pending event. */
void connection_close(Connection *connection);

/* Connects and logs in, sends nothing, and waits for the result. */
bool route_probe(Config *config, const Route *route, BearerSource source, GError **error);
