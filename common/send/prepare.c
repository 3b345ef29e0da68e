#include "send/prepare.h"

#include "ledger/routes.h"
#include "policy/digest.h"
#include "send/draft.h"
#include "send/endpoints.h"

/* After so long the rest of a batch goes back, to let others have a turn. */
#define QUERIES_FOR (SECOND / 5)

enum { MOST_ZONES_SAID = 100 };
enum { COMPOSED_AT_ONCE = 512 * 1024 }; /* bytes */

typedef struct {
    Context *context;
    Preparation **works; /* those that are being planned */
    size_t count;
    Millis now;
    Statuses *routes;
} Batch;

/* The rules that need no look-up. */
static void pass_gate(Preparation *work, Millis now)
{
    Change *change = &work->change;
    const Intent *intent = change->intent;
    change->revision = intent->revision;
    if (!intent_holds(intent, change->claim))
        return;
    change->kind = CHANGE_OPEN;
    work->event = config_event(work->config, intent->key.event);
    change->deadline = work->event          ? plan_deadline(work->event, intent)
                       : intent->retried_at ? 0
                                            : intent->expires_at;
    Obstacle obstacle = plan_gate(work->config, work->event, intent, now);
    if (obstacle.holds) {
        change->hold.basis = plan_basis(work->config, intent->key.event, intent->site);
        preparation_hold_until_mended(work, obstacle.reason, NEVER, EX_CONFIG, obstacle.note);
    } else if (obstacle.reason)
        preparation_close(work, obstacle);
    else if (work->event && digest_wants(work->event, intent) && !work->rehearsal)
        preparation_decide(
            work, CHANGE_DELAY,
            (Hold){.reason = REASON_DIGEST, .until = intent->next_at + work->event->digest}, NULL);
    else if (intent->next_at > now && intent->deadline && intent->deadline <= now &&
             intent->reason != REASON_QUIET_HOURS)
        /* It was woken early, to expire, but "expires" has since been raised. */
        preparation_decide(work, CHANGE_DELAY,
                           (Hold){.reason = intent->reason, .until = intent->next_at}, NULL);
}

/* NULL if the contact has no zone, or one that cannot be read, which is said once in a run. */
static GTimeZone *contact_zone(const Contact *contact, const IntentKey *key)
{
    static GHashTable *said;
    static GMutex lock;
    GTimeZone *zone = contact->timezone ? timezone_find(contact->timezone) : NULL;
    if (zone || !contact->timezone)
        return zone;
    g_mutex_lock(&lock);
    if (!said)
        said = g_hash_table_new(g_str_hash, g_str_equal);
    if (g_hash_table_size(said) < MOST_ZONES_SAID &&
        !g_hash_table_contains(said, contact->timezone)) {
        g_hash_table_add(said, g_strdup(contact->timezone));
        complain("recipient \"%.80s\": unknown time zone \"%.40s\", so quiet hours go by the "
                 "configured one; use a name such as Asia/Tokyo",
                 key->recipient, contact->timezone);
    }
    g_mutex_unlock(&lock);
    return NULL;
}

static void pass_quiet_hours(Preparation *work, Millis now)
{
    QuietHours hours = work->event->quiet_hours;
    if (hours.from == hours.until)
        return;
    g_autoptr(GTimeZone) own = contact_zone(&work->contact, &work->change.intent->key);
    Millis until = plan_quiet_until(hours, own ? own : work->config->timezone, now);
    if (until > now)
        preparation_decide(work, CHANGE_HOLD,
                           (Hold){REASON_QUIET_HOURS, time_text(until).text, .until = until}, NULL);
}

static char *recipient_scope(const Key *key, const Step *step, const IntentKey *whose)
{
    if (!step->route->per_recipient.count)
        return NULL;
    Digest who = step->address ? KEY_DIGEST(key, "pace", step->address->folded)
                               : KEY_DIGEST(key, "pace", whose->tenant, whose->recipient);
    return g_strconcat("address:", who.text, ":", step->route->id, NULL);
}

