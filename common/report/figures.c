#include "report/figures.h"

#include "base/progress.h"

#include <time.h>

enum { MOST_GROUPS = 50000, WAIT_BITS = 8, PROGRESS_STEP = 1000 };

const char *const dimension_words[] = {"event", "route", "site", "tenant", "day", "week", "month"};

/* The waits that agree in their leading WAIT_BITS: the longest of them, and how many they are. */
typedef struct {
    Millis longest;
    int64_t count;
} Bucket;

static void add_waits(Figures *figures, Bucket more)
{
    if (!figures->waits)
        figures->waits = g_array_new(false, false, sizeof(Bucket));
    Millis width = 1;
    while (more.longest / width >> WAIT_BITS)
        width *= 2;
    Millis least = more.longest / width * width;
    Bucket *buckets = (Bucket *)figures->waits->data;
    guint at = 0;
    for (guint end = figures->waits->len; at < end;) {
        guint middle = (at + end) / 2;
        if (buckets[middle].longest < least)
            at = middle + 1;
        else
            end = middle;
    }
    if (at < figures->waits->len && buckets[at].longest < least + width)
        buckets[at] =
            (Bucket){MAX(buckets[at].longest, more.longest), buckets[at].count + more.count};
    else
        g_array_insert_val(figures->waits, at, more);
}

Millis figures_wait(const Figures *figures, int percent)
{
    if (!figures->waits)
        return -1;
    const Bucket *bucket = (const Bucket *)figures->waits->data;
    int64_t total = 0;
    for (guint i = 0; i < figures->waits->len; i++)
        total += bucket[i].count;
    for (int64_t seen = bucket->count; seen * 100 < total * percent; seen += bucket->count)
        bucket++;
    return bucket->longest;
}

int64_t figures_lost(const Figures *figures)
{
    return figures->states[STATE_FAILED] + figures->states[STATE_EXPIRED];
}

void figures_add(Figures *sum, const Figures *part)
{
    sum->intents += part->intents;
    for (State state = 0; state < STATE_COUNT; state++)
        sum->states[state] += part->states[state];
    for (Delivery delivery = 0; delivery < DELIVERY_COUNT; delivery++)
        sum->deliveries[delivery] += part->deliveries[delivery];
    sum->copies_min += part->copies_min;
    sum->copies_max += part->copies_max;
    sum->parts += part->parts;
    sum->unpriced += part->unpriced;
    sum->priced |= part->priced;
    sum->cost += part->cost;
    sum->cost_max += part->cost_max;
    for (guint i = 0; part->waits && i < part->waits->len; i++)
        add_waits(sum, g_array_index(part->waits, Bucket, i));
}

void figures_clear(Figures *figures)
{
    g_clear_pointer(&figures->waits, g_array_unref);
}

int64_t day_of(Millis time)
{
    return (time + local_offset(time)) / DAY;
}

static struct tm day_parts(int64_t day)
{
    time_t seconds = day * (DAY / SECOND);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

int64_t period_of(Dimension unit, int64_t day)
{
    if (unit == BY_WEEK)
        return day - (day + 3) % 7; /* day 0 was a Thursday */
    return unit == BY_MONTH ? day - day_parts(day).tm_mday + 1 : day;
}

TimeText day_text(int64_t day, const char *format)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(day * (DAY / SECOND));
    g_autofree char *text = date ? g_date_time_format(date, format) : NULL;
    TimeText result;
    text_copy(result.text, sizeof result.text, text);
    return result;
}

/* 2026-12-31, 2026-W53, 2026-12 */
static TimeText period_text(Dimension unit, int64_t day)
{
    return day_text(day, unit == BY_DAY ? "%F" : unit == BY_WEEK ? "%G-W%V" : "%Y-%m");
}

static int compare_labels(const Breakdown *breakdown, const Label *a, const Label *b)
{
    int order = 0;
    for (size_t i = 0; !order && i < breakdown->count; i++) {
        order = (a[i].day > b[i].day) - (a[i].day < b[i].day);
        if (!order)
            order = g_strcmp0(a[i].name, b[i].name);
        if (!order)
            order = b[i].untried - a[i].untried;
    }
    return order;
}

