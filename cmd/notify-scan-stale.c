#include "base/text.h"
#include "scan/scan.h"

static char *now_option;
static gboolean dry_run, quiet;

static const GOptionEntry options[] = {
    TEXT_OPTION("now", &now_option, "TIME", "Scan as if this were the time"),
    FLAG_OPTION("dry-run", &dry_run, "Change nothing; print lines for notify-enqueue"),
    QUIET_OPTION(&quiet, "Print only trouble"),
    G_OPTION_ENTRY_NULL,
};

static bool check_names(char **names, const char *const *known, GError **error)
{
    for (; *names; names++) {
        if (g_strv_contains(known, *names))
            continue;
        const char *nearest = word_nearest(known, *names);
        return nearest ? fail(error, EX_USAGE, "no scan \"%s\"; did you mean %s?", *names, nearest)
                       : fail(error, EX_USAGE, "no scan \"%s\" in the configuration", *names);
    }
    return true;
}

/* One scan's trouble does not stop the next. The first decides the exit status. */
static void run_scans(ScanRun *run, const char *const *names, GError **error)
{
    for (; *names; names++) {
        g_autoptr(GError) problem = NULL;
        if (scan_run(run, g_hash_table_lookup(run->context->config->scans, *names), &problem))
            continue;
        complain("scan %s: %s", *names, problem->message);
        fail_quietly(error, problem->code);
    }
    if (run->bad_rows)
        fail_quietly(error, EX_DATAERR);
}

static bool run(const Invocation *invocation, GError **error)
{
    Millis now = 0;
    if (!option_time("now", now_option, &now, error))
        return false;
    g_autoptr(Context) context = context_open(invocation, NEED_SETTINGS, error);
    if (!context)
        return false;
    g_autofree const char **all = table_names(context->config->scans);
    if (!check_names(invocation->arguments, all, error))
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    ScanRun scanning = {context, now, dry_run, quiet, .output = output};
    run_scans(&scanning, invocation->argument_count ? (const char **)invocation->arguments : all,
              error);
    return output_flush(output, error) && !*error;
}

static const Command command = {
    .arguments = "[SCAN...]",
    .summary = "Enqueue a reminder for each business row that has just grown stale.",
    .example = "notify-scan-stale --dry-run stale_listings",
    .options = {options},
    .run = run,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&command, NULL};
    return program_main(&(Program){.name = "notify-scan-stale", .commands = commands}, argc, argv);
}
