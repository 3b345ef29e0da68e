/*
 * One commit records the verdicts in hand and opens the next attempts. Nothing is sent or printed
 * until it has succeeded.
 */
#include "dispatch/round.h"

#define ASK_AGAIN (SECOND / 10) /* for connections that were not granted */
#define KEEP_ALIVE SECOND       /* of a share of connections, or the right to probe */
#define SOONEST_RENEWAL 10

enum { MOST_SETTLED = 512, HIGHEST_COST_US = 4000 };

Millis lease_renewal_due(const Job *job)
{
    return job_owns(job) ? job->intent->lease_until - job->intent->lease * 2 / 3 : NEVER;
}

static void commit(Round *round)
{
    Db *db = round->ledger->db;
    for (bool again = true; again;) {
        db_begin(db);
        round_record(round);
        again = db_commit_or_retry(db);
        FOR_EACH_ENTRY(round, entry)
            if (again)
                entry->job->intent->revision = STALE_REVISION;
    }
    db_check(db, &round->sender->failure);
}

static void report_entry(Sender *sender, const Entry *entry)
{
    Job *job = entry->job;
    job->attempt = entry->attempt;
    results_add(sender->results, job, entry->state, entry->reason);
    if (job->query_error)
        results_trouble(sender->results, TROUBLE_QUERY, job->query_error->code,
                        "%s; its intents stay pending", job->query_error->message);
    if (entry->attempt && job->outlet->health.pause == PAUSE_AUTOMATIC && !job->outlet->probing)
        outlet_report_pause(sender, job->outlet);
    if (entry->attempt)
        sender->strays_at = MIN(sender->strays_at, clock_steady() + SECOND);
    job->attempt = 0;
}

static void follow_up(Round *round, Entry *entry)
{
    Sender *sender = round->sender;
    Job *job = entry->job;
    job->in_round = false;
    if (entry->slot && entry->result != RESULT_STARTED) {
        entry->slot->state = SLOT_IDLE;
        entry->slot->job = NULL;
    }
    switch (entry->result) {
    case RESULT_STALE:
        results_stale(sender->results, job);
        g_hash_table_remove(sender->jobs, &job->id);
        return;
    case RESULT_RECORDED:
        report_entry(sender, entry);
        g_hash_table_remove(sender->jobs, &job->id);
        return;
    case RESULT_CONTINUED:
        report_entry(sender, entry);
        job->claim++;
        g_ptr_array_add(sender->unplanned, job);
        break;
    case RESULT_REPLAN:
        g_ptr_array_add(sender->unplanned, job);
        break;
    case RESULT_STARTED:
        job->attempt = entry->attempt;
        job->probe = job->outlet->probing;
        slot_send(entry->slot);
        break;
    case RESULT_REQUEUE:
        outlets_place(sender, job);
        break;
    case RESULT_SLEEP:
        job->sleep_until = entry->until;
        g_ptr_array_add(sender->sleeping, job);
        break;
    case RESULT_KEPT:
        if (!job_owns(job) || job->intent->revision > entry->revision + 1)
            job->planned_at = 0;
    }
    sender->renew_at =
        MIN(sender->renew_at, MAX(lease_renewal_due(job), round->now + SOONEST_RENEWAL));
}

/* The ledger took nothing: no attempt may start, and verdicts can only be printed. */
static void abandon(Round *round, const Entry *entry)
{
    if (entry->slot) {
        entry->slot->state = SLOT_IDLE;
        entry->slot->job = NULL;
    }
    if (entry->settling && entry->job->ruling.kind == RULING_FINISH)
        results_unrecorded(round->sender->results, entry->job);
}

static void add_entry(Round *round, Entry entry)
{
    entry.revision = entry.job->intent->revision;
    entry.job->in_round = true;
    g_array_append_val(round->entries, entry);
}

static int by_urgency(const void *a, const void *b)
{
    return job_precedes(((const Entry *)a)->job, ((const Entry *)b)->job) ? -1 : 1;
}

static bool needs_recording(const Sender *sender, const Outlet *outlet, Millis now)
{
    Millis age = ABS(now - outlet->recorded_at);
    if (outlet->faulted || outlet_wants_probe(outlet, now))
        return true;
    if (outlet->probing && (age >= KEEP_ALIVE || (!outlet->queue.length && !outlet->slots->len)))
        return true;
    int64_t wanted = outlet->route->connections ? outlet_links_wanted(sender, outlet) : 0;
    if (wanted == 0)
        return outlet->sharing && outlet->route->connections;
    return !outlet->sharing || age >= (wanted == outlet->permits ? KEEP_ALIVE : ASK_AGAIN);
}

static void gather_renewals(Round *round)
{
    Sender *sender = round->sender;
    sender->renew_at = NEVER;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sender->jobs);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Job *job = value;
        if (job->in_round)
            continue;
        /* A little early, so that leases taken at about the same time share a commit. */
        if (lease_renewal_due(job) <= round->now + job->intent->lease / 20)
            add_entry(round, (Entry){.job = job, .result = RESULT_KEPT});
        else
            sender->renew_at = MIN(sender->renew_at, lease_renewal_due(job));
    }
}

/* Says whether there is anything to record. */
static bool gather(Round *round)
{
    Sender *sender = round->sender;
    bool any = false;
    for (guint i = 0; i < sender->outlets->len; i++) {
        Outlet *outlet = sender->outlets->pdata[i];
        outlet->in_round = needs_recording(sender, outlet, round->now);
        for (guint j = 0; j < outlet->slots->len; j++) {
            Slot *slot = outlet->slots->pdata[j];
            if (slot->state == SLOT_RESERVED)
                add_entry(round, (Entry){.job = slot->job, .slot = slot});
        }
        any |= outlet->in_round;
    }
    g_array_sort(round->entries, by_urgency);
    guint settled = MIN(sender->settling->len, MOST_SETTLED);
    for (guint i = 0; i < settled; i++)
        add_entry(round, (Entry){.job = sender->settling->pdata[i], .settling = true});
    g_ptr_array_remove_range(sender->settling, 0, settled);
    FOR_EACH_ENTRY(round, entry)
        if (entry->job->outlet)
            entry->job->outlet->in_round = true;
    if (sender->renew_at <= round->now)
        gather_renewals(round);
    return any || round->entries->len;
}

bool round_run(Sender *sender, Millis now)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    Round round = {sender, sender->context->ledger, entries, now};
    if (!gather(&round))
        return false;
    int64_t began = g_get_monotonic_time();
    commit(&round);
    sender->round_cost +=
        (MIN(g_get_monotonic_time() - began, HIGHEST_COST_US) - sender->round_cost) / 4;
    for (guint i = 0; i < sender->outlets->len && !sender->settling->len; i++)
        ((Outlet *)sender->outlets->pdata[i])->faulted = false;
    FOR_EACH_ENTRY(&round, entry) {
        if (sender->failure)
            abandon(&round, entry);
        else
            follow_up(&round, entry);
    }
    return true;
}
