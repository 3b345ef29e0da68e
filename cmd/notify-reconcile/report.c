#include "reconcile.h"

#include "base/terminal.h"
#include "policy/words.h"
#include "report/numerals.h"
#include "report/page.h"

#include <unistd.h>

static char **by_option;

static bool read_dimensions(Dimension *by, size_t *count, GError **error)
{
    g_auto(GStrv) words = split_words(by_option);
    if (!check_words("by", words, dimension_words, BY_COUNT, error))
        return false;
    for (char **word = words; word && *word; word++) {
        if (g_strv_contains((const char *const *)word + 1, *word))
            return fail(error, EX_USAGE, "--by: \"%s\" is given twice", *word);
        by[(*count)++] = (Dimension)word_index(dimension_words, BY_COUNT, *word);
    }
    return true;
}

static json_t *money_value(const Figures *figures, Money amount)
{
    return figures->priced ? json_numeral(money_text(amount, 0).text) : json_null();
}

static json_t *cents_value(const Figures *figures)
{
    return figures->priced ? json_numeral(money_text(money_rounded(figures->cost), 2).text)
                           : json_null();
}

static json_t *wait_value(const Figures *figures, int percent)
{
    return figures->waits ? json_integer(figures_wait(figures, percent)) : json_null();
}

/* A table has no column for a count that is 0 throughout. */
static void add_counts(json_t *record, const Figures *figures, bool with_zeros)
{
    json_object_set_new(record, "intents", json_integer(figures->intents));
    for (State state = 0; state < STATE_COUNT; state++) {
        int64_t count = figures->states[state];
        json_object_set_new(record, state_word(state),
                            count || with_zeros ? json_integer(count) : json_null());
    }
    for (Delivery delivery = DELIVERY_NONE + 1; delivery < DELIVERY_COUNT; delivery++) {
        int64_t count = figures->deliveries[delivery];
        json_object_set_new(record, delivery_word(delivery),
                            count || with_zeros ? json_integer(count) : json_null());
    }
}

static json_t *exact_figures(const Figures *figures)
{
    int64_t accepted = figures->states[STATE_ACCEPTED],
            unknown = figures->deliveries[DELIVERY_NONE];
    Money share = accepted ? (unknown * MONEY_UNIT + accepted / 2) / accepted : 0;
    return json_pack(
        "{sI so so so sI sI sI sI so so}", "unknown", (json_int_t)unknown, "unknown_share",
        accepted ? json_numeral(money_text(share, 0).text) : json_null(), "median_ms",
        wait_value(figures, 50), "p95_ms", wait_value(figures, 95), "copies_min",
        (json_int_t)figures->copies_min, "copies_max", (json_int_t)figures->copies_max, "parts",
        (json_int_t)figures->parts, "unpriced", (json_int_t)figures->unpriced, "cost",
        money_value(figures, figures->cost), "cost_max", money_value(figures, figures->cost_max));
}

static json_t *rounded_figures(const Figures *figures)
{
    int64_t accepted = figures->states[STATE_ACCEPTED];
    TimeText unknown = share_text(figures->deliveries[DELIVERY_NONE], accepted);
    TimeText median = wait_text(figures_wait(figures, 50)),
             p95 = wait_text(figures_wait(figures, 95));
    return json_pack("{ss? ss? ss? so}", "unknown", accepted ? unknown.text : NULL, "median",
                     figures->waits ? median.text : NULL, "p95", figures->waits ? p95.text : NULL,
                     "cost", cents_value(figures));
}

/* Adds to `record`, and returns it. */
static json_t *with_figures(json_t *record, const Figures *figures, Format format)
{
    add_counts(record, figures, format != FORMAT_TABLE);
    json_object_update_new(record, format == FORMAT_TABLE ? rounded_figures(figures)
                                                          : exact_figures(figures));
    return record;
}

