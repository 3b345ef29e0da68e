/* Each route's queue of jobs, which it pairs with its connections. No route waits for another. */
#include "send/pool.h"

#include "base/text.h"
#include "send/grant.h"

#define PLAN_TRUSTED SECOND
#define PROBE_PATIENCE SECOND /* then jobs that have a backup stop waiting for the probe */
#define RECENTLY (SECOND / 2)
#define SLOW_ENDPOINT (SECOND / 2)
#define ENDPOINT_HOLD (10 * SECOND)

enum { MOST_DELAYED = 256, LATENCY_SAMPLES = 32, MOST_BURST = 256 };

struct RouteQueue {
    Pool *pool;
    const Route *route; /* the pool's */
    bool listed;        /* among the changed */
    bool slow;          /* a customer's endpoint that keeps its jobs waiting */

    GQueue jobs;         /* by priority, then by turn */
    GQueue probes;       /* jobs for a pause that is due a probe */
    GHashTable *tenants; /* "EVENT TENANT" -> the turn of its last job */
    int64_t turn;        /* of the last job to leave */
    guint readying;      /* jobs that left the head to have their messages made */
    const Job *probe;    /* the one that is under way */
    Millis probing_since;
    bool gathering;   /* a better probe may still be with the preparers */
    Millis closed_at; /* plans from before this did not know of its pause */

    Millis resume_at;  /* when its rate allows the next send */
    Millis fastest[2]; /* of the latest sends, and of those before */
    guint samples;
};

typedef struct {
    Job *job;
    Millis until;
} Delayed;

struct Routes {
    Pools pools;
    GHashTable *queues;   /* route id -> RouteQueue */
    GPtrArray *changed;   /* the queues that routes_assign should look at */
    GPtrArray *throttled; /* and those that it should at their resume_at */
    GArray *delayed;      /* of Delayed: jobs that wait a moment for their recipient's limits */
    GHashTable *dead;     /* fingerprint -> when its suppression was recorded, or NEVER */
    guint sending;
};

static void queue_free(void *data)
{
    RouteQueue *queue = data;
    pool_free(queue->pool);
    g_hash_table_unref(queue->tenants);
    g_free(queue);
}

Routes *routes_new(const Key *key, guint most_busy)
{
    Routes *routes = g_new0(Routes, 1);
    pools_init(&routes->pools, network_new(grant_source(key)), most_busy);
    routes->queues = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, queue_free);
    routes->changed = g_ptr_array_new();
    routes->throttled = g_ptr_array_new();
    routes->delayed = g_array_new(false, false, sizeof(Delayed));
    routes->dead = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return routes;
}

void routes_free(Routes *routes)
{
    g_hash_table_unref(routes->queues);
    g_hash_table_unref(routes->dead);
    g_ptr_array_unref(routes->changed);
    g_ptr_array_unref(routes->throttled);
    g_array_unref(routes->delayed);
    pools_clear(&routes->pools);
    g_free(routes);
}

guint routes_sending(const Routes *routes)
{
    return routes->sending;
}

bool routes_idle(const Routes *routes)
{
    return g_hash_table_size(routes->queues) == 0;
}

static void touch(Routes *routes, RouteQueue *queue)
{
    if (!queue->listed)
        g_ptr_array_add(routes->changed, queue);
    queue->listed = true;
}

/* The queue follows the settings of the last job to come. */
static RouteQueue *queue_for(Routes *routes, const Preparation *work)
{
    const Route *route = work->change.route;
    RouteQueue *queue = g_hash_table_lookup(routes->queues, route->id);
    if (!queue) {
        queue = g_new0(RouteQueue, 1);
        queue->tenants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        queue->pool = pool_new(&routes->pools, queue, work->config, route);
        g_hash_table_insert(routes->queues, g_strdup(route->id), queue);
    } else if (queue->route != route) {
        if (!g_str_equal(queue->route->digest.text, route->digest.text))
            queue->resume_at = 0;
        pool_follow(queue->pool, work->config, route);
    }
    queue->route = route;
    return queue;
}

