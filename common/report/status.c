#include "report/status.h"

#include "app/queries.h"
#include "config/endpoint.h"
#include "ledger/copy.h"
#include "ledger/home.h"
#include "policy/words.h"
#include "report/pauses.h"
#include "report/prose.h"
#include "report/record.h"

#include <inttypes.h>

#define PIPELINE "notify-claim | notify-send -q"
#define RETRY(filter) "notify-reconcile retry " filter " --note mended"
#define GIVE_UP(filter) "notify-reconcile cancel " filter " --note 'given up'"
#define FOLLOWED_UP(filter) "notify-reconcile settle --accepted " filter " --note 'followed up'"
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
                             .event = scope.event ? strstr(route->id, SCOPE_JOINT) + 1 : NULL,
                             .backlog = {route->waiting.count, pause->paused_at}};
    add(status, finding, "%s has been paused since %s%s%s%s %s", subject,
        prose_moment(pause->paused_at, now).text, *pause->why ? ": " : "", pause->why,
        g_str_has_suffix(pause->why, ".") ? "" : ".", rest->str);
}

static bool is_first_step(const Config *config, const char *route_id)
{
    const char *slash = strchr(route_id, '/');
    GHashTableIter each;
    g_hash_table_iter_init(&each, config->events);
    for (void *event; g_hash_table_iter_next(&each, NULL, &event);)
        if (!g_strcmp0(((Event *)event)->send[0], slash ? slash + 1 : route_id))
            return true;
    return false;
}

/* The kind of finding that a pause is, or NULL if it is none. */
static const char *pause_kind(const Status *status, const PausedRoute *route)
{
    const RouteStatus *pause = &route->status;
    if (pause->state == ROUTE_SPENT || pause->state == ROUTE_STOPPED)
        return pause->state == ROUTE_SPENT ? "budget" : "paused";
    g_auto(PauseScope) scope = pause_scope(route->id);
    if (is_endpoint_id(scope.route))
        return route->waiting.count ? "endpoint" : NULL;
    /* Only a message can reopen a route, and none comes to a backup while the first step works. */
    const Config *config = status->context->config;
    bool backup = config->path && !config->errors->len && !is_first_step(config, scope.route);
    bool unused = pause->probe_at <= status->counts.now - (backup ? 0 : DAY);
    return unused && !route->waiting.count ? "idle" : "paused";
}

static void find_paused(Status *status, const StatusRule *rule)
{
    g_autoptr(GHashTable) pauses = counts_pauses(&status->counts);
    for (guint i = 0; i < status->counts.paused->len; i++) {
        const PausedRoute *route = &g_array_index(status->counts.paused, PausedRoute, i);
        if (!g_strcmp0(pause_kind(status, route), rule->kind))
            add_paused(status, rule, route, pauses);
    }
}

static void find_config_errors(Status *status, const StatusRule *rule)
{
    const GPtrArray *errors = status->context->config->errors;
    for (guint i = 0; i < errors->len; i++)
        add(status, (StatusFinding){.rule = rule, .backlog = {.count = 1}},
            "No sender can start: %s", (char *)errors->pdata[i]);
}

static bool any_held_for_query(const Counts *counts)
{
    for (guint i = 0; i < counts->held->len; i++)
        if (g_array_index(counts->held, Cause, i).reason == REASON_QUERY_FAILED)
            return true;
    return false;
}

