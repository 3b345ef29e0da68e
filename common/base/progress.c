#include "base/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_START SECOND
#define REDRAW_EVERY (SECOND / 5)

/* The line is its own thread's: any other only ever clears it. */
static Millis next_drawing;
static gint showing;

void progress_show(const char *what, int64_t done)
{
    Millis now = clock_steady();
    if (!next_drawing) {
        bool capable = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
        next_drawing = capable ? now + QUIET_START : NEVER;
    }
    if (now < next_drawing)
        return;
    next_drawing = now + REDRAW_EVERY;
    g_atomic_int_set(&showing, true);
    /* The cursor goes back to the margin, where another program's output will cover the line. */
    (void)fprintf(stderr, "%s: %" PRId64 "\033[K\r", what, done);
}

void progress_clear(void)
{
    if (g_atomic_int_exchange(&showing, false))
        (void)fputs("\033[K", stderr);
}
