/* The Unix socket through which a running sink's faults are changed. */
#pragma once

#include "fault.h"

/* Returns the listening socket, or -1. Replaces one that a dead sink left. */
int control_listen(const char *path, GError **error);

/* Carries out the one request of an accepted connection, and closes it. */
void control_serve(Faults *faults, int fd);

/* Returns once the sink has done it. `verb` is fault (with its words), release or clear. */
bool control_request(const char *path, const char *verb, char *const *words, GError **error);
