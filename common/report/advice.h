/* What an intent's state means, and what can be done about it. */
#pragma once

#include "app/context.h"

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
