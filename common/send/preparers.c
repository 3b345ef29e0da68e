/*
 * Reading intents and preparing them may block, so threads do it, each with connections of its own.
 * One is enough until a query keeps it waiting. The last is kept for events whose queries, if they
 * have any, have just been seen to answer quickly.
 */
#include "send/job.h"

#include "ledger/routes.h"
#include "send/thread.h"

#include <inttypes.h>

#define STUCK (SECOND / 25)
#define SLOW (SECOND / 5)

enum {
    THREADS = 6,
    READ_BATCH = 256,
    FIRST_BATCH = 8,
    LARGEST_PLAN = 128,
    LARGE_MESSAGE = 16 * 1024, /* is made only when a connection is free for it */
};

/* The jobs of one event that wait for a thread. */
typedef struct {
    GQueue jobs;
    guint batch, threads;
    bool slow, large;
    Millis quick_at; /* when a batch last ended that was not slow */
    bool in_turn;
} EventQueue;

typedef struct {
    Thread thread;
    Context seed;     /* what a clone is made from; the loop sets its configuration */
    Context *context; /* the first thread's is the original, which notices changes */
    Templates *templates;
    Millis templates_at;

    EventQueue *event; /* NULL while it reads intents */
    GPtrArray *jobs;
    Millis began;
    GError *error;
} Preparer;

struct Preparers {
    Preparer each[THREADS];
    Config *config;
    GQueue unread;
    guint count;        /* of its jobs */
    guint reading;      /* jobs whose intents have yet to come */
    GHashTable *events; /* name -> EventQueue */
    GQueue turns;       /* of the EventQueues that have jobs */
};

Preparers *preparers_new(Context *context)
{
    Preparers *preparers = g_new0(Preparers, 1);
    for (Preparer *at = preparers->each; at < preparers->each + THREADS; at++) {
        at->seed = *context;
        at->seed.config = NULL;
        at->jobs = g_ptr_array_new();
    }
    preparers->each[0].context = context;
    preparers->config = config_ref(context->config);
    preparers->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return preparers;
}

void preparers_free(Preparers *preparers)
{
    for (Preparer *at = preparers->each; at < preparers->each + THREADS; at++) {
        thread_end(&at->thread);
        if (at > preparers->each)
            g_clear_pointer(&at->context, context_close);
        g_clear_pointer(&at->templates, templates_free);
        g_clear_pointer(&at->seed.config, config_unref);
        g_ptr_array_unref(at->jobs);
    }
    config_unref(preparers->config);
    g_queue_clear(&preparers->turns);
    g_hash_table_unref(preparers->events);
    g_free(preparers);
}

Config *preparers_config(const Preparers *preparers)
{
    return preparers->config;
}

bool preparers_reading(const Preparers *preparers)
{
    return preparers->reading > 0;
}

bool preparers_busy(const Preparers *preparers)
{
    for (const Preparer *at = preparers->each; at < preparers->each + THREADS; at++)
        if (at->thread.busy)
            return true;
    return false;
}

bool preparers_idle(const Preparers *preparers)
{
    return preparers->count == 0;
}

void preparers_add(Preparers *preparers, Job *job)
{
    const Intent *intent = job->work.change.intent;
    preparers->count++;
    if (!intent) {
        g_queue_push_tail_link(&preparers->unread, &job->link);
        preparers->reading++;
        return;
    }
    EventQueue *event = g_hash_table_lookup(preparers->events, intent->key.event);
    if (!event) {
        event = g_new0(EventQueue, 1);
        event->batch = FIRST_BATCH;
        g_hash_table_insert(preparers->events, g_strdup(intent->key.event), event);
    }
    /* One that a connection waits for, or an urgent one, goes first. */
    const Job *first = g_queue_peek_head(&event->jobs);
    if (job->work.compose || (first && job->priority > first->priority))
        g_queue_push_head_link(&event->jobs, &job->link);
    else
        g_queue_push_tail_link(&event->jobs, &job->link);
    if (!event->in_turn)
        g_queue_push_tail(&preparers->turns, event);
    event->in_turn = true;
}

