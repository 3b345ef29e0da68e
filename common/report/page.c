#include "report/page.h"

#include "report/attention.h"
#include "report/numerals.h"
#include "report/plot.h"
#include "report/status.h"

enum { MOST_BARS = 62, MOST_BARS_ASKED = 1000, MOST_ROWS = 15, MOST_ROWS_ASKED = 500 };

static const char STYLE[] =
    ":root{color-scheme:light dark;--page:#fff;--card:#f4f6f8;--ink:#1b2430;--soft:#596573;"
    "--rule:#dde2e8;--blue:#3572b8;--green:#2b8a6e;--amber:#e5a021;--red:#cf3f35;--violet:#8d55c2;"
    "--grey:#bcc5cf}\n"
    "@media screen and (prefers-color-scheme:dark){:root{--page:#14181e;--card:#1e252e;"
    "--ink:#e6eaef;--soft:#9eaab8;--rule:#303a46;--blue:#5b9be0;--green:#43ad8d;--amber:#eab64d;"
    "--red:#f0695f;--violet:#b68be3;--grey:#566270}}\n"
    "*{box-sizing:border-box;-webkit-print-color-adjust:exact;print-color-adjust:exact}\n"
    "body{margin:0 auto;padding:28px 18px;max-width:860px;background:var(--page);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:26px;margin:0}h2{font-size:18px;margin:0 0 2px}p{margin:0}\n"
    "section{margin-top:32px;break-inside:avoid}.note,footer{color:var(--soft);font-size:13px}\n"
    "header p{color:var(--soft)}footer{margin-top:32px}code{font-size:12px;color:var(--soft)}\n"
    ".blue{--c:var(--blue)}.green{--c:var(--green)}.amber{--c:var(--amber)}.red{--c:var(--red)}"
    ".violet{--c:var(--violet)}.grey{--c:var(--grey)}\n"
    ".alert{margin-top:8px;padding:8px 12px;border-left:4px solid var(--c);background:var(--card)}"
    ".alert b{font-weight:600}.alert code{display:block}\n"
    ".tiles{display:grid;grid-template-columns:repeat(3,1fr);gap:10px}"
    ".tiles div{padding:10px 14px;background:var(--card);border-radius:6px}"
    ".tiles b{display:block;font-size:24px;line-height:1.25}\n"
    ".legend{list-style:none;margin:8px 0 0;padding:0;font-size:13px}"
    ".legend li{display:inline-block;margin-right:14px}"
    ".legend i{display:inline-block;width:10px;height:10px;margin-right:5px;border-radius:2px;"
    "background:var(--c)}\n"
    ".plot{padding:16px 8px 24px 54px}svg{display:block;overflow:visible}"
    "text{font-size:11px;fill:var(--soft)}rect,circle{fill:var(--c)}.grid{stroke:var(--rule)}"
    ".line line{stroke:var(--c);stroke-width:2}\n"
    "table{width:100%;margin-top:8px;border-collapse:collapse;font-size:14px;"
    "font-variant-numeric:tabular-nums}tr{break-inside:avoid}"
    "th,td{padding:6px 0 6px 12px;border-bottom:1px solid var(--rule);text-align:right;"
    "white-space:nowrap}thead th{color:var(--soft);font-size:12px}th{font-weight:400}"
    "tr>:first-child{padding-left:0;text-align:left;white-space:normal}tfoot *{font-weight:600}"
    ".bar{width:38%}.bar i{display:block;height:12px;min-width:1px;background:var(--blue)}\n"
    "@media screen and "
    "(max-width:560px){.wide{display:none}bdi{display:block}.tiles{grid-template-columns:1fr 1fr}"
    "table{font-size:13px}th,td{padding-left:8px}.bar{width:26%}}\n"
    "@media print{body{padding:0;font-size:13px}section,footer{margin-top:20px}"
    "table{font-size:12px}th,td{padding-block:3px}tfoot{display:table-row-group}}\n";

enum { DAYS, SITES, ROUTES, CHOSEN, BREAKDOWNS };

