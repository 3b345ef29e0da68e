#include "policy/sendable.h"

#include "policy/plan.h"

/* A plan for nobody fails on the person only if some step got as far as needing one. */
bool event_has_route(const Config *config, const Event *event, const char *tenant, const char *site)
{
    g_autoptr(Intent) intent = intent_new();
    intent->key.tenant = g_strdup(tenant);
    intent->key.event = g_strdup(event->name);
    intent->site = g_strdup(site);
    Plan plan = plan_steps(config, event, intent, &(Contact){.lookup = LOOKUP_NONE}, 0);
    return plan.count > 0 || plan.obstacle.reason == REASON_NO_CONTACT;
}

bool event_has_any_route(const Config *config, const Event *event)
{
    g_autofree const char **names = table_names(config->sites);
    for (const char **name = names; *name; name++)
        if (event_has_route(config, event, config_site(config, *name)->tenant, *name))
            return true;
    return event_has_route(config, event, "default", NULL);
}
