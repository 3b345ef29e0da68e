#include "gateway.h"

#include <string.h>

void memory_init(Memory *memory)
{
    g_mutex_init(&memory->lock);
    memory->used_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    memory->texts = g_ptr_array_new_with_free_func(g_free);
    memory->strings = g_string_chunk_new(4096);
}

void memory_clear(Memory *memory)
{
    g_string_chunk_free(memory->strings);
    g_ptr_array_unref(memory->texts);
    g_hash_table_unref(memory->used_names);
    g_mutex_clear(&memory->lock);
}

bool request_first_use(Request *request, const char *name)
{
    char *key =
        g_strjoin("\n", provider_name(request->gateway->provider), name, request->account, NULL);
    g_mutex_lock(&request->memory->lock);
    bool first = g_hash_table_add(request->memory->used_names, key);
    g_mutex_unlock(&request->memory->lock);
    return first;
}

static const char *keep(Memory *memory, const char *text)
{
    return text ? g_string_chunk_insert(memory->strings, text) : NULL;
}

static void remember(Request *request, const Sms *sms, const Fault *fate)
{
    Memory *memory = request->memory;
    g_mutex_lock(&memory->lock);
    Sms kept = {
        .provider = request->gateway->provider,
        .account = keep(memory, request->account),
        .recipient = keep(memory, request->recipient),
        .sender = keep(memory, sms->sender),
        .template = keep(memory, sms->template),
        .variables = keep(memory, sms->variables),
        .out_id = keep(memory, sms->out_id),
        .remote_id = keep(memory, sms->remote_id),
        .time = sms->time,
        .fate = fate,
    };
    g_ptr_array_add(memory->texts, g_memdup2(&kept, sizeof kept));
    g_mutex_unlock(&memory->lock);
}

void sms_take(Request *request, const Sms *sms, const char *message_id)
{
    remember(request, sms, peer_strike(request->peer, AT_DELIVERY));
    json_t *variables =
        sms->variables ? json_parse(sms->variables, strlen(sms->variables), NULL) : NULL;
    peer_log_copy(request->peer, message_id,
                  json_pack("{so so so? ss}", "sender", json_text_or_null(sms->sender), "template",
                            json_text_or_null(sms->template), "variables", variables, "remote_id",
                            sms->remote_id));
}

bool sms_variables_valid(const char *variables)
{
    if (!variables)
        return true;
    g_autoptr(json_t) object = json_parse(variables, strlen(variables), NULL);
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        if (!json_is_string(value))
            return false;
    }
    return json_is_object(object);
}

SmsStatus sms_status(const Request *request, const Sms *sms)
{
    if (!sms->fate)
        return SMS_DELIVERED;
    if (sms->fate->action == ACTION_UNDELIVERED)
        return SMS_UNDELIVERED;
    if (faults_cleared(request->peer->sink->faults, sms->fate))
        return SMS_DELIVERED;
    return sms->fate->action == ACTION_PENDING ? SMS_PENDING : SMS_UNLISTED;
}

GPtrArray *sms_listed(const Request *request)
{
    GPtrArray *listed = g_ptr_array_new();
    Memory *memory = request->memory;
    g_mutex_lock(&memory->lock);
    for (unsigned i = 0; i < memory->texts->len; i++) {
        Sms *sms = memory->texts->pdata[i];
        if (sms->provider == request->gateway->provider &&
            g_str_equal(sms->account, request->account) && sms_status(request, sms) != SMS_UNLISTED)
            g_ptr_array_add(listed, sms);
    }
    g_mutex_unlock(&memory->lock);
    return listed;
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
