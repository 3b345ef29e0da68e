/* What `status` knows, from the lanes and routes alone: finished intents cost it nothing. */
#pragma once

#include "ledger/census.h"

typedef struct {
    char *id;
    Health health;
    Backlog waiting;
} PausedRoute;

typedef struct {
    Millis now, since, max_age;
    Backlog due;       /* pending, and its time has come */
    Backlog late;      /* the part of that older than max_age, but for what a pause explains */
    Backlog abandoned; /* claims whose lease ran out more than max_age ago */
    Backlog review, overdue;
    GPtrArray *troubled; /* of Tally, from `since` on */
    GArray *paused;      /* of PausedRoute, by id */
    int64_t strays;
} Survey;

Survey survey_take(Ledger *ledger, Millis now, Millis since, Millis max_age);
void survey_clear(Survey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

int64_t survey_troubled(const Survey *survey, State state);
