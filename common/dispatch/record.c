/*
 * What a round writes. A commit that fails may have happened all the same, so each try starts from
 * the ledger as it is.
 */
#include "dispatch/round.h"

#include "base/text.h"
#include "base/worker.h"
#include "ledger/connections.h"
#include "ledger/pace.h"

/* Another's open attempt counts against a rate until it ends, which after a crash takes a lease. */
#define OPEN_PATIENCE (3 * SECOND)
#define OPEN_RECHECK (SECOND / 10)
#define OPEN_HOLD (10 * SECOND)

enum { MOST_SLEEPING = 256, MOST_LINES = 4096 };

static void conclude(Entry *entry, Result result)
{
    entry->result = result;
    entry->state = entry->job->intent->state;
    entry->reason = entry->job->intent->reason;
}

/* Whether the job may still change its intent. If not, an earlier try may be the reason. */
static bool still_held(Entry *entry)
{
    if (intent_holds(entry->job->intent, entry->job->claim))
        return true;
    if (entry->result != RESULT_RECORDED && entry->result != RESULT_CONTINUED)
        entry->result = RESULT_STALE;
    return false;
}

static void record_verdict(Round *round, Entry *entry)
{
    Job *job = entry->job;
    Intent *intent = job->intent;
    if (job->ruling.kind == RULING_FINISH) {
        entry->attempt = job->attempt;
    } else if (still_held(entry)) {
        intent_begin(intent, job_attempt(job), round->now);
        entry->attempt = intent->attempt_count;
    } else {
        return;
    }
    if (intent_finish(intent, entry->attempt, &job->verdict, round->now))
        health_observe(&job->outlet->health, &job_step(job)->route->digest, job->id, &job->verdict,
                       job->probe, round->now);
    else if (entry->result != RESULT_STALE)
        return;
    conclude(entry, RESULT_RECORDED);

    /* notify-claim may be gone by now, so the next route is tried from here. */
    bool backup = intent->held_for && plan_has_backup(&job->plan, job->step);
    if (intent->state == STATE_PENDING && (intent->reason == REASON_NEXT_STEP || backup) &&
        intent->claim == job->claim && !round->sender->stopping) {
        intent->next_at = round->now;
        intent_claim(intent, intent->lease, round->now);
        entry->result = RESULT_CONTINUED;
    }
}

static void record_ruling(Round *round, Entry *entry)
{
    const Ruling *ruling = &entry->job->ruling;
    Intent *intent = entry->job->intent;
    if (!still_held(entry))
        return;
    if (ruling->kind == RULING_RETURN)
        intent_hand_back(intent, round->now);
    else if (ruling->kind == RULING_CLOSE)
        intent_close(intent, ruling->reason, ruling->defect, ruling->note, round->now);
    else
        intent_hold(intent, ruling->reason, ruling->until, round->now);
    conclude(entry, RESULT_RECORDED);
}

static void record_parking(Round *round, Entry *entry)
{
    Job *job = entry->job;
    Outlet *outlet = job->outlet;
    Health *health = &outlet->health;
    if (!still_held(entry))
        return;
    if (job->ruling.reason == REASON_ROUTE_PAUSED && outlet_open(outlet)) {
        entry->result = RESULT_REPLAN;
        return;
    }
    if (job->ruling.reason == REASON_RATE) {
        health->throttled_until = job->ruling.until;
        health->pace_us = job->ruling.until - round->now <= SHORT_WAIT ? outlet->pace_us : 0;
        *health->feeder = '\0';
    }
    intent_hold_for_route(job->intent, job->ruling.reason, outlet->route->id, round->now);
    conclude(entry, RESULT_RECORDED);
}

typedef struct {
    Millis first;
    int64_t held;
} Line;

/* Many intents for one address are held a window apart, so that they do not all wake to no end. */
static Millis place_in_line(Sender *sender, const Digest *address, Millis first, Rate rate)
{
    if (g_hash_table_size(sender->lines) >= MOST_LINES)
        g_hash_table_remove_all(sender->lines);
    Line *line = g_hash_table_lookup(sender->lines, address->text);
    if (!line || ABS(first - line->first) >= rate.window) {
        line = g_new(Line, 1);
        *line = (Line){first, 0};
        g_hash_table_insert(sender->lines, g_strdup(address->text), line);
    }
    Millis until = first + line->held++ / rate.count * rate.window;
    return MIN(until, NEVER);
}

