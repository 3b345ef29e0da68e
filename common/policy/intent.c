/* An intent in memory, and what its history says about the copies that exist. */
#include "policy/intent.h"

Attempt *attempt_copy(const Attempt *attempt)
{
    Attempt *copy = g_memdup2(attempt, sizeof *attempt);
    char **texts[] = {
        &copy->worker,   &copy->route,       &copy->site,      &copy->why_main,
        &copy->provider, &copy->template,    &copy->sign_name, &copy->directory_version,
        &copy->address,  &copy->fingerprint, &copy->message_id};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(*texts[i]);
    return copy;
}

void attempt_free(Attempt *attempt)
{
    g_free(attempt->worker);
    g_free(attempt->route);
    g_free(attempt->provider);
    g_free(attempt->site);
    g_free(attempt->why_main);
    g_free(attempt->template);
    g_free(attempt->sign_name);
    g_free(attempt->directory_version);
    g_free(attempt->address);
    g_free(attempt->fingerprint);
    g_free(attempt->message_id);
    g_free(attempt);
}

static void fact_free(Fact *fact)
{
    g_free(fact->source);
    g_free(fact->code);
    g_free(fact->remote_id);
    g_free(fact->note);
    g_free(fact);
}

Intent *intent_new(void)
{
    Intent *intent = g_new0(Intent, 1);
    intent->attempts = g_ptr_array_new_with_free_func((GDestroyNotify)attempt_free);
    intent->facts = g_ptr_array_new_with_free_func((GDestroyNotify)fact_free);
    return intent;
}

void intent_free(Intent *intent)
{
    if (!intent)
        return;
    g_free(intent->key.tenant);
    g_free(intent->key.event);
    g_free(intent->key.object);
    g_free(intent->key.version);
    g_free(intent->key.recipient);
    g_free(intent->site);
    g_free(intent->data);
    g_free(intent->defect);
    g_free(intent->hold);
    g_free(intent->held_for);
    g_free(intent->claimer);
    g_ptr_array_unref(intent->attempts);
    g_ptr_array_unref(intent->facts);
    g_free(intent);
}

char *attempt_route_id(const Attempt *attempt)
{
    return attempt->site ? g_strconcat(attempt->site, "/", attempt->route, NULL)
                         : g_strdup(attempt->route);
}

Attempt *intent_attempt(const Intent *intent, int64_t n)
{
    return n >= 1 && n <= intent->attempts->len ? intent->attempts->pdata[n - 1] : NULL;
}

Attempt *intent_open_attempt(const Intent *intent)
{
    Attempt *last = intent_attempt(intent, intent->attempts->len);
    return last && last->verdict.outcome == OUTCOME_OPEN ? last : NULL;
}

bool intent_holds(const Intent *intent, int64_t claim)
{
    return intent->state == STATE_CLAIMED && intent->claim == claim && !intent_open_attempt(intent);
}

const Fact *intent_late_result(const Intent *intent, const Attempt *attempt)
{
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->kind == FACT_LATE_RESULT && fact->attempt == attempt->n)
            return fact;
    }
    return NULL;
}

Outcome intent_outcome(const Intent *intent, const Attempt *attempt)
{
    Outcome outcome = attempt->verdict.outcome;
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->kind == FACT_EVIDENCE && fact->attempt == attempt->n)
            return OUTCOME_ACCEPTED;
        /* In this order, a worker that was alive all along overrules a forced settlement. */
        if (fact->kind == FACT_LATE_RESULT && fact->attempt == attempt->n)
            outcome = fact->outcome;
        if (fact->kind == FACT_SETTLE_NOT_ACCEPTED && fact->attempt >= attempt->n &&
            outcome == OUTCOME_UNKNOWN)
            outcome = OUTCOME_DEFERRED;
    }
    return outcome;
}

Blame intent_blame(const Intent *intent, const Attempt *attempt)
{
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->kind == FACT_EXCUSED && fact->attempt == attempt->n)
            return BLAME_ROUTE;
    }
    const Fact *late = intent_late_result(intent, attempt);
    return late ? late->blame : attempt->verdict.blame;
}

bool intent_may_have_sent(const Intent *intent, const Attempt *attempt)
{
    const Fact *late = intent_late_result(intent, attempt);
    Outcome said = late ? late->outcome : attempt->verdict.outcome;
    return (said != OUTCOME_REJECTED && said != OUTCOME_DEFERRED) ||
           intent_outcome(intent, attempt) == OUTCOME_ACCEPTED;
}

const Attempt *intent_attempt_concerned(const Intent *intent, const Fact *evidence)
{
    if (evidence->attempt)
        return intent_attempt(intent, evidence->attempt);
    const Attempt *latest = NULL;
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (!intent_may_have_sent(intent, attempt))
            continue;
        if (latest && g_strcmp0(latest->fingerprint, attempt->fingerprint) != 0)
            return NULL;
        latest = attempt;
    }
    return latest;
}

const Attempt *intent_silent_attempt(const Intent *intent)
{
    for (int64_t n = intent->attempts->len; n >= 1; n--) {
        const Attempt *attempt = intent_attempt(intent, n);
        if (attempt->lapsed && !intent_late_result(intent, attempt))
            return attempt;
    }
    return NULL;
}

bool intent_settled(const Intent *intent)
{
    if (intent->state == STATE_ACCEPTED)
        return !intent_open_attempt(intent) && !intent->confirm_by;
    return intent->state != STATE_PENDING && intent->state != STATE_CLAIMED &&
           intent->state != STATE_REVIEW && intent->copies_max == 0;
}
