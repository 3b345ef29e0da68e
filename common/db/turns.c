#include "db/turns.h"

enum {
    PERIOD = 125000, /* SQLite's own handler tries at least every 25 ms for its first 128 */
    GAP = 35000,
    OVERRUN = 5000, /* into the gap; leaves more than the 25 ms that SQLite's own handler sleeps */
    MUCH = 20000, /* of a period; below this, a few tries of any busy handler find the lock free */
    CROWDED_FOR = 5 * PERIOD,
    SHORTEST_NAP = 200,
    LONGEST_NAP = 10000,
};

static void count_until(Turns *turns, int64_t now)
{
    int64_t period = now / PERIOD;
    if (period != turns->period) {
        turns->busy_before = period == turns->period + 1 ? turns->busy : 0;
        turns->busy = 0;
        turns->period = period;
    }
    turns->busy += now - turns->began;
    turns->began = now;
}

static void leave_gap(Turns *turns)
{
    int64_t now = g_get_monotonic_time();
    count_until(turns, now);
    /* After a long write, the next is taken to be as long, and is not begun just before the gap. */
    int64_t early = CLAMP(turns->held - OVERRUN, 0, GAP);
    int64_t rest = early + GAP - (now + early) % PERIOD;
    bool crowded = MAX(turns->busy, turns->busy_before) > MUCH || now < turns->crowded_until;
    if (turns->guest && crowded && rest > 0) {
        g_usleep(rest);
        turns->began = g_get_monotonic_time();
    }
}

void turns_enter(Turns *turns)
{
    turns->waiting_since = 0;
    turns->began = g_get_monotonic_time();
    leave_gap(turns);
}

void turns_locked(Turns *turns)
{
    int64_t now = g_get_monotonic_time();
    count_until(turns, now);
    if (turns->waiting_since)
        turns->crowded_until = now + CROWDED_FOR;
}

void turns_leave(Turns *turns)
{
    int64_t now = g_get_monotonic_time();
    turns->held = now - turns->began;
    count_until(turns, now);
}

bool turns_wait(Turns *turns, int tries, bool for_write, Millis patience)
{
    int64_t now = g_get_monotonic_time();
    if (tries == 0)
        turns->waiting_since = now;
    int64_t waited = now - turns->waiting_since;
    if (waited >= patience * 1000)
        return false;
    int nap = (int)CLAMP(waited / 100, SHORTEST_NAP, LONGEST_NAP);
    g_usleep(g_random_int_range(nap / 2, nap + nap / 2));
    if (for_write)
        leave_gap(turns);
    return true;
}
