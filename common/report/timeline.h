/* An intent's history, as one line for each thing that happened. */
#pragma once

#include "base/json.h"
#include "policy/intent.h"

typedef struct {
    Millis at;
    const char *kind; /* "committed", "claimed", "attempt", an outcome's word or a fact's */
    char *text;       /* the rest of the sentence */
    json_t *details;  /* the same for programs */
    int64_t claim;    /* the latest so far, which orders the entries of one millisecond */
} TimelineEntry;

/* An array of TimelineEntry, in order of time. */
GArray *timeline_new(const Intent *intent);
