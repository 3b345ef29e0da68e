/* What claims, attempts, evidence and operators' decisions do to an intent. */
#include "base/text.h"
#include "policy/plan.h"

static void change_state(Intent *intent, State state, Reason reason, Millis now)
{
    intent->state = state;
    intent->reason = reason;
    intent->troubled = state == STATE_FAILED || state == STATE_EXPIRED;
    intent->cancelling = intent->cancelling && state == STATE_REVIEW;
    intent->changed_at = now;
    intent->changed = true;
    g_clear_pointer(&intent->hold, g_free);
    g_clear_pointer(&intent->held_for, g_free);
}

typedef struct {
    int64_t accepted;    /* attempts known to be */
    int64_t possible;    /* those and the ones in doubt */
    int64_t conceivable; /* those and the ones that only an operator ruled out */
    bool proven;         /* evidence or an operator says that some copy exists */
    Delivery delivery;
} CopyCount;

static const Delivery DELIVERY_OF[] = {
    [EVIDENCE_DELIVERED] = DELIVERY_DELIVERED,
    [EVIDENCE_BOUNCED] = DELIVERY_BOUNCED,
    [EVIDENCE_COMPLAINED] = DELIVERY_COMPLAINED,
    [EVIDENCE_CONFIRMED] = DELIVERY_CONFIRMED,
};

static CopyCount count_copies(const Intent *intent)
{
    CopyCount count = {0};
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        count.proven |= fact->kind == FACT_EVIDENCE || fact->kind == FACT_SETTLE_ACCEPTED;
        count.delivery = MAX(count.delivery, DELIVERY_OF[fact->evidence]);
        /* The ledger that an adopted one was copied from may have sent it since. */
        if (fact->kind == FACT_ADOPT)
            count.possible = count.conceivable = 1;
        if (fact->kind == FACT_SETTLE_NOT_ACCEPTED)
            count.possible = 0;
    }
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        Outcome outcome = intent_outcome(intent, attempt);
        count.accepted += outcome == OUTCOME_ACCEPTED;
        count.possible += outcome != OUTCOME_REJECTED && outcome != OUTCOME_DEFERRED;
        count.conceivable += intent_may_have_sent(intent, attempt);
    }
    return count;
}

/* Whether any copy can exist, if operators' settlements are left aside. */
static bool intent_copy_conceivable(const Intent *intent)
{
    return count_copies(intent).conceivable > 0;
}

/* Derives the bounds and the delivery from the history, and lets them overrule the state. */
static void change_recount(Intent *intent, Millis now)
{
    CopyCount count = count_copies(intent);
    /* A copy that no attempt in doubt explains shows a settlement to be wrong. */
    if (count.proven && count.possible == 0)
        count.possible = MAX(count.conceivable, 1);
    intent->copies_min = MAX(count.accepted, count.proven);
    intent->copies_max = count.possible;
    intent->delivery = count.delivery;
    intent->changed = true;

    bool claims_no_copy = intent->state == STATE_FAILED || intent->state == STATE_SKIPPED ||
                          intent->state == STATE_EXPIRED;
    if (intent->copies_min > 0 && intent->state != STATE_ACCEPTED)
        change_state(intent, STATE_ACCEPTED, REASON_NONE, now);
    else if (intent->copies_max > 0 && claims_no_copy)
        change_state(intent, STATE_REVIEW, REASON_UNKNOWN, now);
}

/* Appends a copy, strings included. */
static void change_add_fact(Intent *intent, const Fact *fact, Millis now)
{
    Fact *copy = g_memdup2(fact, sizeof *fact);
    copy->at = fact->at ? fact->at : now;
    copy->source = g_strdup(fact->source);
    copy->code = g_strdup(fact->code);
    copy->remote_id = g_strdup(fact->remote_id);
    copy->note = g_strdup(fact->note);
    g_ptr_array_add(intent->facts, copy);
    intent->changed = true;
}

static void change_to_pending(Intent *intent, Reason reason, Millis next_at, Millis now)
{
    change_state(intent, STATE_PENDING, reason, now);
    intent->next_at = next_at;
    intent->due = next_at <= now && reason != REASON_DIGEST;
}

/* Ends the open attempt as unknown, in its worker's absence. */
static void change_abandon(Intent *intent, Attempt *attempt, const char *why, Millis now)
{
    attempt->verdict = (Verdict){.outcome = OUTCOME_UNKNOWN};
    text_copy(attempt->verdict.reply, sizeof attempt->verdict.reply, why);
    attempt->ended_at = now;
    attempt->lapsed = true;
    intent->changed = true;
}

