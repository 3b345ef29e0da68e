#include "policy/plan.h"

#include "config/endpoint.h"

#include <math.h>

#define JITTER 0.1

static Obstacle by_rule(Reason reason, const char *note)
{
    return (Obstacle){reason, .note = note};
}

static Obstacle by_defect(Reason reason, const char *note)
{
    return (Obstacle){reason, .defect = true, .note = note};
}

static Obstacle until_mended(Reason reason, const char *note)
{
    return (Obstacle){reason, .holds = true, .note = note};
}

Millis plan_deadline(const Event *event, const Intent *intent)
{
    Millis life = event->expires + (intent->members ? 0 : event->digest);
    if (intent->expires_at > intent->retried_at)
        return intent->expires_at;
    Millis start = intent->retried_at ? intent->retried_at : intent->created_at;
    return MAX(start, intent->not_before) + life;
}

/* Whether it has been waiting for a customer's endpoint, whose outage is no defect of ours. */
static bool waits_for_customer(const Config *config, const Event *event, const Intent *intent)
{
    if (!event || intent->reason != REASON_ROUTE_PAUSED)
        return false;
    for (char **name = event->send; *name; name++) {
        const Route *route = config_route(config, *name);
        if (!route || !endpoint_query(route))
            return false;
    }
    return true;
}

Obstacle plan_gate(const Config *config, const Event *event, const Intent *intent, Millis now)
{
    const Site *site = config_site(config, intent->site);
    Millis deadline = event                ? plan_deadline(event, intent)
                      : intent->retried_at ? 0
                                           : intent->expires_at;
    if (!config->enabled && !config->bad_switch)
        return by_rule(REASON_DISABLED, "the master switch, \"enabled\", is off");
    if (event && !event->enabled && !event->bad_switch)
        return by_rule(REASON_EVENT_DISABLED, NULL);
    if (deadline && now >= deadline)
        return (Obstacle){REASON_EXPIRED, .defect = !waits_for_customer(config, event, intent)};
    if (intent->defect)
        return by_defect(REASON_BAD_DATA, intent->defect);
    if (!event)
        return until_mended(REASON_UNKNOWN_EVENT, "the configuration has no such event");
    if (event->incomplete)
        return until_mended(REASON_UNKNOWN_EVENT, event->incomplete);
    if (config->bad_switch)
        return until_mended(REASON_BAD_SWITCH, "the master switch, \"enabled\", cannot be read");
    if (event->bad_switch)
        return until_mended(REASON_BAD_SWITCH, "the event's \"enabled\" cannot be read");
    if (site && site->bad_switch)
        return until_mended(REASON_BAD_SWITCH, "an \"enabled\" of the site cannot be read");
    return (Obstacle){0};
}

/* Gives the step both the site's route and its template, or says why the site cannot serve. */
static const char *choose_site(const Config *config, const Intent *intent, const char *name,
                               Step *step)
{
    const Site *site = config_site(config, intent->site);
    step->main_by_defect = !site;
    if (!site)
        return "the site is not configured";
    if (!site->enabled)
        return "the site is off";
    step->main_by_defect = !g_str_equal(site->tenant, intent->key.tenant);
    if (step->main_by_defect)
        return "the site belongs to another tenant";
    const Route *route = g_hash_table_lookup(site->routes, name);
    step->main_by_defect = !route && site->lost_route;
    if (step->main_by_defect)
        return "a route of the site is ignored for a defect";
    if (!route || !route->enabled)
        return route ? "the site's route is off" : "the site has no such route";
    GHashTable *templates = g_hash_table_lookup(site->templates, intent->key.event);
    const TemplateChoice *template = templates ? g_hash_table_lookup(templates, name) : NULL;
    if (template ? !*template->name : route->channel->template != TEMPLATE_NONE)
        return "the site has no template for this event";
    step->main_by_defect = route->unusable_because != NULL;
    if (step->main_by_defect)
        return "a secret of the site will not open";
    step->route = route;
    step->template = template;
    return NULL;
}

static Obstacle choose_route(const Config *config, const Event *event, const Intent *intent,
                             Step *step)
{
    const char *name = event->send[step->index];
    step->route = g_hash_table_lookup(config->routes, name);
    step->template = g_hash_table_lookup(event->templates, name);
    if (step->template && !*step->template->name)
        return by_rule(REASON_NO_TEMPLATE, "the template is blank");
    if (intent->site && *intent->site)
        step->why_main = choose_site(config, intent, name, step);
    if (!step->route)
        return by_defect(REASON_NO_ROUTE, step->why_main);
    if (!step->route->enabled)
        return by_rule(REASON_NO_ROUTE, "the route is off");
    if (!step->template && step->route->channel->template != TEMPLATE_NONE)
        return by_defect(REASON_NO_TEMPLATE, step->why_main);
    return (Obstacle){0};
}

