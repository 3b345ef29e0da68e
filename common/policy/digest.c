#include "policy/digest.h"

#include <inttypes.h>

const char *const DIGEST_FIELDS[] = {"count", "items", NULL};

bool digest_wants(const Event *event, const Intent *intent)
{
    /* One that was tried before the event had a digest may have a copy, so it goes on alone. */
    return event && event->digest && !intent->members && intent->copies_max == 0;
}

bool digest_awaited(const Intent *intent)
{
    return intent->state == STATE_PENDING && intent->reason == REASON_DIGEST && !intent->due &&
           !intent->hold;
}

char *digest_gathering(const Intent *intent)
{
    if (!digest_awaited(intent))
        return NULL;
    const char *parts[] = {intent->key.tenant, intent->key.event, intent->key.recipient,
                           intent->site ? intent->site : ""};
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_checksum_update(sum, (const guchar *)parts[i], (gssize)strlen(parts[i]) + 1);
    return g_strdup(g_checksum_get_string(sum));
}

EnqueueRequest *digest_request(const GPtrArray *members, int try)
{
    const Intent *first = members->pdata[0];
    EnqueueRequest *request = g_new0(EnqueueRequest, 1);
    request->key = (IntentKey){g_strdup(first->key.tenant), g_strdup(first->key.event),
                               g_strdup_printf("digest:%" PRId64, first->id),
                               g_strdup_printf("%d", try), g_strdup(first->key.recipient)};
    request->site = g_strdup(first->site);
    request->priority = first->priority;
    for (guint i = 0; i < members->len; i++) {
        const Intent *member = members->pdata[i];
        request->priority = MAX(request->priority, member->priority);
        request->template_version = MAX(request->template_version, member->template_version);
    }
    return request;
}

Obstacle digest_gate(const Event *event, const Intent *digest, const Intent *member, Millis now)
{
    if (member->cancelling)
        return (Obstacle){.reason = REASON_CANCELLED};
    if (!digest->retried_at && now >= plan_deadline(event, member))
        return (Obstacle){REASON_EXPIRED, true, .note = NULL};
    if (member->defect)
        return (Obstacle){REASON_BAD_DATA, true, .note = member->defect};
    return (Obstacle){0};
}

json_t *digest_values(json_t *data, const char *const *fields)
{
    g_autoptr(json_t) members = json_is_array(data) ? json_incref(data) : json_pack("[O]", data);
    json_t *items = json_array();
    for (size_t i = 0; i < MIN(json_array_size(members), MOST_ITEMS); i++) {
        json_t *item = json_object();
        for (const char *const *field = fields; *field; field++) {
            json_t *value = json_object_get(json_array_get(members, i), *field);
            if (value)
                json_object_set(item, *field, value);
        }
        json_array_append_new(items, item);
    }
    return json_pack("{sI so}", "count", (json_int_t)json_array_size(members), "items", items);
}
