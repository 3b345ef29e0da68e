#include "report/status.h"

#include "ledger/home.h"
#include "policy/words.h"
#include "report/prose.h"
#include "report/record.h"

#define PIPELINE "notify-claim | notify-send -q"

static void finding_clear(void *data)
{
    StatusFinding *finding = data;
    g_free(finding->message);
    g_free(finding->next);
}

/* Takes finding.next, if it is set. */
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
    status->problems += !finding.rule->remark;
    g_array_append_val(status->findings, finding);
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

static void add_paused(Status *status, const StatusRule *rule, const PausedRoute *route)
{
    const RouteStatus *pause = &route->status;
    Millis now = status->counts.now;
    g_autoptr(GString) rest = g_string_new(NULL);
    if (route->waiting.count)
        g_string_printf(rest, "It holds %s. ", prose_count(route->waiting.count, "intent").text);
    if (pause->state == ROUTE_STOPPED)
        g_string_append(rest, "An operator paused it, so it stays so until resumed.");
    else if (pause->probe_at > now)
        g_string_append_printf(rest, "The next probe is in %s; if it is mended, skip the wait.",
                               prose_span(pause->probe_at - now + SECOND - 1).text);
    else
        g_string_append(rest, "The next message for it will probe it.");

    const char *event = strchr(route->id, ' ');
    g_autofree char *id = g_strndup(route->id, strcspn(route->id, " "));
    g_autofree char *word = prose_word(id);
    StatusFinding finding = {.rule = rule,
                             .next = g_strconcat("notify-admin resume ", word, NULL),
                             .route = route->id,
                             .backlog = {route->waiting.count, pause->paused_at}};
    add(status, finding, "Route %s has been paused%s%s since %s%s%s%s %s", id,
        event ? " for event" : "", event ? event : "", prose_moment(pause->paused_at, now).text,
        *pause->why ? ": " : "", pause->why, g_str_has_suffix(pause->why, ".") ? "" : ".",
        rest->str);
}

static void find_paused(Status *status, const StatusRule *rule)
{
    for (guint i = 0; i < status->counts.paused->len; i++)
        add_paused(status, rule, &g_array_index(status->counts.paused, PausedRoute, i));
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
        if (tally->state == state) {
            total += tally->count;
            status_list_cause(causes, tally);
        }
    }
    if (!total)
        return;
    StatusFinding finding = {.rule = rule,
                             .next = g_strconcat(rule->next, " --state ", state_word(state), NULL),
                             .state = state_word(state),
                             .backlog = {total, counts->since}};
    add(status, finding, "%s %s in the last %s%s%s. Retry or cancel %s.",
        prose_count(total, "intent").text, what, prose_span(counts->now - counts->since).text,
        causes->len ? ": " : "", causes->str, total > 1 ? "them" : "it");
}

static void find_troubled(Status *status, const StatusRule *rule)
{
    add_troubled(status, rule, STATE_FAILED, "failed");
    add_troubled(status, rule, STATE_EXPIRED, "expired");
    add_troubled(status, rule, STATE_SKIPPED, "skipped for a defect");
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
    const Config *config = status->context->config;
    /* Settings that could not be read might have switched it on. */
    if (config->path && !config->enabled && !(config->settings && status->settings_error))
        add(status, (StatusFinding){.rule = rule},
            "The master switch, \"enabled\", is off: intents are skipped, not sent.");
}

static void find_warnings(Status *status, const StatusRule *rule)
{
    const Config *config = status->context->config;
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
    {"paused", .find = find_paused},
    {"late", BACKLOG(late), .what = "due and not sent",
     .advice = "Is the sender running? Try it by hand.", .next = PIPELINE},
    {"abandoned", BACKLOG(abandoned), .what = "left with a lapsed claim",
     .advice = "The next run recovers such claims.", .next = PIPELINE},
    {"review", BACKLOG(review), .what = "in review",
     .advice = "A copy may exist: someone must decide.",
     .next = "notify-reconcile show --state review"},
    {"troubled", .find = find_troubled, .next = "notify-reconcile list --troubled",
     .metric = "troubled_intents", .help = "Recent failures, expiries and defects not yet seen to."},
    {"overdue", BACKLOG(overdue), .what = "overdue",
     .advice = "No evidence of delivery came within confirm_within.",
     .next = "notify-reconcile list --overdue",
     .metric = "overdue_intents", .help = "Intents unconfirmed past confirm_within."},

    {"due", .remark = true, BACKLOG(due), .what = "due",
     .metric = "due_intents", .help = "Pending intents whose time has come."},
    {"strays", .remark = true, .find = find_unmatched,
     .metric = "stray_evidence", .help = "Pieces of evidence that match nothing yet."},
    {"disabled", .remark = true, .find = find_disabled,
     .next = "notify-reconcile list --reason disabled"},
    {"warning", .remark = true, .find = find_warnings, .next = "notify-admin check"},
    {.kind = NULL},
};
// clang-format on

Status *status_new(Context *context, StatusScope scope, Millis now, Millis since, Millis max_age,
                   GError **error)
{
    g_autoptr(Status) status = g_new0(Status, 1);
    status->context = context;
    status->counts = counts_take(context->ledger, now, since, max_age);
    status->tallies =
        scope == STATUS_PROBLEMS ? g_ptr_array_new() : counts_tallies(context->ledger);
    status->findings = g_array_new(false, false, sizeof(StatusFinding));
    g_array_set_clear_func(status->findings, finding_clear);
    if (!ledger_check(context->ledger, error))
        return NULL;
    if (scope == STATUS_ALL && context->config->path) {
        context->quiet = true; /* its warnings become findings */
        context_require(context, NEED_SETTINGS, &status->settings_error);
    }
    for (const StatusRule *rule = status_rules; rule->kind; rule++)
        if (!rule->remark || scope == STATUS_ALL || (scope == STATUS_METRICS && rule->metric))
            rule->find(status, rule);
    return g_steal_pointer(&status);
}

void status_free(Status *status)
{
    counts_clear(&status->counts);
    g_ptr_array_unref(status->tallies);
    g_array_unref(status->findings);
    g_clear_error(&status->settings_error);
    g_free(status);
}
