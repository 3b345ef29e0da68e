/* Turns SIGTERM and SIGINT into a request to stop. */
#include "base/program.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>

static volatile sig_atomic_t requested;
static int wake_fd = -1;

static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    requested = true;
    /* A bare write(2), safe in a handler; it fails only if the descriptor is readable already. */
    (void)eventfd_write(wake_fd, 1); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    errno = saved;
}

int stop_signals_catch(GError **error)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0 || sigaction(SIGTERM, &action, NULL) != 0 ||
        sigaction(SIGINT, &action, NULL) != 0) {
        fail_errno(error, "cannot catch signals");
        return -1;
    }
    return wake_fd;
}

bool stop_requested(void)
{
    return requested;
}
