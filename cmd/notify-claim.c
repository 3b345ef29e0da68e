#include "claim/claimer.h"
#include "ledger/home.h"

static char *limit, *lease, **events, **tenants;
static gboolean follow;

static const GOptionEntry options[] = {
    TEXT_OPTION("limit", &limit, "N", "Claim no more than N intents"),
    TEXT_OPTION("lease", &lease, "DURATION", "How long a claim lasts unless renewed (5m)"),
    LIST_OPTION("event", &events, "NAME", "Only intents of this event; may be repeated"),
    LIST_OPTION("tenant", &tenants, "NAME", "Only intents of this tenant; may be repeated"),
    FLAG_OPTION("follow", &follow, "Keep running, and claim intents as they fall due"),
    G_OPTION_ENTRY_NULL,
};

static bool run(const Invocation *invocation, GError **error)
{
    ClaimOptions chosen = {
        .limit = INT64_MAX, .lease = 5 * MINUTE, .filter = {events, tenants}, .follow = follow};
    if (!option_integer("limit", limit, 0, INT64_MAX, &chosen.limit, error) ||
        !option_duration("lease", lease, &chosen.lease, error))
        return false;
    if (chosen.lease == 0)
        return fail(error, EX_USAGE, "--lease: a lease needs some length, such as 5m");
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    if (!context)
        return false;
    for (char **event = events; event && *event && context->config->path; event++)
        if (!config_event(context->config, *event))
            return fail(error, EX_USAGE, "--event: %s has no event \"%s\"", context->config->path,
                        *event);
    return ledger_make_home(context->ledger, HOME_FIRST, error) &&
           claimer_run(context, &chosen, error);
}

static const Command command = {
    .summary = "Recover lapsed leases, lease what is due, and print one claim a line.",
    .example = "notify-claim | notify-send -q",
    .options = {options},
    .run = run,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&command, NULL};
    return program_main(&(Program){.name = "notify-claim", .commands = commands}, argc, argv);
}
