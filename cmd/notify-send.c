#include "ledger/home.h"
#include "send/sender.h"

#include <unistd.h>

enum { USUAL_JOBS = 4, MOST_JOBS = 256 };

static char *jobs;
static gboolean quiet;

static bool run(const Invocation *invocation, GError **error)
{
    int64_t count = USUAL_JOBS;
    if (!option_integer("jobs", jobs, 1, MOST_JOBS, &count, error))
        return false;
    if (isatty(STDIN_FILENO))
        return fail(error, EX_USAGE, "claims come on stdin: run notify-claim | notify-send");
    g_autoptr(Context) context = context_open(invocation, NEED_SETTINGS, error);
    return context && ledger_verify_home(context->ledger, error) &&
           sender_run(context, &(SendOptions){(int)count, quiet}, error);
}

static const Command command = {
    .summary = "Read claims from notify-claim, send their messages, and record what happened.",
    .example = "notify-claim | notify-send -q --jobs 8",
    .options = {OPTIONS(
        TEXT_OPTION("jobs", &jobs, "N", "Send up to N messages at once by each route (4)"),
        QUIET_OPTION(&quiet, "Print only trouble"))},
    .run = run,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&command, NULL};
    return program_main(&(Program){.name = "notify-send", .commands = commands}, argc, argv);
}