void intent_wake(Intent *intent)
{
    if (intent->state != STATE_PENDING && intent->erase_at)
        g_clear_pointer(&intent->data, g_free);
    g_clear_pointer(&intent->hold, g_free);
    g_clear_pointer(&intent->held_for, g_free);
    intent->due = intent->changed = true;
}

void intent_claim(Intent *intent, Millis lease, Millis now)
{
    change_state(intent, STATE_CLAIMED, intent->reason, now);
    intent->claim++;
    intent->claimed_at = now;
    intent->lease = lease;
    intent->lease_until = now + lease;
}

static void end_claim(Intent *intent, FactKind kind, Reason reason, const char *note, Millis now)
{
    /* A hold or a wait in line that merely goes on is written down once. */
    const Fact *last = intent->facts->len ? intent->facts->pdata[intent->facts->len - 1] : NULL;
    if ((kind == FACT_HELD || kind == FACT_RETURNED) && last && last->kind == kind &&
        last->reason == reason && last->attempt == intent->attempt_count)
        return;
    Fact fact = {.kind = kind,
                 .attempt = intent->attempt_count,
                 .claim = intent->claim,
                 .claimed_at = intent->claimed_at,
                 .reason = reason,
                 .note = (char *)note};
    change_add_fact(intent, &fact, now);
}

void intent_hand_back(Intent *intent, Millis now)
{
    end_claim(intent, FACT_RETURNED, REASON_NONE, NULL, now);
    change_to_pending(intent, intent->reason, intent->next_at, now);
    intent->due = true;
}

void intent_delay(Intent *intent, Reason reason, Millis until, Millis now)
{
    if (intent->state == STATE_CLAIMED)
        end_claim(intent, FACT_HELD, reason, NULL, now);
    change_to_pending(intent, reason, until, now);
}

void intent_hold(Intent *intent, Reason reason, const char *hold, const char *route_id, Millis now)
{
    if (intent->state == STATE_CLAIMED)
        end_claim(intent, FACT_HELD, reason, route_id, now);
    change_to_pending(intent, reason, MIN(intent->next_at, now), now);
    intent->hold = g_strdup(hold);
    intent->held_for = g_strdup(route_id);
}

static void give_up(Intent *intent, Reason reason, Millis now)
{
    State state = STATE_SKIPPED;
    if (intent->copies_max > 0)
        state = STATE_REVIEW;
    else if (reason == REASON_EXPIRED)
        state = STATE_EXPIRED;
    else if (reason == REASON_REJECTED || reason == REASON_OUT_OF_ATTEMPTS)
        state = STATE_FAILED;
    change_state(intent, state, reason, now);
}

void intent_close(Intent *intent, Reason reason, bool defect, const char *note, Millis now)
{
    end_claim(intent, FACT_CLOSED, reason, note, now);
    give_up(intent, reason, now);
    if (intent->state == STATE_SKIPPED || intent->state == STATE_EXPIRED)
        intent->troubled = defect;
}

void intent_begin(Intent *intent, Attempt *attempt, Millis now)
{
    attempt->n = ++intent->attempt_count;
    attempt->claim = intent->claim;
    attempt->claimed_at = intent->claimed_at;
    attempt->started_at = now;
    g_ptr_array_add(intent->attempts, attempt);
    change_recount(intent, now);
}

/* Moves the intent on after any outcome but acceptance, which change_recount handles. */
static void follow(Intent *intent, const Attempt *attempt, const Verdict *verdict, Millis now)
{
    const RetryPlan *terms = &attempt->retry;
    bool unknown = verdict->outcome == OUTCOME_UNKNOWN;
    bool deferred = verdict->outcome == OUTCOME_DEFERRED;
    Millis wait = unknown ? terms->resend_after : terms->retry_after;

    if (intent->cancelling) {
        change_state(intent, unknown ? STATE_REVIEW : STATE_CANCELLED, REASON_CANCELLED, now);
    } else if (deferred && verdict->blame == BLAME_ROUTE) {
        change_to_pending(intent, REASON_ROUTE_PAUSED, now, now);
    } else if ((unknown || deferred) && wait >= 0) {
        change_to_pending(intent, unknown ? REASON_UNKNOWN : REASON_DEFERRED,
                          now + MAX(wait, verdict->retry_after), now);
    } else if (unknown) {
        change_state(intent, STATE_REVIEW, REASON_UNKNOWN, now);
    } else if (terms->next_step && intent->copies_max == 0) {
        change_to_pending(intent, REASON_NEXT_STEP, now, now);
    } else {
        give_up(intent, deferred ? REASON_OUT_OF_ATTEMPTS : REASON_REJECTED, now);
    }
}

