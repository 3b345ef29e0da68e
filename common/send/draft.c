#include "send/draft.h"

#include "base/redact.h"
#include "base/worker.h"
#include "policy/digest.h"
#include "policy/token.h"

static json_t *pick_fields(const json_t *data, const char *const *fields)
{
    json_t *picked = json_object();
    for (; *fields; fields++)
        if (json_object_get(data, *fields))
            json_object_set(picked, *fields, json_object_get(data, *fields));
    return picked;
}

static const char *earlier_message_id(const Preparation *work, const Channel *channel)
{
    const GPtrArray *attempts = work->change.intent->attempts;
    for (guint i = 0; i < attempts->len; i++) {
        const Attempt *attempt = attempts->pdata[i];
        if (config_channel(work->config, attempt->provider) == channel)
            return attempt->message_id;
    }
    return NULL;
}

static Message *make_message(const Drafter *drafter, const Preparation *work,
                             const json_t *file_rows, GError **error)
{
    const Intent *intent = work->change.intent;
    const Step *step = preparation_step(work);
    const char *const *fields =
        (const char *const *)(step->template && step->template->fields ? step->template->fields
                                                                       : work->event->fields);
    bool digest = intent->members || work->event->digest;
    g_autoptr(json_t) data =
        digest ? digest_values(work->data, fields) : pick_fields(work->data, fields);
    g_autofree char *unsubscribe =
        token_link(work->event->unsubscribe_url, drafter->context->key, TOKEN_UNSUBSCRIBE, intent);
    g_autofree char *confirm =
        token_link(work->event->confirm_url, drafter->context->key, TOKEN_CONFIRM, intent);
    if (confirm)
        json_object_set_new(data, "confirm_url", json_string(confirm));
    Token token = token_make(drafter->context->key, TOKEN_MESSAGE, intent);
    TokenText shared = token_text(&token);
    token.attempt = intent->attempt_count + 1;
    TokenText own = token_text(&token);
    g_autoptr(GPtrArray) attachments =
        file_rows ? attachments_from_rows(file_rows, work->config->attachment_dir, error) : NULL;
    if (file_rows && !attachments)
        return NULL;
    const IntentKey *key = &intent->key;
    Digest thread = work->event->thread ? KEY_DIGEST(drafter->context->key, "thread", key->tenant,
                                                     key->object, key->recipient)
                                        : (Digest){0};
    Draft draft = {.route = step->route,
                   .key = &intent->key,
                   .site = intent->site,
                   .address = step->address ? step->address->text : NULL,
                   .template =
                       step->template && !step->template->unnamed ? step->template->name : NULL,
                   .locale = work->contact.locale,
                   .template_version = intent->template_version,
                   .templates = drafter->templates,
                   /* A provider's own template takes no list. */
                   .fields = digest ? (const char *const[]){"count", NULL} : fields,
                   .data = data,
                   .token = shared.text,
                   .attempt_token = own.text,
                   .message_id = earlier_message_id(work, step->route->channel),
                   .unsubscribe_url = unsubscribe,
                   .thread = *thread.text ? thread.text : NULL,
                   .attachments = attachments,
                   .created_at = intent->created_at,
                   .now = drafter->now};
    return message_compose(&draft, error);
}

/* Files are fetched only for a message that is being made, so a backlog holds none. */
static bool ask_attachments(const Drafter *drafter, Preparation *work, json_t **rows)
{
    if (!work->event->attachments || !preparation_step(work)->route->channel->mime ||
        !drafter->context->app)
        return true;
    g_autoptr(GError) error = NULL;
    *rows = app_attachments(drafter->context->app, work->config, work->event,
                            &work->change.intent->key, &error);
    if (!*rows)
        preparation_hold_for_query(work, error);
    return *rows != NULL;
}

static Attempt *make_attempt(const Preparation *work)
{
    const Step *step = preparation_step(work);
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->worker = g_strdup(worker_self());
    attempt->route = g_strdup(step->route->name);
    attempt->site = g_strdup(step->route->site);
    attempt->why_main = g_strdup(step->why_main);
    attempt->provider = g_strdup(step->route->provider);
    attempt->price = MAX(step->route->price, 0);
    attempt->template = g_strdup(work->message->template);
    attempt->sign_name = g_strdup(work->message->sign_name);
    attempt->message_id = g_strdup(work->message->message_id);
    attempt->retry =
        plan_retry(work->event, work->change.intent, &work->plan, work->step, g_random_double());
    if (step->address) {
        attempt->directory_version = g_strdup(work->contact.version);
        attempt->address = mask_address(step->address->text);
        attempt->fingerprint = g_strdup(step->address->fingerprint.text);
    }
    return attempt;
}

typedef struct {
    const Drafter *drafter;
    const Preparation *work;
} Trial;

static bool suits_alone(const void *data, json_t *item, GError **error)
{
    const Trial *trial = data;
    Preparation alone = *trial->work;
    alone.data = item;
    g_autoptr(GError) fault = NULL;
    g_autoptr(Message) message = make_message(trial->drafter, &alone, NULL, &fault);
    return message || fault->code != EX_DATAERR || fail(error, EX_DATAERR, "%s", fault->message);
}

void draft_message(const Drafter *drafter, Preparation *work)
{
    if (!preparation_going(work) || work->message ||
        (!work->rehearsal && work->change.route->unusable_because))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) attachments = NULL;
    if (!ask_attachments(drafter, work, &attachments))
        return;
    work->message = make_message(drafter, work, attachments, &error);
    if (!work->message && error->code == EX_DATAERR && work->change.intent->members) {
        /* A member whose data does not suit the template must not take the others with it. */
        preparation_read_members(work, drafter->context,
                                 &(ItemTest){suits_alone, &(Trial){drafter, work}});
        if (!preparation_going(work))
            return;
        g_clear_error(&error);
        work->message = make_message(drafter, work, attachments, &error);
    }
    if (work->message)
        work->change.attempt = make_attempt(work);
    else if (error->code == EX_NO_ATTACHMENT)
        preparation_decide(work, CHANGE_HOLD,
                           (Hold){.reason = REASON_NO_ATTACHMENT, .until = HOLD_POLLED},
                           error->message);
    else if (error->code == EX_DATAERR)
        preparation_refuse_data(work, error->message);
    else
        preparation_hold_until_mended(work, REASON_NO_TEMPLATE, HOLD_POLLED, EX_CONFIG,
                                      error->message);
}
