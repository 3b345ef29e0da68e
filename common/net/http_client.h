/* HTTP requests to one route, in turn over a kept connection. None is repeated or redirected. */
#pragma once

#include "net/http.h"
#include "net/transport.h"

typedef struct Http {
    const Route *route; /* borrowed */

    /* Private. */
    Loop *loop, *own_loop;
    Transport *transport; /* NULL before the first request */
    struct curl_slist *headers;
} Http;

/* On the caller's loop, for http_start; or on a loop of its own, for http_call. */
Http *http_open(Loop *loop, const Route *route);
Http *http_new(const Route *route);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Copies the request and starts it. A later turn of the loop calls `done`, unless that is NULL. */
void http_start(Http *http, const HttpRequest *request, void (*done)(void *owner), void *owner);

/*
 * Of the request that has just ended. The verdict says what the connection alone can tell; it is
 * final if the reply has no status, and is otherwise "unknown", for the provider to better.
 */
HttpReply http_reply(const Http *http, Verdict *verdict);

/* The wait that a Retry-After asks for, in seconds or by a date; at most 30 days. */
Millis http_retry_after(const char *value, Millis now);

/* Makes a request and waits. Fails with EX_UNAVAILABLE if no status came. */
bool http_call(Http *http, const HttpRequest *request, HttpReply *reply, GError **error);

/* Connects to the route's URL, with TLS if it has it, sends no request, and waits. */
bool http_reach(const Http *http, GError **error);
