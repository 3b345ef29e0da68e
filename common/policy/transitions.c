/* What claims, attempts and evidence do to an intent. */
#include "policy/changes.h"

void intent_wake(Intent *intent)
{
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
    intent->troubled |= defect && intent->state == STATE_SKIPPED;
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

/* The "then" of each outcome but acceptance, which change_recount has seen to. */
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

static bool same_evidence(const Fact *a, const Fact *b)
{
    return a->kind == b->kind && a->evidence == b->evidence && a->attempt == b->attempt &&
           a->blame == b->blame && g_strcmp0(a->code, b->code) == 0 &&
           g_strcmp0(a->source, b->source) == 0;
}

EvidenceResult intent_add_evidence(Intent *intent, const Fact *evidence, Millis now)
{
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

void intent_apply_event(Intent *intent, const Event *event)
{
    bool accepted = intent->state == STATE_ACCEPTED;
    if (event->sensitive &&
        (accepted || intent->state == STATE_CANCELLED || intent->state == STATE_EXPIRED))
        g_clear_pointer(&intent->data, g_free);
    /* A lease still runs if evidence accepted it with an attempt open; the watch follows that. */
    bool newly = intent->saved.state != STATE_ACCEPTED || intent->saved.lease_until;
    if (accepted && newly && event->confirm_within && !reached(intent))
        intent->confirm_by = intent->changed_at + event->confirm_within;
}
