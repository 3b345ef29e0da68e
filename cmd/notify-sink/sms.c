/* The texts that were taken, kept so that a service can answer questions about them. */
#include "events.h"
#include "http.h"

static GMutex lock;
static GQueue texts = G_QUEUE_INIT; /* of Sms, which never change */

void sms_take(Request *request, Sms *sms, const char *message_id)
{
    *sms = (Sms){
        .sender = keep(sms->sender),
        .template = keep(sms->template),
        .variables = keep(sms->variables),
        .out_id = keep(sms->out_id),
        .remote_id = keep(sms->remote_id),
        .target = request->peer->target,
        .time = clock_wall(),
        .fate = peer_strike(request->peer, AT_DELIVERY),
    };
    g_mutex_lock(&lock);
    g_queue_push_tail(&texts, g_memdup2(sms, sizeof *sms));
    g_mutex_unlock(&lock);

    json_t *variables =
        sms->variables ? json_parse(sms->variables, strlen(sms->variables), NULL) : NULL;
    request_take(request, message_id ? message_id : sms->remote_id,
                 json_pack("{so so so? ss}", "sender", json_text_or_null(sms->sender), "template",
                           json_text_or_null(sms->template), "variables", variables, "remote_id",
                           sms->remote_id));
    events_of_sms(&sms->target,
                  &(Taken){message_id, NULL, sms->remote_id, sms->target.recipient, sms->fate});
}

SmsStatus sms_status(const Sms *sms)
{
    if (sms->fate && sms->fate->action == ACTION_UNDELIVERED)
        return SMS_UNDELIVERED;
    if (!sms->fate || sms->fate->cleared)
        return SMS_DELIVERED;
    return sms->fate->action == ACTION_PENDING ? SMS_PENDING : SMS_UNLISTED;
}

GPtrArray *sms_listed(const Target *target)
{
    GPtrArray *listed = g_ptr_array_new();
    LOCK_UNTIL_RETURN(&lock);
    for (const GList *each = texts.head; each; each = each->next) {
        Sms *sms = each->data;
        if (sms->target.service == target->service && sms_status(sms) != SMS_UNLISTED &&
            g_str_equal(sms->target.account, target->account) &&
            (!target->recipient || g_str_equal(sms->target.recipient, target->recipient)))
            g_ptr_array_add(listed, sms);
    }
    return listed;
}

bool sms_variables_valid(const char *variables)
{
    if (!variables)
        return true;
    g_autoptr(json_t) object = json_parse(variables, strlen(variables), NULL);
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(object);
}

json_t *sms_time(const Sms *sms, int hours_east, const char *format)
{
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_utc((sms->time + hours_east * HOUR) / SECOND);
    g_autofree char *text = g_date_time_format(time, format);
    return json_string(text);
}

json_t *sms_content(const Sms *sms)
{
    g_autofree char *content =
        g_strjoin(" ", sms->template ? sms->template : "", sms->variables, NULL);
    return json_text_or_null(content);
}

int sms_parts(const Sms *sms)
{
    enum { ALONE = 70, AS_PART = 67 }; /* characters of UCS-2 */
    g_autoptr(json_t) content = sms_content(sms);
    int length = (int)g_utf8_strlen(json_string_value(content), -1);
    return length <= ALONE ? 1 : (length + AS_PART - 1) / AS_PART;
}
