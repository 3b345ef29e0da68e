/* Jobs queue by route, or turn aside from one that is paused or throttled. */
#include "dispatch/sending.h"

#define HEALTH_TRUSTED (SECOND / 4)
#define PROBE_PATIENCE SECOND /* after this, jobs that have a backup stop waiting for the probe */
#define STOCK_US (2 * SECOND * 1000) /* how long a throttled queue should last */

enum { SLOW_STOCK = 64 };

void outlet_free(Outlet *outlet)
{
    g_ptr_array_unref(outlet->slots);
    config_unref(outlet->config);
    g_free(outlet);
}

static Outlet *outlet_for(Sender *sender, Config *config, const Route *route)
{
    GPtrArray *outlets = sender->outlets;
    guint at = 0;
    int order = 1;
    while (at < outlets->len &&
           (order = strcmp(((Outlet *)outlets->pdata[at])->route->id, route->id)) < 0)
        at++;
    Outlet *outlet = order == 0 ? outlets->pdata[at] : g_new0(Outlet, 1);
    if (order != 0) {
        outlet->slots = g_ptr_array_new_with_free_func((GDestroyNotify)slot_free);
        g_ptr_array_insert(outlets, (gint)at, outlet);
    } else if (config != sender->context->config || config == outlet->config) {
        return outlet;
    } else if (!g_str_equal(outlet->route->digest.text, route->digest.text)) {
        outlet->proven = false;
        outlet->throttled_until = outlet->ceiling_until = 0;
    }
    g_clear_pointer(&outlet->config, config_unref);
    outlet->config = config_ref(config);
    outlet->route = route;
    return outlet;
}

static void settle(Sender *sender, Job *job)
{
    RulingKind kind = job->ruling.kind;
    bool routed = kind == RULING_PARK || kind == RULING_REFUSED || kind == RULING_FINISH;
    job->outlet = routed ? outlet_for(sender, job->config, job_step(job)->route) : NULL;
    if (!sender->settling->len)
        sender->settling_since = g_get_monotonic_time();
    g_ptr_array_add(sender->settling, job);
}

void outlets_place(Sender *sender, Job *job)
{
    if (job->ruling.kind) {
        settle(sender, job);
        return;
    }
    job->outlet = outlet_for(sender, job->config, job_step(job)->route);
    GQueue *queue = &job->outlet->queue;
    GList *before = queue->tail;
    while (before && job_precedes(job, before->data))
        before = before->prev;
    g_queue_insert_after_link(queue, before, &job->link);
}

void outlet_take(Job *job)
{
    g_queue_unlink(&job->outlet->queue, &job->link);
}

guint outlet_count(const Outlet *outlet, SlotState state)
{
    guint count = 0;
    for (guint i = 0; i < outlet->slots->len; i++)
        count += ((Slot *)outlet->slots->pdata[i])->state == state;
    return count;
}

bool outlet_open(const Outlet *outlet)
{
    return !outlet->route->unusable_because && health_open(&outlet->health, &outlet->route->digest);
}

bool outlet_wants_probe(const Outlet *outlet, Millis now)
{
    const Health *health = &outlet->health;
    return outlet->queue.length && !outlet->probing && !outlet->route->unusable_because &&
           !outlet_open(outlet) && health->pause == PAUSE_AUTOMATIC && now >= health->probe_at;
}

bool outlet_waiting(const Outlet *outlet, Millis now)
{
    return outlet->probing || outlet->throttled_until > now;
}

int64_t outlet_links_wanted(const Sender *sender, const Outlet *outlet)
{
    guint working = outlet->queue.length + outlet->slots->len - outlet_count(outlet, SLOT_IDLE) -
                    outlet_count(outlet, SLOT_CONNECTING);
    return MIN(MAX(working, outlet->slots->len), sender->most_busy);
}

static void park(Sender *sender, Job *job, Reason reason, Millis until)
{
    outlet_take(job);
    job_rule(job, RULING_PARK, reason, until);
    outlets_place(sender, job);
}

/* A route that is merely slow has no hold to record. */
static bool hand_back_surplus(Sender *sender, Outlet *outlet)
{
    guint keep = 2 * sender->most_busy + SLOW_STOCK;
    bool surplus = outlet->queue.length > 2 * keep;
    while (surplus && outlet->queue.length > keep) {
        Job *job = outlet->queue.tail->data;
        outlet_take(job);
        job_rule(job, RULING_RETURN, REASON_NONE, 0);
        outlets_place(sender, job);
    }
    return surplus;
}

bool outlet_shed(Sender *sender, Outlet *outlet, Millis now)
{
    if (!outlet_waiting(outlet, now))
        return hand_back_surplus(sender, outlet);
    guint keep = sender->most_busy;
    if (!outlet->probing && outlet->pace_us)
        keep = (guint)CLAMP(STOCK_US / outlet->pace_us, keep, 2048);
    bool surplus = outlet->queue.length > keep;
    while (outlet->queue.length > keep)
        park(sender, outlet->queue.tail->data, outlet->probing ? REASON_ROUTE_PAUSED : REASON_RATE,
             now + SECOND);
    return surplus;
}

