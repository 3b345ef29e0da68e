#include "send/job.h"

void job_admit(Sender *sender, Claim claim)
{
    Job *job = g_hash_table_lookup(sender->jobs, &claim.id);
    if (job && job->claim != claim.claim) {
        if (!job->followers)
            job->followers = g_array_new(false, false, sizeof(int64_t));
        g_array_append_val(job->followers, claim.claim);
    } else if (!job) {
        job = g_new0(Job, 1);
        job->link.data = job;
        job->id = claim.id;
        job->claim = job->work.change.claim = claim.claim;
        job->renew_at = NEVER;
        g_hash_table_insert(sender->jobs, &job->id, job);
        job_enter(sender, job, JOB_PREPARING);
    }
}

void job_free(Job *job)
{
    preparation_reset(&job->work);
    intent_free(job->work.change.intent);
    g_clear_pointer(&job->followers, g_array_unref);
    g_free(job->tenant);
    g_free(job);
}

static void finish(Sender *sender, Job *job)
{
    g_autoptr(GArray) followers = g_steal_pointer(&job->followers);
    int64_t id = job->id;
    if (job->stream)
        streams_leave(job);
    g_hash_table_remove(sender->jobs, &id);
    for (guint i = 0; followers && i < followers->len; i++)
        job_admit(sender, (Claim){id, g_array_index(followers, int64_t, i)});
}

void job_enter(Sender *sender, Job *job, JobState state)
{
#define FROM(state) (1U << JOB_##state)
    static const unsigned edges[] = {
        [JOB_PREPARING] =
            FROM(NEW) | FROM(PREPARING) | FROM(QUEUED) | FROM(OPENING) | FROM(RECORDING),
        [JOB_QUEUED] = FROM(PREPARING) | FROM(OPENING),
        [JOB_OPENING] = FROM(QUEUED),
        [JOB_SENDING] = FROM(OPENING),
        [JOB_RECORDING] = FROM(PREPARING) | FROM(QUEUED) | FROM(OPENING) | FROM(SENDING),
        [JOB_DONE] = FROM(PREPARING) | FROM(OPENING) | FROM(RECORDING),
    };
    g_assert(edges[state] & 1U << job->state);
    /* Promise 3: nothing is sent but on the ledger's word that the attempt is durable. */
    g_assert(state != JOB_SENDING || job->work.change.answer.kind == ANSWER_OPENED);
    job->state = state;
    switch (state) {
    case JOB_PREPARING:
        preparers_add(sender->preparers, job);
        break;
    case JOB_QUEUED:
        routes_add(sender, job);
        break;
    case JOB_OPENING:
    case JOB_RECORDING:
        recorder_add(sender->recorder, job);
        break;
    case JOB_SENDING:
        routes_send(sender, job);
        break;
    default:
        finish(sender, job);
    }
}

void job_replan(Sender *sender, Job *job)
{
    preparation_reset(&job->work);
    job_enter(sender, job, JOB_PREPARING);
}

void job_hand_back(Sender *sender, Job *job)
{
    preparation_reset(&job->work);
    job_enter(sender, job, JOB_RECORDING);
}
