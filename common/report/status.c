#include "report/status.h"

#include "config/endpoint.h"
#include "ledger/home.h"
#include "policy/words.h"
#include "report/pauses.h"
#include "report/prose.h"
#include "report/record.h"

#include <inttypes.h>

#define PIPELINE "notify-claim | notify-send -q"
#define RETRY(filter) "notify-reconcile retry " filter " --note mended"
#define SUPPRESSED "--troubled --reason suppressed"

enum { BOUNCES_ONE_IN = 5 }; /* or more, are too many */

static void finding_clear(void *data)
{
    StatusFinding *finding = data;
    g_free(finding->message);
    g_free(finding->next);
    g_free(finding->route);
}

/* Takes finding.next, if it is set, and copies finding.route. */
G_GNUC_PRINTF(3, 4)
static void add(Status *status, StatusFinding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding.message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *own = finding.next;
    const char *next = own ? own : finding.rule->next;
    finding.next = next ? prose_command(status->context->invocation, next) : NULL;
    finding.route = g_strdup(finding.route);
    status->problems += !finding.rule->remark;
    g_array_append_val(status->findings, finding);
}

/* The configuration with its settings and secrets, if they can be read. Only some rules need it. */
static const Config *resolved_config(Status *status)
{
    Context *context = status->context;
    context->quiet = true; /* its warnings become findings */
    if (!status->resolved && context->config->path)
        context_require(context, NEED_SETTINGS, &status->settings_error);
    status->resolved = true;
    return context->config;
}

static void find_backlog(Status *status, const StatusRule *rule)
{
    Backlog backlog = G_STRUCT_MEMBER(Backlog, &status->counts, rule->backlog);
    if (backlog.count)
        add(status, (StatusFinding){.rule = rule, .backlog = backlog}, "%s %s%s for %s.%s%s",
            prose_count(backlog.count, "intent").text, rule->what,
            backlog.count > 1 ? ", the oldest" : "",
            prose_span(status->counts.now - backlog.oldest).text, rule->advice ? " " : "",
            rule->advice ? rule->advice : "");
}

static void add_paused(Status *status, const StatusRule *rule, const PausedRoute *route,
                       GHashTable *pauses)
{
    const RouteStatus *pause = &route->status;
    Millis now = status->counts.now;
    g_autoptr(GString) rest = g_string_new(NULL);
    if (route->waiting.count)
        g_string_printf(rest, "It holds %s. ", prose_count(route->waiting.count, "intent").text);
    if (pause->state == ROUTE_STOPPED)
        g_string_append(rest, "An operator paused it, so it stays so until resumed.");
    else if (pause->state == ROUTE_SPENT)
        g_string_append(rest, "See first that the application is not in a loop.");
    else if (pause->probe_at > now)
        g_string_append_printf(rest, "The next probe is in %s; if it is mended, skip the wait.",
                               prose_span(pause->probe_at - now + SECOND - 1).text);
    else
        g_string_append(rest, "The next message for it will probe it.");

    g_auto(PauseScope) scope = pause_scope(route->id);
    g_autofree char *subject = pause_subject(&scope);
    *subject = g_ascii_toupper(*subject);
    StatusFinding finding = {.rule = rule,
                             .next = pause_remedy(pauses, route->id),
                             .route = scope.route ? scope.route : "*",
                             .event = scope.event ? strchr(route->id, ' ') + 1 : NULL,
                             .backlog = {route->waiting.count, pause->paused_at}};
    add(status, finding, "%s has been paused since %s%s%s%s %s", subject,
        prose_moment(pause->paused_at, now).text, *pause->why ? ": " : "", pause->why,
        g_str_has_suffix(pause->why, ".") ? "" : ".", rest->str);
}

static void add_pauses(Status *status, const StatusRule *rule, bool spent)
{
    g_autoptr(GHashTable) pauses = counts_pauses(&status->counts);
    for (guint i = 0; i < status->counts.paused->len; i++) {
        const PausedRoute *route = &g_array_index(status->counts.paused, PausedRoute, i);
        g_auto(PauseScope) scope = pause_scope(route->id);
        RouteState state = route->status.state;
        /* A customer's outage is only a remark, and only while something waits for it. */
        bool theirs = is_endpoint_id(scope.route) && state != ROUTE_SPENT && state != ROUTE_STOPPED;
        if (spent == (state == ROUTE_SPENT) && theirs == rule->remark &&
            (!theirs || route->waiting.count))
            add_paused(status, rule, route, pauses);
    }
}

static void find_paused(Status *status, const StatusRule *rule)
{
    add_pauses(status, rule, false);
}

static void find_spent(Status *status, const StatusRule *rule)
{
    add_pauses(status, rule, true);
}

