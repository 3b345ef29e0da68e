#include "policy/scan.h"

static bool span_empty(Span span)
{
    return span.from > span.to;
}

static bool span_holds(Span span, Millis time)
{
    return span.from <= time && time <= span.to;
}

bool scan_looks_back(const ScanMark *mark, Millis now)
{
    return mark->exists && now < mark->through + mark->after;
}

ScanPlan scan_plan(const Scan *scan, const ScanMark *mark, Millis now)
{
    Millis threshold = now - scan->after;
    ScanPlan plan = {
        .left = SPAN_EMPTY,
        .fresh = {threshold - scan->window, threshold},
        .floor = threshold - MAX(scan->window, SCAN_REACH),
    };
    if (!mark->exists)
        return plan;
    /* A shorter `after` makes many rows stale at a stroke. Those are not owed: only its window. */
    if (scan->after >= mark->after)
        plan.fresh.from = MIN(plan.fresh.from, mark->through);
    /* A longer one makes rows that were left over young again. Their turn will come. */
    plan.left = (Span){mark->left.from, MIN(mark->left.to, threshold)};
    return plan;
}

Span scan_bounds(const ScanPlan *plan)
{
    if (span_empty(plan->left))
        return plan->fresh;
    return (Span){MIN(plan->left.from, plan->fresh.from), plan->fresh.to};
}

bool scan_owes(const ScanPlan *plan, Millis since)
{
    return span_holds(plan->left, since) || span_holds(plan->fresh, since);
}

ScanMark scan_finished(const Scan *scan, const ScanPlan *plan)
{
    return (ScanMark){true, scan->after, plan->fresh.to, SPAN_EMPTY};
}

/* What is left begins at `since` itself, so rows that tie with the last one taken are not lost. */
ScanMark scan_stopped_at(const Scan *scan, const ScanPlan *plan, Millis since)
{
    bool gap_ahead = since < plan->fresh.from && plan->left.to < plan->fresh.from &&
                     span_holds(plan->left, since);
    if (gap_ahead)
        return (ScanMark){true, scan->after, plan->fresh.from, {since, plan->left.to}};
    return (ScanMark){true, scan->after, plan->fresh.to, {since, plan->fresh.to}};
}

/* While the old mark is in the nearer half of the window, the next run's window covers it too. */
bool scan_mark_suffices(const Scan *scan, const ScanMark *old, const ScanMark *next)
{
    return old->exists && old->after == next->after && span_empty(old->left) &&
           ABS(next->through - old->through) <= MIN(scan->window, SCAN_REACH) / 2;
}
