/* An intent as a record of output. */
#pragma once

#include "app/context.h"

/* Sets tenant, event, object, version and recipient, as notify-enqueue reads them. */
void record_set_key(json_t *record, const IntentKey *key);

/* The columns of notify_intents, without data. */
json_t *intent_record(const Intent *intent);

/* That of its last attempt, or NULL. */
const char *last_message_id(const Intent *intent);

/* The delivery, or else the reason, unless it only repeats the state. May be NULL. */
const char *detail_word(State state, Reason reason, Delivery delivery);

/* The lines of `list`. A table has fewer columns, and gives times as ages. */
Output *listing_new(Format format);
json_t *listing_record(const Intent *intent, Format format, Millis now);
