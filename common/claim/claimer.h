/* notify-claim: recovers lapsed leases, leases what is due, and prints a line for each claim. */
#pragma once

#include "app/context.h"
#include "claim/turns.h"

typedef struct {
    int64_t limit;
    Millis lease;
    ClaimFilter filter;
    bool follow;
} ClaimOptions;

bool claimer_run(Context *context, const ClaimOptions *options, GError **error);
