#include "report/record.h"

#include "policy/words.h"
#include "report/prose.h"

#include <inttypes.h>

/* A number only if it reads back as the same text, also where JSON numbers are doubles. */
static json_t *version_value(const char *version)
{
    const int64_t exact = INT64_C(1) << 53;
    int64_t number;
    char again[24];
    if (!g_ascii_string_to_signed(version, 10, -exact, exact, &number, NULL))
        return json_text_or_null(version);
    g_snprintf(again, sizeof again, "%" PRId64, number);
    return g_str_equal(again, version) ? json_integer(number) : json_text_or_null(version);
}

void record_set_key(json_t *record, const IntentKey *key)
{
    json_object_set_new(record, "tenant", json_text_or_null(key->tenant));
    json_object_set_new(record, "event", json_text_or_null(key->event));
    json_object_set_new(record, "object", json_text_or_null(key->object));
    json_object_set_new(record, "version", version_value(key->version));
    json_object_set_new(record, "recipient", json_text_or_null(key->recipient));
}

json_t *intent_record(const Intent *intent)
{
    json_t *record = json_pack("{sI}", "id", (json_int_t)intent->id);
    record_set_key(record, &intent->key);
    json_object_set_new(record, "site", json_text_or_null(intent->site));
    json_object_set_new(record, "priority", json_integer(intent->priority));
    json_object_set_new(record, "not_before", json_time_or_null(intent->not_before));
    json_object_set_new(record, "expires_at", json_time_or_null(intent->expires_at));
    json_object_set_new(record, "template_version",
                        intent->template_version ? json_integer(intent->template_version)
                                                 : json_null());
    json_object_set_new(record, "state", json_string(state_word(intent->state)));
    json_object_set_new(record, "reason", json_text_or_null(reason_word(intent->reason)));
    json_object_set_new(record, "attempts", json_integer(intent->attempt_count));
    json_object_set_new(record, "copies_min", json_integer(intent->copies_min));
    json_object_set_new(record, "copies_max", json_integer(intent->copies_max));
    json_object_set_new(record, "delivery", json_text_or_null(delivery_word(intent->delivery)));
    json_object_set_new(record, "created_at", json_time_or_null(intent->created_at));
    json_object_set_new(record, "next_at", json_time_or_null(intent->next_at));
    json_object_set_new(record, "merged_into",
                        intent->merged_into ? json_integer(intent->merged_into) : json_null());
    return record;
}

const char *last_message_id(const Intent *intent)
{
    const Attempt *last = intent_attempt(intent, intent->attempts->len);
    return last ? last->message_id : NULL;
}

const char *detail_word(State state, Reason reason, Delivery delivery)
{
    const char *word = delivery ? delivery_word(delivery) : reason_word(reason);
    return g_strcmp0(word, state_word(state)) == 0 ? NULL : word;
}

Output *listing_new(Format format)
{
    static const char *const columns[] = {"id", "age",   "tenant", "event", "object",
                                          "to", "state", "detail", NULL};
    return output_new(format, columns);
}

json_t *listing_record(const Intent *intent, Format format, Millis now)
{
    json_t *record = intent_record(intent);
    if (format != FORMAT_TABLE)
        return record;
    const char *detail = detail_word(intent->state, intent->reason, intent->delivery);
    json_object_set_new(record, "age", json_string(prose_span(now - intent->created_at).text));
    json_object_set(record, "to", json_object_get(record, "recipient"));
    json_object_set_new(record, "detail", json_text_or_null(detail));
    if (g_str_equal(intent->key.tenant, "default"))
        json_object_del(record, "tenant");
    return record;
}
