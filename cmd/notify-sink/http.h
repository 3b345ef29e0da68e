/* The HTTP side: one port, on which three gateways are told apart by their requests. */
#pragma once

#include "sink.h"

typedef struct HttpServer HttpServer;

/* Takes the listening socket, unless it fails. */
HttpServer *http_start(Sink *sink, int listener, GError **error);
void http_stop(HttpServer *http);
