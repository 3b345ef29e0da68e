/* An intent as reports show it: its record, its timeline, and advice on what to do. */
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

typedef struct {
    Millis at;
    const char *kind; /* "committed", "claimed", "attempt", an outcome's word or a fact's */
    char *text;       /* the rest of the sentence */
    json_t *details;  /* the same for programs */
    int64_t claim;    /* the latest so far, which orders the entries of one millisecond */
} TimelineEntry;

/* An array of TimelineEntry, in order of time. */
GArray *timeline_new(const Intent *intent);

typedef struct {
    const Context *context;
    const Intent *intent;
    Millis now;
    GString *meaning;
    GPtrArray *purposes, *commands; /* in pairs: "If the server took it", and what to run then */
} Advice;

/* It may read the ledger, for the route that the intent is held for. */
Advice advice_for(const Context *context, const Intent *intent, Millis now);
void advice_clear(Advice *advice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Advice, advice_clear)
