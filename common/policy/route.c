#include "policy/route.h"

#include "base/text.h"

#define FIRST_PAUSE (5 * SECOND)
#define LONGEST_PAUSE (15 * MINUTE)
#define PROBE_LEASE (30 * SECOND)

enum { LOST_TO_PAUSE = 3 };

/* The only place where a route's state changes. */
static void enter(RouteStatus *status, RouteState state, Millis now)
{
    static const unsigned from[] = {
        [ROUTE_OPEN] = ~0U,
        [ROUTE_PAUSED] = 1U << ROUTE_OPEN | 1U << ROUTE_PAUSED | 1U << ROUTE_PROBING,
        [ROUTE_PROBING] = 1U << ROUTE_PAUSED | 1U << ROUTE_PROBING,
        [ROUTE_STOPPED] = ~0U,
        [ROUTE_SPENT] = ~(1U << ROUTE_STOPPED),
    };
    g_assert(from[state] & 1U << status->state);
    if (status->state == ROUTE_OPEN && state != ROUTE_OPEN) {
        status->paused_at = now;
        status->accepted_at = 0;
    }
    if (state != ROUTE_PAUSED && state != ROUTE_PROBING) {
        status->probe_at = status->failures = status->lost = status->last_lost = 0;
        status->refusal_count = status->suspect = 0;
        *status->why = '\0';
    }
    status->state = state;
}

static bool automatic(const RouteStatus *status)
{
    return status->state == ROUTE_PAUSED || status->state == ROUTE_PROBING;
}

void route_resume(RouteStatus *status)
{
    status->granted |= status->state == ROUTE_SPENT;
    enter(status, ROUTE_OPEN, 0);
    status->throttled_until = 0;
}

void route_stop(RouteStatus *status, const char *why, Millis now)
{
    enter(status, ROUTE_STOPPED, now);
    text_copy(status->why, sizeof status->why, why);
}

void route_review(RouteStatus *status, const Digest *settings, Millis now)
{
    bool other_settings = !g_str_equal(status->settings.text, settings->text);
    if ((automatic(status) || status->state == ROUTE_SPENT) && other_settings)
        enter(status, ROUTE_OPEN, now);
    Millis set_back = status->saved_at > now + SECOND ? status->saved_at - now : 0;
    if (other_settings || set_back)
        status->throttled_until = 0;
    if (automatic(status) && set_back)
        status->probe_at = MIN(status->probe_at, now);
}

bool route_unsettled(const RouteStatus *status)
{
    return status->state != ROUTE_OPEN || status->lost || status->refusal_count ||
           (status->paused_at && !status->accepted_at);
}

Admission route_admit(const RouteScopes *scopes, int64_t intent, Millis now)
{
    Admission admission = {.kind = ADMIT};
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        RouteStatus status = *scopes->of[scope];
        route_review(&status, &scopes->settings[scope], now);
        if (status.state == ROUTE_STOPPED || status.state == ROUTE_SPENT)
            return (Admission){WAIT_FOR_PAUSE, scope, NEVER};
        /* While only one message has failed, any other may put that to the test at once. */
        if (status.state == ROUTE_PAUSED && status.suspect && status.suspect != intent)
            status.probe_at = now;
        if (automatic(&status) && status.probe_at > MAX(now, admission.until))
            admission = (Admission){WAIT_FOR_PAUSE, scope, status.probe_at};
        else if (automatic(&status) && admission.kind == ADMIT)
            admission = (Admission){ADMIT_AS_PROBE, scope, 0};
        if (status.throttled_until > now && admission.kind != WAIT_FOR_PAUSE)
            admission = (Admission){WAIT_FOR_RATE, scope, status.throttled_until};
    }
    return admission;
}

bool route_stops_message(const RouteScopes *scopes)
{
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
        if (scope != SCOPE_NAME && scope != SCOPE_ROUTE &&
            scopes->of[scope]->state == ROUTE_STOPPED)
            return true;
    return false;
}

