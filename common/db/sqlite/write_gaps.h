/*
 * Sharing SQLite's one write lock.
 *
 * An application's busy handler sleeps through the short gaps between our transactions, and would
 * starve. So every guest that writes much, or has lately found the lock taken, leaves the same gap
 * at the start of each period of the machine's monotonic clock. A lone write is not held up.
 */
#pragma once

#include "base/clock.h"

/* Times are microseconds. */
typedef struct {
    bool guest;
    int64_t period;            /* the number of the latest in which it wrote */
    int64_t busy, busy_before; /* time spent on writes in that period, and in the one before */
    int64_t began;             /* of the write under way */
    int64_t held;              /* how long the last one held the lock */
    int64_t crowded_until;     /* a while after it last had to wait for the lock */
    int64_t waiting_since;
} WriteGaps;

/* Before asking for the lock, on getting it, and on letting go. The first may sleep out the gap. */
void write_gaps_enter(WriteGaps *gaps);
void write_gaps_locked(WriteGaps *gaps);
void write_gaps_leave(WriteGaps *gaps);

/* Sleeps before another try at a lock, or returns false once `patience` is spent. */
bool write_gaps_wait(WriteGaps *gaps, int tries, bool for_write, Millis patience);