/*
 * Takes the first step whose route is open or due a probe. If there is none, it waits for the last,
 * until the first moment at which any of them may serve.
 */
static void choose_route(const Batch *batch, Preparation *work)
{
    Change *change = &work->change;
    const char *event = work->event->name;
    Millis until = NEVER;
    for (work->step = 0;; work->step++) {
        const Route *route = preparation_step(work)->route;
        /* An operator's pause of a route stands before each of its endpoints. */
        if (route->base && route_admit(statuses_scopes(batch->routes, route->base, event),
                                       change->intent->id, batch->now)
                                   .until == NEVER)
            route = route->base;
        const RouteScopes *scopes = statuses_scopes(batch->routes, route, event);
        Admission admission = route_admit(scopes, change->intent->id, batch->now);
        change->has_backup = plan_has_backup(&work->plan, work->step);
        if (change->has_backup && g_strcmp0(work->avoid, route->id) == 0 &&
            !route_stops_message(scopes))
            continue;
        if (admission.kind == ADMIT || admission.kind == ADMIT_AS_PROBE || work->rehearsal) {
            change->route = route;
            change->main_by_defect = preparation_step(work)->main_by_defect;
            change->probe = admission.kind == ADMIT_AS_PROBE;
            g_free(change->recipient_scope);
            change->recipient_scope =
                recipient_scope(batch->context->key, preparation_step(work), &change->intent->key);
            return;
        }
        g_autofree char *line = pause_line(scopes, &admission, route->id, event);
        if (line)
            preparation_note_trouble(work, route->id,
                                     route->unusable_because ? EX_CONFIG : EX_UNAVAILABLE, line);
        until = MIN(until, admission.until);
        bool paused = admission.kind == WAIT_FOR_PAUSE;
        if (paused && change->has_backup && !route_stops_message(scopes))
            continue;
        preparation_decide(
            work, CHANGE_HOLD,
            (Hold){paused ? REASON_ROUTE_PAUSED : REASON_RATE, route->id,
                   work->step ? ANY_ROUTE : route->id,
                   /* The commit checks only this route for a resume that came just now. */
                   .until = work->step ? MIN(until, batch->now + 5 * MINUTE) : until},
            NULL);
        change->route = route;
        return;
    }
}

static bool read_data(Preparation *work)
{
    g_autoptr(GError) error = NULL;
    work->data = json_parse_data(work->change.intent->data,
                                 (const char *const *)work->event->fields, &error);
    if (work->data)
        return true;
    if (error->code == EX_TEMPFAIL) {
        preparation_decide(work, CHANGE_HOLD,
                           (Hold){.reason = REASON_NO_MEMORY, .until = HOLD_POLLED}, NULL);
        preparation_note_trouble(work, work->event->name, EX_TEMPFAIL,
                                 "out of memory; intents stay pending");
        return false;
    }
    g_autofree char *note = g_strconcat("data: ", error->message, NULL);
    preparation_refuse_data(work, note);
    return false;
}

/* `answer` is the query's, if it came with those of the whole batch. */
static void pass_event_query(const Batch *batch, Preparation *work, json_t *answer)
{
    g_autoptr(json_t) row = NULL;
    g_autoptr(GError) error = NULL;
    switch (app_event_row(batch->context->app, work->config, work->event, &work->change.intent->key,
                          answer, &row, &error)) {
    case LOOKUP_FOUND:
        json_object_update(work->data, row);
        break;
    case LOOKUP_NONE:
        preparation_close(work, (Obstacle){.reason = REASON_NO_LONGER_DUE});
        break;
    case LOOKUP_OTHER_TENANT:
        preparation_refuse_data(work, "the event's query does not bind :tenant");
        break;
    case LOOKUP_AMBIGUOUS:
        preparation_refuse_data(work, "the event's query returned more than one row");
        break;
    case LOOKUP_FAILED:
        preparation_hold_for_query(work, error);
    }
}