char *pause_line(const RouteScopes *scopes, const Admission *admission, const char *route_id,
                 const char *event)
{
    const RouteStatus *status = scopes->of[admission->scope];
    if (admission->kind != WAIT_FOR_PAUSE ||
        (status->state != ROUTE_PAUSED && status->state != ROUTE_SPENT))
        return NULL;
    bool whole = admission->scope == SCOPE_ROUTE;
    return g_strdup_printf("route %s is paused%s%s: %s", route_id, whole ? "" : " for event ",
                           whole ? "" : event, status->why);
}

void route_throttle(RouteScopes *scopes, Millis until, Millis now)
{
    RouteStatus *status = scopes->of[SCOPE_ROUTE];
    route_review(status, &scopes->settings[SCOPE_ROUTE], now);
    status->settings = scopes->settings[SCOPE_ROUTE];
    status->throttled_until = until;
}

void route_spend(RouteScopes *scopes, Millis now)
{
    RouteStatus *status = scopes->of[SCOPE_ROUTE];
    if (status->state == ROUTE_STOPPED)
        return;
    enter(status, ROUTE_SPENT, now);
    status->settings = scopes->settings[SCOPE_ROUTE];
    text_copy(status->why, sizeof status->why,
              "it has reached its \"budget\"; notify-admin resume grants as much again");
}

/* Before RCPT the server knows nothing of the message, and a wait that it asks for is for all. */
static bool may_be_own(const Verdict *verdict)
{
    return verdict->blame == BLAME_ROUTE && verdict->stage > STAGE_MAIL && !verdict->retry_after;
}

bool route_blames_message(const RouteScopes *scopes, const Verdict *before, Millis before_at,
                          const Verdict *verdict)
{
    const RouteStatus *status = scopes->of[SCOPE_ROUTE];
    return may_be_own(before) && may_be_own(verdict) && before->stage == verdict->stage &&
           g_str_equal(before->code, verdict->code) && status->state == ROUTE_OPEN &&
           status->accepted_at >= before_at;
}

void route_begin_probe(RouteScopes *scopes, Millis now)
{
    for (Scope scope = SCOPE_ROUTE; scope < SCOPE_COUNT; scope++) {
        RouteStatus *status = scopes->of[scope];
        route_review(status, &scopes->settings[scope], now);
        if (!automatic(status))
            continue;
        enter(status, ROUTE_PROBING, now);
        status->probe_at = now + PROBE_LEASE;
    }
}

/* Each pause in a row is twice as long as the last. */
static void back_off(RouteScopes *scopes, Scope scope, const char *cause, const Verdict *verdict,
                     Millis now)
{
    RouteStatus *status = scopes->of[scope];
    Millis wait = FIRST_PAUSE << MIN(status->failures, 16);
    enter(status, ROUTE_PAUSED, now);
    status->failures++;
    status->probe_at = now + MAX(MIN(wait, LONGEST_PAUSE), verdict->retry_after);
    status->settings = scopes->settings[scope];
    bool coded = *verdict->code && !g_str_has_prefix(verdict->reply, verdict->code);
    g_autofree char *why =
        g_strconcat(cause, coded ? verdict->code : "", coded ? " " : "", verdict->reply, NULL);
    text_copy(status->why, sizeof status->why, why);
}

/* A probe that could not connect never reached ROUTE_PROBING. Of several at once, one counts. */
static bool probed(const RouteStatus *status, bool probe, Millis now)
{
    return probe && (status->state == ROUTE_PROBING ||
                     (status->state == ROUTE_PAUSED && now >= status->probe_at));
}

static void note_acceptance(RouteStatus *status, Millis now)
{
    if (status->paused_at && !status->accepted_at)
        status->accepted_at = now;
}

