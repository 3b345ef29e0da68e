/*
 * A libcurl handle with a route's TLS, proxy and timeout, whose transfers can run on a thread.
 * That thread touches nothing but the Transport; all calls here belong to the main thread.
 */
#pragma once

#include "config/config.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>

typedef enum { TRANSPORT_IDLE, TRANSPORT_RUNNING, TRANSPORT_ABANDONED } TransportState;

typedef struct {
    CURL *curl;
    struct curl_slist *headers; /* the request's; freed with the transport */

    /* Of the last transfer. */
    CURLcode result;
    char problem[CURL_ERROR_SIZE]; /* not redacted */
    GString *head, *body;          /* the server's reply lines or headers; an HTTP body */
    bool requested;                /* whether any of the request may have left */

    /* Private. */
    CURLM *multi;
    Millis timeout, deadline;
    pthread_t thread;
    bool joinable;
    int done; /* an eventfd */
    _Atomic TransportState state;
} Transport;

Transport *transport_new(const Route *route);

/* Returns at once. A transfer under way is cut short, and its thread frees the transport. */
void transport_free(Transport *transport);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transport, transport_free)

/* One transfer, which is never repeated. Connecting gets the timeout, and then the request does. */
void transport_run(Transport *transport);

/* The same on a thread. Until transport_finished says true, only poll `done` or free it. */
void transport_start(Transport *transport);
bool transport_finished(Transport *transport);

/* The connection that the last transfer left open, or -1. */
int transport_socket(const Transport *transport);

/* Whether that connection has been closed or has spoken unasked. */
bool transport_disturbed(const Transport *transport);