typedef struct {
    const PageRequest *request;
    Breakdown breakdowns[BREAKDOWNS];
    Figures total;
    Millis now;
    int64_t first_day, last_day;
    Dimension step;
    bool table_asked;
} Page;

static void page_clear(Page *page)
{
    for (size_t i = 0; i < BREAKDOWNS; i++)
        breakdown_clear(&page->breakdowns[i]);
    figures_clear(&page->total);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

/* Every text that is not the program's own goes through here. */
static void print_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *printable = text_printable(valid);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    printf("%s", escaped);
}

static int64_t arrived(const Figures *figures)
{
    return figures->deliveries[DELIVERY_DELIVERED] + figures->deliveries[DELIVERY_CONFIRMED];
}

static void print_head(const Page *page)
{
    TimeText from = day_text(page->first_day, "%-d %b %Y"),
             to = day_text(page->last_day, "%-d %b %Y");
    g_autofree char *period = page->first_day == page->last_day
                                  ? g_strdup(to.text)
                                  : g_strconcat(from.text, " – ", to.text, NULL);
    printf("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<title>Notifications, %s</title>\n<style>\n%s</style>\n</head>\n<body>\n"
           "<header><h1>Notifications</h1><p>%s",
           period, STYLE, period);
    if (page->request->narrowed) {
        printf(" · only ");
        print_text(page->request->narrowed);
    }
    printf("</p></header>\n");
}

static void print_alert(const char *colour, const char *lead, const char *text, const char *command)
{
    printf("<p class=\"alert %s\"><b>%s</b> ", colour, lead);
    print_text(text);
    if (command) {
        printf(" <code>");
        print_text(command);
        printf("</code>");
    }
    printf("</p>\n");
}

/* `status` may be NULL. */
static void print_attention(const Page *page, const Status *status)
{
    printf("<section><h2>What needs attention</h2>\n");
    guint problems = status ? status->problems : 0;
    for (guint i = 0; i < problems; i++) {
        const StatusFinding *finding = &g_array_index(status->findings, StatusFinding, i);
        print_alert("red", "Now:", finding->message, finding->next);
    }
    g_autoptr(GPtrArray) days = breakdown_groups(&page->breakdowns[DAYS]);
    g_auto(GStrv) remarks = attention_remarks(&page->total, days, !status);
    for (char **remark = remarks; *remark; remark++)
        print_alert("amber", "In this period:", *remark, NULL);
    if (!problems && !*remarks)
        print_alert("green", "Nothing.",
                    page->total.intents ? "" : "Nothing was enqueued in this period.", NULL);
    printf("</section>\n");
}

static void print_tile(const char *name, TimeText figure, const char *before, TimeText detail,
                       const char *after)
{
    printf("<div>%s<b>%s</b><span class=\"note\">%s%s%s</span></div>\n", name, figure.text, before,
           detail.text, after);
}

static void print_tiles(const Page *page)
{
    const Figures *total = &page->total;
    int64_t accepted = total->states[STATE_ACCEPTED];
    int64_t days = page->last_day - page->first_day + 1;
    printf("<section class=\"tiles\">\n");
    print_tile("Notifications", count_text(total->intents), "in ", count_text(days),
               days == 1 ? " day" : " days");
    print_tile("Accepted", share_text(accepted, total->intents), "", count_text(accepted),
               " of them");
    /* With no evidence at all, 0% would read as bad news. */
    bool heard = total->deliveries[DELIVERY_NONE] < accepted;
    print_tile("Delivered", heard ? share_text(arrived(total), accepted) : (TimeText){"–"},
               "no news of ", share_text(total->deliveries[DELIVERY_NONE], accepted), "");
    print_tile("Bounced", share_text(total->deliveries[DELIVERY_BOUNCED], accepted), "",
               count_text(total->deliveries[DELIVERY_BOUNCED]), " of those accepted");
    print_tile("Median wait", wait_text(figures_wait(total, 50)), "95% within ",
               wait_text(figures_wait(total, 95)), "");
    int64_t priced = total->copies_min - total->unpriced;
    print_tile("Cost", cost_text(total->priced, total->cost), "", count_text(priced),
               priced == 1 ? " message" : " messages");
    printf("</section>\n");
}

