/* pause and resume. */
#include "commands.h"

#include "app/context.h"
#include "base/text.h"
#include "ledger/routes.h"

static char *note;

static const GOptionEntry pause_options[] = {
    TEXT_OPTION("note", &note, "TEXT", "Why, for whoever reads the status"),
    G_OPTION_ENTRY_NULL,
};

static bool fail_no_route(const Config *config, const char *id, GError **error)
{
    g_autoptr(GPtrArray) routes = config_routes(config);
    g_autofree const char **ids = g_new0(const char *, routes->len + 1);
    for (guint i = 0; i < routes->len; i++)
        ids[i] = ((const Route *)routes->pdata[i])->id;
    const char *nearest = word_nearest(ids, id);
    if (nearest)
        return fail(error, EX_USAGE, "no route \"%s\"; did you mean %s?", id, nearest);
    g_autofree char *all = g_strjoinv(", ", (char **)ids);
    return fail(error, EX_USAGE, "no route \"%s\"; the configuration has %s", id,
                *all ? all : "none");
}

/* The key and the settings query are left alone if they can be: this may be an emergency. */
static bool find_route(Context *context, const char *id, GError **error)
{
    g_autoptr(GHashTable) pauses = ledger_read_pauses(context->ledger);
    if (!ledger_check(context->ledger, error))
        return false;
    if (g_hash_table_contains(pauses, id) || config_route(context->config, id))
        return true;
    if (context->config->settings && !context_require(context, NEED_SETTINGS, error))
        return false;
    return config_route(context->config, id) || fail_no_route(context->config, id, error);
}

/* Pauses the routes that are named, for the reason given; without one, resumes them. */
static bool change_routes(const Invocation *invocation, const char *why, GError **error)
{
    if (invocation->argument_count == 0)
        return fail(error, EX_USAGE, "name a route, as ROUTE or SITE/ROUTE");
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    if (!context)
        return false;
    for (char **id = invocation->arguments; *id; id++)
        if (!find_route(context, *id, error))
            return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    bool changed = true;
    for (char **id = invocation->arguments; changed && *id; id++) {
        changed = why ? ledger_pause(context->ledger, *id, why, error)
                      : ledger_resume(context->ledger, *id, error);
        if (changed)
            output_record(output,
                          json_pack("{ssss}", "route", *id, "result", why ? "paused" : "resumed"));
    }
    return output_flush(output, error) && changed;
}

static bool run_pause(const Invocation *invocation, GError **error)
{
    g_autofree char *who = operator_name();
    g_autofree char *given = g_strconcat("by ", who, note ? ": " : "", note, NULL);
    g_autofree char *why = text_printable(given);
    return change_routes(invocation, why, error);
}

static bool run_resume(const Invocation *invocation, GError **error)
{
    return change_routes(invocation, NULL, error);
}

const Command pause_command = {
    .name = "pause",
    .arguments = "ROUTE...",
    .summary = "Hold everything for a route until it is resumed.",
    .example = "notify-admin pause mail east/sms --note 'wrong price in the template'",
    .options = {pause_options},
    .run = run_pause,
};

const Command resume_command = {
    .name = "resume",
    .arguments = "ROUTE...",
    .summary = "Lift a route's pause, whether an operator's or automatic.",
    .example = "notify-admin resume mail",
    .run = run_resume,
};