static int compare_groups(const void *a, const void *b, void *breakdown)
{
    return compare_labels(breakdown, ((const Group *)a)->labels, ((const Group *)b)->labels);
}

/* Its names are in the same block. */
static Group *group_new(const Label *labels, size_t count)
{
    size_t size = sizeof(Group) + count * sizeof(Label);
    for (size_t i = 0; i < count; i++)
        size += labels[i].name ? strlen(labels[i].name) + 1 : 0;
    Group *group = g_malloc0(size);
    char *names = (char *)(group->labels + count);
    for (size_t i = 0; i < count; i++) {
        group->labels[i] = (Label){labels[i].name ? names : NULL, labels[i].day, labels[i].untried};
        if (labels[i].name)
            names = g_stpcpy(names, labels[i].name) + 1;
    }
    return group;
}

static void group_free(void *group)
{
    figures_clear(&((Group *)group)->figures);
    g_free(group);
}

void breakdown_start(Breakdown *breakdown, const Dimension *by, size_t count, bool untried_apart)
{
    *breakdown =
        (Breakdown){.count = count,
                    .untried_apart = untried_apart,
                    .groups = g_tree_new_full(compare_groups, breakdown, group_free, NULL)};
    for (size_t i = 0; i < count; i++)
        breakdown->by[i] = by[i];
}

void breakdown_clear(Breakdown *breakdown)
{
    g_clear_pointer(&breakdown->groups, g_tree_unref);
    g_clear_pointer(&breakdown->done, group_free);
}

static Group *last_group(const Breakdown *breakdown)
{
    return g_tree_node_key(g_tree_node_last(breakdown->groups));
}

bool breakdown_next_round(Breakdown *breakdown)
{
    if (!breakdown->overflown)
        return false;
    g_clear_pointer(&breakdown->done, group_free);
    breakdown->done = group_new(last_group(breakdown)->labels, breakdown->count);
    g_tree_remove_all(breakdown->groups);
    breakdown->overflown = false;
    return true;
}

GPtrArray *breakdown_groups(const Breakdown *breakdown)
{
    GPtrArray *groups = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(breakdown->groups); node;
         node = g_tree_node_next(node))
        g_ptr_array_add(groups, g_tree_node_key(node));
    return groups;
}

char *group_label(const Breakdown *breakdown, const Group *group, size_t i)
{
    Dimension by = breakdown->by[i];
    return g_strdup(by >= BY_DAY ? period_text(by, group->labels[i].day).text
                                 : group->labels[i].name);
}

typedef struct {
    const Breakdown *breakdown;
    Label labels[BY_COUNT];
} Wanted;

static int compare_wanted(const void *group, const void *data)
{
    const Wanted *wanted = data;
    return compare_labels(wanted->breakdown, wanted->labels, ((const Group *)group)->labels);
}

/*
 * NULL if the group belongs to another round. A full tree gives up its last group for an earlier
 * one, and never takes it back, so those that it has at the end are whole.
 */
static Figures *find_figures(Breakdown *breakdown, const Label *all)
{
    Wanted wanted = {.breakdown = breakdown};
    for (size_t i = 0; i < breakdown->count; i++) {
        wanted.labels[i] = all[breakdown->by[i]];
        wanted.labels[i].untried &= breakdown->untried_apart;
    }
    if (breakdown->done && compare_wanted(breakdown->done, &wanted) <= 0)
        return NULL;
    Group *group = g_tree_search(breakdown->groups, compare_wanted, &wanted);
    if (group)
        return &group->figures;
    if (g_tree_nnodes(breakdown->groups) == MOST_GROUPS) {
        breakdown->overflown = true;
        if (compare_wanted(last_group(breakdown), &wanted) > 0)
            return NULL;
        g_tree_remove(breakdown->groups, last_group(breakdown));
    }
    group = group_new(wanted.labels, breakdown->count);
    g_tree_insert(breakdown->groups, group, group);
    return &group->figures;
}

