/* Which rows a run of a scan answers for, and what it leaves for the next. No I/O. */
#pragma once

#include "config/config.h"

/* After downtime or full batches, a row is still reached this long after it grew stale. */
#define SCAN_REACH (7 * DAY)

/* Values of `since`, both ends included. It is empty if from > to. */
typedef struct {
    Millis from, to;
} Span;

#define SPAN_EMPTY ((Span){1, 0})

/* Where the last run stopped. */
typedef struct {
    bool exists;
    Millis after;   /* the scan's, at that time */
    Millis through; /* rows before this are dealt with, or in `left` */
    Span left;      /* what a full batch left over */
} ScanMark;

typedef struct {
    Span left, fresh; /* the rows owed: from an earlier run, and since then */
    Millis floor;     /* owed rows before this are out of reach */
} ScanPlan;

/* Whether `now` precedes the run that made the mark. */
bool scan_looks_back(const ScanMark *mark, Millis now);

ScanPlan scan_plan(const Scan *scan, const ScanMark *mark, Millis now);

/* The one span that holds every row owed. */
Span scan_bounds(const ScanPlan *plan);

bool scan_owes(const ScanPlan *plan, Millis since);

/* The mark of a run that dealt with every due row, or only with those before `since`. */
ScanMark scan_finished(const Scan *scan, const ScanPlan *plan);
ScanMark scan_stopped_at(const Scan *scan, const ScanPlan *plan, Millis since);

/* Whether a run that found nothing can leave `old` in place of `new`, and so write nothing. */
bool scan_mark_suffices(const Scan *scan, const ScanMark *old, const ScanMark *new);