/* The rest of these run on a preparer's thread, and touch only it and its jobs' work. */

static bool keep_configured(Preparer *preparer)
{
    if (!preparer->context)
        preparer->context = context_clone(&preparer->seed, &preparer->error);
    Context *context = preparer->context;
    if (!context)
        return false;
    const Config *before = preparer->seed.config;
    if (context->cloned)
        context_set_config(context, preparer->seed.config);
    else if (context_refresh(context) && context->config != before)
        ledger_lift_outdated_pauses(context->ledger);
    if (!preparer->templates || clock_steady() - preparer->templates_at >= SECOND) {
        g_clear_pointer(&preparer->templates, templates_free);
        preparer->templates = templates_new(context->config->template_dir);
        preparer->templates_at = clock_steady();
    }
    return true;
}

static void read_intents(Thread *thread)
{
    Preparer *preparer = (Preparer *)thread;
    if (!keep_configured(preparer))
        return;
    Ledger *ledger = preparer->context->ledger;
    Job **jobs = (Job **)preparer->jobs->pdata;
    g_autofree int64_t *ids = g_new0(int64_t, preparer->jobs->len);
    for (guint i = 0; i < preparer->jobs->len; i++)
        ids[i] = jobs[i]->id;
    g_autoptr(GPtrArray) intents = ledger_read(ledger, ids, preparer->jobs->len);
    Millis to_steady = clock_steady() - ledger_now(ledger);
    if (!ledger_check(ledger, &preparer->error))
        return;
    g_ptr_array_set_free_func(intents, NULL);
    for (guint i = 0; i < preparer->jobs->len; i++) {
        Preparation *work = &jobs[i]->work;
        work->change.intent = intents_find(intents, ids[i]);
        work->lease_ends_at =
            work->change.intent ? work->change.intent->lease_until + to_steady : 0;
    }
}

static void prepare_jobs(Thread *thread)
{
    Preparer *preparer = (Preparer *)thread;
    g_autofree Preparation **works = g_new(Preparation *, preparer->jobs->len);
    for (guint i = 0; i < preparer->jobs->len; i++)
        works[i] = &((Job *)preparer->jobs->pdata[i])->work;
    if (keep_configured(preparer))
        prepare(preparer->context, preparer->templates, works, preparer->jobs->len,
                &preparer->error);
}

/* And these on the loop. */

static void give(Sender *sender, Preparer *preparer, EventQueue *event)
{
    Preparers *preparers = sender->preparers;
    GQueue *from = event ? &event->jobs : &preparers->unread;
    while (from->length && preparer->jobs->len < (event ? event->batch : READ_BATCH)) {
        Job *job = g_queue_pop_head_link(from)->data;
        job->work.compose |= event && !event->large;
        g_ptr_array_add(preparer->jobs, job);
    }
    g_clear_pointer(&preparer->seed.config, config_unref);
    preparer->seed.config = config_ref(preparers->config);
    preparer->event = event;
    preparer->began = clock_steady();
    if (event)
        event->threads++;
    thread_run(&preparer->thread, event ? prepare_jobs : read_intents, sender->wake_fd);
}

static bool trusted(const Preparers *preparers, const EventQueue *queue)
{
    const Job *job = queue->jobs.head->data;
    const Event *event = config_event(preparers->config, job->work.change.intent->key.event);
    return !queue->slow && !queue->threads &&
           (!event || !(event->query || event->attachments) ||
            clock_steady() - queue->quick_at < SLOW);
}

/* The next event that may have one of the `idle` threads. */
static EventQueue *next_event(Preparers *preparers, guint idle)
{
    for (guint i = preparers->turns.length; i > 0; i--) {
        EventQueue *event = g_queue_pop_head(&preparers->turns);
        event->in_turn = event->jobs.length > 0;
        if (event->in_turn)
            g_queue_push_tail(&preparers->turns, event);
        if (event->in_turn && event->threads < 2 && (idle > 1 || trusted(preparers, event)))
            return event;
    }
    return NULL;
}