static json_t *labels_record(const Breakdown *breakdown, const Group *group, Format format)
{
    json_t *record = json_object();
    for (size_t i = 0; i < breakdown->count; i++) {
        g_autofree char *label = group_label(breakdown, group, i);
        const char *none = group->labels[i].untried ? "(not tried)" : "(main)";
        json_object_set_new(record, dimension_words[breakdown->by[i]],
                            json_text_or_null(!label && format == FORMAT_TABLE ? none : label));
    }
    return record;
}

/* Shortened figures would mislead, so a narrow terminal gets fewer of them. */
static Output *records_new(Format format, const Dimension *by, size_t count)
{
    enum { WIDE = 130 };
    static const char *const chief[] = {"intents", "accepted", "failed", "bounced",
                                        "median",  "p95",      "cost"};
    static const char *columns[BY_COUNT + G_N_ELEMENTS(chief) + 1];
    for (size_t i = 0; i < count + G_N_ELEMENTS(chief); i++)
        columns[i] = i < count ? dimension_words[by[i]] : chief[i - count];
    return output_new(format, isatty(STDOUT_FILENO) && terminal_width() < WIDE ? columns : NULL);
}

static bool print_records(Selection *selection, const Dimension *by, size_t count, GError **error)
{
    Format format = selection->context->invocation->format;
    g_autoptr(Output) output = records_new(format, by, count);
    g_auto(Breakdown) breakdown;
    breakdown_start(&breakdown, by, count, format == FORMAT_TABLE);
    g_auto(Figures) total = {0};
    int64_t rows = 0;
    do {
        if (!breakdowns_fill(&breakdown, 1, selection->context->ledger, &selection->filter, error))
            return false;
        g_autoptr(GPtrArray) groups = breakdown_groups(&breakdown);
        for (guint i = 0; i < groups->len; i++, rows++) {
            const Group *group = groups->pdata[i];
            figures_add(&total, &group->figures);
            output_record(output, with_figures(labels_record(&breakdown, group, format),
                                               &group->figures, format));
        }
    } while (!output_failed(output) && breakdown_next_round(&breakdown));

    if (!count && !rows)
        output_record(output, with_figures(json_object(), &total, format));
    if (count && rows > 1 && format == FORMAT_TABLE)
        output_record(output, with_figures(json_pack("{ss}", dimension_words[by[0]], "(total)"),
                                           &total, format));
    selection->matched = rows > 0;
    return output_flush(output, error) && selection_finish(selection, error);
}

/* Some sites' prices are known only to the settings query. Without it, the rest still holds. */
static void read_settings(Context *context)
{
    g_autoptr(GError) error = NULL;
    context->quiet = true;
    if (context->config->settings && !context_require(context, NEED_SETTINGS, &error))
        complain("warning: the prices in the settings are not known: %s", error->message);
}

static bool run_report(const Invocation *invocation, GError **error)
{
    Dimension by[BY_COUNT];
    size_t count = 0;
    if (!read_dimensions(by, &count, error))
        return false;
    g_autoptr(Selection) selection = selection_open(invocation, OPEN_SOUND, error);
    if (!selection)
        return false;
    read_settings(selection->context);
    if (invocation->format != FORMAT_HTML)
        return print_records(selection, by, count, error);
    g_autofree char *narrowed = filter_narrowing_words();
    return page_print(&(PageRequest){selection->context, &selection->filter, narrowed, by, count},
                      error);
}

const Command report_command = {
    .name = "report",
    .summary = "Add up volume, delivery, latency and cost.",
    .example = "notify-reconcile report --by site,route --since 2026-11-01 --until 2026-12-01\n"
               "notify-reconcile report --since 7d --format html >week.html",
    .options = {OPTIONS(LIST_OPTION("by", &by_option, "WORD,...",
                                    "event, route, site, tenant, day, week or month")),
                scope_options, detail_options},
    .own_format = FORMAT_HTML,
    .run = run_report,
};
