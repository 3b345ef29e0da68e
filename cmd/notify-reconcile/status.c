#include "commands.h"
#include "findings.h"
#include "metrics.h"
#include "prose.h"

#include "policy/words.h"

static gboolean check;
static char *max_age_option, *since_option;

static const GOptionEntry options[] = {
    FLAG_OPTION("check", &check, "Print only what is wrong, and exit 1 if anything is"),
    TEXT_OPTION("max-age", &max_age_option, "DURATION", "How long work may be due (15m)"),
    TEXT_OPTION("since", &since_option, "TIME", "How far back failures count (24h)"),
    G_OPTION_ENTRY_NULL,
};

/* Every record has every member, as CSV needs. Takes `known`. */
static void output_status(Output *output, json_t *known)
{
    json_t *record =
        json_pack("{sn sb sn sn sn sn sn sn sn sn sn}", "kind", "problem", false, "message", "next",
                  "event", "state", "reason", "delivery", "route", "count", "since");
    json_object_update_new(record, known);
    output_record(output, record);
}

static json_t *tally_record(const Tally *tally)
{
    return json_pack("{ss so ss ss? ss? sI}", "kind", "intents", "event",
                     json_text_or_null(tally->event), "state", state_word(tally->state), "reason",
                     reason_word(tally->reason), "delivery", delivery_word(tally->delivery),
                     "count", (json_int_t)tally->count);
}

static json_t *finding_record(const Finding *finding)
{
    return json_pack("{ss sb so so ss? so sI so}", "kind", finding->kind, "problem",
                     finding->problem, "message", json_text_or_null(finding->message), "next",
                     json_text_or_null(finding->next), "state", finding->state, "route",
                     json_text_or_null(finding->route), "count", (json_int_t)finding->backlog.count,
                     "since", json_time_or_null(finding->backlog.oldest));
}

static bool print_records(Format format, const GPtrArray *tallies, const GArray *findings,
                          GError **error)
{
    g_autoptr(Output) output = output_new(format, NULL);
    for (guint i = 0; i < tallies->len; i++)
        output_status(output, tally_record(tallies->pdata[i]));
    for (guint i = 0; i < findings->len; i++)
        output_status(output, finding_record(&g_array_index(findings, Finding, i)));
    return output_flush(output, error);
}

/* One row for the tallies of an event and state that begin at *next, which moves past them. */
static json_t *state_row(const GPtrArray *tallies, guint *next)
{
    const Tally *first = tallies->pdata[*next];
    const Tally *previous = *next ? tallies->pdata[*next - 1] : NULL;
    g_autoptr(GString) causes = g_string_new(NULL);
    json_int_t count = 0;
    for (; *next < tallies->len; ++*next) {
        const Tally *tally = tallies->pdata[*next];
        if (tally->state != first->state || !g_str_equal(tally->event, first->event))
            break;
        count += tally->count;
        findings_add_cause(causes, tally);
    }
    bool repeated = previous && g_str_equal(previous->event, first->event);
    return json_pack("{so ss sI ss}", "event", json_text_or_null(repeated ? NULL : first->event),
                     "state", state_word(first->state), "intents", count, "of which", causes->str);
}

static bool print_summary(const GPtrArray *tallies, const GArray *findings, guint problems,
                          GError **error)
{
    g_autoptr(Output) output = output_new(FORMAT_TABLE, NULL);
    for (guint next = 0; next < tallies->len;)
        output_record(output, state_row(tallies, &next));
    if (!output_flush(output, error))
        return false;
    if (!check)
        printf("%s\n", tallies->len ? "" : "The ledger has no intents yet.");
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        prose_print(finding->problem ? TONE_BAD : TONE_PLAIN, finding->problem ? "!" : "-", 2,
                    finding->message);
        if (finding->next)
            prose_print_command(finding->next);
    }
    if (!check && !problems)
        prose_print(TONE_GOOD, "Nothing needs an operator.", 0, "");
    return true;
}

/* A duration counts back from the ledger's clock, which need not be this machine's. */
static bool parse_since(Millis now, Millis *since, GError **error)
{
    Millis ago = DAY;
    bool relative = option_duration("since", since_option, &ago, NULL);
    *since = now - ago;
    return relative || option_time("since", since_option, since, error);
}

static bool run_status(const Invocation *invocation, GError **error)
{
    Millis max_age = 15 * MINUTE;
    if (!option_duration("max-age", max_age_option, &max_age, error))
        return false;
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    Millis now = context ? db_now(context->ledger->db) : 0;
    Millis since;
    if (!context || !parse_since(now, &since, error))
        return false;

    bool metrics = invocation->format == FORMAT_PROMETHEUS;
    g_auto(Counts) counts = counts_take(context->ledger, now, since, max_age);
    g_autoptr(GPtrArray) tallies =
        check && !metrics ? g_ptr_array_new() : counts_tallies(context->ledger);
    if (!db_check(context->ledger->db, error))
        return false;
    g_autoptr(GArray) findings = findings_new(invocation, &counts);
    guint problems = findings->len;
    if (!check && !metrics)
        findings_add_remarks(findings, context, &counts);

    if (metrics)
        metrics_print(context->config, &counts, tallies, problems);
    else if (!(invocation->format == FORMAT_TABLE
                   ? print_summary(tallies, findings, problems, error)
                   : print_records(invocation->format, tallies, findings, error)))
        return false;
    return !check || !problems || fail_quietly(error, EX_DISCREPANCY);
}

const Command status_command = {
    .name = "status",
    .summary = "Sum up the context, and say what needs doing (the default).",
    .example = "notify-reconcile\nnotify-reconcile status --check --format table",
    .options = {options},
    .prometheus = true,
    .run = run_status,
};