static void find_config_errors(Status *status, const StatusRule *rule)
{
    const GPtrArray *errors = status->context->config->errors;
    for (guint i = 0; i < errors->len; i++)
        add(status, (StatusFinding){.rule = rule, .backlog = {.count = 1}},
            "No sender can start: %s", (char *)errors->pdata[i]);
}

/* These two kinds of query hold no intent when they fail, so they are tried here. */
static void find_failing_queries(Status *status, const StatusRule *rule)
{
    const Config *config = status->context->config;
    App *app = status->context->app;
    StatusFinding finding = {.rule = rule, .backlog = {.count = 1}};
    g_autoptr(GError) error = NULL;
    json_decref(app_settings(app, config, &error));
    if (error)
        add(status, finding, "No sender can start: %s", error->message);
    g_autofree const char **names = table_names(config->scans);
    for (const char **name = names; *name && (!error || error->code == EX_CONFIG); name++) {
        const Scan *scan = g_hash_table_lookup(config->scans, *name);
        g_clear_error(&error);
        if (scan->query && !app_check_query(app, config, QUERY_SCAN, scan->query, &error))
            add(status, finding, "The query of scan %s fails: %s", *name, error->message);
    }
}

static void find_held(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.held->len; i++) {
        const Cause *held = &g_array_index(status->counts.held, Cause, i);
        /* A file is often written just after its intent. */
        bool for_file = held->reason == REASON_NO_ATTACHMENT;
        if (for_file && held->backlog.oldest > status->counts.now - status->counts.max_age)
            continue;
        StatusFinding finding = {
            .rule = rule,
            .next = for_file ? g_strdup("notify-reconcile list --reason no_attachment") : NULL,
            .state = state_word(STATE_PENDING),
            .event = held->name,
            .reason = reason_word(held->reason),
            .backlog = held->backlog};
        add(status, finding, "%s of %s held for %s: %s. What is held goes once that is mended.",
            prose_count(held->backlog.count, "intent").text, held->name,
            prose_span(status->counts.now - held->backlog.oldest).text,
            held->why ? held->why : finding.reason);
    }
}

static void find_doomed(Status *status, const StatusRule *rule)
{
    if (!status->counts.limited)
        return;
    g_autoptr(GArray) all =
        counts_doomed(status->context->ledger, resolved_config(status), status->counts.now);
    for (guint i = 0; i < all->len; i++) {
        const Cause *doomed = &g_array_index(all, Cause, i);
        if (!doomed->backlog.count)
            continue;
        const char *limit = reason_word(doomed->reason);
        StatusFinding finding = {.rule = rule,
                                 .next = g_strconcat(rule->next, " --reason ", limit, NULL),
                                 .route = doomed->name,
                                 .state = state_word(STATE_PENDING),
                                 .reason = limit,
                                 .backlog = doomed->backlog};
        add(status, finding,
            "Of %s waiting for the \"%s\" of route %s, %" PRId64 " will expire first. Raise "
            "the limit, or pipe those that are not wanted to \"notify-reconcile cancel -\".",
            prose_count(doomed->among, "intent").text, limit, doomed->name, doomed->backlog.count);
    }
}

static void find_bounces(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.bounces->len; i++) {
        const Cause *bounces = &g_array_index(status->counts.bounces, Cause, i);
        if (bounces->backlog.count * BOUNCES_ONE_IN < bounces->among)
            continue;
        g_autofree char *route = prose_word(bounces->name);
        StatusFinding finding = {.rule = rule,
                                 .next = g_strconcat(rule->next, " --route ", route, NULL),
                                 .route = bounces->name,
                                 .backlog = bounces->backlog};
        add(status, finding,
            "%" PRId64 " of %" PRId64 " recent messages by route %s bounced. Its account may be "
            "blocked; pause the route while you look.",
            bounces->backlog.count, bounces->among, bounces->name);
    }
}

/* Only the application can mend a wrong tenant, so that counts until it is old. */
static bool site_mended(const Config *config, const Cause *fallback)
{
    const Site *site = config_site(config, fallback->name);
    if (!site || site->lost_route || strstr(fallback->why, "tenant"))
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, site->routes);
    for (void *route; site->enabled && g_hash_table_iter_next(&each, NULL, &route);)
        if (((Route *)route)->enabled && ((Route *)route)->unusable_because)
            return false;
    return true;
}