/* Each event and tenant has one job in each turn, so a newcomer goes near the front. */
static int64_t take_turn(RouteQueue *queue, const Job *job)
{
    char *name = g_strconcat(job->work.event->name, " ", job->tenant, NULL);
    int64_t *last = g_hash_table_lookup(queue->tenants, name);
    if (last)
        g_free(name);
    else
        g_hash_table_insert(queue->tenants, name, last = g_new0(int64_t, 1));
    return *last = MAX(*last, queue->turn) + 1;
}

static bool precedes(const Job *a, const Job *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->turn != b->turn ? a->turn < b->turn : a->id < b->id;
}

static void enqueue(RouteQueue *queue, Job *job)
{
    GQueue *jobs = &queue->jobs;
    if (job->turn <= queue->turn + 1) {
        GList *after = jobs->head;
        while (after && !precedes(job, after->data))
            after = after->next;
        g_queue_insert_before_link(jobs, after, &job->link);
    } else {
        GList *before = jobs->tail;
        while (before && precedes(job, before->data))
            before = before->prev;
        g_queue_insert_after_link(jobs, before, &job->link);
    }
}

static void hold_for_rate(Sender *sender, const RouteQueue *queue, Job *job, Millis until)
{
    Change *change = &job->work.change;
    change->kind = CHANGE_HOLD;
    change->hold = (Hold){REASON_RATE, g_strdup(queue->route->id), g_strdup(queue->route->id),
                          until, change->hold.basis};
    job_enter(sender, job, JOB_RECORDING);
}

void routes_add(Sender *sender, Job *job)
{
    Routes *routes = sender->routes;
    Change *change = &job->work.change;
    RouteQueue *queue = queue_for(routes, &job->work);
    if (job->turn && queue->readying && change->answer.kind == ANSWER_STALE)
        queue->readying--;
    if (job->work.begun_at <= queue->closed_at) {
        job_replan(sender, job);
        return;
    }
    if (!job->turn)
        job->turn = take_turn(queue, job);
    if (queue->slow && !stream_set_aside(job) &&
        queue->jobs.length + queue->probes.length > ENDPOINT_SHARE) {
        hold_for_rate(sender, queue, job, clock_wall() + ENDPOINT_HOLD);
        return;
    }
    if (change->answer.kind == ANSWER_DELAYED)
        g_array_append_vals(routes->delayed, &(Delayed){job, clock_steady() + change->answer.wait},
                            1);
    else if (change->probe)
        g_queue_push_tail_link(&queue->probes, &job->link);
    else
        enqueue(queue, job);
    change->answer.kind = ANSWER_STALE;
    touch(routes, queue);
}

static void move_all(Sender *sender, GQueue *jobs, void (*move)(Sender *, Job *))
{
    while (jobs->length)
        move(sender, g_queue_pop_head_link(jobs)->data);
}

/* Other senders have all the connections that there are, so this one adds nothing. */
static void decline(Sender *sender, Job *job)
{
    stream_limit(job->stream, FEED_DECLINED, 0);
    job_hand_back(sender, job);
}

static bool probe_due(const RouteQueue *queue)
{
    return queue->probes.length && !queue->probe && !queue->gathering;
}

/* Those that have been tried least are the least likely to be at fault; and of them the newest. */
static GList *best_probe(const RouteQueue *queue)
{
    GList *best = queue->probes.head;
    for (GList *at = best; at; at = at->next) {
        const Intent *intent = ((Job *)at->data)->work.change.intent;
        const Intent *rival = ((Job *)best->data)->work.change.intent;
        if (intent->attempt_count < rival->attempt_count ||
            (intent->attempt_count == rival->attempt_count && intent->id > rival->id))
            best = at;
    }
    return best;
}

static Job *take_next(RouteQueue *queue)
{
    bool probing = probe_due(queue);
    GList *link = probing ? best_probe(queue) : queue->jobs.head;
    if (link)
        g_queue_unlink(probing ? &queue->probes : &queue->jobs, link);
    return link ? link->data : NULL;
}

