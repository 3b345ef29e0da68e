#include "dispatch/preview.h"

#include "dispatch/job.h"

void preview_clear(Preview *preview)
{
    g_clear_pointer(&preview->note, g_free);
    g_clear_pointer(&preview->message, message_free);
}

bool preview_intent(Context *context, const Intent *intent, Preview *preview, GError **error)
{
    /* A shallow copy, as it would be just after a retry and a claim. */
    Millis now = db_now(context->ledger->db);
    Intent view = *intent;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    view.attempts = view.facts = none;
    view.state = STATE_CLAIMED;
    view.next_at = view.copies_max = view.retried_after = 0;
    view.created_at = intent->created_at ? intent->created_at : now;
    view.retried_at = intent->state == STATE_PENDING ? intent->retried_at : now;

    Job *job = job_new(&view, view.claim);
    job->rehearsal = true;
    bool planned = jobs_plan(context, &job, 1, error);
    if (planned && job->query_error)
        planned = fail(error, job->query_error->code, "%s", job->query_error->message);
    g_autoptr(Templates) templates = templates_new(context->config->template_dir);
    while (planned && job->ruling.kind != RULING_CLOSE &&
           !job_compose(job, context, templates, now))
        continue;

    *preview = (Preview){.reason = job->ruling.reason, .note = g_strdup(job->ruling.note)};
    if (job->message) {
        preview->route = job_step(job)->route;
        preview->note = g_strdup(job_step(job)->why_main);
        preview->message = g_steal_pointer(&job->message);
        if (intent->not_before > now)
            preview->reason = REASON_NOT_BEFORE;
    }
    job->intent = NULL;
    job_free(job);
    return planned;
}