/* Whether the intent stands where the lapse of this attempt left it. */
static bool awaits_result(const Intent *intent, const Attempt *attempt)
{
    return attempt->n == intent->attempt_count && attempt->n > intent->retried_after &&
           (intent->state == STATE_PENDING || intent->state == STATE_REVIEW) &&
           (intent->reason == REASON_UNKNOWN || intent->reason == REASON_WORKER_ALIVE);
}

static void keep_late_result(Intent *intent, const Attempt *attempt, const Verdict *verdict,
                             Millis now)
{
    Verdict said = *verdict;
    Fact fact = {.kind = FACT_LATE_RESULT,
                 .attempt = attempt->n,
                 .outcome = said.outcome,
                 .blame = said.blame,
                 .parts = said.parts,
                 .source = attempt->worker,
                 .code = *said.code ? said.code : NULL,
                 .remote_id = *said.remote_id ? said.remote_id : NULL,
                 .note = *said.reply ? said.reply : NULL};
    bool awaited = awaits_result(intent, attempt);
    change_add_fact(intent, &fact, now);
    change_recount(intent, now);
    bool cleared = intent->state == STATE_REVIEW && intent->copies_max == 0;
    if (cleared && intent->cancelling)
        change_state(intent, STATE_CANCELLED, REASON_CANCELLED, now);
    else if (awaited && intent->state != STATE_ACCEPTED)
        follow(intent, attempt, verdict, now);
    else if (cleared)
        change_to_pending(intent, REASON_DEFERRED, now, now);
}

bool intent_finish(Intent *intent, int64_t n, const Verdict *verdict, Millis now)
{
    Attempt *attempt = intent_attempt(intent, n);
    if (attempt && attempt->lapsed && !intent_late_result(intent, attempt)) {
        keep_late_result(intent, attempt, verdict, now);
        return true;
    }
    if (!attempt || attempt->verdict.outcome != OUTCOME_OPEN)
        return false;
    attempt->verdict = *verdict;
    attempt->ended_at = now;
    change_recount(intent, now);
    if (intent->state == STATE_CLAIMED)
        follow(intent, attempt, verdict, now);
    return true;
}

void intent_lapse(Intent *intent, bool worker_alive, Millis now)
{
    Attempt *attempt = intent_open_attempt(intent);
    if (!attempt) {
        end_claim(intent, FACT_LAPSED, REASON_NONE, NULL, now);
        change_to_pending(intent, intent->reason, intent->next_at, now);
        intent->due = true;
        return;
    }
    change_abandon(intent, attempt,
                   worker_alive ? "the lease lapsed while the worker was still alive"
                                : "the lease lapsed with no word from the worker",
                   now);
    if (intent->state != STATE_CLAIMED)
        return;
    if (worker_alive)
        change_state(intent, STATE_REVIEW, REASON_WORKER_ALIVE, now);
    else
        follow(intent, attempt, &attempt->verdict, now);
}

/* Says whether that makes it wait again. */
static bool excuse(Intent *intent, const char *route_id, Millis since, Millis now)
{
    bool any = false;
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        g_autofree char *id = attempt_route_id(attempt);
        if (attempt->ended_at < since || !g_str_equal(id, route_id) ||
            !verdict_in_run(&attempt->verdict) || intent_blame(intent, attempt) == BLAME_ROUTE)
            continue;
        Fact fact = {FACT_EXCUSED, .attempt = attempt->n,
                     .note =
                         "one of a run of refusals, so the route's fault until it accepts another"};
        change_add_fact(intent, &fact, now);
        any = true;
    }
    Reason reason = intent->reason;
    bool stopped = reason == REASON_REJECTED || reason == REASON_OUT_OF_ATTEMPTS ||
                   reason == REASON_DEFERRED || reason == REASON_NEXT_STEP;
    return any && stopped && intent->state != STATE_CLAIMED;
}

void intent_excuse(Intent *intent, const char *route_id, Millis since, Millis now)
{
    if (excuse(intent, route_id, since, now))
        change_to_pending(intent, REASON_ROUTE_PAUSED, now, now);
}