/* Whether its queries are recent, and came after the news that its address is dead. */
static bool plan_current(const Routes *routes, const Preparation *work)
{
    const Address *address = preparation_step(work)->address;
    const Millis *dead = address && g_hash_table_size(routes->dead)
                             ? g_hash_table_lookup(routes->dead, address->fingerprint.text)
                             : NULL;
    return clock_steady() - work->planned_at <= PLAN_TRUSTED && (!dead || work->begun_at > *dead);
}

/* One job for each recipient may wait here for its limits. Any more wait in the ledger. */
static void weigh_recipient(const Routes *routes, const RouteQueue *queue, Change *change)
{
    change->may_delay = routes->delayed->len < MOST_DELAYED;
    for (guint i = 0; i < routes->delayed->len; i++)
        change->may_delay &=
            g_strcmp0(g_array_index(routes->delayed, Delayed, i).job->work.change.recipient_scope,
                      change->recipient_scope) != 0;
    change->behind_own = false;
    for (guint i = 0; i < pool_slots(queue->pool)->len; i++)
        change->behind_own |=
            g_strcmp0(((Slot *)pool_slots(queue->pool)->pdata[i])->recipient_scope,
                      change->recipient_scope) == 0;
}

static void start(Sender *sender, Slot *slot, Job *job)
{
    RouteQueue *queue = slot->queue;
    Change *change = &job->work.change;
    if (change->recipient_scope)
        weigh_recipient(sender->routes, queue, change);
    change->fastest = queue->samples < LATENCY_SAMPLES ? queue->fastest[0]
                                                       : MIN(queue->fastest[0], queue->fastest[1]);
    change->may_yield = !sender->fed;
    if (change->probe) {
        queue->probe = job;
        queue->probing_since = queue->probing_since ? queue->probing_since : clock_steady();
    }
    queue->turn = MAX(queue->turn, job->turn);
    slot_take(slot, job);
    job_enter(sender, job, JOB_OPENING);
}

static void refuse(Sender *sender, RouteQueue *queue, const Verdict *verdict)
{
    queue->gathering = false; /* any probe will do to put this on record */
    Job *job = take_next(queue);
    if (job && !g_str_equal(job->work.change.route->digest.text, queue->route->digest.text))
        job_replan(sender, g_steal_pointer(&job));
    pool_set_faulted(queue->pool, job != NULL);
    if (!job)
        return;
    job->faulted = true;
    job->work.change.kind = CHANGE_REFUSED;
    job->work.change.verdict = *verdict;
    job_enter(sender, job, JOB_RECORDING);
}

static void refuse_unusable(Sender *sender, RouteQueue *queue)
{
    const Route *route = queue->route;
    Verdict verdict = {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ROUTE};
    text_copy(verdict.reply, sizeof verdict.reply, route->unusable_because);
    results_trouble(sender->results, route->id, EX_CONFIG, "route %s cannot be used: %s", route->id,
                    route->unusable_because);
    refuse(sender, queue, &verdict);
}

static guint startable(const RouteQueue *queue)
{
    return queue->jobs.length + probe_due(queue);
}

static void pair_jobs(Sender *sender, RouteQueue *queue)
{
    Routes *routes = sender->routes;
    for (Slot *slot; startable(queue) && (slot = pool_idle_slot(queue->pool, probe_due(queue))) &&
                     (!queue->readying || pool_count_idle(queue->pool) > queue->readying);) {
        Job *job = take_next(queue);
        bool current = plan_current(routes, &job->work) &&
                       g_str_equal(job->work.change.route->digest.text, slot->settings.text);
        if (current && job->work.message) {
            start(sender, slot, job);
            continue;
        }
        if (!current)
            preparation_reset(&job->work);
        job->work.compose = true;
        queue->readying++;
        job_enter(sender, job, JOB_PREPARING);
    }
    pool_grow(queue->pool, startable(queue), queue->probes.length > 0);
}

