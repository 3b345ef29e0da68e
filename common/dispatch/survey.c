#include "dispatch/survey.h"

#include "base/worker.h"

#define PROBE_CHECK (SECOND / 20)
#define SENDER_CATCHES_UP (2 * SECOND) /* with a change of configuration */
#define WAKING_SLACK (SECOND / 4)

/*
 * Intents held for a route stay where they are, unread, until it reopens. But under another
 * configuration they may have another way out, so a change has them all looked at once more.
 */
typedef struct {
    Digest configuration;
    Millis began;
    int count;
} Pass;

static void source_clear(void *source)
{
    g_free(((Source *)source)->from.lane);
}

void survey_init(Survey *survey, Context *context, const LaneFilter *filter)
{
    *survey = (Survey){.context = context,
                       .filter = filter,
                       .revisit_before = db_now(context->ledger->db),
                       .recover_by = NEVER,
                       .passes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .sources = g_array_new(false, false, sizeof(Source))};
    g_array_set_clear_func(survey->sources, source_clear);
}

void survey_clear(Survey *survey)
{
    g_hash_table_unref(survey->passes);
    g_array_unref(survey->sources);
}

static void offer(Survey *survey, const Place *head, Millis due_by, int64_t most)
{
    if (head->due_at > survey->now)
        survey->next = MIN(survey->next, head->due_at);
    if (head->due_at > due_by)
        return;
    Source source = {{g_strdup(head->lane), head->rank, due_by, 0}, head->due_at, most};
    g_array_append_val(survey->sources, source);
}

static void forget_throttle(Ledger *ledger, const char *route_id, Health *health)
{
    do {
        db_begin(ledger->db);
        *health = ledger_lock_route(ledger, route_id);
        health->throttled_until = health->pace_us = 0;
        ledger_save_route(ledger, route_id, health);
    } while (db_commit_or_retry(ledger->db));
}

/* When the latest pass over the route's lane began, starting one if need be; 0 if none has. */
static Millis pass_over(Survey *survey, const char *route_id, Health *health)
{
    /* Only this needs the key and the secrets. Trouble with them is for the sender to report. */
    if (!context_require(survey->context, NEED_SETTINGS, NULL))
        return 0;
    context_refresh(survey->context);
    Pass *pass = g_hash_table_lookup(survey->passes, route_id);
    if (!pass) {
        pass = g_new0(Pass, 1);
        g_hash_table_insert(survey->passes, g_strdup(route_id), pass);
    }
    const Digest *ours = &survey->context->config->digest;
    bool agreed = g_str_equal(health->held_under.text, ours->text);
    if (agreed || !g_str_equal(pass->configuration.text, ours->text))
        pass->count = 0;
    /* Twice at most, since a sender with another environment would never agree. */
    if (!agreed &&
        (pass->count == 0 || (pass->count == 1 && survey->now - pass->began > SENDER_CATCHES_UP))) {
        *pass = (Pass){*ours, survey->now, pass->count + 1};
        if (health->throttled_until > survey->now)
            forget_throttle(survey->context->ledger, route_id, health);
    }
    return pass->began;
}

static bool paused(const Health *health, Millis now)
{
    return health->pause == PAUSE_MANUAL || (health->pause && now < health->probe_at);
}

static void consider_route(Survey *survey, const Place *head, Health *health)
{
    Millis now = survey->now;
    bool closed = paused(health, now) || health->throttled_until > now;
    Millis pass_began = closed ? pass_over(survey, lane_route(head->lane), health) : 0;
    if (paused(health, now)) {
        /* A pass that a filter or a signal cut short goes on in a later run. */
        Millis unfinished = MIN(health->held_changed_at, survey->revisit_before);
        offer(survey, head, MAX(pass_began, unfinished) - 1, INT64_MAX);
        if (health->pause == PAUSE_AUTOMATIC)
            survey->next = MIN(survey->next, health->probe_at);
        if (*health->prober && survey->claimed_any)
            survey->soon = MIN(survey->soon, now + PROBE_CHECK);
    } else if (health->throttled_until > now) {
        /* One notify-claim feeds a steady flow; were each cron run to stay, they would pile up. */
        bool mine = !*health->feeder || g_str_equal(health->feeder, worker_self());
        survey->next = MIN(survey->next, health->throttled_until);
        if (mine && health->throttled_until - now <= SHORT_WAIT)
            survey->soon = MIN(survey->soon, health->throttled_until);
    } else {
        offer(survey, head, now,
              health->pace_us ? MAX(G_USEC_PER_SEC / health->pace_us, 1) : INT64_MAX);
    }
}

static int by_rank_and_age(const void *a, const void *b)
{
    const Source *left = a;
    const Source *right = b;
    if (left->from.rank != right->from.rank)
        return left->from.rank < right->from.rank ? -1 : 1;
    return (left->since > right->since) - (left->since < right->since);
}

bool survey_take(Survey *survey, GError **error)
{
    Ledger *ledger = survey->context->ledger;
    bool filtered =
        survey->filter->event || survey->filter->tenant; /* then every rank may matter */
    g_autoptr(GArray) heads = lanes_heads(ledger, filtered ? 0 : db_now(ledger->db));
    Place expiries = {.rank = INT64_MIN, .due_at = lanes_first_wake(ledger)};
    survey->now = db_now(ledger->db);
    survey->soon = survey->next = NEVER;
    survey->lapsed = false;
    g_array_set_size(survey->sources, 0);
    offer(survey, &expiries, survey->now, INT64_MAX);

    g_autoptr(GHashTable) routes = NULL;
    g_autofree char *wanted = survey->filter->event ? lane_of_event(survey->filter->event) : NULL;
    for (guint i = 0; i < heads->len && !db_failed(ledger->db); i++) {
        const Place *head = &g_array_index(heads, Place, i);
        if (lane_route(head->lane)) {
            routes = routes ? routes : ledger_read_routes(ledger);
            Health *known = g_hash_table_lookup(routes, lane_route(head->lane));
            consider_route(survey, head, known ? known : &(Health){0});
        } else if (g_str_equal(head->lane, LANE_LEASED)) {
            survey->lapsed = head->due_at <= MIN(survey->now, survey->recover_by);
            survey->next = MIN(survey->next, head->due_at);
        } else if (g_str_equal(head->lane, LANE_QUERY)) {
            offer(survey, head, survey->revisit_before - 1, INT64_MAX);
        } else if (lane_pending(head->lane) && (!wanted || g_str_equal(head->lane, wanted))) {
            offer(survey, head, survey->now, INT64_MAX);
        }
    }
    g_array_sort(survey->sources, by_rank_and_age);
    return db_check(ledger->db, error);
}

void survey_charge(Survey *survey, const Source *source, int64_t count, Millis now)
{
    if (source->most == INT64_MAX || count == 0)
        return;
    const char *route_id = lane_route(source->from.lane);
    Health health = ledger_lock_route(survey->context->ledger, route_id);
    health.throttled_until =
        MAX(health.throttled_until, now - WAKING_SLACK) + count * health.pace_us / 1000;
    g_strlcpy(health.feeder, worker_self(), sizeof health.feeder);
    ledger_save_route(survey->context->ledger, route_id, &health);
}
