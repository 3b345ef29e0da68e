#include "policy/limit.h"

#define ROUNDING 2 /* milliseconds that two truncated clocks may differ by */

enum { SLOTS = 128 }; /* in a window */

void limit_trim(GArray *log, Millis now)
{
    Sends *all = (Sends *)log->data;
    Millis ahead = 0;
    for (guint i = 0; i < log->len; i++)
        ahead = MAX(ahead, all[i].ended - now);
    guint kept = 0;
    for (guint i = 0; i < log->len; i++) {
        Millis shift = ahead > SECOND ? ahead : 0;
        all[i].started -= shift;
        all[i].ended -= shift;
        if (all[i].count > 0 && all[i].ended + all[i].window + ROUNDING > now)
            all[kept++] = all[i];
    }
    g_array_set_size(log, kept);
}

/* The index of the first limit with this window, or -1. */
static int find_window(const Rates *rates, Millis window)
{
    for (int i = 0; i < rates->count; i++)
        if (rates->each[i].window == window)
            return i;
    return -1;
}

Millis limit_next(const GArray *log, const Rates *rates, Millis fastest, Millis now)
{
    Millis next = now;
    for (const Rate *rate = rates->each; rate < rates->each + rates->count; rate++) {
        Millis credit = MAX(fastest - rate->window / SLOTS, 0);
        Millis first_free = NEVER;
        int64_t used = 0;
        for (guint i = 0; i < log->len; i++) {
            const Sends *sends = &g_array_index(log, Sends, i);
            Millis free_at = MAX(sends->started, sends->ended - credit) + rate->window + ROUNDING;
            /* What was counted for a limit that has since been edited counts for them all. */
            bool ours = sends->window == rate->window || find_window(rates, sends->window) < 0;
            if (ours && sends->count > 0 && free_at > now) {
                used += sends->count;
                first_free = MIN(first_free, free_at);
            }
        }
        if (used >= rate->count)
            next = MAX(next, first_free);
    }
    return next;
}

static Sends *find_slot(GArray *log, Millis window, Millis started, Millis ended)
{
    Millis width = MAX(window / SLOTS, 1);
    for (guint i = log->len; i-- > 0;) {
        Sends *sends = &g_array_index(log, Sends, i);
        if (sends->window == window && sends->started / width == started / width &&
            sends->ended / width == ended / width)
            return sends;
    }
    return NULL;
}

void limit_add(GArray *log, const Rates *rates, Millis started, Millis ended)
{
    for (int i = 0; i < rates->count; i++) {
        Sends one = {rates->each[i].window, 1, started, ended};
        if (find_window(rates, one.window) != i)
            continue;
        Sends *sends = find_slot(log, one.window, started, ended);
        if (sends)
            *sends = (Sends){one.window, sends->count + 1, MAX(sends->started, started),
                             MAX(sends->ended, ended)};
        else
            g_array_append_val(log, one);
    }
}

void limit_remove(GArray *log, const Rates *rates, Millis at)
{
    for (int i = 0; i < rates->count; i++) {
        Sends *sends = find_slot(log, rates->each[i].window, at, at);
        if (sends && sends->count > 0 && find_window(rates, sends->window) == i)
            sends->count--;
    }
}

Millis limit_horizon(const GArray *log)
{
    Millis horizon = 0;
    for (guint i = 0; i < log->len; i++) {
        const Sends *sends = &g_array_index(log, Sends, i);
        horizon = MAX(horizon, sends->ended + sends->window + ROUNDING);
    }
    return horizon;
}

int64_t limit_capacity(const Rates *rates, Millis span)
{
    int64_t most = INT64_MAX;
    for (const Rate *rate = rates->each; rate < rates->each + rates->count; rate++) {
        int64_t windows = span > 0 ? (span - 1) / rate->window + 1 : 0;
        most = MIN(most,
                   windows > INT64_MAX / MAX(rate->count, 1) ? INT64_MAX : windows * rate->count);
    }
    return most;
}
