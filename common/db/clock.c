/* Telling a server's time without asking it each time. */
#include "db/driver.h"

enum { CLOCK_LIFE = SECOND };

/* The server read its clock at some moment of the round trip. Keeps the best lower bound. */
void server_clock_set(ServerClock *clock, const char *reading, int64_t sent_at)
{
    int64_t time = g_ascii_strtoll(reading, NULL, 10);
    int64_t least = time - g_get_monotonic_time(), most = time - sent_at;
    if (clock->offset < least || clock->offset > most)
        clock->offset = least;
    clock->read_at = clock_steady();
    clock->fresh = true;
}

bool server_clock_is_old(const ServerClock *clock)
{
    return clock_steady() - clock->read_at > CLOCK_LIFE;
}

Millis server_clock_now(const ServerClock *clock)
{
    return (g_get_monotonic_time() + clock->offset) / 1000;
}