static const Plot VOLUME = {PLOT_COUNTS,
                            "Volume by outcome",
                            {{"Accepted", "blue"},
                             {"Skipped, cancelled or merged", "grey"},
                             {"Waiting", "amber"},
                             {"In review", "violet"},
                             {"Failed or expired", "red"}}};

static PlotColumn volume_column(const Figures *figures)
{
    const int64_t *in = figures->states;
    return (PlotColumn){
        .values = {in[STATE_ACCEPTED], in[STATE_SKIPPED] + in[STATE_CANCELLED] + in[STATE_MERGED],
                   in[STATE_PENDING] + in[STATE_CLAIMED], in[STATE_REVIEW], figures_lost(figures)}};
}

static const Plot DELIVERY = {
    PLOT_SHARES,
    "Delivery",
    {{"Bounced", "red"}, {"Complained", "violet"}, {"Delivered", "green"}, {"No news", "grey"}}};

static PlotColumn delivery_column(const Figures *figures)
{
    const int64_t *news = figures->deliveries;
    return (PlotColumn){.values = {news[DELIVERY_BOUNCED], news[DELIVERY_COMPLAINED],
                                   arrived(figures), news[DELIVERY_NONE]}};
}

static const Plot LATENCY = {
    PLOT_WAITS, "Latency", {{"95th percentile", "amber"}, {"Median", "blue"}}};

static PlotColumn latency_column(const Figures *figures)
{
    return (PlotColumn){.values = {figures_wait(figures, 95), figures_wait(figures, 50)}};
}

/* A column for each step of the period, empty ones too. */
static void print_plot(const Page *page, const Plot *plot, PlotColumn (*column_of)(const Figures *),
                       const char *note)
{
    g_autoptr(GPtrArray) days = breakdown_groups(&page->breakdowns[DAYS]);
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(PlotColumn));
    guint next = 0;
    for (int64_t day = page->first_day; day <= page->last_day;) {
        int64_t period = period_of(page->step, day);
        g_auto(Figures) sum = {0};
        for (; day <= page->last_day && period_of(page->step, day) == period; day++) {
            const Group *group = next < days->len ? days->pdata[next] : NULL;
            if (group && group->labels[0].day == day) {
                figures_add(&sum, &group->figures);
                next++;
            }
        }
        PlotColumn column = column_of(&sum);
        column.label = day_text(period, page->step == BY_MONTH ? "%b %Y" : "%-d %b");
        g_array_append_val(columns, column);
    }
    printf("<section><h2>%s</h2><p class=\"note\">%s, by %s.</p>\n", plot->title, note,
           dimension_words[page->step]);
    plot_print(plot, (const PlotColumn *)columns->data, columns->len);
    printf("</section>\n");
}

static int by_cost(const void *a, const void *b)
{
    Money left = (*(Group *const *)a)->figures.cost, right = (*(Group *const *)b)->figures.cost;
    return (left < right) - (left > right);
}

static int by_volume(const void *a, const void *b)
{
    int64_t left = (*(Group *const *)a)->figures.intents,
            right = (*(Group *const *)b)->figures.intents;
    return (left < right) - (left > right);
}

/* `most` is the highest cost in the table, or 0 for a row that gets no bar. */
typedef void PrintCells(const Figures *figures, Money most);

static void print_cost_cells(const Figures *figures, Money most)
{
    printf("<td class=\"bar\">");
    if (figures->cost && most)
        printf("<i style=\"width:%.1f%%\"></i>", 100 * (double)figures->cost / (double)most);
    printf("</td><td>%s</td><td class=\"wide\">%s</td><td>%s</td>",
           count_text(figures->copies_min).text, count_text(figures->parts).text,
           cost_text(figures->priced, figures->cost).text);
}

