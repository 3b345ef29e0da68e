/* Which lanes notify-claim may draw from now, and when it is worth looking again. */
#pragma once

#include "app/context.h"
#include "ledger/lanes.h"

typedef struct {
    Place from;   /* the lane and rank, and the latest due_at to take; no lane for expiries */
    Millis since; /* the due_at of its head */
    int64_t most; /* how many its route's pace allows now, or INT64_MAX */
} Source;

typedef struct {
    Context *context;
    const LaneFilter *filter;
    bool claimed_any;
    Millis revisit_before; /* what was put aside before this, as for a failed query, is due again */
    Millis recover_by;     /* leases that lapse after this are left to another run */
    GHashTable *passes;    /* route id -> the last pass over its lane */

    /* What survey_take found. */
    Millis now;
    GArray *sources; /* of Source, by rank and age */
    bool lapsed;     /* some lease has */
    Millis soon;     /* when work that is merely waiting its turn can go on, or NEVER */
    Millis next;     /* when anything at all may be due, or NEVER */
} Survey;

void survey_init(Survey *survey, Context *context, const LaneFilter *filter);
void survey_clear(Survey *survey);

bool survey_take(Survey *survey, GError **error);

/* Within the claim's transaction: charges `count` claims from the source to its route's pace. */
void survey_charge(Survey *survey, const Source *source, int64_t count, Millis now);
