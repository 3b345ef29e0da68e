/* Gathers what must be written, commits it on a thread, and acts on the ledger's answers. */
#include "send/job.h"

#include "ledger/evidence.h"
#include "send/thread.h"

enum { MOST_RECORDED = 512, LONGEST_LINGER_US = 4000 };

struct Recorder {
    Thread thread;
    GQueue opening, finishing, recording; /* of Job, for the next exchange */
    guint verdicts;                       /* among them and the lent ones */
    int64_t gathering_since;              /* microseconds on the steady clock, */
    int64_t cost;                         /* and how many a commit has lately taken */
    Millis renew_at;
    Millis match_at; /* when to look for evidence that came before its attempt's result */
    bool again;      /* the last exchange failed, and is tried again as it is */

    /* The thread's while it is busy. */
    Context seed, *context;
    Exchange exchange;
    GPtrArray *jobs;
    bool match;
    int64_t took;
    GError *error;
};

Recorder *recorder_new(const Context *context)
{
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->renew_at = recorder->match_at = NEVER;
    recorder->seed = *context;
    recorder->seed.config = NULL;
    recorder->jobs = g_ptr_array_new();
    recorder->exchange =
        (Exchange){g_ptr_array_new(), g_ptr_array_new(), g_array_new(false, false, sizeof(Feed)),
                   g_array_new(false, false, sizeof(Claim)), false};
    g_array_set_clear_func(recorder->exchange.feeds, (GDestroyNotify)feed_clear);
    return recorder;
}

void recorder_free(Recorder *recorder)
{
    thread_end(&recorder->thread);
    g_clear_pointer(&recorder->context, context_close);
    g_clear_pointer(&recorder->seed.config, config_unref);
    g_ptr_array_unref(recorder->jobs);
    g_ptr_array_unref(recorder->exchange.changes);
    g_ptr_array_unref(recorder->exchange.presences);
    g_array_unref(recorder->exchange.feeds);
    g_array_unref(recorder->exchange.renewals);
    g_free(recorder);
}

bool recorder_busy(const Recorder *recorder)
{
    return recorder->thread.busy;
}

bool recorder_has_verdicts(const Recorder *recorder)
{
    return recorder->verdicts > 0;
}

void recorder_add(Recorder *recorder, Job *job)
{
    GQueue *jobs = job->state == JOB_OPENING ? &recorder->opening : &recorder->recording;
    if (job->work.change.kind == CHANGE_FINISH) {
        jobs = &recorder->finishing;
        recorder->verdicts++;
        if (!jobs->length)
            recorder->gathering_since = g_get_monotonic_time();
    }
    g_queue_push_tail_link(jobs, &job->link);
}

void recorder_renew_by(Recorder *recorder, Millis at)
{
    recorder->renew_at = MIN(recorder->renew_at, at);
}

/* On the thread. */
static void commit(Thread *thread)
{
    Recorder *recorder = (Recorder *)thread;
    if (!recorder->context)
        recorder->context = context_clone(&recorder->seed, &recorder->error);
    Context *context = recorder->context;
    if (!context)
        return;
    context_set_config(context, recorder->seed.config);
    int64_t began = g_get_monotonic_time();
    if (recorder->match)
        ledger_match_evidence(context->ledger, context->key, &recorder->error);
    else
        ledger_exchange(context->ledger, &recorder->exchange, &recorder->error);
    recorder->took = g_get_monotonic_time() - began;
}

static void gather_renewals(Sender *sender, Millis now)
{
    Recorder *recorder = sender->recorder;
    recorder->renew_at = NEVER;
    GHashTableIter each;
    g_hash_table_iter_init(&each, sender->jobs);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Job *job = value;
        /* A little early, so that leases taken at about the same time share a commit. */
        if (job->renew_at <= now + job->lease / 20) {
            g_array_append_vals(recorder->exchange.renewals, &(Claim){job->id, job->claim}, 1);
            job->renew_at = now + MAX(job->lease / 3, 10);
        }
        recorder_renew_by(recorder, job->renew_at);
    }
}

static void lend(Recorder *recorder, GQueue *jobs, guint most)
{
    for (; jobs->length && most > 0; most--) {
        Job *job = g_queue_pop_head_link(jobs)->data;
        g_ptr_array_add(recorder->jobs, job);
        g_ptr_array_add(recorder->exchange.changes, &job->work.change);
    }
}

static void gather(Sender *sender, Millis now)
{
    Recorder *recorder = sender->recorder;
    Exchange *exchange = &recorder->exchange;
    /* Every verdict goes, so that no connection has two attempts open. */
    lend(recorder, &recorder->finishing, G_MAXUINT);
    lend(recorder, &recorder->recording, MOST_RECORDED);
    lend(recorder, &recorder->opening, G_MAXUINT);
    routes_take_presences(sender->routes, exchange->presences);
    streams_take_news(sender->streams, exchange->feeds);
    if (recorder->renew_at <= now)
        gather_renewals(sender, now);
}

