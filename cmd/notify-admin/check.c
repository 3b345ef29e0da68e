#include "commands.h"

#include "provider/connection.h"
#include "report/checkup.h"

static gboolean probe_option;

static const GOptionEntry options[] = {
    FLAG_OPTION("probe", &probe_option, "Also log in to each route, and send nothing"),
    G_OPTION_ENTRY_NULL,
};

static bool in_use(const Config *config, const Route *route)
{
    return route->enabled && !route->unusable_because &&
           (!route->site || config_site(config, route->site)->enabled);
}

static void probe_routes(Config *config, Format format, GError **error)
{
    g_autoptr(Output) output = output_new(format, NULL);
    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = routes->pdata[i];
        if (!in_use(config, route))
            continue;
        g_autoptr(GError) problem = NULL;
        if (!route_probe(config, route, &problem)) {
            complain("route %s: %s", route->id, problem->message);
            fail_quietly(error, problem->code);
        }
        output_record(output, json_pack("{ssssss}", "route", route->id, "provider", route->provider,
                                        "probe", problem ? "failed" : "ok"));
    }
    output_flush(output, error);
}

static bool run(const Invocation *invocation, GError **error)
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

const Command check_command = {
    .name = "check",
    .summary = "Report every defect in the configuration, templates, secrets and queries.",
    .example = "notify-admin check --probe",
    .options = {options},
    .run = run,
};
