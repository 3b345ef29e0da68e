/* notify-send: claims in on stdin, messages out, results recorded and printed. */
#pragma once

#include "app/context.h"

typedef struct {
    int jobs;
    bool quiet;
} SendOptions;

/* Runs until the input ends or a signal asks it to stop. The context needs NEED_SETTINGS. */
bool sender_run(Context *context, const SendOptions *options, GError **error);
