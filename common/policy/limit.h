/*
 * Limits: so many sends in any window of some length, within a scope. No I/O.
 *
 * A scope's log is an array of Sends. Those that are close in time share an entry and count as late
 * as the last of them, so a log has a few hundred entries at most, whatever the amount.
 */
#pragma once

#include "config/config.h"

typedef struct {
    Millis window; /* of the limit that they were counted for */
    int64_t count;
    Millis started, ended; /* equal while no reply has come */
} Sends;

/* Drops what no window reaches any more, and follows a clock that has been set back. */
void limit_trim(GArray *log, Millis now);

/*
 * When the limits next allow a send: `now` if they do now.
 *
 * A server counts a send at some moment before it replies. So the next to take its place may start
 * a window after it started, and must not be able to end within a window of its end. `fastest` is
 * the least time that a send has lately taken.
 */
Millis limit_next(const GArray *log, const Rates *rates, Millis fastest, Millis now);

void limit_add(GArray *log, const Rates *rates, Millis started, Millis ended);

/* Takes back a send that was added as starting and ending at `at`. */
void limit_remove(GArray *log, const Rates *rates, Millis at);

/* When the whole log may be forgotten. */
Millis limit_horizon(const GArray *log);

/* The most sends that the limits can allow within the span, if they are unused as it begins. */
int64_t limit_capacity(const Rates *rates, Millis span);