/* Behind a rate, what is beyond a stream's stock waits in the ledger, and says why. */
static void hold_overflow(Sender *sender, RouteQueue *queue)
{
    for (Job *job; (job = g_queue_peek_tail(&queue->jobs)) &&
                   job->work.change.intent->reason != REASON_RATE &&
                   stream_overflows(job->stream, queue->jobs.length);) {
        g_queue_pop_tail_link(&queue->jobs);
        hold_for_rate(sender, queue, job, 0);
    }
}

static void assign(Sender *sender, RouteQueue *queue)
{
    Routes *routes = sender->routes;
    if (sender->stopping) {
        move_all(sender, &queue->jobs, job_hand_back);
        move_all(sender, &queue->probes, job_hand_back);
    }
    queue->gathering =
        queue->probes.length && !preparers_idle(sender->preparers) &&
        (!queue->probing_since || clock_steady() - queue->probing_since < PROBE_PATIENCE / 2);
    hold_overflow(sender, queue);
    if (!pool_faulted(queue->pool) && queue->route->unusable_because && startable(queue))
        refuse_unusable(sender, queue);
    if (!pool_faulted(queue->pool) && queue->resume_at <= clock_steady())
        pair_jobs(sender, queue);
    /* Idle connections give way when descriptors run short, and at the end. */
    bool over = sender->stopping || (!sender->fed && !g_hash_table_size(sender->jobs));
    bool waiting = queue->jobs.length || queue->probes.length || queue->readying;
    if (!waiting && (over || routes->pools.slots > routes->pools.most_slots / 2))
        pool_trim(queue->pool, true);
    pool_ask(queue->pool, startable(queue) + queue->readying, waiting);
}

Millis routes_assign(Sender *sender)
{
    Routes *routes = sender->routes;
    Millis now = clock_steady();
    Millis next = NEVER;
    for (guint i = routes->delayed->len; i-- > 0;) {
        Delayed delayed = g_array_index(routes->delayed, Delayed, i);
        if (delayed.until > now && !sender->stopping) {
            next = MIN(next, delayed.until);
            continue;
        }
        g_array_remove_index_fast(routes->delayed, i);
        routes_add(sender, delayed.job);
    }
    for (guint i = routes->throttled->len; i-- > 0;) {
        RouteQueue *queue = routes->throttled->pdata[i];
        if (queue->resume_at <= now)
            touch(routes, g_ptr_array_remove_index_fast(routes->throttled, i));
        else
            next = MIN(next, queue->resume_at);
    }
    for (guint i = 0; i < routes->changed->len; i++) {
        RouteQueue *queue = routes->changed->pdata[i];
        assign(sender, queue);
        queue->listed = false;
    }
    g_ptr_array_set_size(routes->changed, 0);
    return next;
}

/* Not where a limit or a pause may well refuse the attempt: a server counts envelopes. */
void routes_announce(const Job *job)
{
    const Route *route = job->slot->queue->route;
    if (!route->rate.count && !route->budget.count && !job->slot->recipient_scope &&
        job != job->slot->queue->probe)
        connection_announce(job->slot->connection, job->work.message);
}

void routes_send(Sender *sender, Job *job)
{
    sender->routes->sending++;
    job->work.change.sent_at = clock_steady();
    connection_send(job->slot->connection, job->work.message);
}

static void note_dead(Routes *routes, const Job *job, Millis recorded_at)
{
    const Address *address = preparation_step(&job->work)->address;
    if (address && job->work.change.verdict.blame == BLAME_DEAD_ADDRESS)
        g_hash_table_insert(routes->dead, g_strdup(address->fingerprint.text),
                            g_memdup2(&recorded_at, sizeof recorded_at));
}

