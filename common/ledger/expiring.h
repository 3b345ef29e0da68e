/* Which intents will expire before a rate or a per_recipient lets them go. */
#pragma once

#include "ledger/ledger.h"

/* Those that wait for one limit. */
typedef struct {
    const Route *route;
    Reason reason; /* which of its limits */
    int64_t waiting, late;
    Millis oldest; /* the earliest due_at */
} Forecast;

/*
 * A Forecast for each limit, of those that it holds and those that are due and can go no other way.
 * It reckons to the minute, and errs on the side of hope; but if `late_ids` is given, it reckons
 * each intent and adds the late ones there. Errors stick in the database.
 */
GArray *ledger_forecast(Ledger *ledger, const Config *config, Millis now, GArray *late_ids);
