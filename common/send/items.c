#include "send/items.h"

#include "ledger/digests.h"

static void omission_clear(void *omission)
{
    g_free(((Omission *)omission)->note);
}

static void omit(GArray *omissions, const Intent *member, Obstacle obstacle)
{
    Omission omission = {member->id, obstacle.reason, obstacle.defect, g_strdup(obstacle.note)};
    g_array_append_val(omissions, omission);
}

static Obstacle bad_data(const char *note)
{
    return (Obstacle){REASON_BAD_DATA, true, .note = note};
}

/* Adds the member's data to `items`, or says why not. */
static Obstacle add_item(const Context *context, const Event *event, const Intent *member,
                         json_t *answer, json_t *items, GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(json_t) data =
        json_parse_data(member->data, (const char *const *)event->fields, &fault);
    g_autoptr(json_t) row = NULL;
    if (!data && fault->code == EX_TEMPFAIL) {
        g_propagate_error(error, g_steal_pointer(&fault));
        return (Obstacle){.reason = REASON_QUERY_FAILED};
    }
    if (!data)
        return bad_data("data: not a JSON object");
    switch (event->query ? app_event_row(context->app, context->config, event, &member->key, answer,
                                         &row, error)
                         : LOOKUP_FOUND) {
    case LOOKUP_NONE:
        return (Obstacle){.reason = REASON_NO_LONGER_DUE};
    case LOOKUP_OTHER_TENANT:
        return bad_data("the event's query does not bind :tenant");
    case LOOKUP_AMBIGUOUS:
        return bad_data("the event's query returned more than one row");
    case LOOKUP_FAILED:
        return (Obstacle){.reason = REASON_QUERY_FAILED};
    case LOOKUP_FOUND:
        break;
    }
    if (row)
        json_object_update(data, row);
    json_array_append(items, data);
    return (Obstacle){0};
}

json_t *items_read(const Context *context, const Event *event, const Intent *digest, bool record,
                   const ItemTest *test, GError **error)
{
    Ledger *ledger = context->ledger;
    g_autoptr(GPtrArray) members = ledger_members(ledger, digest);
    Millis now = ledger_now(ledger);
    if (!ledger_check(ledger, error))
        return NULL;
    g_autofree const IntentKey **keys = g_new(const IntentKey *, members->len);
    for (guint i = 0; i < members->len; i++)
        keys[i] = &((const Intent *)members->pdata[i])->key;
    g_autoptr(json_t) answers =
        event->query && members->len
            ? app_ask_ahead(context->app, context->config, event->query, keys, members->len)
            : NULL;

    g_autoptr(json_t) items = json_array();
    g_autoptr(GArray) omissions = g_array_new(false, false, sizeof(Omission));
    g_array_set_clear_func(omissions, omission_clear);
    for (guint i = 0; i < members->len; i++) {
        const Intent *member = members->pdata[i];
        Obstacle obstacle = digest_gate(event, digest, member, now);
        if (!obstacle.reason)
            obstacle = add_item(context, event, member, json_array_get(answers, i), items, error);
        if (obstacle.reason == REASON_QUERY_FAILED)
            return NULL;
        size_t count = json_array_size(items);
        g_autoptr(GError) fault = NULL;
        if (!obstacle.reason && test && count <= MOST_ITEMS &&
            !test->suits(test->data, json_array_get(items, count - 1), &fault)) {
            json_array_remove(items, count - 1);
            obstacle = bad_data(fault->message);
        }
        if (obstacle.reason)
            omit(omissions, member, obstacle);
    }
    if (record)
        ledger_leave_out(ledger, digest, omissions);
    return ledger_check(ledger, error) ? g_steal_pointer(&items) : NULL;
}