bool plan_needs_contact(const Config *config, const Event *event, const Intent *intent)
{
    if (*intent->key.recipient)
        return true;
    for (Step step = {0}; event->send[step.index]; step.index++)
        if (!choose_route(config, event, intent, &step).reason &&
            step.route->channel->contact != CONTACT_NONE)
            return true;
    return false;
}

static Obstacle choose_address(const Config *config, const Contact *contact, Step *step)
{
    ContactField field = step->route->channel->contact;
    if (field == CONTACT_NONE)
        return by_rule(config_allows(config, step->route, NULL) ? REASON_NONE : REASON_NOT_ALLOWED,
                       "only_to lists neither the webhook's URL nor its @host");
    if (contact->lookup == LOOKUP_OTHER_TENANT)
        return by_defect(REASON_NO_CONTACT, "the directory query does not bind :tenant");
    if (contact->lookup == LOOKUP_AMBIGUOUS)
        return by_defect(REASON_NO_CONTACT, "the directory query returned more than one row");
    if (contact->lookup != LOOKUP_FOUND)
        return by_defect(REASON_NO_CONTACT, contact->error ? contact->error->message : NULL);
    const Address *address = field == CONTACT_EMAIL ? &contact->email : &contact->phone;
    step->address = address;
    if (address->status == ADDRESS_NONE)
        return by_defect(REASON_NO_ADDRESS, NULL);
    if (address->status == ADDRESS_BAD)
        return by_defect(REASON_BAD_ADDRESS, NULL);
    if (address->status == ADDRESS_SUPPRESSED)
        return (Obstacle){REASON_SUPPRESSED, .address = address};
    if (!config_allows(config, step->route, address->folded))
        return by_rule(REASON_NOT_ALLOWED, NULL);
    return (Obstacle){0};
}

/* What the attempts since the last retry have made of one step. */
typedef struct {
    int64_t spent, unknown;
    Reason ended; /* REASON_NONE while it may be tried again */
} Usage;

static Usage usage_of(const Intent *intent, const char *route)
{
    Usage usage = {0};
    const Attempt *attempt;
    for (int64_t n = intent->retried_after + 1; (attempt = intent_attempt(intent, n)); n++) {
        if (!g_str_equal(attempt->route, route) || intent_blame(intent, attempt) == BLAME_ROUTE)
            continue;
        Outcome outcome = intent_outcome(intent, attempt);
        usage.spent++;
        usage.unknown += outcome == OUTCOME_UNKNOWN;
        if (outcome == OUTCOME_REJECTED)
            usage.ended = REASON_REJECTED;
        else if (attempt->retry.retry_after < 0)
            usage.ended = REASON_OUT_OF_ATTEMPTS;
    }
    return usage;
}

/* The step by which a copy may have left, or NULL. */
static const char *step_in_doubt(const Intent *intent)
{
    for (int64_t n = intent->attempts->len; n >= 1; n--)
        if (intent_outcome(intent, intent_attempt(intent, n)) == OUTCOME_UNKNOWN)
            return intent_attempt(intent, n)->route;
    return NULL;
}

/* The heaviest obstacle is reported: a refusal, then the contact, then the set-up. */
static int weight(Reason reason)
{
    if (reason == REASON_REJECTED || reason == REASON_OUT_OF_ATTEMPTS)
        return 4;
    if (reason == REASON_NO_ROUTE || reason == REASON_NO_TEMPLATE)
        return 1;
    return reason == REASON_NO_ADDRESS ? 2 : 3 * (reason != REASON_NONE);
}

Plan plan_steps(const Config *config, const Event *event, const Intent *intent,
                const Contact *contact)
{
    if (contact->disabled)
        return (Plan){.obstacle = by_rule(REASON_CONTACT_DISABLED, NULL)};
    if (contact->unsubscribed && !event->essential)
        return (Plan){.obstacle = by_rule(REASON_UNSUBSCRIBED, NULL)};

    Plan plan = {0};
    const char *only = step_in_doubt(intent);
    for (int i = 0; event->send[i]; i++) {
        if (only && !g_str_equal(only, event->send[i]))
            continue;
        Step step = {.index = i};
        Obstacle obstacle = by_defect(usage_of(intent, event->send[i]).ended, NULL);
        if (obstacle.reason)
            plan.count = 0; /* the steps before it were passed over, and stay so */
        if (!obstacle.reason)
            obstacle = choose_route(config, event, intent, &step);
        if (!obstacle.reason)
            obstacle = choose_address(config, contact, &step);
        if (!obstacle.reason)
            plan.steps[plan.count++] = step;
        else if (weight(obstacle.reason) > weight(plan.obstacle.reason))
            plan.obstacle = obstacle;
    }
    if (intent->copies_max > 0)
        plan.count = MIN(plan.count, 1);
    if (!plan.count && !plan.obstacle.reason)
        plan.obstacle = by_defect(REASON_NO_ROUTE, "the route that may have sent it is gone");
    return plan;
}

