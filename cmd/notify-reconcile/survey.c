#include "survey.h"

#include "ledger/lanes.h"

static void paused_route_clear(void *route)
{
    g_free(((PausedRoute *)route)->id);
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const PausedRoute *)a)->id, ((const PausedRoute *)b)->id);
}

static GArray *paused_among(GHashTable *routes)
{
    GArray *paused = g_array_new(false, false, sizeof(PausedRoute));
    g_array_set_clear_func(paused, paused_route_clear);
    GHashTableIter each;
    g_hash_table_iter_init(&each, routes);
    for (void *id, *health; g_hash_table_iter_next(&each, &id, &health);) {
        if (((const Health *)health)->pause == PAUSE_NONE)
            continue;
        PausedRoute route = {.id = g_strdup(id), .health = *(const Health *)health};
        g_array_append_val(paused, route);
    }
    g_array_sort(paused, by_id);
    return paused;
}

static PausedRoute *find_paused(const Survey *survey, const char *id)
{
    for (guint i = 0; id && i < survey->paused->len; i++)
        if (g_str_equal(g_array_index(survey->paused, PausedRoute, i).id, id))
            return &g_array_index(survey->paused, PausedRoute, i);
    return NULL;
}

static void merge(Backlog *total, Backlog part)
{
    if (part.count && (!total->count || part.oldest < total->oldest))
        total->oldest = part.oldest;
    total->count += part.count;
}

/* Nothing in the lane was due before `opened`, when its route's rate let it go. */
static Backlog due_by(Ledger *ledger, const Place *head, Millis opened, Millis time)
{
    if (head->due_at > time || opened > time)
        return (Backlog){0};
    Backlog backlog = census_lane(ledger, head->lane, head->rank, time);
    backlog.oldest = MAX(backlog.oldest, opened);
    return backlog;
}

static void survey_lane(Survey *survey, Ledger *ledger, const Place *head, GHashTable *routes)
{
    const char *route = lane_route(head->lane);
    const Health *health = route ? g_hash_table_lookup(routes, route) : NULL;
    PausedRoute *paused = find_paused(survey, route);
    Millis opened = health && !paused ? health->throttled_until : 0;
    Backlog due = due_by(ledger, head, opened, survey->now);
    if (paused) {
        /* Each look at a paused route moves due_at on, which would make a long outage seem new. */
        Millis start = census_lane_start(ledger, head->lane, head->rank);
        due.oldest = MIN(due.oldest, MAX(start, paused->health.paused_at));
        merge(&paused->waiting, due);
    } else {
        merge(&survey->late, due_by(ledger, head, opened, survey->now - survey->max_age));
    }
    merge(&survey->due, due);
}

Survey survey_take(Ledger *ledger, Millis now, Millis since, Millis max_age)
{
    g_autoptr(GHashTable) routes = ledger_read_routes(ledger);
    Survey survey = {
        .now = now,
        .since = since,
        .max_age = max_age,
        .abandoned = census_lane(ledger, LANE_LEASED, 0, now - max_age),
        .review = census_lane(ledger, LANE_REVIEW, 0, NEVER),
        .overdue = census_lane(ledger, LANE_WATCHED, 0, now),
        .troubled = census_troubled(ledger, since),
        .paused = paused_among(routes),
        .strays = census_strays(ledger),
    };
    /* As of time 0 no rank is due, so none is left out. */
    g_autoptr(GArray) heads = lanes_heads(ledger, 0);
    for (guint i = 0; i < heads->len; i++)
        if (lane_pending(g_array_index(heads, Place, i).lane))
            survey_lane(&survey, ledger, &g_array_index(heads, Place, i), routes);
    return survey;
}

void survey_clear(Survey *survey)
{
    g_ptr_array_unref(survey->troubled);
    g_array_unref(survey->paused);
}

int64_t survey_troubled(const Survey *survey, State state)
{
    int64_t count = 0;
    for (guint i = 0; i < survey->troubled->len; i++) {
        const Tally *tally = survey->troubled->pdata[i];
        count += tally->state == state ? tally->count : 0;
    }
    return count;
}
