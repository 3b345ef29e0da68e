/* What each attempt came to, once all the history is counted in. It is all that reports need. */
#pragma once

#include "policy/intent.h"

/* The texts are borrowed. */
typedef struct {
    int64_t n;
    const char *route, *site, *fingerprint;
    Outcome outcome;
    Millis accepted_at; /* 0 unless it was accepted */
    Money price;        /* 0 if its route had none at the time */
    int64_t parts;      /* 1 unless the provider said */
} Send;

/* Appends a Send for each attempt. Of the intent it reads only the history and copies_min. */
void intent_sends(const Intent *intent, GArray *sends);