/* The route as a whole pauses when it cannot be reached or used, or its replies are lost. */
static void observe_route(RouteScopes *scopes, int64_t intent, const Verdict *verdict, bool probe,
                          Millis now)
{
    RouteStatus *status = scopes->of[SCOPE_ROUTE];
    bool paused = status->state != ROUTE_OPEN;
    bool mended = probe && automatic(status) && verdict->outcome == OUTCOME_ACCEPTED;
    bool first = !paused && may_be_own(verdict);
    if (verdict->blame == BLAME_ROUTE || verdict->outcome == OUTCOME_UNKNOWN)
        status->suspect = first || status->suspect == intent ? intent : 0;
    if (paused && !mended && !probed(status, probe, now))
        return; /* a send that was under way when it paused says nothing new */
    if (verdict->blame == BLAME_ROUTE) {
        back_off(scopes, SCOPE_ROUTE, "", verdict, now);
    } else if (verdict->outcome != OUTCOME_UNKNOWN) {
        int64_t run = status->refusal_count;
        enter(status, ROUTE_OPEN, now);
        if (verdict->outcome == OUTCOME_ACCEPTED)
            note_acceptance(status, now);
        else
            status->refusal_count = run;
    } else if (paused) {
        back_off(scopes, SCOPE_ROUTE, "a probe's reply was lost: ", verdict, now);
    } else if (intent != status->last_lost) {
        status->last_lost = intent;
        if (++status->lost >= LOST_TO_PAUSE)
            back_off(scopes, SCOPE_ROUTE, "three replies in a row were lost: ", verdict, now);
    }
}

static bool repeats(const RouteStatus *status, const Refusal *refusal)
{
    for (const Refusal *at = status->refusals; at < status->refusals + status->refusal_count; at++)
        if (at->intent == refusal->intent ||
            (refusal->recipient && at->recipient == refusal->recipient))
            return true;
    return false;
}

static bool completes_run(RouteStatus *status, const Refusal *refusal)
{
    if (status->refusal_count < REFUSALS_TO_PAUSE)
        status->refusals[status->refusal_count++] = *refusal;
    return status->refusal_count == REFUSALS_TO_PAUSE;
}

/* One event on the route pauses when its messages are refused, one after another. */
static Judgement observe_event(RouteScopes *scopes, const Observation *seen, Millis now)
{
    RouteStatus *status = scopes->of[SCOPE_ROUTE_EVENT];
    const Verdict *verdict = seen->verdict;
    if (status->state == ROUTE_STOPPED)
        return VERDICT_STANDS;
    if (verdict->outcome == OUTCOME_ACCEPTED) {
        enter(status, ROUTE_OPEN, now);
        note_acceptance(status, now);
        return VERDICT_STANDS;
    }
    if (probed(status, seen->probe, now))
        back_off(scopes, SCOPE_ROUTE_EVENT, "ten refusals in a row, and then a probe's: ", verdict,
                 now);
    if (!verdict_in_run(verdict))
        return VERDICT_STANDS;
    if (status->state != ROUTE_OPEN)
        return EXCUSE_REFUSAL;
    /* The route has taken another message since it refused this one, so it is this one that is bad.
     */
    if ((seen->excused_before && status->accepted_at) || repeats(status, &seen->attempt))
        return VERDICT_STANDS;
    if (!completes_run(status, &seen->attempt))
        return VERDICT_STANDS;
    back_off(scopes, SCOPE_ROUTE_EVENT, "ten refusals in a row: ", verdict, now);
    return EXCUSE_RUN;
}

Judgement route_observe(RouteScopes *scopes, const Observation *seen, Millis now)
{
    for (Scope scope = SCOPE_ROUTE; scope < SCOPE_COUNT; scope++)
        route_review(scopes->of[scope], &scopes->settings[scope], now);
    observe_route(scopes, seen->attempt.intent, seen->verdict, seen->probe, now);
    return observe_event(scopes, seen, now);
}

Judgement route_observe_across_events(RouteScopes *scopes, const Observation *seen)
{
    RouteStatus *status = scopes->of[SCOPE_ROUTE];
    if (!verdict_in_run(seen->verdict))
        return VERDICT_STANDS;
    if (status->refusal_count == REFUSALS_TO_PAUSE)
        return EXCUSE_REFUSAL;
    if (seen->excused_before || repeats(status, &seen->attempt))
        return VERDICT_STANDS;
    return completes_run(status, &seen->attempt) ? EXCUSE_RUN : VERDICT_STANDS;
}
