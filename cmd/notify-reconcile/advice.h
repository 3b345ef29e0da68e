/* What an intent's state means, and what an operator can do about it. */
#pragma once

#include "base/program.h"
#include "policy/health.h"
#include "policy/intent.h"

typedef struct {
    char *purpose; /* "If the server has it" */
    char *command;
} Suggestion;

typedef struct {
    GString *meaning;
    GArray *suggestions; /* of Suggestion */
} Advice;

/* `held` is the state of the route that the intent is held for, or NULL. */
Advice advice_for(const Invocation *invocation, const Intent *intent, const Health *held,
                  Millis now);
void advice_clear(Advice *advice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Advice, advice_clear)
