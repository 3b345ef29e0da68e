#include "send/endpoints.h"

/* Sets work->endpoint, or else the obstacle, unless it fails. */
static bool find_endpoint(const Context *context, Preparation *work, const Step *step,
                          Obstacle *obstacle, GError **error)
{
    const IntentKey *key = &work->change.intent->key;
    g_autofree char *url = NULL, *secret = NULL;
    Lookup lookup =
        app_endpoint(context->app, work->config, step->route, key, &url, &secret, error);
    *obstacle = (Obstacle){REASON_NO_ADDRESS, .note = "the endpoint query gave no url"};
    if (lookup == LOOKUP_AMBIGUOUS)
        *obstacle = (Obstacle){REASON_BAD_ADDRESS, .defect = true,
                               .note = "the endpoint query returned more than one row"};
    if (!url)
        return lookup != LOOKUP_FAILED;
    EndpointRow row = {key->tenant, url, secret, !step->template || step->template->unnamed};
    work->endpoint = endpoint_new(step->route, context->key, &row);
    if (!config_allows(work->config, work->endpoint, NULL)) {
        g_clear_pointer(&work->endpoint, endpoint_unref);
        *obstacle = (Obstacle){REASON_NOT_ALLOWED,
                               .note = "only_to lists neither the endpoint's URL nor its @host"};
    }
    return true;
}

bool plan_endpoints(const Context *context, Preparation *work, GError **error)
{
    Plan *plan = &work->plan;
    int kept = 0;
    for (int i = 0; i < plan->count && !work->endpoint; i++) {
        Step step = plan->steps[i];
        if (endpoint_query(step.route)) {
            Obstacle obstacle;
            if (!find_endpoint(context, work, &step, &obstacle, error))
                return false;
            if (!work->endpoint && !plan->obstacle.defect)
                plan->obstacle = obstacle;
            step.route = work->endpoint;
        }
        if (step.route)
            plan->steps[kept++] = step;
    }
    plan->count = kept;
    return true;
}
