/* check, prune and seal. The larger commands have files of their own. */
#include "app/context.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "ledger/prune.h"
#include "provider/connection.h"
#include "report/checkup.h"
#include "send/grant.h"

#include <unistd.h>

extern const Command init_command, preview_command, pause_command, resume_command, copy_command,
    rekey_command;

static gboolean probe_option;

static bool in_use(const Config *config, const Route *route)
{
    return route->enabled && !route->unusable_because &&
           (!route->site || config_site(config, route->site)->enabled);
}

static void probe_routes(Config *config, Format format, GError **error)
{
    g_autoptr(Output) output = output_new(format, NULL);
    g_autoptr(GPtrArray) routes = config_routes(config);
    /* The checkup has reported a key that cannot be read. */
    g_autoptr(Key) key = config->key_file ? key_load(config->key_file, NULL) : NULL;
    g_autoptr(Ledger) ledger = key && config->db ? ledger_open(config, NULL) : NULL;
    if (ledger)
        ledger_unlock_key(ledger, key, NULL);
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = routes->pdata[i];
        if (!in_use(config, route) || !route->url)
            continue;
        g_autoptr(GError) problem = NULL;
        if (!route_probe(config, route, grant_source(key), &problem)) {
            complain("route %s: %s", route->id, problem->message);
            fail_quietly(error, problem->code);
        }
        output_record(output, json_pack("{ssssss}", "route", route->id, "provider", route->provider,
                                        "probe", problem ? "failed" : "ok"));
    }
    output_flush(output, error);
}

static bool run_check(const Invocation *invocation, GError **error)
{
    Config *config = config_inspect(PROVIDERS, invocation->config, invocation->db, error);
    if (!config)
        return false;
    g_auto(Checkup) checkup = checkup_run(config);
    for (guint i = 0; i < checkup.defects->len; i++)
        complain("%s", (const char *)checkup.defects->pdata[i]);
    for (guint i = 0; i < checkup.advice->len; i++)
        complain("note: %s", (const char *)checkup.advice->pdata[i]);
    if (checkup.status)
        fail_quietly(error, checkup.status);

    /* A route with a mistyped key may lead anywhere, such as to a provider's default. */
    if (probe_option && checkup.config->errors->len)
        complain("no route is probed until the configuration is mended");
    else if (probe_option)
        probe_routes(checkup.config, invocation->format, error);
    if (!*error && invocation->format == FORMAT_TABLE)
        printf("No defect found.\n");
    return !*error;
}

static const Command check_command = {
    .name = "check",
    .summary = "Report every defect in the configuration, templates, secrets and queries.",
    .example = "notify-admin check --probe",
    .options = {OPTIONS(
        FLAG_OPTION("probe", &probe_option, "Also log in to each route, and send nothing"))},
    .run = run_check,
};

static char *older_than;
static gboolean dry_run;

static bool run_prune(const Invocation *invocation, GError **error)
{
    Millis age = 0;
    if (!older_than)
        return fail(error, EX_USAGE, "say what may go, as in --older-than 90d");
    if (!option_duration("older-than", older_than, &age, error))
        return false;
    if (g_str_has_suffix(older_than, "m"))
        return fail(
            error, EX_USAGE,
            "--older-than: \"%s\" would be minutes, not months; give days or hours, as in 180d",
            older_than);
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

static const Command prune_command = {
    .name = "prune",
    .summary = "Remove the data and history of intents that finished long ago.",
    .example = "notify-admin prune --older-than 90d",
    .options = {OPTIONS(
        TEXT_OPTION("older-than", &older_than, "DURATION", "Finished at least this long ago"),
        FLAG_OPTION("dry-run", &dry_run, "Only count"))},
    .run = run_prune,
};

/* Takes it as a secret file is taken: without a BOM or the final newline. */
static char *read_secret(GError **error)
{
    g_autoptr(GString) input = isatty(STDIN_FILENO)
                                   ? g_string_new(getpass("Secret: "))
                                   : fd_read(STDIN_FILENO, "stdin", LIMIT_SECRET, error);
    if (!input)
        return NULL;
    if (g_str_has_prefix(input->str, BOM))
        g_string_erase(input, 0, strlen(BOM));
    if (g_str_has_suffix(input->str, "\n"))
        g_string_truncate(input, input->len - 1);
    if (g_str_has_suffix(input->str, "\r"))
        g_string_truncate(input, input->len - 1);
    if (input->len > 0 && g_utf8_validate_len(input->str, input->len, NULL) &&
        !strpbrk(input->str, "\r\n"))
        return g_strdup(input->str);
    fail(error, EX_DATAERR, "stdin must hold the secret, as one line of UTF-8 text");
    return NULL;
}

static bool run_seal(const Invocation *invocation, GError **error)
{
    /* An argument is not quoted back: it is probably the secret. */
    if (invocation->argument_count)
        return fail(error, EX_USAGE, "seal reads the secret from stdin, and takes no argument");
    g_autoptr(Context) context = context_open(invocation, NEED_KEY, error);
    g_autofree char *secret = context ? read_secret(error) : NULL;
    if (!secret)
        return false;
    g_autofree char *sealed = key_seal(context->key, secret);
    g_autoptr(Output) output = output_new(FORMAT_JSON, NULL);
    output_record(output, json_pack("{ss}", "sealed", sealed));
    return output_flush(output, error);
}

static const Command seal_command = {
    .name = "seal",
    .arguments = "< SECRET",
    .summary = "Seal a secret from stdin, for the configuration or a settings row.",
    .example = "notify-admin seal < east.secret",
    .unused = UNUSED_TABLES,
    .run = run_seal,
};

static const Command *const commands[] = {
    &init_command,   &check_command, &preview_command, &seal_command,  &pause_command,
    &resume_command, &prune_command, &copy_command,    &rekey_command, NULL,
};

int main(int argc, char **argv)
{
    static const Program program = {
        .name = "notify-admin",
        .summary = "Set up an outbox and look after it.",
        .commands = commands,
    };
    return program_main(&program, argc, argv);
}