static void print_volume_cells(const Figures *figures, Money most G_GNUC_UNUSED)
{
    printf("<td>%s</td><td class=\"wide\">%s</td><td>%s</td><td class=\"wide\">%s</td><td "
           "class=\"wide\">%s</td>"
           "<td class=\"wide\">%s</td><td>%s</td>",
           count_text(figures->intents).text, count_text(figures->states[STATE_ACCEPTED]).text,
           count_text(figures_lost(figures)).text,
           count_text(figures->deliveries[DELIVERY_BOUNCED]).text,
           wait_text(figures_wait(figures, 50)).text, wait_text(figures_wait(figures, 95)).text,
           cost_text(figures->priced, figures->cost).text);
}

static void print_labels(const Breakdown *breakdown, const Group *group)
{
    for (size_t i = 0; i < breakdown->count; i++) {
        const char *name = group->labels[i].name;
        printf("%s<bdi>", i ? "<span class=\"wide\"> · </span>" : "");
        if (name)
            print_text(name);
        else
            printf("<em>%s</em>", group->labels[i].untried ? "Not tried" : "Main account");
        printf("</bdi>");
    }
}

/* The first groups in that order, one row for the rest, and the total. */
static void print_rows(const Page *page, const Breakdown *breakdown, GCompareFunc order,
                       guint shown, PrintCells *print_cells)
{
    g_autoptr(GPtrArray) groups = breakdown_groups(breakdown);
    g_ptr_array_sort(groups, order);
    shown = groups->len <= shown + 1 ? groups->len : shown;
    g_auto(Figures) rest = {0};
    printf("<tbody>\n");
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        if (i >= shown) {
            figures_add(&rest, &group->figures);
            continue;
        }
        printf("<tr><th>");
        print_labels(breakdown, group);
        printf("</th>");
        print_cells(&group->figures, ((const Group *)groups->pdata[0])->figures.cost);
        printf("</tr>\n");
    }
    if (shown < groups->len) {
        printf("<tr><th><em>%s others</em></th>", count_text(groups->len - shown).text);
        print_cells(&rest, 0);
        printf("</tr>\n");
    }
    printf("</tbody><tfoot><tr><th>Total</th>");
    print_cells(&page->total, 0);
    printf("</tr></tfoot></table></section>\n");
}

static void print_costs(const Page *page)
{
    const Figures *total = &page->total;
    printf("<section><h2>Cost by site</h2><p class=\"note\">%s",
           total->priced ? "Under the account that paid." : "No route that was used has a price.");
    if (total->priced && total->unpriced)
        printf(" Routes without a price took %s of the messages.",
               count_text(total->unpriced).text);
    if (total->cost_max > total->cost)
        printf(" Sends that got no answer may add up to %s.",
               cost_text(total->priced, total->cost_max - total->cost).text);
    printf("</p>\n<table><thead><tr><th>Site</th><td></td><th>Messages</th>"
           "<th class=\"wide\">Billed parts</th><th>Cost</th></tr></thead>");
    print_rows(page, &page->breakdowns[SITES], by_cost, MOST_ROWS, print_cost_cells);
}

static void print_table(const Page *page, const Breakdown *breakdown, guint shown)
{
    printf("<section><h2>By");
    for (size_t i = 0; i < breakdown->count; i++)
        printf("%s %s", i ? " and" : "", dimension_words[breakdown->by[i]]);
    printf("</h2>\n<table><thead><tr><td></td><th>All</th><th class=\"wide\">Accepted</th>"
           "<th>Failed</th><th class=\"wide\">Bounced</th><th class=\"wide\">Median</th>"
           "<th class=\"wide\">95%% within</th><th>Cost</th></tr></thead>");
    print_rows(page, breakdown, by_volume, shown, print_volume_cells);
}

static void print_foot(const Page *page)
{
    const Filter *filter = page->request->filter;
    printf("<footer>Each notification counts on the day it was enqueued");
    if (filter->since)
        printf(", from %s", local_time_text(filter->since).text);
    if (filter->until < NEVER)
        printf(", before %s", local_time_text(filter->until).text);
    printf(". Days are in the zone ");
    print_text(g_time_zone_get_identifier(local_zone()));
    printf(". Accepted means that a mail server or a provider took it; delivered, that one said it "
           "arrived. Failed includes expired. Made by notify-reconcile at "
           "%s.</footer>\n</body>\n</html>\n",
           local_time_text(page->now).text);
}