/* Whether the recipient may have another message now; if not, the job sleeps or is held. */
static bool pass_recipient_rate(Round *round, Entry *entry, const Digest *address)
{
    Job *job = entry->job;
    Allowance allowance = pace_allow(round->ledger->db, job->outlet->route, address, 1, round->now);
    if (allowance.granted)
        return true;
    if (allowance.unsure)
        pace_end_orphans(round->ledger->db, job->outlet->route, round->now);
    entry->until = allowance.unsure ? round->now + OPEN_RECHECK : allowance.next_at;
    entry->result = RESULT_SLEEP;
    bool brief = entry->until - round->now <= SHORT_WAIT;
    bool stuck = allowance.unsure && !outlet_count(job->outlet, SLOT_SENDING) &&
                 round->now - MAX(job->intent->claimed_at, job->outlet->started_at) > OPEN_PATIENCE;
    if (brief && !stuck && round->sender->sleeping->len < MOST_SLEEPING)
        return false;
    Millis first = brief ? round->now + OPEN_HOLD : entry->until;
    intent_hold(job->intent, REASON_PER_RECIPIENT,
                place_in_line(round->sender, address, first, allowance.binding), round->now);
    conclude(entry, RESULT_RECORDED);
    return false;
}

static Digest recipient_digest(const Round *round, const Job *job)
{
    const Address *address = job_step(job)->address;
    const IntentKey *key = &job->intent->key;
    return address ? KEY_DIGEST(round->sender->context->key, "pace", address->folded)
                   : KEY_DIGEST(round->sender->context->key, "pace", key->tenant, key->recipient);
}

/* Whether an earlier try's commit, though it seemed to fail, opened this job's attempt. */
static bool opened_already(const Entry *entry)
{
    const Attempt *open = intent_open_attempt(entry->job->intent);
    return entry->result == RESULT_STARTED && open && open->n == entry->attempt &&
           g_str_equal(open->worker, worker_self());
}

/* Says whether it used one of the sends that the route can take. */
static bool record_start(Round *round, Entry *entry, bool room)
{
    Job *job = entry->job;
    Intent *intent = job->intent;
    const Route *route = job->outlet->route;
    if (opened_already(entry) || !still_held(entry))
        return false;
    /* Waiting for the lock may have outlasted the intent. */
    bool outdated = intent->revision != entry->revision || round->now >= intent->deadline;
    if (outdated || !room || stop_requested()) {
        entry->result = outdated ? RESULT_REPLAN : RESULT_REQUEUE;
        return false;
    }
    Digest address = route->per_recipient.count ? recipient_digest(round, job) : (Digest){0};
    if (route->per_recipient.count && !pass_recipient_rate(round, entry, &address))
        return false;

    Attempt *attempt = job_attempt(job);
    attempt->paced = route->rate.count || route->per_recipient.count;
    intent_begin(intent, attempt, round->now);
    pace_begin(round->ledger->db, route, NULL, job->id, attempt->n);
    pace_begin(round->ledger->db, route, &address, job->id, attempt->n);
    entry->attempt = attempt->n;
    entry->result = RESULT_STARTED;
    job->outlet->started_at = round->now;
    return true;
}

static void record_starts(Round *round, Outlet *outlet)
{
    int64_t wanted = outlet_count(outlet, SLOT_RESERVED);
    Allowance allowance = {.granted = wanted};
    if (!outlet_open(outlet))
        allowance.granted =
            outlet->probing && !outlet_count(outlet, SLOT_SENDING) ? MIN(wanted, 1) : 0;
    if (allowance.granted && outlet->route->rate.count)
        allowance =
            pace_allow(round->ledger->db, outlet->route, NULL, allowance.granted, round->now);
    FOR_EACH_ENTRY(round, entry)
        if (entry->slot && entry->slot->outlet == outlet)
            allowance.granted -= record_start(round, entry, allowance.granted > 0);
    if (allowance.unsure)
        pace_end_orphans(round->ledger->db, outlet->route, round->now);
    if (allowance.next_at && allowance.granted == 0) {
        Millis pace_us = allowance.binding.window * 1000 / allowance.binding.count;
        outlet->throttled_until = allowance.next_at;
        outlet->pace_us = pace_us <= SHORT_WAIT * 1000 ? MAX(pace_us, 1) : 0;
        if (!outlet->started_at)
            outlet->started_at = round->now;
        if (allowance.unsure && !outlet_count(outlet, SLOT_SENDING) &&
            round->now - outlet->started_at > OPEN_PATIENCE)
            outlet->throttled_until = MAX(allowance.next_at, round->now + OPEN_HOLD);
    }
}

static void record_secret_fault(Round *round, Outlet *outlet)
{
    Verdict verdict = {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ROUTE};
    text_copy(verdict.reply, sizeof verdict.reply, outlet->route->unusable_because);
    bool probe = health_take_probe(&outlet->health, worker_self(), round->now);
    health_observe(&outlet->health, &outlet->route->digest, 0, &verdict, probe, round->now);
}

