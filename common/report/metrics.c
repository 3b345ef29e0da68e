#include "report/status.h"

#include "base/text.h"
#include "policy/words.h"
#include "report/pauses.h"

#include <inttypes.h>

static void print_family(const char *name, const char *help)
{
    printf("# HELP notify_%s %s\n# TYPE notify_%s gauge\n", name, help, name);
}

static void print_plain(const char *name, const char *help, int64_t value)
{
    print_family(name, help);
    printf("notify_%s %" PRId64 "\n", name, value);
}

static char *label_value(const char *text)
{
    g_autofree char *printable = text_printable(text);
    GString *escaped = g_string_new(printable);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    return g_string_free(escaped, false);
}

/* Values by their labels. Two names can print as one label, and then their values add up. */
static GHashTable *samples_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* Takes the labels. */
static void samples_add(GHashTable *samples, char *labels, int64_t value)
{
    const int64_t *before = g_hash_table_lookup(samples, labels);
    value += before ? *before : 0;
    g_hash_table_insert(samples, labels, g_memdup2(&value, sizeof value));
}

static void samples_print(GHashTable *samples, const char *name, const char *help)
{
    print_family(name, help);
    g_autofree const char **all = table_names(samples);
    for (const char **labels = all; *labels; labels++)
        printf("notify_%s{%s} %" PRId64 "\n", name, *labels,
               *(const int64_t *)g_hash_table_lookup(samples, *labels));
}

/* Every state of the event gets a sample, so that no series comes and goes. */
static void add_states(GHashTable *samples, const char *event, State state, int64_t count)
{
    g_autofree char *label = label_value(event);
    for (State each = 0; each < STATE_COUNT; each++)
        samples_add(samples, g_strdup_printf("event=\"%s\",state=\"%s\"", label, state_word(each)),
                    each == state ? count : 0);
}

static void print_intents(const Config *config, const GPtrArray *tallies)
{
    g_autoptr(GHashTable) states = samples_new();
    g_autoptr(GHashTable) reasons = samples_new();
    g_autoptr(GHashTable) deliveries = samples_new();
    g_autofree const char **events = table_names(config->events);
    for (const char **event = events; *event; event++)
        add_states(states, *event, STATE_PENDING, 0);
    for (guint i = 0; i < tallies->len; i++) {
        const Tally *tally = tallies->pdata[i];
        g_autofree char *event = label_value(tally->event);
        add_states(states, tally->event, tally->state, tally->count);
        if (tally->reason)
            samples_add(reasons,
                        g_strdup_printf("event=\"%s\",state=\"%s\",reason=\"%s\"", event,
                                        state_word(tally->state), reason_word(tally->reason)),
                        tally->count);
        if (tally->delivery)
            samples_add(deliveries,
                        g_strdup_printf("event=\"%s\",delivery=\"%s\"", event,
                                        delivery_word(tally->delivery)),
                        tally->count);
    }
    samples_print(states, "intents", "Intents in each state.");
    samples_print(reasons, "intents_by_reason", "Intents that have a reason.");
    samples_print(deliveries, "intents_by_delivery", "Intents with evidence about delivery.");
}

static void add_route(GHashTable *samples, const char *id, int64_t flag)
{
    g_autofree char *label = label_value(id);
    g_autofree char *labels = g_strdup_printf("route=\"%s\"", label);
    const int64_t *before = g_hash_table_lookup(samples, labels);
    samples_add(samples, g_steal_pointer(&labels), flag && !(before && *before));
}

static void print_routes(const Config *config, const Counts *counts)
{
    g_autoptr(GHashTable) paused = samples_new();
    g_autoptr(GHashTable) spent = samples_new();
    g_autoptr(GHashTable) pauses = counts_pauses(counts);
    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++) {
        const char *id = ((const Route *)routes->pdata[i])->id;
        add_route(paused, id, pauses_find(pauses, id, "") != NULL);
        add_route(spent, id, false);
    }
    for (guint i = 0; i < counts->paused->len; i++) {
        const PausedRoute *route = &g_array_index(counts->paused, PausedRoute, i);
        g_auto(PauseScope) scope = pause_scope(route->id);
        add_route(paused, scope.route ? scope.route : "*", true);
        if (route->status.state == ROUTE_SPENT)
            add_route(spent, route->id, true);
    }
    samples_print(paused, "route_paused", "Whether the route is paused, for any event.");
    samples_print(spent, "route_budget_spent", "Whether the route has spent its budget.");
}

void status_print_metrics(const Status *status)
{
    const Counts *counts = &status->counts;
    print_intents(status->context->config, status->tallies);
    print_routes(status->context->config, counts);
    for (const StatusRule *rule = status_rules; rule->kind; rule++) {
        int64_t total = 0;
        for (guint i = 0; i < status->findings->len; i++) {
            const StatusFinding *finding = &g_array_index(status->findings, StatusFinding, i);
            total += finding->rule == rule ? finding->backlog.count : 0;
        }
        if (rule->metric)
            print_plain(rule->metric, rule->help, total);
    }
    print_plain("oldest_due_age_seconds", "How long the oldest due intent has been due.",
                counts->due.count ? (counts->now - counts->due.oldest) / SECOND : 0);
    print_plain("problems", "Findings that fail status --check.", status->problems);
}