/* Returns the step that was asked for, or BY_COUNT. */
static Dimension start_breakdowns(Page *page)
{
    Dimension chosen[BY_COUNT] = {BY_EVENT}, step = BY_COUNT;
    size_t count = 0;
    for (size_t i = 0; i < page->request->by_count; i++) {
        if (page->request->by[i] < BY_DAY)
            chosen[count++] = page->request->by[i];
        else
            step = MIN(step, page->request->by[i]);
    }
    page->table_asked = count > 0;
    breakdown_start(&page->breakdowns[DAYS], &(Dimension){BY_DAY}, 1, true);
    breakdown_start(&page->breakdowns[SITES], &(Dimension){BY_SITE}, 1, false); /* for costs */
    breakdown_start(&page->breakdowns[ROUTES], &(Dimension){BY_ROUTE}, 1, true);
    breakdown_start(&page->breakdowns[CHOSEN], chosen, MAX(count, 1), true);
    return step;
}

static void find_period(Page *page, Dimension asked)
{
    static const int64_t lengths[BY_COUNT] = {[BY_DAY] = 1, [BY_WEEK] = 7};
    const Filter *filter = page->request->filter;
    page->last_day = day_of(MAX(MIN(filter->until - 1, page->now), filter->since));
    page->first_day = filter->since > 0 ? day_of(filter->since) : page->last_day;
    g_autoptr(GPtrArray) days = breakdown_groups(&page->breakdowns[DAYS]);
    for (guint i = 0; i < days->len; i++) {
        const Group *day = days->pdata[i];
        figures_add(&page->total, &day->figures);
        page->first_day = MIN(page->first_day, day->labels[0].day);
        page->last_day = MAX(page->last_day, day->labels[0].day);
    }
    int64_t most = asked == BY_COUNT ? MOST_BARS : MOST_BARS_ASKED;
    page->step = asked == BY_COUNT ? BY_DAY : asked;
    while (page->step < BY_MONTH && page->last_day - page->first_day >= most * lengths[page->step])
        page->step++;
}

bool page_print(const PageRequest *request, GError **error)
{
    Context *context = request->context;
    g_auto(Page) page = {.request = request, .now = ledger_now(context->ledger)};
    Dimension step = start_breakdowns(&page);
    if (!breakdowns_fill(page.breakdowns, BREAKDOWNS, context->ledger, request->filter, error))
        return false;
    for (size_t i = 0; i < BREAKDOWNS; i++)
        if (page.breakdowns[i].overflown)
            return fail(error, EX_USAGE,
                        "too many groups for one page; filter, or use --format csv");
    find_period(&page, step);

    /* The status speaks of the whole ledger, which a page for one tenant must not show. */
    g_autoptr(Status) status = NULL;
    if (!request->narrowed && !(status = status_new(context, STATUS_PROBLEMS, page.now,
                                                    request->filter->since, USUAL_MAX_AGE, error)))
        return false;

    print_head(&page);
    print_attention(&page, status);
    if (page.total.intents) {
        print_tiles(&page);
        print_plot(&page, &VOLUME, volume_column, "What became of each notification");
    }
    if (page.total.states[STATE_ACCEPTED])
        print_plot(&page, &DELIVERY, delivery_column, "What was heard of those that were accepted");
    if (page.total.waits)
        print_plot(&page, &LATENCY, latency_column, "The wait from due to accepted");
    if (page.total.intents) {
        const Breakdown *chosen = &page.breakdowns[CHOSEN];
        print_costs(&page);
        print_table(&page, chosen, page.table_asked ? MOST_ROWS_ASKED : MOST_ROWS);
        if (chosen->count > 1 || chosen->by[0] != BY_ROUTE)
            print_table(&page, &page.breakdowns[ROUTES], MOST_ROWS);
    }
    print_foot(&page);
    return true;
}