static void record_probe(Round *round, Outlet *outlet)
{
    bool has_work = outlet->queue.length || outlet_count(outlet, SLOT_RESERVED) ||
                    outlet_count(outlet, SLOT_SENDING);
    if (!has_work && g_str_equal(outlet->health.prober, worker_self()))
        health_drop_probe(&outlet->health, round->now);
    if (!outlet->probing)
        outlet->probing_since = round->now;
    outlet->probing = has_work && !outlet->route->unusable_because && !outlet_open(outlet) &&
                      health_take_probe(&outlet->health, worker_self(), round->now);
}

/* A healthy route without limits is only read, so that senders do not queue for its row. */
static bool route_will_change(const Round *round, const Outlet *outlet)
{
    const Route *route = outlet->route;
    const Health *health = &outlet->health;
    if (route->rate.count || route->per_recipient.count || route->connections || outlet->faulted ||
        health->pause || health->lost || health->refused)
        return true;
    FOR_EACH_ENTRY(round, entry)
        if (entry->settling && entry->job->outlet == outlet &&
            (entry->job->ruling.kind != RULING_FINISH ||
             entry->job->verdict.outcome != OUTCOME_ACCEPTED))
            return true;
    return false;
}

/* Says whether the route has reopened. */
static bool record_outlet(Round *round, Outlet *outlet)
{
    Db *db = round->ledger->db;
    const Route *route = outlet->route;
    bool locked = route_will_change(round, outlet);
    if (!locked)
        outlet->health = ledger_read_route(round->ledger, route->id);
    locked = locked || route_will_change(round, outlet);
    if (locked)
        outlet->health = ledger_lock_route(round->ledger, route->id);
    outlet->health_at = outlet->recorded_at = round->now;
    bool was_paused = outlet->health.pause;

    if (route->unusable_because && outlet->faulted)
        record_secret_fault(round, outlet);
    FOR_EACH_ENTRY(round, entry) {
        if (!entry->settling || entry->job->outlet != outlet)
            continue;
        if (entry->job->ruling.kind == RULING_PARK)
            record_parking(round, entry);
        else
            record_verdict(round, entry);
        const Digest *digest = &entry->job->config->digest;
        if (entry->job->intent->held_for &&
            !g_str_equal(outlet->health.held_under.text, digest->text)) {
            outlet->health.held_under = *digest;
            outlet->health.held_changed_at = round->now;
        }
    }
    record_probe(round, outlet);
    record_starts(round, outlet);
    if (route->connections) {
        outlet->permits = connections_share(db, route, outlet->slots->len,
                                            outlet_links_wanted(round->sender, outlet), round->now);
        outlet->sharing = outlet_links_wanted(round->sender, outlet) > 0;
    }
    if (route->rate.count || route->per_recipient.count)
        pace_forget(db, round->now);
    if (locked)
        ledger_save_route(round->ledger, route->id, &outlet->health);
    return was_paused && !outlet->health.pause;
}

static void lock_intents(Round *round)
{
    g_autoptr(GPtrArray) known = g_ptr_array_sized_new(round->entries->len);
    FOR_EACH_ENTRY(round, entry)
        g_ptr_array_add(known, entry->job->intent);
    g_autoptr(GPtrArray) changed =
        ledger_relock(round->ledger, (Intent **)known->pdata, known->len);
    while (changed->len) {
        Intent *intent = g_ptr_array_steal_index_fast(changed, 0);
        Job *job = g_hash_table_lookup(round->sender->jobs, &intent->id);
        intent_free(job->intent);
        job->intent = intent;
    }
}

void round_record(Round *round)
{
    lock_intents(round);
    round->now = db_now(round->ledger->db);
    if (db_failed(round->ledger->db))
        return;
    FOR_EACH_ENTRY(round, entry) {
        Job *job = entry->job;
        if (job->event && job->ruling.kind != RULING_RETURN)
            job->intent->deadline = plan_deadline(job->event, job->intent);
        if (entry->settling && !job->outlet)
            record_ruling(round, entry);
    }
    bool reopened = false;
    for (guint i = 0; i < round->sender->outlets->len; i++)
        if (((Outlet *)round->sender->outlets->pdata[i])->in_round)
            reopened |= record_outlet(round, round->sender->outlets->pdata[i]);
    if (reopened)
        ledger_reconsider_held(round->ledger);
    FOR_EACH_ENTRY(round, entry) {
        Intent *intent = entry->job->intent;
        bool owned = entry->result == RESULT_STARTED || job_owns(entry->job);
        if (owned && intent->lease_until - intent->lease * 3 / 4 <= round->now)
            intent_renew(intent, round->now);
        ledger_save(round->ledger, intent);
    }
}