static void find_fallbacks(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.fallbacks->len; i++) {
        const Cause *fallback = &g_array_index(status->counts.fallbacks, Cause, i);
        const Config *config = resolved_config(status);
        if (status->settings_error || !site_mended(config, fallback))
            add(status, (StatusFinding){.rule = rule, .backlog = fallback->backlog},
                "Main is paying for site %s, with %s since %s: %s.", fallback->name,
                prose_count(fallback->backlog.count, "attempt").text,
                prose_moment(fallback->backlog.oldest, status->counts.now).text, fallback->why);
    }
}

void status_list_cause(GString *causes, const Tally *tally)
{
    const char *word = detail_word(tally->state, tally->reason, tally->delivery);
    if (word)
        prose_list_count(causes, tally->count, word);
}

static void add_troubled(Status *status, const StatusRule *rule, State state, const char *what)
{
    const Counts *counts = &status->counts;
    g_autoptr(GString) causes = g_string_new(NULL);
    int64_t total = 0;
    for (guint i = 0; i < counts->troubled->len; i++) {
        const Tally *tally = counts->troubled->pdata[i];
        if (tally->state == state && tally->reason != REASON_SUPPRESSED) {
            total += tally->count;
            status_list_cause(causes, tally);
        }
    }
    if (!total)
        return;
    StatusFinding finding = {.rule = rule,
                             .next =
                                 g_strdup_printf(RETRY("--troubled --state %s"), state_word(state)),
                             .state = state_word(state),
                             .backlog = {total, counts->troubled_since}};
    add(status, finding, "%s %s%s%s%s%s. Mend the cause and retry %s, or cancel in the same way.",
        prose_count(total, "intent").text, what, counts->troubled_since ? " in the last " : "",
        counts->troubled_since ? prose_span(counts->now - counts->troubled_since).text : "",
        causes->len ? ": " : "", causes->str, total > 1 ? "them" : "it");
}

static void find_troubled(Status *status, const StatusRule *rule)
{
    add_troubled(status, rule, STATE_FAILED, "failed");
    add_troubled(status, rule, STATE_EXPIRED, "expired");
    add_troubled(status, rule, STATE_SKIPPED, "skipped for a defect");
}

static void find_suppressed(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.troubled->len; i++) {
        const Tally *tally = status->counts.troubled->pdata[i];
        if (tally->reason == REASON_SUPPRESSED)
            add(status,
                (StatusFinding){.rule = rule,
                                .state = state_word(tally->state),
                                .reason = reason_word(tally->reason),
                                .backlog = {tally->count, status->counts.troubled_since}},
                "%s, essential or retried, met a suppressed address. Cancel, or if the addresses "
                "do work:",
                prose_count(tally->count, "intent").text);
    }
}

static void find_switched_off(Status *status, const StatusRule *rule)
{
    int64_t count = 0;
    for (guint i = 0; i < status->tallies->len; i++) {
        const Tally *tally = status->tallies->pdata[i];
        if (tally->state == STATE_SKIPPED && tally->reason == REASON_DISABLED)
            count += tally->count - tally->pruned;
    }
    if (count && (!status->context->config->path || resolved_config(status)->enabled))
        add(status,
            (StatusFinding){.rule = rule,
                            .state = state_word(STATE_SKIPPED),
                            .reason = reason_word(REASON_DISABLED),
                            .backlog = {.count = count}},
            "%s skipped while the master switch was off. Cancel what is stale; to send the rest:",
            prose_count(count, "intent").text);
}

static void find_unmatched(Status *status, const StatusRule *rule)
{
    int64_t count = status->counts.unmatched;
    if (count)
        add(status, (StatusFinding){.rule = rule, .backlog = {.count = count}},
            "%s of evidence kept without a match; notify-feedback tries again as it runs.",
            prose_count(count, "piece").text);
}

static void find_disabled(Status *status, const StatusRule *rule)
{
    const Config *config = resolved_config(status);
    /* Settings that could not be read might have switched it on. */
    if (config->path && !config->errors->len && !config->enabled &&
        !(config->settings && status->settings_error))
        add(status, (StatusFinding){.rule = rule},
            "The master switch, \"enabled\", is off: intents are skipped, not sent.");
}

static void find_warnings(Status *status, const StatusRule *rule)
{
    const Config *config = resolved_config(status);
    for (guint i = 0; config->path && i < config->warnings->len; i++)
        add(status, (StatusFinding){.rule = rule}, "Warning: %s",
            (char *)config->warnings->pdata[i]);
    if (status->settings_error)
        add(status, (StatusFinding){.rule = rule}, "Settings and secrets were not looked at: %s",
            status->settings_error->message);
}

static void find_restored(Status *status, const StatusRule *rule)
{
    g_autoptr(GError) error = NULL;
    if (!ledger_verify_home(status->context->ledger, &error))
        add(status, (StatusFinding){.rule = rule}, "%s.", error->message);
}

