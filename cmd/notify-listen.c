#include "listen/server.h"

#include <malloc.h>

static char *address;
static gboolean quiet;

static bool run(const Invocation *invocation, GError **error)
{
#ifdef M_ARENA_MAX
    /* Else each connection's thread would keep the most memory that it ever used. */
    mallopt(M_ARENA_MAX, 1);
#endif
    int listener = server_socket(address ? address : "127.0.0.1:8026", error);
    Context *context = listener >= 0 ? context_open(invocation, NEED_SETTINGS, error) : NULL;
    if (!context)
        return false;
    g_autoptr(Intake) intake = intake_new(context, invocation->format, false, quiet);
    return server_run(listener, intake, error);
}

static const Command command = {
    .summary = "Take providers' callbacks, and serve the pages to unsubscribe and to confirm.",
    .example = "notify-listen -q --listen 127.0.0.1:8026",
    .options = {OPTIONS(
        TEXT_OPTION("listen", &address, "HOST:PORT", "Where to listen (127.0.0.1:8026)"),
        QUIET_OPTION(&quiet, "Do not print what was recorded"))},
    .run = run,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&command, NULL};
    return program_main(&(Program){.name = "notify-listen", .commands = commands}, argc, argv);
}