/* Once the ledger has failed, verdicts can only be printed, and other claims are left to lapse. */
static void salvage(Sender *sender)
{
    Recorder *recorder = sender->recorder;
    lend(recorder, &recorder->finishing, G_MAXUINT);
    for (guint i = 0; i < recorder->jobs->len; i++) {
        const Job *job = recorder->jobs->pdata[i];
        if (job->work.change.kind == CHANGE_FINISH)
            results_unrecorded(sender->results, &job->work.change);
    }
    g_ptr_array_set_size(recorder->jobs, 0);
}

int64_t recorder_start(Sender *sender)
{
    Recorder *recorder = sender->recorder;
    Millis now = clock_steady();
    if (sender->failure && !recorder->thread.busy)
        salvage(sender);
    if (sender->failure || recorder->thread.busy)
        return G_MAXINT64;

    recorder->match = !recorder->again && recorder->match_at <= now;
    if (recorder->match) {
        recorder->match_at = NEVER;
    } else if (!recorder->again) {
        bool any =
            recorder->opening.length || recorder->recording.length || recorder->finishing.length;
        if (!any && recorder->renew_at > now && !streams_have_news(sender->streams) &&
            !routes_have_presences(sender->routes))
            return MIN(MIN(recorder->renew_at, recorder->match_at) - now, DAY) * 1000;
        /* Replies that come within the cost of a commit may as well share it. */
        int64_t linger = recorder->gathering_since + recorder->cost - g_get_monotonic_time();
        if (recorder->finishing.length && routes_sending(sender->routes) && linger > 0)
            return linger;
        gather(sender, now);
    }
    recorder->exchange.stopping = sender->stopping;
    g_clear_pointer(&recorder->seed.config, config_unref);
    recorder->seed.config = config_ref(preparers_config(sender->preparers));
    thread_run(&recorder->thread, commit, sender->wake_fd);
    for (guint i = 0; i < recorder->jobs->len; i++)
        if (((Job *)recorder->jobs->pdata[i])->state == JOB_OPENING)
            routes_announce(recorder->jobs->pdata[i]);
    return G_MAXINT64;
}

static void follow_answer(Sender *sender, Job *job)
{
    Recorder *recorder = sender->recorder;
    Change *change = &job->work.change;
    AnswerKind kind = change->answer.kind;
    recorder->verdicts -= change->kind == CHANGE_FINISH;
    if (change->kind == CHANGE_FINISH)
        recorder->match_at = MIN(recorder->match_at, clock_steady() + SECOND);
    if (change->route)
        routes_answered(sender, job);
    results_add(sender->results, change);

    if (kind == ANSWER_CONTINUED)
        job->claim = ++change->claim;
    if (kind == ANSWER_OPENED)
        job_enter(sender, job, JOB_SENDING);
    else if (kind == ANSWER_THROTTLED || kind == ANSWER_DELAYED)
        job_enter(sender, job, JOB_QUEUED);
    else if (kind == ANSWER_REPLAN || kind == ANSWER_CONTINUED)
        job_replan(sender, job);
    else
        job_enter(sender, job, JOB_DONE);
}

void recorder_collect(Sender *sender)
{
    Recorder *recorder = sender->recorder;
    Exchange *exchange = &recorder->exchange;
    if (!thread_collect(&recorder->thread))
        return;
    g_autoptr(GError) error = g_steal_pointer(&recorder->error);
    recorder->again = error && sender_outlasts(sender, error) && !recorder->match;
    /* By the time that the ledger is back, what they were planned on may be long out of date. */
    for (guint i = 0; recorder->again && i < exchange->changes->len; i++)
        ((Change *)exchange->changes->pdata[i])->revision = -1;
    if (error || recorder->match)
        return;

    recorder->cost += (MIN(recorder->took, LONGEST_LINGER_US) - recorder->cost) / 4;
    routes_presences_recorded(sender->routes, exchange->presences);
    streams_news_recorded(sender->streams);
    /* The sends come first, so that the servers work while the rest is seen to. */
    Job **jobs = (Job **)recorder->jobs->pdata;
    for (guint i = 0; i < recorder->jobs->len; i++)
        if (jobs[i]->work.change.answer.kind == ANSWER_OPENED)
            follow_answer(sender, g_steal_pointer(&jobs[i]));
    for (guint i = 0; i < recorder->jobs->len; i++)
        if (jobs[i])
            follow_answer(sender, jobs[i]);
    g_ptr_array_set_size(recorder->jobs, 0);
    g_ptr_array_set_size(exchange->changes, 0);
    g_ptr_array_set_size(exchange->presences, 0);
    g_array_set_size(exchange->feeds, 0);
    g_array_set_size(exchange->renewals, 0);
}
