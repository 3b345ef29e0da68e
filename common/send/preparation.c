#include "send/preparation.h"

void preparation_reset(Preparation *work)
{
    change_reset(&work->change);
    message_free(work->message);
    json_decref(work->data);
    contact_clear(&work->contact);
    endpoint_unref(work->endpoint);
    g_clear_pointer(&work->config, config_unref);
    g_clear_error(&work->trouble);
    g_free(work->trouble_key);
    g_free(work->avoid);
    *work = (Preparation){.change = work->change, .rehearsal = work->rehearsal};
}

const Step *preparation_step(const Preparation *work)
{
    return &work->plan.steps[work->step];
}

bool preparation_going(const Preparation *work)
{
    return work->change.kind == CHANGE_OPEN ||
           (work->rehearsal && work->change.hold.reason == REASON_QUIET_HOURS);
}

void preparation_decide(Preparation *work, ChangeKind kind, Hold hold, const char *note)
{
    Change *change = &work->change;
    g_free(change->hold.cause);
    g_free(change->hold.wakes_on);
    g_free(change->note);
    change->kind = kind;
    change->hold = (Hold){hold.reason, g_strdup(hold.cause), g_strdup(hold.wakes_on), hold.until,
                          change->hold.basis};
    change->note = g_strdup(note);
    change->route = NULL;
    change->suppressed = (Digest){0};
}

void preparation_close(Preparation *work, Obstacle obstacle)
{
    preparation_decide(work, CHANGE_CLOSE, (Hold){.reason = obstacle.reason}, obstacle.note);
    work->change.defect = obstacle.defect;
    if (obstacle.address)
        work->change.suppressed = obstacle.address->fingerprint;
}

void preparation_refuse_data(Preparation *work, const char *note)
{
    preparation_close(work, (Obstacle){REASON_BAD_DATA, .defect = true, .note = note});
}

void preparation_note_trouble(Preparation *work, const char *key, int status, const char *text)
{
    if (work->trouble)
        return;
    fail(&work->trouble, status, "%s", text);
    g_free(work->trouble_key);
    work->trouble_key = g_strdup(key);
}

void preparation_hold_until_mended(Preparation *work, Reason reason, Millis until, int status,
                                   const char *why)
{
    const char *event = work->change.intent->key.event;
    preparation_decide(work, CHANGE_HOLD, (Hold){.reason = reason, .until = until}, why);
    g_autofree char *name = queue_word(event);
    g_autofree char *text =
        reason == REASON_QUERY_FAILED
            ? g_strconcat(why, "; its intents stay pending", NULL)
            : g_strdup_printf("event %s: %s; its intents stay pending", name, why);
    g_clear_error(&work->trouble);
    preparation_note_trouble(work, event, status, text);
}

void preparation_hold_for_query(Preparation *work, const GError *error)
{
    preparation_hold_until_mended(work, REASON_QUERY_FAILED, HOLD_POLLED, error->code,
                                  error->message);
}

void preparation_read_members(Preparation *work, Context *context, const ItemTest *test)
{
    g_autoptr(GError) error = NULL;
    json_decref(work->data);
    work->data =
        items_read(context, work->event, work->change.intent, !work->rehearsal, test, &error);
    if (!work->data)
        preparation_hold_for_query(work, error);
    else if (!json_array_size(work->data))
        preparation_close(work,
                          (Obstacle){REASON_NO_LONGER_DUE, .note = "every member was left out"});
}
