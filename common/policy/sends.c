#include "policy/sends.h"

static int64_t billed_parts(const Intent *intent, const Attempt *attempt)
{
    int64_t parts = MAX(attempt->verdict.parts, 1);
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->attempt == attempt->n)
            parts = MAX(parts, fact->parts);
    }
    return parts;
}

/* A copy may be proven by news that names no attempt. It is put down to the last that can be it. */
static const Attempt *presumed_copy(const Intent *intent)
{
    const Attempt *last = NULL;
    for (guint i = 0; intent->copies_min && i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (intent_outcome(intent, attempt) == OUTCOME_ACCEPTED)
            return NULL;
        if (intent_may_have_sent(intent, attempt))
            last = attempt;
    }
    return last;
}

void intent_sends(const Intent *intent, GArray *sends)
{
    const Attempt *presumed = presumed_copy(intent);
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        Send send = {
            .n = attempt->n,
            .route = attempt->route,
            .site = attempt->site,
            .fingerprint = attempt->fingerprint,
            .outcome = attempt == presumed ? OUTCOME_ACCEPTED : intent_outcome(intent, attempt),
            .price = attempt->price,
            .parts = billed_parts(intent, attempt),
        };
        /* One whose reply was lost ended when somebody gave up on it, which may be much later. */
        bool replied = attempt->verdict.outcome == OUTCOME_ACCEPTED;
        if (send.outcome == OUTCOME_ACCEPTED)
            send.accepted_at = replied ? attempt->ended_at : attempt->started_at;
        g_array_append_val(sends, send);
    }
}
