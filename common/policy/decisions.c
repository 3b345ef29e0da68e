/* What an operator may decide about an intent, and what follows. */
#include "policy/changes.h"

static const char *refuse_retry(const Intent *intent, const Decision *decision)
{
    if (intent->state == STATE_CLAIMED)
        return "a worker has claimed it and will send it";
    if (intent->copies_max > 0 && !decision->allow_duplicate)
        return "a copy may exist; settle it first, or add --allow-duplicate";
    return NULL;
}

static const char *refuse_settlement(const Intent *intent, const Decision *decision)
{
    if (decision->kind == FACT_SETTLE_ACCEPTED)
        return intent_copy_conceivable(intent) ? NULL : "no attempt can have been accepted";
    return intent->copies_max > 0 ? NULL : "no copy is in doubt";
}

static const char *refuse(const Intent *intent, const Decision *decision)
{
    FactKind kind = decision->kind;
    if (intent->pruned)
        return "it has been pruned; to send it again, enqueue a new version";
    if (intent->state == STATE_ACCEPTED && kind == FACT_RETRY)
        return "it was accepted; to send it again, enqueue a new version";
    if (intent->state == STATE_ACCEPTED)
        return kind == FACT_SETTLE_ACCEPTED && intent->confirm_by ? NULL
                                                                  : "it was accepted already";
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
    return kind == FACT_RETRY ? refuse_retry(intent, decision)
                              : refuse_settlement(intent, decision);
}

const char *intent_decide(Intent *intent, const Decision *decision, Millis now)
{
    const char *refusal = refuse(intent, decision);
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