#define BACKLOG(member) .find = find_backlog, .backlog = offsetof(Counts, member)

/* A new kind of finding is one row here, the problems before the remarks. */
// clang-format off
const StatusRule status_rules[] = {
    {"restored", .find = find_restored, .next = "notify-admin init --adopt"},
    {"config", .find = find_config_errors, .next = "notify-admin check",
     .metric = "config_errors", .help = "Defects that make the configuration unusable."},
    {"query", .find = find_failing_queries, .next = "notify-admin check",
     .metric = "failing_queries", .help = "Queries for settings and scans that fail."},
    {"held", .find = find_held, .next = "notify-admin check",
     .metric = "held_intents", .help = "Intents that wait for a query or a deployment to be mended."},
    {"paused", .find = find_paused},
    {"budget", .find = find_spent},
    {"backlog", .find = find_doomed, .next = "notify-reconcile list --state pending",
     .metric = "expiring_intents", .help = "Intents that will expire before a limit lets them go."},
    {"late", BACKLOG(late), .what = "due and not sent",
     .advice = "Is the sender running? Try it by hand.", .next = PIPELINE},
    {"deferred", BACKLOG(put_off), .what = "put off by a server",
     .advice = "Attempts go on; to skip the wait:", .next = RETRY("--state pending --reason deferred"),
     .metric = "deferred_intents", .help = "Intents that servers have put off for too long."},
    {"abandoned", BACKLOG(abandoned), .what = "left with a lapsed claim",
     .advice = "The next run recovers such claims.", .next = PIPELINE},
    {"review", BACKLOG(review), .what = "in review",
     .advice = "A copy may exist: someone must decide.",
     .next = "notify-reconcile show --state review"},
    {"troubled", .find = find_troubled,
     .metric = "troubled_intents", .help = "Recent failures, expiries and defects not yet seen to."},
    {"suppressed", .find = find_suppressed,
     .next = "notify-reconcile list " SUPPRESSED " | notify-contact unsuppress - && " RETRY(SUPPRESSED),
     .metric = "suppressed_intents", .help = "Essential or retried intents that were suppressed."},
    {"bounces", .find = find_bounces, .next = "notify-reconcile show --delivery bounced",
     .metric = "excess_bounces", .help = "Recent bounces on routes where their share is high."},
    {"fallback", .find = find_fallbacks, .next = "notify-admin check",
     .metric = "fallback_attempts", .help = "Attempts that main made for sites with a defect."},
    {"overdue", BACKLOG(overdue), .what = "overdue",
     .advice = "No evidence of delivery came within confirm_within.",
     .next = "notify-reconcile list --overdue",
     .metric = "overdue_intents", .help = "Intents unconfirmed past confirm_within."},

    {"due", .remark = true, BACKLOG(due), .what = "due",
     .metric = "due_intents", .help = "Pending intents whose time has come."},
    {"endpoint", .remark = true, .find = find_paused},
    {"strays", .remark = true, .find = find_unmatched,
     .metric = "stray_evidence", .help = "Pieces of evidence that match nothing yet."},
    {"disabled", .remark = true, .find = find_disabled,
     .next = "notify-reconcile list --reason disabled"},
    {"skipped", .remark = true, .find = find_switched_off,
     .next = "notify-reconcile retry --state skipped --reason disabled --note 'switched on'"},
    {"warning", .remark = true, .find = find_warnings, .next = "notify-admin check"},
    {.kind = NULL},
};
// clang-format on

Status *status_new(Context *context, StatusScope scope, Millis now, Millis since, Millis max_age,
                   GError **error)
{
    g_autoptr(Status) status = g_new0(Status, 1);
    status->context = context;
    Millis recent = since ? since : now - DAY;
    status->counts =
        counts_take(context->ledger, now, recent, scope == STATUS_ALL ? since : recent, max_age);
    status->tallies =
        scope == STATUS_PROBLEMS ? g_ptr_array_new() : counts_tallies(context->ledger);
    status->findings = g_array_new(false, false, sizeof(StatusFinding));
    g_array_set_clear_func(status->findings, finding_clear);
    if (!ledger_check(context->ledger, error))
        return NULL;
    for (const StatusRule *rule = status_rules; rule->kind; rule++)
        if (!rule->remark || scope == STATUS_ALL || (scope == STATUS_METRICS && rule->metric))
            rule->find(status, rule);
    return ledger_check(context->ledger, error) ? g_steal_pointer(&status) : NULL;
}

void status_free(Status *status)
{
    counts_clear(&status->counts);
    g_ptr_array_unref(status->tallies);
    g_array_unref(status->findings);
    g_clear_error(&status->settings_error);
    g_free(status);
}
