#pragma once

#include "sink.h"

typedef struct {
    int64_t smtp_port, http_port; /* 0: any free one; -1: do not listen */
    const char *control;          /* or NULL */
    const char *ports_file;       /* or NULL, to report them on stderr */
} Listening;

/* Serves until the sink's stop_fd turns readable. */
bool server_run(Sink *sink, const Listening *listening, GError **error);