static void take_verdict(Sender *sender, Slot *slot, const Verdict *verdict)
{
    RouteQueue *queue = slot->queue;
    Job *job = slot->job;
    Change *change = &job->work.change;
    change->kind = CHANGE_FINISH;
    change->verdict = *verdict;
    change->answered_at = clock_steady();
    Millis took = change->answered_at - change->sent_at;
    if (queue->samples++ % LATENCY_SAMPLES == 0) {
        queue->fastest[1] = queue->samples > 1 ? queue->fastest[0] : took;
        queue->fastest[0] = took;
    }
    queue->fastest[0] = MIN(queue->fastest[0], took);
    job->faulted = verdict->blame == BLAME_ROUTE;
    if (job->faulted)
        pool_set_faulted(queue->pool, true);
    else
        slot_works(slot);
    sender->routes->sending--;
    note_dead(sender->routes, job, NEVER);
    slot_release(slot);
    g_clear_pointer(&job->work.message, message_free);
    job_enter(sender, job, JOB_RECORDING);
}

void routes_wait(Sender *sender, struct pollfd *others, size_t count, int64_t micros)
{
    Routes *routes = sender->routes;
    network_wait(routes->pools.network, others, count, micros);
    for (ConnectionEvent event; network_next(routes->pools.network, &event);) {
        Slot *slot = event.owner;
        RouteQueue *queue = slot->queue;
        touch(routes, queue);
        if (event.kind == CONNECTION_READY)
            slot_works(slot);
        else if (slot->job)
            take_verdict(sender, slot, &event.verdict);
        else if (!slot_refused(slot) && !pool_faulted(queue->pool))
            refuse(sender, queue, &event.verdict);
    }
}

static void replan_event(Sender *sender, RouteQueue *queue, const char *event)
{
    for (GList *at = queue->jobs.head, *next; at; at = next) {
        Job *job = at->data;
        next = at->next;
        if (!event || g_str_equal(job->work.event->name, event)) {
            g_queue_unlink(&queue->jobs, at);
            job_replan(sender, job);
        }
    }
}

void routes_answered(Sender *sender, Job *job)
{
    Routes *routes = sender->routes;
    const Change *change = &job->work.change;
    const Answer *answer = &change->answer;
    RouteQueue *queue = g_hash_table_lookup(routes->queues, change->route->id);
    if (!queue || change->kind == CHANGE_HOLD || answer->kind == ANSWER_OPENED)
        return;
    touch(routes, queue);
    if (job->slot) {
        connection_withdraw(job->slot->connection);
        slot_release(job->slot);
    }
    note_dead(routes, job, clock_steady());
    if (answer->kind == ANSWER_THROTTLED) {
        if (!g_ptr_array_find(routes->throttled, queue, NULL))
            g_ptr_array_add(routes->throttled, queue);
        queue->resume_at = clock_steady() + answer->wait;
    }
    bool fault = job->faulted;
    job->faulted = false;
    if (fault && pool_faulted(queue->pool))
        pool_set_faulted(queue->pool, false);
    if (answer->kind == ANSWER_CROWDED) {
        stream_limit(job->stream, FEED_DECLINED, 0);
        move_all(sender, &queue->jobs, decline);
    } else if (answer->closed) {
        queue->closed_at = clock_steady();
        replan_event(sender, queue, fault ? NULL : job->work.event->name);
    }
    if (queue->probe == job)
        queue->probe = NULL;
    if (change->probe && change->kind != CHANGE_OPEN) {
        queue->probing_since = 0;
        move_all(sender, &queue->probes, job_replan);
    }
}

static void leave_slow_probe(Sender *sender, RouteQueue *queue, Millis now)
{
    if (!queue->probes.length && !queue->probe)
        queue->probing_since = 0;
    else if (!queue->probing_since)
        queue->probing_since = now;
    if (now - queue->probing_since < PROBE_PATIENCE)
        return;
    GList *kept = queue->probe ? NULL : best_probe(queue);
    for (GList *at = queue->probes.head, *next; at; at = next) {
        Job *job = at->data;
        next = at->next;
        if (at == kept || !job->work.change.has_backup)
            continue;
        g_queue_unlink(&queue->probes, at);
        preparation_reset(&job->work);
        job->work.avoid = g_strdup(queue->route->id);
        job_enter(sender, job, JOB_PREPARING);
    }
}