/* The sender's own queries are tried too, unless intents that they hold tell of it already. */
static void find_failing_queries(Status *status, const StatusRule *rule)
{
    const Config *config = status->context->config;
    g_autoptr(GError) error = NULL;
    json_decref(app_settings(status->context->app, config, &error));
    if (error)
        add(status, (StatusFinding){.rule = rule, .backlog = {.count = 1}},
            "No sender can start: %s", error->message);
    g_autofree const char **scans = table_names(config->scans);
    for (const char **name = scans; *name; name++) {
        const Scan *scan = g_hash_table_lookup(config->scans, *name);
        if (scan->incomplete)
            add(status, (StatusFinding){.rule = rule, .backlog = {.count = 1}},
                "Scan %s cannot run: %s", *name, scan->incomplete);
    }
    bool told = any_held_for_query(&status->counts);
    g_autoptr(GArray) queries = queries_list(config);
    /* If the database is away, one failure speaks for all. */
    for (guint i = 0; i < queries->len && (!error || error->code == EX_CONFIG); i++) {
        const Query *query = &g_array_index(queries, Query, i);
        g_clear_error(&error);
        if (!query->off && !(told && query_serves_sender(query)) &&
            !app_check_query(status->context->app, config, query->kind, query->sql, &error))
            add(status, (StatusFinding){.rule = rule, .backlog = {.count = 1}},
                "A query fails: %s: %s", query->place, error->message);
    }
}

static const char *mending(const Config *config, const Cause *held)
{
    switch (held->reason) {
    case REASON_UNKNOWN_EVENT:
        return config_event(config, held->name)
                   ? "Mend that"
                   : "Add the event, or if its name is a mistake, cancel by --event";
    case REASON_NO_ATTACHMENT:
        return "Supply the files for the intents of list --reason no_attachment";
    case REASON_QUERY_FAILED:
        return "Mend the query or its tables";
    default:
        return "Mend that";
    }
}

static void find_held(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.held->len; i++) {
        const Cause *held = &g_array_index(status->counts.held, Cause, i);
        /* A file is often written just after its intent. */
        if (held->reason == REASON_NO_ATTACHMENT &&
            held->backlog.oldest > status->counts.now - status->counts.max_age)
            continue;
        StatusFinding finding = {.rule = rule,
                                 .state = state_word(STATE_PENDING),
                                 .event = held->name,
                                 .reason = reason_word(held->reason),
                                 .backlog = held->backlog};
        add(status, finding,
            "%s of %s held for %s: %s. %s. The next run sends what is held, or now:",
            prose_count(held->backlog.count, "intent").text, held->name,
            prose_span(status->counts.now - held->backlog.oldest).text,
            held->why ? held->why : finding.reason, mending(status->context->config, held));
    }
}

static void find_doomed(Status *status, const StatusRule *rule)
{
    if (!status->counts.limited && !status->counts.due.count)
        return;
    g_autoptr(GArray) all =
        counts_doomed(status->context->ledger, resolved_config(status), status->counts.now);
    for (guint i = 0; i < all->len; i++) {
        const Cause *doomed = &g_array_index(all, Cause, i);
        const char *limit = reason_word(doomed->reason);
        StatusFinding finding = {.rule = rule,
                                 .route = doomed->name,
                                 .state = state_word(STATE_PENDING),
                                 .reason = limit,
                                 .backlog = doomed->backlog};
        add(status, finding,
            "Of %s waiting for the \"%s\" of route %s, %" PRId64 " will expire first. Raise "
            "the limit, or cancel those that are not wanted; or give up those that cannot go in "
            "time:",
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
        char *next = g_strdup_printf(FOLLOWED_UP("--delivery bounced --route %s --since %s"), route,
                                     time_text(bounces->backlog.oldest).text);
        StatusFinding finding = {
            .rule = rule, .next = next, .route = bounces->name, .backlog = bounces->backlog};
        add(status, finding,
            "%" PRId64 " of %" PRId64 " recent messages by route %s bounced. Its account may be "
            "blocked: pause the route, and read the codes in show --delivery bounced. Once the "
            "cause is mended:",
            bounces->backlog.count, bounces->among, bounces->name);
    }
}

static bool site_has_defect(const Site *site)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, site->routes);
    for (void *route; site->enabled && g_hash_table_iter_next(&each, NULL, &route);)
        if (((Route *)route)->enabled && ((Route *)route)->unusable_because)
            return true;
    return site->lost_route;
}

