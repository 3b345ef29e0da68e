#include "findings.h"

#include "prose.h"
#include "records.h"

#include "policy/words.h"

#include <inttypes.h>

#define PIPELINE "notify-claim | notify-send -q"

typedef struct {
    GArray *findings;
    const Invocation *invocation;
    const Counts *counts;
    bool problems; /* whether what is added now are problems */
} Writer;

static void finding_clear(void *data)
{
    Finding *finding = data;
    g_free(finding->message);
    g_free(finding->next);
}

G_GNUC_PRINTF(4, 5)
static void add(const Writer *writer, Finding finding, const char *next, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    finding.message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    finding.problem = writer->problems;
    finding.next = next ? prose_command(writer->invocation, "%s", next) : NULL;
    g_array_append_val(writer->findings, finding);
}

/* "3 intents WHAT, the oldest for 2h. ADVICE", if there are any. */
static void add_backlog(const Writer *writer, const char *kind, Backlog backlog, const char *what,
                        const char *advice, const char *next)
{
    if (!backlog.count)
        return;
    g_autofree char *count = prose_count(backlog.count, "intent");
    add(writer, (Finding){.kind = kind, .backlog = backlog}, next, "%s %s%s for %s.%s%s", count,
        what, backlog.count > 1 ? ", the oldest" : "",
        prose_span(writer->counts->now - backlog.oldest).text, *advice ? " " : "", advice);
}

static void add_paused(const Writer *writer, const PausedRoute *route)
{
    const Health *health = &route->health;
    Millis now = writer->counts->now;
    g_autofree char *since = prose_moment(health->paused_at, now);
    g_autoptr(GString) rest = g_string_new(NULL);
    if (route->waiting.count) {
        g_autofree char *count = prose_count(route->waiting.count, "intent");
        g_string_printf(rest, "It holds %s. ", count);
    }
    if (health->pause == PAUSE_MANUAL)
        g_string_append(rest, "An operator paused it, so it stays so until resumed.");
    else if (health->probe_at > now)
        g_string_append_printf(rest, "The next probe is in %s; if it is mended, skip the wait.",
                               prose_span(health->probe_at - now + SECOND - 1).text);
    else
        g_string_append(rest, "The next message for it will probe it.");

    g_autofree char *word = prose_word(route->id);
    g_autofree char *next = g_strconcat("notify-admin resume ", word, NULL);
    Finding finding = {
        .kind = "paused", .route = route->id, .backlog = {route->waiting.count, health->paused_at}};
    add(writer, finding, next, "Route %s has been paused since %s%s%s%s %s", route->id, since,
        *health->why ? ": " : "", health->why, g_str_has_suffix(health->why, ".") ? "" : ".",
        rest->str);
}

void findings_add_cause(GString *causes, const Tally *tally)
{
    const char *word = detail_word(tally->state, tally->reason, tally->delivery);
    if (word)
        g_string_append_printf(causes, "%s%" PRId64 " %s", causes->len ? ", " : "", tally->count,
                               word);
}

static void add_troubled(const Writer *writer, State state, const char *what)
{
    const Counts *counts = writer->counts;
    int64_t total = counts_troubled(counts, state);
    if (!total)
        return;
    g_autoptr(GString) causes = g_string_new(NULL);
    for (guint i = 0; i < counts->troubled->len; i++)
        if (((const Tally *)counts->troubled->pdata[i])->state == state)
            findings_add_cause(causes, counts->troubled->pdata[i]);
    g_autofree char *count = prose_count(total, "intent");
    g_autofree char *next =
        g_strconcat("notify-reconcile list --troubled --state ", state_word(state), NULL);
    Finding finding = {
        .kind = "troubled", .state = state_word(state), .backlog = {total, counts->since}};
    add(writer, finding, next, "%s %s in the last %s%s%s. Retry or cancel %s.", count, what,
        prose_span(counts->now - counts->since).text, causes->len ? ": " : "", causes->str,
        total > 1 ? "them" : "it");
}

GArray *findings_new(const Invocation *invocation, const Counts *counts)
{
    Writer writer = {g_array_new(false, false, sizeof(Finding)), invocation, counts, true};
    g_array_set_clear_func(writer.findings, finding_clear);
    for (guint i = 0; i < counts->paused->len; i++)
        add_paused(&writer, &g_array_index(counts->paused, PausedRoute, i));
    add_backlog(&writer, "late", counts->late, "due and not sent",
                "Is the sender running? Try it by hand.", PIPELINE);
    add_backlog(&writer, "abandoned", counts->abandoned, "left with a lapsed claim",
                "The next run recovers such claims.", PIPELINE);
    add_backlog(&writer, "review", counts->review, "in review",
                "A copy may exist: someone must decide.", "notify-reconcile show --state review");
    add_troubled(&writer, STATE_FAILED, "failed");
    add_troubled(&writer, STATE_EXPIRED, "expired");
    add_troubled(&writer, STATE_SKIPPED, "skipped for a defect");
    add_backlog(&writer, "overdue", counts->overdue, "overdue",
                "No evidence of delivery came within confirm_within.",
                "notify-reconcile list --overdue");
    return writer.findings;
}

static void add_configuration(const Writer *writer, Context *context)
{
    g_autoptr(GError) error = NULL;
    context->quiet = true;
    bool resolved = context_require(context, NEED_SETTINGS, &error);
    const Config *config = context->config;
    if (!config->enabled && (resolved || !config->settings))
        add(writer, (Finding){.kind = "disabled"}, "notify-reconcile list --reason disabled",
            "The master switch, \"enabled\", is off: intents are skipped, not sent.");
    for (guint i = 0; i < config->warnings->len; i++)
        add(writer, (Finding){.kind = "warning"}, "notify-admin check", "Warning: %s",
            (const char *)config->warnings->pdata[i]);
    if (!resolved)
        add(writer, (Finding){.kind = "warning"}, "notify-admin check",
            "Settings and secrets were not looked at: %s", error->message);
}

void findings_add_remarks(GArray *findings, Context *context, const Counts *counts)
{
    Writer writer = {findings, context->invocation, counts, false};
    add_backlog(&writer, "due", counts->due, "due", "", NULL);
    if (counts->strays) {
        g_autofree char *count = prose_count(counts->strays, "piece");
        add(&writer, (Finding){.kind = "strays", .backlog = {.count = counts->strays}}, NULL,
            "%s of evidence kept without a match; notify-feedback tries again as it runs.", count);
    }
    if (context->config->path)
        add_configuration(&writer, context);
}