static void turn_to_backup(Sender *sender, Job *job)
{
    outlet_take(job);
    g_clear_pointer(&job->message, message_free);
    job->step++;
    sender->unsettled = true;
    outlets_place(sender, job);
}

/*
 * With every route paused, it waits for the last that will be probed. Each probe looks at all its
 * steps again, so it leaves by whichever mends first.
 */
static void park_for_pause(Sender *sender, Job *job)
{
    outlet_take(job);
    while (job->step > 0 &&
           outlet_for(sender, job->config, job_step(job)->route)->health.pause == PAUSE_MANUAL)
        job->step--;
    g_clear_pointer(&job->message, message_free);
    job_rule(job, RULING_PARK, REASON_ROUTE_PAUSED, 0);
    outlets_place(sender, job);
}

static void leave_paused(Sender *sender, Outlet *outlet)
{
    const Route *route = outlet->route;
    if (route->unusable_because) {
        outlet->faulted = true;
        results_trouble(sender->results, TROUBLE_ROUTE, EX_CONFIG, "route %s cannot be used: %s",
                        route->id, route->unusable_because);
    } else if (outlet->health.pause == PAUSE_AUTOMATIC && !*outlet->health.prober) {
        outlet_report_pause(sender, outlet);
    }
    while (outlet->queue.head) {
        Job *job = outlet->queue.head->data;
        if (plan_has_backup(&job->plan, job->step))
            turn_to_backup(sender, job);
        else
            park_for_pause(sender, job);
    }
}

void outlet_report_pause(Sender *sender, const Outlet *outlet)
{
    results_trouble(sender->results, TROUBLE_ROUTE, EX_UNAVAILABLE, "route %s is paused: %s",
                    outlet->route->id, outlet->health.why);
}

static void leave_slow_probe(Sender *sender, Outlet *outlet, Millis now)
{
    if (now - outlet->probing_since < PROBE_PATIENCE)
        return;
    /* Until the probe has left, the first job is the one that will make it. */
    GList *first =
        outlet_count(outlet, SLOT_SENDING) ? outlet->queue.head : outlet->queue.head->next;
    for (GList *at = first, *next; at; at = next) {
        Job *job = at->data;
        next = at->next;
        if (plan_has_backup(&job->plan, job->step))
            turn_to_backup(sender, job);
    }
}

/* Where messages caused the pause, the oldest are the likeliest to be the ones at fault. */
static void choose_probe(Outlet *outlet)
{
    if ((!outlet->health.lost && !outlet->health.refused) ||
        outlet->slots->len > outlet_count(outlet, SLOT_IDLE))
        return;
    Job *best = outlet->queue.head->data;
    for (GList *at = outlet->queue.head; at; at = at->next) {
        Job *job = at->data;
        int64_t lead = best->intent->attempt_count - job->intent->attempt_count;
        if (lead > 0 || (lead == 0 && job->id > best->id))
            best = job;
    }
    outlet_take(best);
    g_queue_push_head_link(&outlet->queue, &best->link);
}

static void refresh_health(Sender *sender, Outlet *outlet, Millis now)
{
    if (ABS(now - outlet->health_at) < HEALTH_TRUSTED)
        return;
    outlet->health = ledger_read_route(sender->context->ledger, outlet->route->id);
    outlet->health_at = now;
    db_check(sender->context->ledger->db, &sender->failure);
    /* A long wait that another sender met spares this one a connection. */
    if (outlet->route->rate.count && outlet->health.throttled_until > now + SHORT_WAIT &&
        !outlet->health.pace_us &&
        g_str_equal(outlet->health.held_under.text, outlet->config->digest.text))
        outlet->throttled_until = outlet->health.throttled_until;
}

static void leave_throttled(Sender *sender, Outlet *outlet, Millis now)
{
    /* If this is a backup, one job waits for the first route instead, to be its next probe. */
    Job *last = outlet->queue.tail->data;
    Outlet *first = outlet_for(sender, last->config, last->plan.steps[0].route);
    refresh_health(sender, first, now);
    if (first->health.pause == PAUSE_AUTOMATIC && first != outlet) {
        last->step = 0;
        park(sender, last, REASON_ROUTE_PAUSED, 0);
    }
    while (outlet->queue.head)
        park(sender, outlet->queue.head->data, REASON_RATE, outlet->throttled_until);
}

bool outlet_clear(Sender *sender, Outlet *outlet, Millis now)
{
    if (!outlet->queue.length || outlet->faulted)
        return false;
    refresh_health(sender, outlet, now);
    if (sender->failure || outlet_wants_probe(outlet, now))
        return false;
    if (outlet->probing) {
        choose_probe(outlet);
        leave_slow_probe(sender, outlet, now);
    } else if (!outlet_open(outlet)) {
        leave_paused(sender, outlet);
    }
    if (outlet->throttled_until > now + SHORT_WAIT && outlet->queue.length)
        leave_throttled(sender, outlet, now);
    return outlet->queue.length && outlet->throttled_until <= now;
}