void intent_excuse_and_defer(Intent *intent, const char *route_id, Millis since, Millis now)
{
    if (!excuse(intent, route_id, since, now))
        return;
    const Attempt *first = intent_attempt(intent, intent->retried_after + 1);
    Millis wait = CLAMP(first ? now - first->started_at : 0, 30 * SECOND, 15 * MINUTE);
    change_to_pending(intent, REASON_DEFERRED, now + wait, now);
}

void intent_unskip(Intent *intent, Millis now)
{
    Fact fact = {FACT_EXCUSED, .note = "its address was suppressed in a run of refusals"};
    change_add_fact(intent, &fact, now);
    change_to_pending(intent, REASON_ROUTE_PAUSED, now, now);
}

/* Whether evidence says that the message reached its recipient. A bounce says the opposite. */
static bool reached(const Intent *intent)
{
    for (guint i = 0; i < intent->facts->len; i++) {
        EvidenceKind kind = ((const Fact *)intent->facts->pdata[i])->evidence;
        if (kind == EVIDENCE_DELIVERED || kind == EVIDENCE_CONFIRMED || kind == EVIDENCE_COMPLAINED)
            return true;
    }
    return false;
}

/* Whether `b` adds nothing to `a`. */
static bool same_evidence(const Fact *a, const Fact *b)
{
    return a->kind == b->kind && a->evidence == b->evidence && a->attempt == b->attempt &&
           a->blame == b->blame && a->parts >= b->parts && g_strcmp0(a->code, b->code) == 0 &&
           g_strcmp0(a->source, b->source) == 0;
}

/* Whether the ledger that this one was copied from may have made an attempt of this number. */
static bool made_elsewhere(const Intent *intent, int64_t n)
{
    const Attempt *ours = intent_attempt(intent, n);
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->kind == FACT_ADOPT && n > fact->attempt)
            return !ours || !intent_may_have_sent(intent, ours);
    }
    return false;
}

EvidenceResult intent_add_evidence(Intent *intent, const Fact *evidence, Millis now)
{
    Fact unnumbered = *evidence;
    unnumbered.attempt = 0;
    if (made_elsewhere(intent, evidence->attempt))
        evidence = &unnumbered;
    if (intent->pruned)
        return EVIDENCE_REPEATED;
    for (guint i = 0; i < intent->facts->len; i++)
        if (same_evidence(intent->facts->pdata[i], evidence))
            return EVIDENCE_REPEATED;
    const Attempt *named = intent_attempt(intent, evidence->attempt);
    if (evidence->attempt ? !named || !intent_may_have_sent(intent, named)
                          : !intent_copy_conceivable(intent))
        return EVIDENCE_UNFOUNDED;
    change_add_fact(intent, evidence, now);
    change_recount(intent, now);
    if (reached(intent))
        intent->confirm_by = 0;
    return EVIDENCE_ADDED;
}

bool intent_sheds_data(const Intent *intent, const Event *event)
{
    return event->sensitive && (intent->state == STATE_ACCEPTED ||
                                intent->state == STATE_CANCELLED || intent->state == STATE_EXPIRED);
}

void intent_apply_event(Intent *intent, const Event *event)
{
    bool accepted = intent->state == STATE_ACCEPTED;
    if (intent_sheds_data(intent, event))
        g_clear_pointer(&intent->data, g_free);
    intent->erase_at = event->sensitive ? MAX(plan_deadline(event, intent), 1) : 0;
    /* Somebody counts on this one, so its loss must be seen. */
    intent->troubled |= intent->state == STATE_SKIPPED && intent->reason == REASON_SUPPRESSED &&
                        (event->essential || intent->retried_at);
    /* A lease still runs if evidence accepted it with an attempt open; the watch follows that. */
    bool newly = intent->saved.state != STATE_ACCEPTED || intent->saved.lease_until;
    if (accepted && newly && event->confirm_within && !reached(intent))
        intent->confirm_by = intent->changed_at + event->confirm_within;
}

