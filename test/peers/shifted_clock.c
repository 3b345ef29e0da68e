/*
 * Preloaded into MySQL's server, which libfaketime slows a hundredfold: adds to the time of day the
 * seconds that the file $SHIFTED_CLOCK holds. The server times its own waits by another call.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    (void)zone;
    char shift[32] = "";
    const char *path = getenv("SHIFTED_CLOCK");
    int fd = path ? open(path, O_RDONLY) : -1;
    if (fd >= 0 && (read(fd, shift, sizeof shift - 1) < 0 || close(fd) != 0))
        return -1;
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    *time = (struct timeval){now.tv_sec + strtol(shift, NULL, 10), now.tv_nsec / 1000};
    return 0;
}