static void find_fallbacks(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.fallbacks->len; i++) {
        const Cause *fallback = &g_array_index(status->counts.fallbacks, Cause, i);
        const Site *site = config_site(resolved_config(status), fallback->name);
        StatusFinding finding = {.rule = rule, .backlog = fallback->backlog};
        const char *advice = "Mend the site until this passes:";
        /* Only the application can mend a wrong tenant, so that counts until it is old. */
        if (!status->settings_error && (!site || strstr(fallback->why, "tenant"))) {
            g_autofree char *name = prose_word(fallback->name);
            finding.next =
                g_strconcat("notify-reconcile report --by site,route --site ", name, NULL);
            advice = site ? "Mend the tenant that the application gives. To charge the cost back:"
                          : "Add it to \"sites\", switched off if main is to pay. To charge the "
                            "cost back:";
        } else if (!status->settings_error && !site_has_defect(site)) {
            continue;
        }
        add(status, finding, "Main is paying for site %s, with %s since %s: %s. %s", fallback->name,
            prose_count(fallback->backlog.count, "attempt").text,
            prose_moment(fallback->backlog.oldest, status->counts.now).text, fallback->why, advice);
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
    int64_t total = 0, barred = 0;
    for (guint i = 0; i < counts->troubled->len; i++) {
        const Tally *tally = counts->troubled->pdata[i];
        if (tally->state == state && tally->reason != REASON_SUPPRESSED) {
            total += tally->count;
            barred += tally->barred;
            status_list_cause(causes, tally);
        }
    }
    if (!total)
        return;
    const char *them = total > 1 ? "them" : "it";
    g_autoptr(GString) advice = g_string_new(NULL);
    if (barred < total)
        g_string_printf(advice, " Mend the cause and retry %s, or cancel in the same way.", them);
    if (barred)
        g_string_append_printf(advice,
                               " A plain retry refuses %" PRId64
                               ", for an expires_at that has passed "
                               "or a copy that may exist%s",
                               barred, barred < total ? "." : "; to give up:");
    char *next = g_strdup_printf(barred < total ? RETRY("--troubled --state %s")
                                                : GIVE_UP("--troubled --state %s"),
                                 state_word(state));
    StatusFinding finding = {.rule = rule,
                             .next = next,
                             .state = state_word(state),
                             .backlog = {total, counts->troubled_since}};
    add(status, finding, "%s %s%s%s%s%s.%s", prose_count(total, "intent").text, what,
        counts->troubled_since ? " in the last " : "",
        counts->troubled_since ? prose_span(counts->now - counts->troubled_since).text : "",
        causes->len ? ": " : "", causes->str, advice->str);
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
            count += tally->count - tally->barred;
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
    if (status->source_error)
        add(status, (StatusFinding){.rule = rule},
            "The ledger that this one was moved from cannot be read, so what is enqueued there "
            "goes unnoticed: %s",
            status->source_error->message);
    if (status->settings_error)
        add(status, (StatusFinding){.rule = rule}, "Settings and secrets were not looked at: %s",
            status->settings_error->message);
}

static void find_restored(Status *status, const StatusRule *rule)
{
    Ledger *ledger = status->context->ledger;
    g_autoptr(GError) error = NULL;
    if (ledger_verify_home(ledger, &error))
        return;
    /* Adopting one end of a move would leave two ledgers sending. */
    char *next = ledger_in_move(ledger) ? NULL : g_strdup("notify-admin init --adopt");
    add(status, (StatusFinding){.rule = rule, .next = next}, "%s.", error->message);
}

static void find_stranded(Status *status, const StatusRule *rule)
{
    Context *context = status->context;
    LeftBehind left = {0};
    if (ledger_moved_lately(context->ledger) &&
        context_require(context, NEED_KEY, &status->source_error) &&
        ledger_left_behind(context->ledger, context->key, &left, &status->source_error) &&
        left.count > 0)
        add(status, (StatusFinding){.rule = rule, .backlog = {.count = left.count}},
            "The application still writes to %s, which this ledger was moved from: %s left there. "
            "Point it here, and run notify-admin copy again, with --db naming that ledger.",
            left.source, prose_count(left.count, "row").text);
    g_free(left.source);
}