/* Tells the streams in the queue when it is the route, and not this sender, that can do no more. */
static void pass_on_limit(Sender *sender, RouteQueue *queue, Millis now)
{
    const Route *route = queue->route;
    bool throttled = queue->resume_at && now < queue->resume_at + RECENTLY;
    bool limited = throttled || pool_limited(queue->pool);
    int64_t burst = throttled ? MOST_BURST : 0;
    for (int i = 0; throttled && i < route->rate.count; i++)
        burst = MIN(burst, route->rate.each[i].count);
    for (GList *at = queue->jobs.head; at && limited; at = at->next)
        stream_limit(((Job *)at->data)->stream, throttled ? FEED_HOLDING : FEED_LIMITED, burst);

    if (pool_starved(queue->pool)) {
        move_all(sender, &queue->jobs, decline);
        move_all(sender, &queue->probes, decline);
    }
}

static void set_aside(void *job, void *unused G_GNUC_UNUSED)
{
    stream_set_aside(job);
}

/* Endpoints share their event's stream, so the jobs of a slow one must not be taken for enough. */
static void watch_endpoint(RouteQueue *queue, Millis now)
{
    const Job *next = g_queue_peek_head(queue->probes.length ? &queue->probes : &queue->jobs);
    queue->slow = next && (queue->slow || now - next->work.planned_at > SLOW_ENDPOINT);
    for (guint i = 0; i < pool_slots(queue->pool)->len; i++) {
        Job *job = ((Slot *)pool_slots(queue->pool)->pdata[i])->job;
        if (job && job->state == JOB_SENDING && now - job->work.change.sent_at > SLOW_ENDPOINT) {
            queue->slow = true;
            stream_set_aside(job);
        }
    }
    if (queue->slow) {
        g_queue_foreach(&queue->jobs, set_aside, NULL);
        g_queue_foreach(&queue->probes, set_aside, NULL);
    }
}

static gboolean forgotten(void *fingerprint G_GNUC_UNUSED, void *at, void *now)
{
    return *(Millis *)now - *(Millis *)at > MINUTE;
}

void routes_tick(Sender *sender)
{
    Routes *routes = sender->routes;
    Millis now = clock_steady();
    g_hash_table_foreach_remove(routes->dead, forgotten, &now);
    GHashTableIter each;
    g_hash_table_iter_init(&each, routes->queues);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        RouteQueue *queue = value;
        bool waiting = queue->jobs.length || queue->probes.length;
        if (!waiting && pool_unused(queue->pool) && !queue->listed && !queue->probe &&
            (now - queue->closed_at > PLAN_TRUSTED || !g_hash_table_size(sender->jobs))) {
            g_ptr_array_remove_fast(routes->throttled, queue);
            g_hash_table_iter_remove(&each);
            continue;
        }
        queue->readying = 0; /* those may have gone elsewhere, or be slow */
        if (!waiting || g_hash_table_size(queue->tenants) > 4 * queue->jobs.length + 64)
            g_hash_table_remove_all(queue->tenants);
        pool_trim(queue->pool, false);
        leave_slow_probe(sender, queue, now);
        if (queue->route->base)
            watch_endpoint(queue, now);
        else
            pass_on_limit(sender, queue, now);
        touch(routes, queue);
    }
}

bool routes_have_presences(const Routes *routes)
{
    return routes->pools.untold->len > 0;
}

void routes_take_presences(Routes *routes, GPtrArray *presences)
{
    g_ptr_array_extend(presences, routes->pools.untold, NULL, NULL);
    g_ptr_array_set_size(routes->pools.untold, 0);
}

void routes_presences_recorded(Routes *routes, const GPtrArray *presences)
{
    for (guint i = 0; i < presences->len; i++)
        touch(routes, presence_recorded(presences->pdata[i]));
}
