#include "send/preview.h"

#include "base/address.h"
#include "send/prepare.h"

void preview_clear(Preview *preview)
{
    g_clear_pointer(&preview->note, g_free);
    g_clear_pointer(&preview->message, message_free);
}

/* The intent as it would be just after a retry and a claim, with no history. */
static Intent *as_if_claimed(const Intent *intent, Millis now)
{
    Intent *copy = intent_new();
    const IntentKey *key = &intent->key;
    copy->id = intent->id;
    copy->key = (IntentKey){g_strdup(key->tenant), g_strdup(key->event), g_strdup(key->object),
                            g_strdup(key->version), g_strdup(key->recipient)};
    copy->site = g_strdup(intent->site);
    copy->data = g_strdup(intent->data);
    copy->defect = g_strdup(intent->defect);
    copy->members = intent->members;
    copy->template_version = intent->template_version;
    copy->attempt_count = intent->attempt_count;
    copy->not_before = intent->not_before;
    copy->expires_at = intent->expires_at;
    copy->created_at = intent->created_at ? intent->created_at : now;
    copy->retried_at = intent->state == STATE_PENDING ? intent->retried_at : now;
    copy->state = STATE_CLAIMED;
    return copy;
}

/* A query that fails, or a route that lacks its sender, is an error and not an outcome. */
static bool check_result(const Preparation *work, GError **error)
{
    const Change *change = &work->change;
    if (change->hold.reason == REASON_QUERY_FAILED)
        return fail(error, work->trouble->code, "%s", work->trouble->message);
    return !change->note || work->step >= work->plan.count ||
           g_strcmp0(change->note, preparation_step(work)->route->unusable_because) != 0 ||
           fail(error, EX_CONFIG, "%s", change->note);
}

static void take_result(Preparation *work, Millis now, Preview *preview)
{
    *preview = (Preview){.reason = work->change.hold.reason};
    preview->note = g_strdup(work->message ? preparation_step(work)->why_main : work->change.note);
    if (work->message) {
        preview->route = route_base(preparation_step(work)->route);
        preview->message = g_steal_pointer(&work->message);
        if (work->change.intent->not_before > now)
            preview->reason = REASON_NOT_BEFORE;
    }
    preparation_reset(work);
}

bool preview_intent(Context *context, const Intent *intent, Preview *preview, GError **error)
{
    Millis now = ledger_now(context->ledger);
    g_autoptr(Intent) copy = as_if_claimed(intent, now);
    g_autoptr(Templates) templates = templates_new(context->config->template_dir);
    Preparation work = {.change.intent = copy, .compose = true, .rehearsal = true};
    bool planned = prepare(context, templates, &(Preparation *){&work}, 1, error) &&
                   check_result(&work, error);
    take_result(&work, now, preview);
    return planned;
}

bool preview_to(Config *config, const Intent *intent, const char *address, const char *locale,
                Preview *preview, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool mail = strchr(address, '@');
    char *text = mail ? email_normalise(address, &cause)
                      : phone_normalise(address, config->country_code, &cause);
    if (!text)
        return fail(error, EX_USAGE, "--to: %s", cause->message);
    g_autoptr(Intent) copy = as_if_claimed(intent, intent->created_at);
    Preparation work = {.change.intent = copy,
                        .rehearsal = true,
                        .contact = {.lookup = LOOKUP_FOUND, .locale = g_strdup(locale)}};
    *(mail ? &work.contact.email : &work.contact.phone) =
        (Address){.status = ADDRESS_USABLE, .text = text, .folded = g_utf8_strdown(text, -1)};
    g_autoptr(Templates) templates = templates_new(config->template_dir);
    prepare_for_contact(config, templates, &work);
    bool planned = check_result(&work, error);
    take_result(&work, intent->created_at, preview);
    return planned;
}
