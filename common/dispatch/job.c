#include "dispatch/job.h"

#include "base/redact.h"
#include "base/worker.h"
#include "policy/token.h"

Job *job_new(Intent *intent, int64_t claim)
{
    Job *job = g_new0(Job, 1);
    job->id = intent->id;
    job->claim = claim;
    job->intent = intent;
    job->link.data = job;
    return job;
}

static void forget_plan(Job *job)
{
    g_clear_pointer(&job->message, message_free);
    g_clear_pointer(&job->data, json_decref);
    g_clear_pointer(&job->answer, json_decref);
    g_clear_pointer(&job->template_fault, g_free);
    g_clear_pointer(&job->config, config_unref);
    g_clear_error(&job->query_error);
    contact_clear(&job->contact);
    job->contact = (Contact){0};
    job->plan.count = 0;
    job->faulty = 0;
    job_rule(job, RULING_NONE, REASON_NONE, 0);
}

void job_free(Job *job)
{
    forget_plan(job);
    intent_free(job->intent);
    g_free(job);
}

const Step *job_step(const Job *job)
{
    return &job->plan.steps[job->step];
}

bool job_owns(const Job *job)
{
    const Attempt *open = intent_open_attempt(job->intent);
    return open ? open->n == job->attempt : intent_holds(job->intent, job->claim);
}

bool job_precedes(const Job *a, const Job *b)
{
    return a->intent->priority != b->intent->priority ? a->intent->priority > b->intent->priority
                                                      : a->sequence < b->sequence;
}

void job_rule(Job *job, RulingKind kind, Reason reason, Millis until)
{
    g_free(job->ruling.note);
    job->ruling = (Ruling){.kind = kind, .reason = reason, .until = until};
}

static void close_for(Job *job, Obstacle obstacle)
{
    job_rule(job, RULING_CLOSE, obstacle.reason, 0);
    job->ruling.defect = obstacle.defect;
    job->ruling.note = g_strdup(obstacle.note);
}

static void close_for_data(Job *job, const char *note)
{
    close_for(job, (Obstacle){REASON_BAD_DATA, true, note});
}

static void hold_for_query(Job *job, const GError *error, Millis now)
{
    job_rule(job, RULING_HOLD, REASON_QUERY_FAILED, now);
    job->query_error = g_error_copy(error);
}

/* Whether it gets past the rules that need no look-up. */
static bool pass_gate(Job *job, Millis now)
{
    const Intent *intent = job->intent;
    job->event = config_event(job->config, intent->key.event);
    Obstacle obstacle = plan_gate(job->config, job->event, intent, now);
    if (!intent_holds(intent, job->claim))
        job_rule(job, RULING_RETURN, REASON_NONE, 0);
    else if (obstacle.reason)
        close_for(job, obstacle);
    else if (intent->next_at > MAX(now, intent->claimed_at)) /* woken for a deadline that moved */
        job_rule(job, RULING_HOLD, intent->reason, intent->next_at);
    return !job->ruling.kind;
}

static bool pass_quiet_hours(Job *job, Millis now)
{
    QuietHours hours = job->event->quiet_hours;
    if (hours.from == hours.until)
        return true;
    g_autoptr(GTimeZone) own = job->contact.timezone ? timezone_find(job->contact.timezone) : NULL;
    Millis until = plan_quiet_until(hours, own ? own : job->config->timezone, now);
    if (until > now)
        job_rule(job, RULING_HOLD, REASON_QUIET_HOURS, until);
    return until <= now;
}

static bool read_data(Job *job)
{
    const char *text = job->intent->data;
    g_autoptr(GError) error = NULL;
    job->data = text ? json_parse(text, strlen(text), &error) : json_object();
    if (json_is_null(job->data))
        job->data = json_object();
    if (json_is_object(job->data))
        return true;
    g_autofree char *note = g_strconcat("data: ", error ? error->message : "not an object", NULL);
    close_for_data(job, note);
    return false;
}

