/*
 * Sharing SQLite's one write lock.
 *
 * An application's busy handler sleeps through the short gaps between our transactions, and would
 * starve. So every guest that writes much, or has lately found the lock taken, leaves the same gap
 * at the start of each period of the machine's monotonic clock. A lone write is not held up.
 */
#include "db/sqlite/sqlite.h"

enum {
    PERIOD = 125000, /* SQLite's own handler tries at least every 25 ms for its first 128 */
    GAP = 35000,
    OVERRUN = 5000, /* into the gap; leaves more than the 25 ms that SQLite's own handler sleeps */
    MUCH = 20000, /* of a period; below this, a few tries of any busy handler find the lock free */
    CROWDED_FOR = 5 * PERIOD,
    SHORTEST_NAP = 200,
    LONGEST_NAP = 10000,
};

static void count_until(WriteGaps *gaps, int64_t now)
{
    int64_t period = now / PERIOD;
    if (period != gaps->period) {
        gaps->busy_before = period == gaps->period + 1 ? gaps->busy : 0;
        gaps->busy = 0;
        gaps->period = period;
    }
    gaps->busy += now - gaps->began;
    gaps->began = now;
}

static void leave_gap(WriteGaps *gaps)
{
    int64_t now = g_get_monotonic_time();
    count_until(gaps, now);
    /* After a long write, the next is taken to be as long, and is not begun just before the gap. */
    int64_t early = CLAMP(gaps->held - OVERRUN, 0, GAP);
    int64_t rest = early + GAP - (now + early) % PERIOD;
    bool crowded = MAX(gaps->busy, gaps->busy_before) > MUCH || now < gaps->crowded_until;
    if (gaps->guest && crowded && rest > 0) {
        g_usleep(rest);
        gaps->began = g_get_monotonic_time();
    }
}

void write_gaps_enter(WriteGaps *gaps)
{
    gaps->waiting_since = 0;
    gaps->began = g_get_monotonic_time();
    leave_gap(gaps);
}

void write_gaps_locked(WriteGaps *gaps)
{
    int64_t now = g_get_monotonic_time();
    count_until(gaps, now);
    if (gaps->waiting_since)
        gaps->crowded_until = now + CROWDED_FOR;
}

void write_gaps_leave(WriteGaps *gaps)
{
    int64_t now = g_get_monotonic_time();
    gaps->held = now - gaps->began;
    count_until(gaps, now);
}

bool write_gaps_wait(WriteGaps *gaps, int tries, bool for_write, Millis patience)
{
    int64_t now = g_get_monotonic_time();
    if (tries == 0)
        gaps->waiting_since = now;
    int64_t waited = now - gaps->waiting_since;
    if (waited >= patience * 1000)
        return false;
    int nap = (int)CLAMP(waited / 100, SHORTEST_NAP, LONGEST_NAP);
    g_usleep(g_random_int_range(nap / 2, nap + nap / 2));
    if (for_write)
        leave_gap(gaps);
    return true;
}
