/* Where each scan stopped, and reminding an object at most once. */
#pragma once

#include "ledger/enqueue.h"
#include "ledger/ledger.h"
#include "policy/scan.h"

/* An object is reminded once, so all its recipients are enqueued together or not at all. */
typedef struct {
    Millis since;        /* of its oldest row */
    GPtrArray *requests; /* of EnqueueRequest, one for each recipient; never empty */
    bool reminded;       /* its tenant already had an intent for it and this event */
} StaleObject;

const IntentKey *stale_object_key(const StaleObject *object);

/* A mark made for another event does not count. */
ScanMark ledger_read_scan_mark(Ledger *ledger, const Scan *scan);
bool ledger_forget_scan_mark(Ledger *ledger, const Scan *scan, GError **error);

/* Sets `reminded` in each object. It is meant for some hundreds at a time. */
void ledger_find_reminded(Ledger *ledger, StaleObject *const *objects, size_t count);

/*
 * One transaction: moves the mark, unless that is NULL, and enqueues the objects that are still not
 * reminded. So a crash loses no row, and runs that overlap remind nobody twice.
 */
bool ledger_remind(Ledger *ledger, const Scan *scan, const ScanMark *mark,
                   StaleObject *const *objects, size_t count, GError **error);