static bool look_up_contacts(const Batch *batch, GError **error)
{
    g_autofree const IntentKey **keys = g_new(const IntentKey *, batch->count);
    g_autofree Preparation **asking = g_new(Preparation *, batch->count);
    g_autofree Contact *contacts = g_new0(Contact, batch->count);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        Preparation *work = batch->works[i];
        if (preparation_going(work) &&
            plan_needs_contact(work->config, work->event, work->change.intent)) {
            asking[count] = work;
            keys[count++] = &work->change.intent->key;
        }
    }
    if (!context_lookup(batch->context, keys, contacts, count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        asking[i]->contact = contacts[i];
        if (contacts[i].unasked)
            preparation_reset(asking[i]);
        else if (contacts[i].lookup == LOOKUP_NONE && contacts[i].error)
            preparation_note_trouble(asking[i], "directory", EX_OK, contacts[i].error->message);
    }
    return true;
}

/* The event's query comes last, so that it speaks of the moment of sending and overrules a skip. */
static void ask_event(const Batch *batch, const GPtrArray *asking)
{
    const Event *event = asking->len ? ((Preparation *)asking->pdata[0])->event : NULL;
    if (!event || !event->query)
        return;
    Millis began = clock_steady();
    g_autofree const IntentKey **keys = g_new(const IntentKey *, asking->len);
    for (guint i = 0; i < asking->len; i++)
        keys[i] = &((Preparation *)asking->pdata[i])->change.intent->key;
    g_autoptr(json_t) answers =
        app_ask_ahead(batch->context->app, batch->context->config, event->query, keys, asking->len);
    for (guint i = 0; i < asking->len; i++) {
        if (i == 0 || answers || clock_steady() - began < QUERIES_FOR)
            pass_event_query(batch, asking->pdata[i], json_array_get(answers, i));
        else
            preparation_reset(asking->pdata[i]);
    }
}

/* Takes the digests out of `asking`, since their own keys mean nothing to the event's query. */
static void ask_members(const Batch *batch, GPtrArray *asking)
{
    Millis began = clock_steady();
    bool first = true;
    for (guint i = 0; i < asking->len;) {
        Preparation *work = asking->pdata[i];
        if (!work->change.intent->members) {
            i++;
            continue;
        }
        if (first || clock_steady() - began < QUERIES_FOR)
            preparation_read_members(work, batch->context, NULL);
        else
            preparation_reset(work);
        first = false;
        g_ptr_array_remove_index(asking, i);
    }
}

static void choose_plans(const Batch *batch, GPtrArray *asking)
{
    int64_t basis = 0;
    const char *basis_site = NULL;
    for (size_t i = 0; i < batch->count; i++) {
        Preparation *work = batch->works[i];
        const Intent *intent = work->change.intent;
        if (!preparation_going(work))
            continue;
        if (!basis || g_strcmp0(basis_site, intent->site) != 0)
            basis = plan_basis(work->config, intent->key.event, basis_site = intent->site);
        work->change.hold.basis = basis;
        if (work->contact.lookup == LOOKUP_FAILED) {
            preparation_hold_for_query(work, work->contact.error);
            continue;
        }
        work->plan = plan_steps(work->config, work->event, intent, &work->contact);
        g_autoptr(GError) error = NULL;
        if (!plan_endpoints(batch->context, work, &error)) {
            preparation_hold_for_query(work, error);
            continue;
        }
        if (work->endpoint)
            statuses_scopes(batch->routes, work->endpoint->base, work->event->name);
        if (work->plan.count)
            pass_quiet_hours(work, batch->now);
        else
            preparation_close(work, work->plan.obstacle);
        for (int step = 0; preparation_going(work) && step < work->plan.count; step++)
            statuses_scopes(batch->routes, work->plan.steps[step].route, work->event->name);
        if ((preparation_going(work) || !work->plan.count) && read_data(work))
            g_ptr_array_add(asking, work);
    }
}