void preparers_start(Sender *sender)
{
    Preparers *preparers = sender->preparers;
    for (GList *at = preparers->turns.head; sender->stopping && at; at = at->next)
        for (GQueue *jobs = &((EventQueue *)at->data)->jobs; jobs->length; preparers->count--)
            job_hand_back(sender, g_queue_pop_head_link(jobs)->data);

    Preparer *first_idle = NULL;
    guint idle = 0;
    for (Preparer *at = preparers->each + THREADS; at-- > preparers->each;) {
        if (at->thread.busy && clock_steady() - at->began < STUCK &&
            !(at->event && at->event->slow))
            return;
        first_idle = at->thread.busy ? first_idle : at;
        idle += !at->thread.busy;
    }
    EventQueue *event = idle && !preparers->unread.length ? next_event(preparers, idle) : NULL;
    if (first_idle && (event || preparers->unread.length))
        give(sender, first_idle, event);
}

static void take_intent(Sender *sender, Job *job)
{
    const Intent *intent = job->work.change.intent;
    if (!intent) {
        results_trouble(sender->results, NULL, EX_DATAERR, "this ledger has no intent %" PRId64,
                        job->id);
        job_enter(sender, job, JOB_DONE);
        return;
    }
    job->tenant = g_strdup(intent->key.tenant);
    job->priority = intent->priority;
    job->lease = intent->lease;
    if (intent_holds(intent, job->claim))
        job->renew_at = job->work.lease_ends_at - job->lease * 2 / 3;
    recorder_renew_by(sender->recorder, job->renew_at);
    streams_join(sender->streams, job);
    job_enter(sender, job, JOB_PREPARING);
}

static void take_plan(Sender *sender, Job *job, EventQueue *event)
{
    Preparation *work = &job->work;
    if (work->trouble)
        results_trouble(sender->results, work->trouble_key, work->trouble->code, "%s",
                        work->trouble->message);
    g_clear_error(&work->trouble);
    if (work->message)
        event->large = work->message->body->len > LARGE_MESSAGE || work->event->attachments;
    work->compose = false;
    if (!work->planned_at)
        job_enter(sender, job, JOB_PREPARING);
    else
        job_enter(sender, job, work->change.kind == CHANGE_OPEN ? JOB_QUEUED : JOB_RECORDING);
}

static void collect(Sender *sender, Preparer *preparer)
{
    Preparers *preparers = sender->preparers;
    EventQueue *event = preparer->event;
    g_autoptr(GError) error = g_steal_pointer(&preparer->error);
    if (error)
        sender_outlasts(sender, error);
    if (preparer == preparers->each) {
        config_unref(preparers->config);
        preparers->config = config_ref(preparer->context->config);
    }
    preparers->count -= preparer->jobs->len;
    if (event) {
        event->threads--;
        event->slow = clock_steady() - preparer->began > SLOW;
        event->quick_at = event->slow ? 0 : clock_steady();
        event->batch = event->slow ? 1 : MIN(2 * event->batch, LARGEST_PLAN);
    } else {
        preparers->reading -= preparer->jobs->len;
    }
    for (guint i = 0; i < preparer->jobs->len; i++) {
        Job *job = preparer->jobs->pdata[i];
        if (error)
            job_enter(sender, job, JOB_PREPARING);
        else if (event)
            take_plan(sender, job, event);
        else
            take_intent(sender, job);
    }
    g_ptr_array_set_size(preparer->jobs, 0);
}

void preparers_collect(Sender *sender)
{
    for (Preparer *at = sender->preparers->each; at < sender->preparers->each + THREADS; at++)
        if (thread_collect(&at->thread))
            collect(sender, at);
}
