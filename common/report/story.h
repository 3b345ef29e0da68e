/* One intent's story: all that happened to it, what its state means, and what to do about it. */
#pragma once

#include "app/context.h"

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