/* Plans for a contact that does not exist: a step that gets as far as missing it has a route. */
bool event_has_route(const Config *config, const Event *event, const char *tenant, const char *site)
{
    g_autoptr(Intent) intent = intent_new();
    intent->key.tenant = g_strdup(tenant);
    intent->key.event = g_strdup(event->name);
    intent->site = g_strdup(site);
    Plan plan = plan_steps(config, event, intent, &(Contact){.lookup = LOOKUP_NONE});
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

const Route *event_sole_route(const Config *config, const Event *event, const char *site)
{
    const Site *own = config_site(config, site);
    Intent intent = {.key = {.tenant = own ? own->tenant : (char *)"default", .event = event->name},
                     .site = (char *)site};
    const Route *route = NULL;
    for (int i = 0; config->enabled && event->enabled && event->send[i]; i++) {
        Step step = {.index = i};
        if (choose_route(config, event, &intent, &step).reason)
            continue;
        if (route)
            return NULL;
        route = step.route;
    }
    return route;
}

static void mix(uint64_t *hash, const char *text, int64_t number)
{
    *hash = (*hash ^ g_str_hash(text ? text : "")) * UINT64_C(1099511628211) + (uint64_t)number;
}

static void mix_step(uint64_t *hash, GHashTable *routes, GHashTable *templates, const char *name)
{
    const Route *route = g_hash_table_lookup(routes, name);
    const TemplateChoice *template = templates ? g_hash_table_lookup(templates, name) : NULL;
    mix(hash, route ? route->digest.text : NULL, 0);
    mix(hash, template ? template->name : NULL, template != NULL);
}

int64_t plan_basis(const Config *config, const char *event_name, const char *site_name)
{
    const Event *event = config_event(config, event_name);
    const Site *site = site_name ? config_site(config, site_name) : NULL;
    uint64_t hash = config->enabled + 2 * config->bad_switch;
    if (!event)
        return (int64_t)hash + 4;
    mix(&hash, event->incomplete, 0);
    QuietHours quiet = event->quiet_hours;
    mix(&hash, quiet.from == quiet.until ? NULL : g_time_zone_get_identifier(config->timezone),
        quiet.from * DAY + quiet.until);
    mix(&hash, site && site->enabled ? site->tenant : NULL,
        event->enabled + 2 * event->bad_switch + 4 * (site && site->bad_switch));
    for (char **name = event->send; *name; name++) {
        mix_step(&hash, config->routes, event->templates, *name);
        if (site)
            mix_step(&hash, site->routes, g_hash_table_lookup(site->templates, event_name), *name);
    }
    return (int64_t)(hash >> 2 | 2);
}

bool plan_has_backup(const Plan *plan, int step)
{
    if (step + 1 >= plan->count)
        return false;
    const Route *paused = plan->steps[step].route;
    const Route *next = plan->steps[step + 1].route;
    /* Main does not pay for a site. */
    return next->channel == paused->channel && (!paused->site || next->site);
}

RetryPlan plan_retry(const Event *event, const Intent *intent, const Plan *plan, int step,
                     double chance)
{
    const Route *route = plan->steps[step].route;
    const Retry *given = &event->retry;
    const Retry *usual = &route->channel->retry;
    int64_t attempts = given->attempts >= 0 ? given->attempts : usual->attempts;
    int64_t resends = given->unknown_resends >= 0 ? given->unknown_resends : usual->unknown_resends;
    Millis delay = given->delay >= 0 ? given->delay : usual->delay;
    Millis longest = given->max_delay >= 0 ? given->max_delay : MAX(usual->max_delay, delay);
    double factor = given->factor >= 0 ? given->factor : usual->factor;

    Usage usage = usage_of(intent, route->name);
    double backoff =
        delay ? fmin((double)delay * pow(factor, (double)usage.spent), (double)longest) : 0;
    Millis wait = usage.spent + 1 < attempts ? (Millis)(backoff * (1 + JITTER * chance)) : -1;
    return (RetryPlan){.retry_after = wait,
                       .resend_after = usage.unknown < resends ? wait : -1,
                       .next_step = step + 1 < plan->count};
}

static int local_minute(GTimeZone *zone, Millis time)
{
    gint64 seconds = time / SECOND;
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds);
    return (int)((time + g_time_zone_get_offset(zone, interval) * SECOND) % DAY / MINUTE);
}

Millis plan_quiet_until(QuietHours hours, GTimeZone *zone, Millis now)
{
    /* Clocks change only on a quarter hour, so looking at each one finds the end on any night. */
    const Millis quarter = 15 * MINUTE;
    const int day = DAY / MINUTE;
    int length = (hours.until - hours.from + day) % day;
    Millis time = now;
    for (int into; length && (into = (local_minute(zone, time) - hours.from + day) % day) < length;)
        time =
            MIN(time - time % MINUTE + (length - into) * MINUTE, time - time % quarter + quarter);
    return time;
}