/* Plans by settings that are no older than the claims. */
static void catch_up(const Batch *batch)
{
    Millis claimed_at = 0;
    for (size_t i = 0; i < batch->count; i++)
        claimed_at = MAX(claimed_at, batch->works[i]->change.intent->claimed_at);
    Context *context = batch->context;
    Digest before = context->config->digest;
    if (claimed_at && !batch->works[0]->rehearsal)
        context_catch_up(context, batch->now - claimed_at);
    if (!g_str_equal(before.text, context->config->digest.text))
        ledger_lift_outdated_pauses(context->ledger);
}

static bool plan(const Batch *batch, GError **error)
{
    Ledger *ledger = batch->context->ledger;
    catch_up(batch);
    for (size_t i = 0; i < batch->count; i++) {
        batch->works[i]->config = config_ref(batch->context->config);
        batch->works[i]->begun_at = clock_steady();
        pass_gate(batch->works[i], batch->now);
    }
    if (!ledger_check(ledger, error) || !look_up_contacts(batch, error))
        return false;
    g_autoptr(GPtrArray) asking = g_ptr_array_new();
    choose_plans(batch, asking);
    ledger_read_statuses(ledger, batch->routes);
    if (!ledger_check(ledger, error))
        return false;
    /* What has to wait for a route is asked about when its time comes. */
    for (guint i = asking->len; i-- > 0;) {
        Preparation *work = asking->pdata[i];
        if (preparation_going(work))
            choose_route(batch, work);
        if (!preparation_going(work) && work->change.kind == CHANGE_HOLD)
            g_ptr_array_remove_index(asking, i);
    }
    ask_members(batch, asking);
    ask_event(batch, asking);
    Millis planned_at = clock_steady();
    for (size_t i = 0; i < batch->count; i++)
        batch->works[i]->planned_at = batch->works[i]->config ? planned_at : 0;
    return true;
}

bool prepare(Context *context, Templates *templates, Preparation *const *works, size_t count,
             GError **error)
{
    g_autofree Preparation **unplanned = g_new(Preparation *, count);
    g_autoptr(Statuses) routes = statuses_new(context->config);
    Batch batch = {context, unplanned, 0, ledger_now(context->ledger), routes};
    for (size_t i = 0; i < count; i++)
        if (!works[i]->planned_at)
            unplanned[batch.count++] = works[i];
    if (!plan(&batch, error)) {
        for (size_t i = 0; i < batch.count; i++)
            preparation_reset(unplanned[i]);
        return false;
    }
    Millis now = clock_steady(), until = now + QUERIES_FOR;
    for (size_t i = 0, bytes = 0; i < count && bytes < COMPOSED_AT_ONCE && now < until; i++) {
        if (works[i]->compose && works[i]->planned_at) {
            Millis began = now;
            draft_message(&(Drafter){context, templates, batch.now}, works[i]);
            now = clock_steady();
            /* Or one whose files are slow to come would be planned anew for ever. */
            works[i]->planned_at += now - began;
        }
        bytes += works[i]->message ? works[i]->message->body->len : 0;
    }
    return true;
}

void prepare_for_contact(Config *config, Templates *templates, Preparation *work)
{
    const Intent *intent = work->change.intent;
    work->config = config_ref(config);
    work->event = config_event(config, intent->key.event);
    work->change.kind = CHANGE_OPEN;
    work->plan = plan_steps(config, work->event, intent, &work->contact);
    while (work->step < work->plan.count && !preparation_step(work)->address)
        work->step++;
    if (work->step == work->plan.count && !work->plan.obstacle.reason)
        work->step = 0; /* no step needs an address */
    if (work->step == work->plan.count)
        preparation_close(work, work->plan.obstacle.reason ? work->plan.obstacle
                                                           : (Obstacle){.reason = REASON_NO_ROUTE});
    else if (read_data(work))
        draft_message(&(Drafter){&(Context){.config = config}, templates, intent->created_at},
                      work);
}