typedef struct {
    Breakdown *breakdowns;
    size_t count;
    const Config *config;
    int64_t seen;
    int64_t minute; /* which the periods among the labels are for */
    Label labels[BY_COUNT];
} Pass;

/* Adds to each breakdown, under the route and site of `send`, which may be NULL. */
static void book(Pass *pass, const Send *send, const Figures *part, Millis wait)
{
    pass->labels[BY_ROUTE] = (Label){send ? send->route : NULL, .untried = !send};
    pass->labels[BY_SITE] = (Label){send ? send->site : NULL, .untried = !send};
    for (size_t i = 0; i < pass->count; i++) {
        Figures *figures = find_figures(&pass->breakdowns[i], pass->labels);
        if (figures)
            figures_add(figures, part);
        if (figures && wait >= 0)
            add_waits(figures, (Bucket){wait, 1});
    }
}

static Money price_of(const Config *config, const Send *send)
{
    if (send->price)
        return send->price;
    g_autofree char *id = send->site ? g_strconcat(send->site, "/", send->route, NULL) : NULL;
    const Route *route = config_route(config, id ? id : send->route);
    return route ? route->price : NO_PRICE;
}

static Figures bill(const Config *config, const Send *send)
{
    bool taken = send->outcome == OUTCOME_ACCEPTED;
    bool possible = send->outcome != OUTCOME_REJECTED && send->outcome != OUTCOME_DEFERRED;
    Money price = price_of(config, send), cost = MAX(price, 0) * send->parts;
    return (Figures){.copies_min = taken,
                     .copies_max = possible,
                     .parts = taken ? send->parts : 0,
                     .unpriced = taken && price == NO_PRICE,
                     .priced = price != NO_PRICE,
                     .cost = taken ? cost : 0,
                     .cost_max = possible ? cost : 0};
}

/* The first that was accepted, or else the last that was tried. */
static const Send *serving_send(const GArray *sends)
{
    const Send *send = NULL;
    for (guint i = 0; i < sends->len && !(send && send->accepted_at); i++)
        send = &g_array_index(sends, Send, i);
    return send;
}

static void take_summary(const Summary *summary, void *data)
{
    Pass *pass = data;
    if (++pass->seen % PROGRESS_STEP == 0)
        progress_show("intents", pass->seen);
    pass->labels[BY_EVENT].name = summary->event;
    pass->labels[BY_TENANT].name = summary->tenant;
    if (pass->minute != summary->created_at / MINUTE) {
        pass->minute = summary->created_at / MINUTE;
        int64_t day = day_of(summary->created_at);
        for (Dimension unit = BY_DAY; unit < BY_COUNT; unit++)
            pass->labels[unit].day = period_of(unit, day);
    }

    const Send *served = serving_send(summary->sends);
    Figures own = served ? bill(pass->config, served) : (Figures){0};
    int64_t least = own.copies_min, most = own.copies_max;
    for (guint i = 0; i < summary->sends->len; i++) {
        const Send *send = &g_array_index(summary->sends, Send, i);
        Figures other = send == served ? (Figures){0} : bill(pass->config, send);
        if (other.copies_max)
            book(pass, send, &other, -1);
        least += other.copies_min;
        most += other.copies_max;
    }
    /* Copies whose attempts are not on record, as when another ledger made them. */
    int64_t unrecorded = MAX(summary->copies_min - least, 0);
    own.copies_min += unrecorded;
    own.parts += unrecorded;
    own.unpriced += unrecorded;
    own.copies_max += MAX(summary->copies_max - most, 0);

    own.intents = own.states[summary->state] = 1;
    own.deliveries[summary->delivery] = summary->state == STATE_ACCEPTED;
    Millis accepted_at = served ? served->accepted_at : 0;
    book(pass, served, &own, accepted_at ? MAX(accepted_at - summary->due_at, 0) : -1);
}

bool breakdowns_fill(Breakdown *breakdowns, size_t count, Ledger *ledger, const Filter *filter,
                     GError **error)
{
    Pass pass = {breakdowns, count, ledger_config(ledger), .minute = -1};
    bool read = ledger_summarize(ledger, filter, take_summary, &pass, error);
    progress_clear();
    return read;
}