static bool pass_event_query(Job *job, Context *context, Millis now)
{
    if (!job->event->query)
        return true;
    g_autoptr(json_t) row = NULL;
    g_autoptr(GError) error = NULL;
    switch (app_event_row(context->app, job->config, job->event, &job->intent->key, job->answer,
                          &row, &error)) {
    case LOOKUP_FOUND:
        json_object_update(job->data, row);
        return true;
    case LOOKUP_NONE:
        close_for(job, (Obstacle){.reason = REASON_NO_LONGER_DUE});
        break;
    case LOOKUP_OTHER_TENANT:
        close_for_data(job, "the event's query does not bind :tenant");
        break;
    case LOOKUP_AMBIGUOUS:
        close_for_data(job, "the event's query returned more than one row");
        break;
    case LOOKUP_FAILED:
        hold_for_query(job, error, now);
    }
    return false;
}

void job_choose_steps(Job *job)
{
    g_clear_pointer(&job->message, message_free);
    job->plan = plan_steps(job->config, job->event, job->intent, &job->contact, job->faulty);
    job->step = 0;
    if (job->plan.count)
        return;
    if (job->plan.obstacle.reason == REASON_NO_TEMPLATE && job->template_fault)
        job->plan.obstacle = (Obstacle){REASON_NO_TEMPLATE, true, job->template_fault};
    close_for(job, job->plan.obstacle);
}

static void plan_with_contact(Job *job, Context *context, Millis now)
{
    if (job->contact.lookup == LOOKUP_FAILED) {
        hold_for_query(job, job->contact.error, now);
        return;
    }
    /* The query comes last, so that it speaks of the moment of sending, and overrules a skip. */
    job_choose_steps(job);
    if ((!job->plan.count || pass_quiet_hours(job, now) || job->rehearsal) && read_data(job))
        pass_event_query(job, context, now);
}

/* Asks each event's query for all its jobs at once, where that saves round trips. */
static void ask_ahead(Context *context, Job *const *jobs, size_t count)
{
    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    g_autofree const IntentKey **keys = g_new(const IntentKey *, count);
    for (size_t first = 0; first < count; first++) {
        const Event *event = jobs[first]->event;
        if (!event || !event->query || g_ptr_array_find(asked, event, NULL))
            continue;
        g_ptr_array_add(asked, (void *)event);
        size_t wanted = 0;
        for (size_t i = first; i < count; i++)
            if (jobs[i]->event == event && !jobs[i]->ruling.kind)
                keys[wanted++] = &jobs[i]->intent->key;
        g_autoptr(json_t) answers =
            app_ask_ahead(context->app, context->config, event->query, keys, wanted);
        for (size_t i = first, next = 0; i < count; i++)
            if (jobs[i]->event == event && !jobs[i]->ruling.kind)
                jobs[i]->answer = json_incref(json_array_get(answers, next++));
    }
}

bool jobs_plan(Context *context, Job *const *jobs, size_t count, GError **error)
{
    Millis now = db_now(context->ledger->db);
    g_autofree const IntentKey **keys = g_new(const IntentKey *, count);
    g_autofree Contact *contacts = g_new0(Contact, count);
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        Job *job = jobs[i];
        forget_plan(job);
        job->config = config_ref(context->config);
        if (pass_gate(job, now) && plan_needs_contact(job->config, job->event, job->intent))
            keys[wanted++] = &job->intent->key;
    }
    bool read = db_check(context->ledger->db, error) &&
                (!wanted || context_lookup(context, keys, contacts, wanted, error));
    if (read)
        ask_ahead(context, jobs, count);
    const GError *away = NULL; /* one wait for a busy database will do for the batch */
    for (size_t i = 0, next = 0; i < count; i++) {
        if (next < wanted && keys[next] == &jobs[i]->intent->key)
            jobs[i]->contact = contacts[next++];
        if (!read || jobs[i]->ruling.kind)
            continue;
        if (away && jobs[i]->event->query)
            hold_for_query(jobs[i], away, now);
        else
            plan_with_contact(jobs[i], context, now);
        if (jobs[i]->query_error && jobs[i]->query_error->code == EX_TEMPFAIL)
            away = jobs[i]->query_error;
    }
    Millis planned_at = clock_steady();
    for (size_t i = 0; i < count; i++)
        jobs[i]->planned_at = planned_at;
    return read;
}