#define BACKLOG(member) .find = find_backlog, .backlog = offsetof(Counts, member)

/* A new kind of finding is one row here, the problems before the remarks. */
// clang-format off
const StatusRule status_rules[] = {
    {"restored", .find = find_restored},
    {"stranded", .find = find_stranded,
     .metric = "stranded_rows", .help = "Intents and requests left in the ledger that was moved here."},
    {"config", .find = find_config_errors, .next = "notify-admin check",
     .metric = "config_errors", .help = "Defects that make the configuration unusable."},
    {"query", .find = find_failing_queries, .next = "notify-admin check",
     .metric = "failing_queries", .help = "Configured queries that fail."},
    {"held", .find = find_held, .next = PIPELINE,
     .metric = "held_intents", .help = "Intents that wait for a query or a deployment to be mended."},
    {"paused", .find = find_paused},
    {"budget", .find = find_paused},
    {"backlog", .find = find_doomed,
     .next = "notify-reconcile cancel --expiring --note 'over the limit'",
     .metric = "expiring_intents", .help = "Intents that will expire before a limit lets them go."},
    {"late", BACKLOG(late), .what = "due and not sent",
     .advice = "Is the sender running? Try it by hand.", .next = PIPELINE},
    {"deferred", BACKLOG(put_off), .what = "put off by a server",
     .advice = "Attempts go on; to skip the wait:", .next = RETRY("--state pending --reason deferred"),
     .metric = "deferred_intents", .help = "Intents that servers have put off for too long."},
    {"abandoned", BACKLOG(abandoned), .what = "left with a lapsed claim",
     .advice = "The next run recovers such claims.", .next = PIPELINE},
    {"review", BACKLOG(review), .what = "in review",
     .advice = "A copy may exist, so someone must decide. Settle those that the server's log "
               "decides. The rest go with cancel --state review or, if a second copy is better "
               "than none, with retry --state review --allow-duplicate.",
     .next = "notify-reconcile show --state review"},
    {"troubled", .find = find_troubled,
     .metric = "troubled_intents", .help = "Recent failures, expiries and defects not yet seen to."},
    {"suppressed", .find = find_suppressed,
     .next = "notify-reconcile list " SUPPRESSED " | notify-contact unsuppress - && " RETRY(SUPPRESSED),
     .metric = "suppressed_intents", .help = "Essential or retried intents that were suppressed."},
    {"bounces", .find = find_bounces,
     .metric = "excess_bounces", .help = "Recent bounces on routes where their share is high."},
    {"fallback", .find = find_fallbacks, .next = "notify-admin check",
     .metric = "fallback_attempts", .help = "Attempts that main made for sites with a defect."},
    {"overdue", BACKLOG(overdue), .what = "overdue",
     .advice = "No evidence of delivery came within confirm_within. Reach the people in "
               "list --overdue some other way, and then:",
     .next = FOLLOWED_UP("--overdue"),
     .metric = "overdue_intents", .help = "Intents unconfirmed past confirm_within."},

    {"due", .remark = true, BACKLOG(due), .what = "due",
     .metric = "due_intents", .help = "Pending intents whose time has come."},
    {"endpoint", .remark = true, .find = find_paused},
    {"unanswered", .remark = true, BACKLOG(customers_review),
     .what = "left in review by a customer's endpoint",
     .next = "notify-reconcile show --state review"},
    {"idle", .remark = true, .find = find_paused},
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
        scope == STATUS_PROBLEMS ? g_ptr_array_new() : counts_tallies(context->ledger, now);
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
    g_clear_error(&status->source_error);
    g_free(status);
}
