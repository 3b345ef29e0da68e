/* Jobs are paired with links, and come back with verdicts. */
#include "dispatch/sending.h"

#define PLAN_TRUSTED SECOND
#define IDLE_LIMIT (5 * SECOND)
#define SHARED_IDLE_LIMIT (SECOND / 2) /* where "connections" makes others wait for it */
#define STALLED (SECOND / 2)
#define CEILING_TRUSTED (5 * SECOND)

void slot_free(Slot *slot)
{
    connection_close(slot->link);
    g_free(slot);
}

static void slot_close(Slot *slot)
{
    g_ptr_array_remove(slot->outlet->slots, slot);
}

static guint busy_count(const Outlet *outlet)
{
    return outlet->slots->len - outlet_count(outlet, SLOT_IDLE);
}

static bool over_permits(const Outlet *outlet, guint links)
{
    return outlet->route->connections && links > outlet->permits;
}

static void close_useless(const Sender *sender, Outlet *outlet, bool crowded)
{
    Millis idle_limit = outlet->route->connections ? SHARED_IDLE_LIMIT : IDLE_LIMIT;
    bool finished = !outlet->queue.length && (crowded || sender->stopping ||
                                              (!sender->input && !g_hash_table_size(sender->jobs)));
    for (guint i = outlet->slots->len; i-- > 0;) {
        Slot *slot = outlet->slots->pdata[i];
        bool outdated = !g_str_equal(slot->settings.text, outlet->route->digest.text);
        bool stale = slot->state == SLOT_IDLE && !outlet->queue.length &&
                     clock_steady() - slot->idle_since > idle_limit;
        /* A link that took long to make must carry something before its turn passes on. */
        bool spent = slot->state == SLOT_IDLE && over_permits(outlet, outlet->slots->len) &&
                     (!outlet->queue.length || clock_steady() - slot->ready_at > SHARED_IDLE_LIMIT);
        if (slot->state != SLOT_SENDING && (finished || outdated || stale || spent))
            slot_close(slot);
    }
}

static Slot *usable_idle_slot(Outlet *outlet)
{
    for (guint i = outlet->slots->len; i-- > 0;) {
        Slot *slot = outlet->slots->pdata[i];
        if (slot->state != SLOT_IDLE)
            continue;
        if (connection_usable(slot->link))
            return slot;
        slot_close(slot);
    }
    return NULL;
}

/* One link goes first, so that a wrong password costs one login. */
static bool may_connect(const Outlet *outlet, Millis now)
{
    guint links = outlet->slots->len;
    return (links == 0 || outlet->proven) && !over_permits(outlet, links + 1) &&
           (now >= outlet->ceiling_until || links < outlet->ceiling);
}

static void open_slot(Sender *sender, Outlet *outlet)
{
    Slot *slot = g_new0(Slot, 1);
    slot->link = connection_open(sender->network, outlet->config, outlet->route, slot);
    slot->outlet = outlet;
    slot->settings = outlet->route->digest;
    slot->busy_since = clock_steady();
    g_ptr_array_add(outlet->slots, slot);
}

/* Takes a job whose plan has changed out of its queue, to wherever it now belongs. */
static void move_on(Sender *sender, Job *job)
{
    if (job->outlet->cursor == &job->link)
        job->outlet->cursor = job->link.next;
    outlet_take(job);
    outlets_place(sender, job);
    sender->unsettled = true;
}

static bool plan_outdated(const Job *job)
{
    return !job->planned_at || clock_steady() - job->planned_at > PLAN_TRUSTED;
}

/* Plans the job again, and in the same look-up the next few that will need it too. */
static bool plan_again(Sender *sender, Job *job)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    for (GList *at = &job->link; at && jobs->len < sender->most_busy && plan_outdated(at->data);
         at = at->next)
        g_ptr_array_add(jobs, at->data);
    bool planned = jobs_plan(sender->context, (Job **)jobs->pdata, jobs->len, &sender->failure);
    for (guint i = 0; planned && i < jobs->len; i++) {
        Job *each = jobs->pdata[i];
        if (each->ruling.kind || !g_str_equal(job_step(each)->route->id, each->outlet->route->id))
            move_on(sender, each);
    }
    return planned;
}

/* Gives the job a fresh plan and a message. If that sends it elsewhere, it leaves the queue. */
static bool make_ready(Sender *sender, Job *job, Millis now)
{
    const Outlet *outlet = job->outlet;
    if (plan_outdated(job) &&
        (!plan_again(sender, job) || job->ruling.kind || job->outlet != outlet))
        return false;
    if (job->message || job_compose(job, sender->context, sender->templates, now))
        return true;
    move_on(sender, job);
    return false;
}

/* By priority; then the route with fewer sends under way, lest a slow one take every slot. */
static Outlet *next_outlet(const Sender *sender)
{
    Outlet *best = NULL;
    for (guint i = 0; i < sender->outlets->len; i++) {
        Outlet *outlet = sender->outlets->pdata[i];
        if (!outlet->cursor)
            continue;
        const Job *job = outlet->cursor->data;
        const Job *rival = best ? best->cursor->data : NULL;
        int64_t lead = rival ? job->intent->priority - rival->intent->priority : 1;
        if (lead == 0)
            lead = (int64_t)busy_count(best) - busy_count(outlet);
        if (lead > 0 || (lead == 0 && job->sequence < rival->sequence))
            best = outlet;
    }
    return best;
}

