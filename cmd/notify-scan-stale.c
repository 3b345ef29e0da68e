#include "base/text.h"
#include "scan/scan.h"

#include <unistd.h>

static char *now_option;
static gboolean dry_run, quiet;

static const GOptionEntry options[] = {
    TEXT_OPTION("now", &now_option, "TIME", "Scan as if this were the time"),
    FLAG_OPTION("dry-run", &dry_run, "Change nothing; print lines for notify-enqueue"),
    QUIET_OPTION(&quiet, "Print only trouble"),
    G_OPTION_ENTRY_NULL,
};

static void print_request(Output *output, const Scan *scan G_GNUC_UNUSED,
                          const EnqueueRequest *request)
{
    const IntentKey *key = &request->key;
    const char *data = request->data;
    output_record(output, json_pack("{ss ss ss ss ss ss? so?}", "tenant", key->tenant, "event",
                                    key->event, "object", key->object, "version", key->version,
                                    "recipient", key->recipient, "site", request->site, "data",
                                    data ? json_parse(data, strlen(data), NULL) : NULL));
}

static void print_intent(Output *output, const Scan *scan, const EnqueueRequest *request)
{
    const IntentKey *key = &request->key;
    if (request->created && !quiet)
        output_record(output,
                      json_pack("{sI ss ss ss ss ss ss}", "id", (json_int_t)request->id, "result",
                                "created", "scan", scan->name, "tenant", key->tenant, "event",
                                key->event, "object", key->object, "recipient", key->recipient));
}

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
    ScanRun scanning = {.dry_run = dry_run,
                        .explain = !quiet && isatty(STDERR_FILENO),
                        .print = dry_run ? print_request : print_intent};
    if (!option_time("now", now_option, &scanning.now, error))
        return false;
    g_autoptr(Context) context = context_open(invocation, NEED_SETTINGS, error);
    if (!context)
        return false;
    g_autofree const char **all = table_names(context->config->scans);
    if (!check_names(invocation->arguments, all, error))
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    scanning.context = context;
    scanning.output = output;
    run_scans(&scanning, invocation->argument_count ? (const char **)invocation->arguments : all,
              error);
    return output_flush(output, error) && !*error;
}

int main(int argc, char **argv)
{
    static const Command command = {
        .arguments = "[SCAN...]",
        .summary = "Enqueue a reminder for each business row that has just grown stale.",
        .example = "notify-scan-stale --dry-run stale_listings",
        .options = {options},
        .run = run,
    };
    static const Command *const commands[] = {&command, NULL};
    static const Program program = {.name = "notify-scan-stale", .commands = commands};
    return program_main(&program, argc, argv);
}
