/* HTTP requests to one route, over a kept connection. None is repeated or redirected. */
#pragma once

#include "net/http.h"
#include "net/transport.h"

typedef struct Http {
    const Route *route; /* borrowed */
    Transport *transport;
} Http;

Http *http_new(const Route *route);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Sets up the next request: a POST, or a GET if `body` is NULL. All is copied. */
void http_prepare(Http *http, const HttpRequest *request);

/* Of the request that has just finished. */
HttpReply http_reply(const Http *http);

/* Makes the prepared request and waits. Fails with EX_UNAVAILABLE if no status came. */
bool http_call(Http *http, const HttpRequest *request, HttpReply *reply, GError **error);

/* Connects to the route's URL, with TLS if it has it, and sends no request. Blocks. */
bool http_reach(const Route *route, GError **error);
