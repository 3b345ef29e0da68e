/* pause and resume. They serve in an emergency, so they need nothing but the ledger. */
#include "app/context.h"
#include "base/text.h"
#include "report/pauses.h"
#include "report/prose.h"

static char *note, **events;
static gboolean all, main_only;

static bool check_usage(const Invocation *invocation, GError **error)
{
    if (all && (invocation->argument_count || events))
        return fail(error, EX_USAGE, "--all covers every route and event; give it alone");
    if (!all && !events && !invocation->argument_count)
        return fail(error, EX_USAGE,
                    "name a route, as ROUTE or SITE/ROUTE, or give --event or --all");
    if (main_only && !invocation->argument_count)
        return fail(error, EX_USAGE, "--main-only goes with the name of a route");
    for (char **name = invocation->arguments; *name; name++) {
        if (!**name || **name == '*' || strstr(*name, SCOPE_JOINT))
            return fail(error, EX_USAGE, "no route \"%s\"; for every route, give --all", *name);
        if (main_only && strchr(*name, '/'))
            return fail(error, EX_USAGE, "--main-only cannot go with a site's route, %s", *name);
    }
    return true;
}

/* Whether the name, as the operator gave it, covers the route with this id. */
static bool covers(const char *name, const char *id)
{
    const char *slash = strchr(id, '/');
    return g_str_equal(name, id) || (slash && !main_only && g_str_equal(name, slash + 1));
}

static bool fail_unknown(const char *kind, const char *name, const char **known, GError **error)
{
    const char *nearest = word_nearest(known, name);
    if (nearest)
        return fail(error, EX_USAGE, "no %s \"%s\"; did you mean %s?", kind, name, nearest);
    g_autofree char *list = g_strjoinv(", ", (char **)known);
    return fail(error, EX_USAGE, "no %s \"%s\"; the configuration has %s", kind, name,
                *list ? list : "none");
}

typedef struct {
    Context *context;
    const char *why;    /* of a pause; NULL to resume */
    GHashTable *pauses; /* as they were before */
    bool unsure;        /* the configuration may lack names that are in use */
} Request;

static bool is_paused(const Request *request, const char *route, const char *event)
{
    g_autofree const char **keys = table_names(request->pauses);
    for (const char **key = keys; *key; key++) {
        g_auto(PauseScope) scope = pause_scope(*key);
        if (route ? scope.route && covers(route, scope.route) : !g_strcmp0(event, scope.event))
            return true;
    }
    return false;
}

static bool accept_unchecked(const char *name)
{
    complain("warning: \"%s\" could not be looked up; see that it is spelt right", name);
    return true;
}

static bool check_route(const Request *request, const char *name, GError **error)
{
    g_autoptr(GPtrArray) routes = config_routes(request->context->config);
    g_autofree const char **ids = g_new0(const char *, routes->len + 1);
    for (guint i = 0; i < routes->len; i++)
        if (covers(name, ids[i] = ((const Route *)routes->pdata[i])->id))
            return true;
    return is_paused(request, name, NULL) ||
           (request->unsure ? accept_unchecked(name) : fail_unknown("route", name, ids, error));
}

static bool check_event(const Request *request, const char *name, GError **error)
{
    const Config *config = request->context->config;
    g_autofree const char **names = table_names(config->events);
    return config_event(config, name) || is_paused(request, NULL, name) ||
           (*name && (!config->path || config->errors->len)
                ? accept_unchecked(name)
                : fail_unknown("event", name, names, error));
}

/* Rows of the settings query may bring sites. It is left alone where the file is enough. */
static bool needs_settings(const Context *context)
{
    for (char **name = context->invocation->arguments; context->config->settings && *name; name++)
        if (events || !config_route(context->config, *name))
            return true;
    return false;
}

static bool check_names(Request *request, GError **error)
{
    Context *context = request->context;
    g_autoptr(GError) unread = NULL;
    context->quiet = true;
    if (needs_settings(context) && !context_require(context, NEED_SETTINGS, &unread))
        complain("warning: the sites of the settings query are not known: %s", unread->message);
    request->unsure = unread || !context->config->path || context->config->errors->len;
    for (char **name = context->invocation->arguments; *name; name++)
        if (!check_route(request, *name, error))
            return false;
    for (char **name = events; name && *name; name++)
        if (!check_event(request, *name, error))
            return false;
    return true;
}

/* Here and below, a NULL route or event means every one. */
static char *key_to_pause(const char *route, const char *event)
{
    if (!route)
        return scope_key(event ? SCOPE_EVENT : SCOPE_ALL, NULL, event);
    if (main_only || strchr(route, '/'))
        return scope_key(event ? SCOPE_ROUTE_EVENT : SCOPE_ROUTE, route, event);
    return scope_key(event ? SCOPE_NAME_EVENT : SCOPE_NAME, route, event);
}

