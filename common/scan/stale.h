/* Asks the application which of its objects a run of a scan answers for. */
#pragma once

#include "app/context.h"
#include "policy/scan.h"

/* An object is reminded once, so all its recipients stand or fall together. */
typedef struct {
    char *name;          /* as scans_object_name gives it */
    Millis since;        /* of its oldest row */
    GPtrArray *requests; /* of EnqueueRequest, one for each recipient */
} StaleObject;

/*
 * The objects that the plan owes and that a route would serve, oldest first, whether or not they
 * have an intent already. Unusable rows are reported on stderr and set *bad_rows.
 */
GPtrArray *stale_objects(Context *context, const Scan *scan, const ScanPlan *plan, bool *bad_rows,
                         GError **error);
