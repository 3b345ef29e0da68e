/* A libcurl handle with a route's TLS, proxy and timeout, and a connection that is its alone. */
#pragma once

#include "config/config.h"
#include "net/loop.h"

typedef struct {
    CURL *curl;
    bool busy; /* a transfer is under way */

    /* Of the last transfer. */
    CURLcode result;
    char problem[CURL_ERROR_SIZE]; /* not redacted */
    GString *head, *body;          /* the server's reply lines or headers; an HTTP body */
    bool requested;                /* whether any of the request may have left */

    /* Private. */
    bool barred, dialled; /* of an endpoint: an address was refused, and one was tried */
    CURLSH *pool;
    Watch watch;
    Millis timeout;
    void (*done)(void *owner);
    void *owner;
} Transport;

Transport *transport_new(Loop *loop, const Route *route);

/* Closes the connection, and returns at once even from a transfer or a name look-up. */
void transport_free(Transport *transport);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transport, transport_free)

/*
 * One transfer, which is never repeated. Connecting gets the timeout, and then the request does.
 * A later turn of the loop calls `done`, unless that is NULL; it may free the transport.
 */
void transport_start(Transport *transport, void (*done)(void *owner), void *owner);

/* The connection that the last transfer left open, or -1. */
int transport_socket(const Transport *transport);

/* Whether that connection has been closed or has spoken unasked. */
bool transport_disturbed(const Transport *transport);
