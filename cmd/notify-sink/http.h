/* The HTTP side: one port, on which three gateways are told apart by their requests. */
#pragma once

#include "sink.h"

typedef struct Http Http;

/* Takes the listening socket, unless it fails. */
Http *http_start(Sink *sink, int listener, GError **error);
void http_stop(Http *http);