static const char *refuse(const Intent *intent, const Decision *decision, Millis now)
{
    FactKind kind = decision->kind;
    if (intent->pruned)
        return "it has been pruned; to send it again, enqueue a new version";
    if (intent->state == STATE_MERGED)
        return "it is part of a digest; name the intent that it is merged_into";
    if (intent->state == STATE_ACCEPTED && kind == FACT_RETRY)
        return "it was accepted; to send it again, enqueue a new version";
    bool to_follow_up = intent->confirm_by || intent->delivery == DELIVERY_BOUNCED;
    if (intent->state == STATE_ACCEPTED)
        return kind == FACT_SETTLE_ACCEPTED && to_follow_up ? NULL : "it was accepted already";
    if (kind == FACT_ADOPT)
        return intent->state == STATE_PENDING || intent->state == STATE_CLAIMED
                   ? NULL
                   : "it is not waiting to be sent";
    if (kind == FACT_CANCEL)
        return intent->state == STATE_CANCELLED ||
                       (intent->cancelling && intent->state == STATE_CLAIMED)
                   ? "it is cancelled already"
                   : NULL;
    if (intent_open_attempt(intent))
        return "an attempt is open; wait for its result, or for notify-claim to find it lapsed";
    if (decision->worker_alive && !decision->force)
        return "its worker is still alive and may yet send it; end that process, or add --force";
    if (kind == FACT_SETTLE_ACCEPTED)
        return intent_copy_conceivable(intent) ? NULL : "no attempt can have been accepted";
    if (kind == FACT_SETTLE_NOT_ACCEPTED)
        return intent->copies_max > 0 ? NULL : "no copy is in doubt";
    if (intent->state == STATE_CLAIMED)
        return "a worker has claimed it and will send it";
    if (intent->copies_max > 0 && !decision->allow_duplicate)
        return "a copy may exist; settle it first, or add --allow-duplicate";
    if (decision->keep_expiry && intent->expires_at && intent->expires_at <= now)
        return "its expires_at has passed; to send it all the same, add --force";
    return NULL;
}

const char *intent_decide(Intent *intent, const Decision *decision, Millis now)
{
    const char *refusal = refuse(intent, decision, now);
    if (refusal)
        return refusal;
    Fact fact = {.kind = decision->kind,
                 .attempt = intent->attempt_count,
                 .source = (char *)decision->who,
                 .note = (char *)decision->note};
    change_add_fact(intent, &fact, now);

    Attempt *open = intent_open_attempt(intent);
    switch (decision->kind) {
    case FACT_RETRY:
        change_to_pending(intent, REASON_RETRIED, MAX(now, intent->not_before), now);
        intent->retried_after = intent->attempt_count;
        intent->retried_at = now;
        intent->deadline = 0;
        break;
    case FACT_CANCEL:
        if (open)
            intent->cancelling = true;
        else
            change_state(intent, STATE_CANCELLED, REASON_CANCELLED, now);
        break;
    case FACT_SETTLE_ACCEPTED:
        intent->confirm_by = 0;
        break;
    case FACT_SETTLE_NOT_ACCEPTED:
        if (intent->state == STATE_REVIEW && intent->cancelling)
            change_state(intent, STATE_CANCELLED, REASON_CANCELLED, now);
        else if (intent->state == STATE_REVIEW)
            change_state(intent, STATE_FAILED, REASON_NOT_ACCEPTED, now);
        intent->troubled = false;
        break;
    default:
        if (open)
            change_abandon(intent, open, "it was open when the ledger was adopted", now);
        change_state(intent, STATE_REVIEW, REASON_ADOPTED, now);
    }
    change_recount(intent, now);
    return NULL;
}

void intent_merge(Intent *intent, int64_t digest, Millis now)
{
    change_state(intent, STATE_MERGED, REASON_NONE, now);
    intent->merged_into = digest;
}

void intent_leave_out(Intent *member, Reason reason, bool defect, const char *note, Millis now)
{
    member->merged_into = 0;
    if (reason == REASON_CANCELLED) {
        change_state(member, STATE_CANCELLED, reason, now);
        return;
    }
    change_add_fact(member, &(Fact){.kind = FACT_CLOSED, .reason = reason, .note = (char *)note},
                    now);
    give_up(member, reason, now);
    member->troubled |= defect;
}

void intent_withdraw(Intent *intent, Intent *digest, const char *who, Millis now)
{
    if (intent->state == STATE_PENDING || intent->state == STATE_CLAIMED) {
        intent_decide(intent, &(Decision){.kind = FACT_CANCEL, .who = who}, now);
        return;
    }
    bool unsent = digest && digest->state != STATE_ACCEPTED && !digest->pruned;
    if (intent->cancelling || intent->pruned || (intent->state != STATE_REVIEW && !unsent))
        return;
    Fact fact = {.kind = FACT_CANCEL, .attempt = intent->attempt_count, .source = (char *)who};
    change_add_fact(intent, &fact, now);
    /* While a copy may exist, that stays on the books. */
    intent->cancelling = true;
    if (digest && digest->copies_max == 0)
        intent_leave_out(intent, REASON_CANCELLED, false, NULL, now);
    if (digest)
        digest->changed = true;
}
