#include "reconcile.h"

#include "policy/words.h"
#include "report/prose.h"
#include "report/status.h"

static gboolean check;
static char *max_age_option, *since_option;

static const GOptionEntry options[] = {
    FLAG_OPTION("check", &check, "Print only what is wrong, and exit 1 if anything is"),
    TEXT_OPTION("max-age", &max_age_option, "DURATION", "How long work may be due (15m)"),
    TEXT_OPTION("since", &since_option, "TIME", "How far back trouble counts (24h for --check)"),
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

static json_t *finding_record(const StatusFinding *finding)
{
    return json_pack("{ss sb so so so ss? ss? so sI so}", "kind", finding->rule->kind, "problem",
                     !finding->rule->remark, "message", json_text_or_null(finding->message), "next",
                     json_text_or_null(finding->next), "event", json_text_or_null(finding->event),
                     "state", finding->state, "reason", finding->reason, "route",
                     json_text_or_null(finding->route), "count", (json_int_t)finding->backlog.count,
                     "since", json_time_or_null(finding->backlog.oldest));
}

static bool print_records(const Status *status, Format format, GError **error)
{
    g_autoptr(Output) output = output_new(format, NULL);
    for (guint i = 0; i < status->tallies->len; i++)
        output_status(output, tally_record(status->tallies->pdata[i]));
    for (guint i = 0; i < status->findings->len; i++)
        output_status(output, finding_record(&g_array_index(status->findings, StatusFinding, i)));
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
        status_list_cause(causes, tally);
    }
    bool repeated = previous && g_str_equal(previous->event, first->event);
    return json_pack("{so ss sI ss}", "event", json_text_or_null(repeated ? NULL : first->event),
                     "state", state_word(first->state), "intents", count, "of which", causes->str);
}

static bool print_summary(const Status *status, GError **error)
{
    g_autoptr(Output) output = output_new(FORMAT_TABLE, NULL);
    for (guint next = 0; next < status->tallies->len;)
        output_record(output, state_row(status->tallies, &next));
    if (!output_flush(output, error))
        return false;
    if (!check)
        printf("%s\n", status->tallies->len ? "" : "The ledger has no intents yet.");
    for (guint i = 0; i < status->findings->len; i++) {
        const StatusFinding *finding = &g_array_index(status->findings, StatusFinding, i);
        bool remark = finding->rule->remark;
        prose_print(remark ? TONE_PLAIN : TONE_BAD, remark ? "-" : "!", 2, finding->message);
        if (finding->next)
            prose_print_command(finding->next);
    }
    if (!check && !status->problems)
        prose_print(TONE_GOOD, "Nothing needs an operator.", 0, "");
    return true;
}

/* A duration counts back from the ledger's clock, which need not be this machine's. */
static bool parse_since(Millis now, Millis *since, GError **error)
{
    Millis ago = now;
    bool relative = option_duration("since", since_option, &ago, NULL);
    *since = now - ago;
    if (!relative && !option_time("since", since_option, since, error))
        return false;
    *since = since_option ? MAX(*since, 1) : 0;
    return true;
}

static bool run_status(const Invocation *invocation, GError **error)
{
    Millis max_age = USUAL_MAX_AGE;
    if (!option_duration("max-age", max_age_option, &max_age, error))
        return false;
    g_autoptr(Context) context = context_open_anyway(invocation, error);
    Millis now = context ? ledger_now(context->ledger) : 0;
    Millis since;
    if (!context || !parse_since(now, &since, error))
        return false;

    Format format = invocation->format;
    StatusScope scope = check ? STATUS_PROBLEMS : STATUS_ALL;
    g_autoptr(Status) status = status_new(
        context, format == FORMAT_PROMETHEUS ? STATUS_METRICS : scope, now, since, max_age, error);
    if (!status)
        return false;
    if (format == FORMAT_PROMETHEUS)
        status_print_metrics(status);
    else if (format == FORMAT_TABLE ? !print_summary(status, error)
                                    : !print_records(status, format, error))
        return false;
    return !check || !status->problems || fail_quietly(error, EX_DISCREPANCY);
}

const Command status_command = {
    .name = "status",
    .summary = "Sum up the outbox, and say what needs doing (the default).",
    .example = "notify-reconcile\nnotify-reconcile status --check --format table",
    .options = {options},
    .own_format = FORMAT_PROMETHEUS,
    .run = run_status,
};
