/* One run of one scan: from the application's stale rows to intents. */
#pragma once

#include "app/context.h"
#include "ledger/enqueue.h"

typedef struct {
    Context *context; /* with NEED_SETTINGS */
    Millis now;       /* 0: the database's clock */
    bool dry_run;
    bool explain; /* say so when a scan rests because its event is off */
    /* Told of each intent once it is committed, or under dry_run would be. */
    void (*print)(Output *output, const Scan *scan, const EnqueueRequest *request);
    Output *output;
    bool bad_rows; /* set if any row could not be used */
} ScanRun;

bool scan_run(ScanRun *run, const Scan *scan, GError **error);