static json_t *pick_fields(const json_t *data, const char *const *fields)
{
    json_t *picked = json_object();
    for (; *fields; fields++)
        if (json_object_get(data, *fields))
            json_object_set(picked, *fields, json_object_get(data, *fields));
    return picked;
}

static const char *earlier_message_id(const Config *config, const Intent *intent,
                                      const Channel *channel)
{
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (config_channel(config, attempt->provider) == channel)
            return attempt->message_id;
    }
    return NULL;
}

static char *unsubscribe_url(const Job *job, const Key *key)
{
    if (!job->event->unsubscribe_url)
        return NULL;
    Token token = token_make(key, TOKEN_UNSUBSCRIBE, job->intent);
    GString *url = g_string_new(job->event->unsubscribe_url);
    g_string_replace(url, "{{token}}", token_text(&token).text, 0);
    return g_string_free(url, false);
}

bool job_compose(Job *job, const Context *context, Templates *templates, Millis now)
{
    const Intent *intent = job->intent;
    const Step *step = job_step(job);
    const char *const *fields =
        (const char *const *)(step->template && step->template->fields ? step->template->fields
                                                                       : job->event->fields);
    g_autoptr(json_t) data = pick_fields(job->data, fields);
    g_autofree char *unsubscribe = unsubscribe_url(job, context->key);
    Token token = token_make(context->key, TOKEN_MESSAGE, intent);
    TokenText shared = token_text(&token);
    token.attempt = intent->attempt_count + 1;
    TokenText own = token_text(&token);
    Draft draft = {.route = step->route,
                   .key = &intent->key,
                   .site = intent->site,
                   .address = step->address ? step->address->text : NULL,
                   .template = step->address && step->template ? step->template->name : NULL,
                   .locale = job->contact.locale,
                   .template_version = intent->template_version,
                   .templates = templates,
                   .fields = fields,
                   .data = data,
                   .token = shared.text,
                   .attempt_token = own.text,
                   .message_id = earlier_message_id(job->config, intent, step->route->channel),
                   .unsubscribe_url = unsubscribe,
                   .created_at = intent->created_at,
                   .now = now};
    g_autoptr(GError) error = NULL;
    job->message = message_compose(&draft, &error);
    if (job->message)
        return true;
    if (error->code == EX_DATAERR) {
        close_for_data(job, error->message);
    } else {
        job->faulty |= 1U << step->index;
        g_free(job->template_fault);
        job->template_fault = g_strdup(error->message);
        job_choose_steps(job);
    }
    return false;
}

Attempt *job_attempt(const Job *job)
{
    const Step *step = job_step(job);
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->worker = g_strdup(worker_self());
    attempt->route = g_strdup(step->route->name);
    attempt->site = g_strdup(step->route->site);
    attempt->why_main = g_strdup(step->why_main);
    attempt->provider = g_strdup(step->route->provider);
    attempt->template = g_strdup(job->message->template);
    attempt->sign_name = g_strdup(job->message->sign_name);
    attempt->message_id = g_strdup(job->message->message_id);
    attempt->retry = plan_retry(job->event, job->intent, &job->plan, job->step, g_random_double());
    if (step->address) {
        attempt->directory_version = g_strdup(job->contact.version);
        attempt->address = mask_address(step->address->text);
        attempt->fingerprint = g_strdup(step->address->fingerprint.text);
    }
    return attempt;
}