/* Finds the outlet's next job a link. Says whether that took up one of the free slots. */
static bool pair_next(Sender *sender, Outlet *outlet, Millis now)
{
    Job *job = outlet->cursor->data;
    outlet->cursor = outlet->probing ? NULL : outlet->cursor->next;
    Slot *slot = usable_idle_slot(outlet);
    if (!slot && !outlet->spare && !may_connect(outlet, now)) {
        outlet->cursor = NULL;
        return false;
    }
    if (!make_ready(sender, job, now))
        return false;
    if (slot) {
        outlet_take(job);
        slot->state = SLOT_RESERVED;
        slot->job = job;
    } else if (outlet->spare) {
        outlet->spare--;
        return false;
    } else {
        open_slot(sender, outlet);
    }
    return true;
}

/* Whether the outlet has work, and all its links have been kept waiting by the server. */
static bool stalled(const Outlet *outlet)
{
    for (guint i = 0; i < outlet->slots->len; i++) {
        const Slot *slot = outlet->slots->pdata[i];
        if (slot->state == SLOT_RESERVED ||
            (slot->state != SLOT_IDLE && clock_steady() - slot->busy_since < STALLED))
            return false;
    }
    return busy_count(outlet) > 0;
}

/* When slow routes hold every slot, one more goes to a route that has none. */
static void lend_slot(Sender *sender, Millis now)
{
    for (guint i = 0; i < sender->outlets->len; i++) {
        Outlet *outlet = sender->outlets->pdata[i];
        if (stalled(outlet))
            outlet->cursor = NULL;
        else if (busy_count(outlet))
            return;
    }
    Outlet *outlet = next_outlet(sender);
    if (outlet)
        pair_next(sender, outlet, now);
}

void slots_pair(Sender *sender, Millis now)
{
    sender->paired_at = now;
    guint links = 0;
    for (guint i = 0; i < sender->outlets->len; i++)
        links += ((Outlet *)sender->outlets->pdata[i])->slots->len;

    /* Clearing one outlet may add another, so go by a copy. */
    g_autoptr(GPtrArray) outlets = g_ptr_array_copy(sender->outlets, NULL, NULL);
    g_ptr_array_set_free_func(outlets, NULL);
    guint busy = 0;
    for (guint i = 0; i < outlets->len; i++) {
        Outlet *outlet = outlets->pdata[i];
        bool clear = outlet_clear(sender, outlet, now);
        close_useless(sender, outlet, links > 2 * sender->most_busy);
        bool probe_under_way = outlet->probing && outlet_count(outlet, SLOT_SENDING);
        outlet->cursor = clear && !probe_under_way ? outlet->queue.head : NULL;
        outlet->spare = outlet_count(outlet, SLOT_CONNECTING);
        busy += busy_count(outlet);
    }
    for (Outlet *outlet;
         busy < sender->most_busy && !sender->failure && (outlet = next_outlet(sender));)
        busy += pair_next(sender, outlet, now);
    if (busy == sender->most_busy && !sender->failure)
        lend_slot(sender, now);
}

void slot_send(Slot *slot)
{
    slot->state = SLOT_SENDING;
    slot->busy_since = clock_steady();
    connection_send(slot->link, slot->job->message);
}

/* Jobs that were planned before this verdict must not write to the dead address either. */
static void spare_dead_address(Sender *sender, const Job *refused)
{
    const Address *dead = job_step(refused)->address;
    for (GList *at = refused->outlet->queue.head, *next; dead && at; at = next) {
        Job *job = at->data;
        next = at->next;
        Address *address = (Address *)job_step(job)->address;
        if (!address || !g_str_equal(address->fingerprint.text, dead->fingerprint.text))
            continue;
        address->status = ADDRESS_SUPPRESSED;
        outlet_take(job);
        job_choose_steps(job);
        outlets_place(sender, job);
    }
}

static void end_send(Sender *sender, Slot *slot, const Verdict *verdict)
{
    Job *job = g_steal_pointer(&slot->job);
    job->verdict = *verdict;
    job_rule(job, RULING_FINISH, REASON_NONE, 0);
    outlets_place(sender, job);
    if (verdict->blame == BLAME_DEAD_ADDRESS)
        spare_dead_address(sender, job);
    if (verdict->blame == BLAME_ROUTE) {
        slot->outlet->faulted = true;
        slot->outlet->proven = false;
    }
    slot->state = SLOT_IDLE;
    slot->idle_since = clock_steady();
}

static void fail_to_connect(Sender *sender, Slot *slot, const Verdict *verdict)
{
    Outlet *outlet = slot->outlet;
    slot_close(slot);
    /* Beside links that work, this is the server's limit on connections and no fault. */
    guint working = outlet->slots->len - outlet_count(outlet, SLOT_CONNECTING);
    if (working) {
        outlet->ceiling = working;
        outlet->ceiling_until = db_now(sender->context->ledger->db) + CEILING_TRUSTED;
        return;
    }
    outlet->proven = false;
    Job *job = g_queue_peek_head(&outlet->queue);
    if (!job || !job->message || outlet->faulted)
        return;
    outlet->faulted = true;
    outlet_take(job);
    job->verdict = *verdict;
    job->probe = outlet->probing;
    job_rule(job, RULING_REFUSED, REASON_NONE, 0);
    outlets_place(sender, job);
}

void slot_advance(Sender *sender, const ConnectionEvent *event)
{
    Slot *slot = event->owner;
    switch (event->kind) {
    case CONNECTION_READY:
        slot->state = SLOT_IDLE;
        slot->ready_at = slot->idle_since = clock_steady();
        slot->outlet->proven = true;
        break;
    case CONNECTION_VERDICT:
        if (slot->state == SLOT_SENDING)
            end_send(sender, slot, &event->verdict);
        else
            fail_to_connect(sender, slot, &event->verdict);
    }
    sender->unsettled = true;
}
