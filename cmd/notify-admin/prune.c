#include "commands.h"

#include "app/context.h"
#include "ledger/prune.h"

static char *older_than;
static gboolean dry_run;

static const GOptionEntry options[] = {
    TEXT_OPTION("older-than", &older_than, "DURATION", "Finished at least this long ago"),
    FLAG_OPTION("dry-run", &dry_run, "Only count"),
    G_OPTION_ENTRY_NULL,
};

static bool run(const Invocation *invocation, GError **error)
{
    Millis age = 0;
    if (!older_than)
        return fail(error, EX_USAGE, "say what may go, as in --older-than 90d");
    if (!option_duration("older-than", older_than, &age, error))
        return false;
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    if (!context)
        return false;

    Pruning pruning = {.age = age, .dry_run = dry_run};
    bool finished = ledger_prune(context->ledger, &pruning, error);
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    if (pruning.pruned || (finished && dry_run))
        output_record(output, json_pack("{sIsIsb}", "pruned", (json_int_t)pruning.pruned, "spared",
                                        (json_int_t)pruning.spared, "dry_run", dry_run));
    return output_flush(output, error) && finished;
}

const Command prune_command = {
    .name = "prune",
    .summary = "Remove the data and history of intents that finished long ago.",
    .example = "notify-admin prune --older-than 90d",
    .options = {options},
    .run = run,
};
