/* Which of the intents that wait for a rate or a per_recipient will expire before their turn. */
#pragma once

#include "ledger/ledger.h"

/* The most sends that the limits can allow within the span, if they are unused as it begins. */
int64_t limit_capacity(const Rates *rates, Millis span);

/* The route whose limit a hold with this reason and cause waits for, or NULL if it is gone. */
const Route *limiting_route(const Config *config, Reason reason, const char *scope);

/* Their ids, in no order. Errors stick in the database. */
GArray *ledger_expiring(Ledger *ledger, const Config *config, Millis now);
