/* notify-send: claims in on stdin, messages out, results recorded and printed. */
#pragma once

#include "dispatch/outbox.h"

typedef struct {
    int jobs;
    bool quiet;
} SendOptions;

/* Runs until the input ends or a signal asks it to stop. The outbox needs NEED_SETTINGS. */
bool sender_run(Outbox *outbox, const SendOptions *options, GError **error);
