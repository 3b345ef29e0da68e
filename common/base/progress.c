#include "base/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

#define QUIET_START SECOND
#define REDRAW_EVERY (SECOND / 5)

/* Guarded by the lock of stderr. */
static Millis next_drawing;
static bool showing;

void progress_show(const char *what, int64_t done)
{
    Millis now = clock_steady();
    flockfile(stderr);
    if (!next_drawing) {
        bool capable = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
        next_drawing = capable ? now + QUIET_START : NEVER;
    }
    if (now >= next_drawing) {
        next_drawing = now + REDRAW_EVERY;
        showing = true;
        /* Back to the margin, where another program's output will cover the line. */
        (void)fprintf(stderr, "%s: %" PRId64 "\033[K\r", what, done);
    }
    funlockfile(stderr);
}

void progress_clear(void)
{
    flockfile(stderr);
    if (showing)
        (void)fputs("\033[K", stderr);
    showing = false;
    funlockfile(stderr);
}
