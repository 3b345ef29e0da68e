/* notify-claim: recovers lapsed leases, leases what is due, and prints a line for each claim. */
#pragma once

#include "dispatch/outbox.h"
#include "ledger/lanes.h"

typedef struct {
    int64_t limit;
    Millis lease;
    LaneFilter filter;
    bool follow;
} ClaimOptions;

bool claimer_run(Outbox *outbox, const ClaimOptions *options, GError **error);
