/* The engine of notify-listen. */
#pragma once

#include "feedback/intake.h"

/* A listening socket for "HOST:PORT" or "[IPV6]:PORT", or -1. Port 0 picks a free one. */
int server_socket(const char *address, GError **error);

/* Takes the socket, and serves until SIGTERM or SIGINT. The context needs NEED_SETTINGS. */
bool server_run(int listener, Intake *intake, GError **error);
