/* One run of one scan: from the application's stale rows to intents. */
#pragma once

#include "app/context.h"
#include "ledger/enqueue.h"

typedef struct {
    Context *context; /* with NEED_SETTINGS */
    Millis now;       /* 0: the database's clock */
    bool dry_run, quiet;
    Output *output; /* gets each intent once it is committed, or under dry_run would be */
    bool bad_rows;  /* set if any row could not be used */
} ScanRun;

bool scan_run(ScanRun *run, const Scan *scan, GError **error);
