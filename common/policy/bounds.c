#include "policy/bounds.h"

Bounds bounds_in_log(const Intent *intent, char *const *routes, Millis began, Millis now)
{
    int64_t elsewhere = 0;
    int64_t recent = 0;
    int64_t certain = 0;
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        Outcome outcome = intent_outcome(intent, attempt);
        if (outcome == OUTCOME_REJECTED || outcome == OUTCOME_DEFERRED)
            continue;
        g_autofree char *route = attempt_route_id(attempt);
        if (routes && !g_strv_contains((const char *const *)routes, route))
            elsewhere++;
        else if (attempt->ended_at >= began && attempt->ended_at <= now)
            recent++;
        else
            certain += outcome == OUTCOME_ACCEPTED;
    }
    int64_t least = MAX(intent->copies_min - elsewhere - recent, certain);
    return (Bounds){least, MAX(intent->copies_max - elsewhere, least)};
}