/* More money is granted only to a route that is named. */
static GPtrArray *keys_to_resume(const Request *request, const char *route, const char *event)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **paused = table_names(request->pauses);
    for (const char **key = paused; *key; key++) {
        g_auto(PauseScope) scope = pause_scope(*key);
        const RouteStatus *status = g_hash_table_lookup(request->pauses, *key);
        bool within = route
                          ? scope.route && covers(route, scope.route) && !(main_only && scope.sites)
                          : status->state != ROUTE_SPENT;
        if (within && (!event || !g_strcmp0(event, scope.event)))
            g_ptr_array_add(keys, g_strdup(*key));
    }
    /* This also ends a run of refusals, and a wait for the rate. */
    if (route && !event && !g_hash_table_contains(request->pauses, route))
        g_ptr_array_add(keys, g_strdup(route));
    return keys;
}

/* Names each pause that still holds some of what was resumed. Returns whether one holds it all. */
static bool report_remaining(const Request *request, const char *route, const char *event)
{
    g_autoptr(GHashTable) pauses = ledger_read_pauses(request->context->ledger);
    g_autofree const char **keys = table_names(pauses);
    const char *slash = route ? strchr(route, '/') : NULL;
    bool held = false;
    for (const char **key = keys; *key; key++) {
        g_auto(PauseScope) scope = pause_scope(*key);
        bool same_route = route && scope.route &&
                          g_str_equal(scope.route, slash && scope.sites ? slash + 1 : route);
        bool same_event = event && !g_strcmp0(event, scope.event);
        if ((route && scope.route && !same_route) || (event && scope.event && !same_event))
            continue;
        held |= (!scope.route || same_route) && (!scope.event || same_event);
        g_autofree char *subject = pause_subject(&scope);
        g_autofree char *plain = pause_remedy(pauses, *key);
        g_autofree char *remedy = prose_command(request->context->invocation, plain);
        complain("%s is still paused (%s); to lift that: %s", subject,
                 ((const RouteStatus *)g_hash_table_lookup(pauses, *key))->why, remedy);
    }
    return held;
}

static bool change(const Request *request, const char *route, const char *event, Output *output,
                   GError **error)
{
    Ledger *ledger = request->context->ledger;
    const char *result = "paused";
    if (request->why) {
        g_autofree char *key = key_to_pause(route, event);
        if (!ledger_pause(ledger, key, request->why, error))
            return false;
    } else {
        g_autoptr(GPtrArray) keys = keys_to_resume(request, route, event);
        for (guint i = 0; i < keys->len; i++)
            if (!ledger_resume(ledger, keys->pdata[i], error))
                return false;
        result = report_remaining(request, route, event) ? "still_paused" : "resumed";
    }
    json_t *record = json_pack("{so}", "route", json_text_or_null(route ? route : "*"));
    if (event)
        json_object_set_new(record, "event", json_text_or_null(event));
    json_object_set_new(record, "result", json_string(result));
    output_record(output, record);
    return ledger_check(ledger, error);
}

static bool run(const Invocation *invocation, const char *why, GError **error)
{
    if (!check_usage(invocation, error))
        return false;
    g_autoptr(Context) context = context_open_anyway(invocation, error);
    if (!context)
        return false;
    g_autoptr(GHashTable) pauses = ledger_read_pauses(context->ledger);
    Request request = {context, why, .pauses = pauses};
    if (!ledger_check(context->ledger, error) || !check_names(&request, error))
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    guint event_count = events ? g_strv_length(events) : 1;
    for (int r = 0; r < MAX(invocation->argument_count, 1); r++)
        for (guint e = 0; e < event_count; e++)
            if (!change(&request, invocation->arguments[r], events ? events[e] : NULL, output,
                        error))
                return false;
    return output_flush(output, error);
}

static bool run_pause(const Invocation *invocation, GError **error)
{
    g_autofree char *who = operator_name();
    g_autofree char *given = g_strconcat("by ", who, note ? ": " : "", note, NULL);
    g_autofree char *why = text_printable(given);
    return run(invocation, why, error);
}

static bool run_resume(const Invocation *invocation, GError **error)
{
    return run(invocation, NULL, error);
}

static const GOptionEntry scope_options[] = {
    FLAG_OPTION("all", &all, "Every route and event"),
    LIST_OPTION("event", &events, "NAME", "This event, on every route or on those named"),
    FLAG_OPTION("main-only", &main_only, "Leave the sites' routes of that name alone"),
    G_OPTION_ENTRY_NULL,
};

const Command pause_command = {
    .name = "pause",
    .arguments = "[ROUTE...]",
    .summary = "Hold a route, an event or everything until it is resumed.",
    .example =
        "notify-admin pause sms --note 'wrong price in the template'\nnotify-admin pause --all",
    .options = {scope_options,
                OPTIONS(TEXT_OPTION("note", &note, "TEXT", "Why, for whoever reads the status"))},
    .run = run_pause,
};

const Command resume_command = {
    .name = "resume",
    .arguments = "[ROUTE...]",
    .summary = "Lift pauses, an operator's or automatic, and renew a spent budget.",
    .example = "notify-admin resume mail",
    .options = {scope_options},
    .run = run_resume,
};
