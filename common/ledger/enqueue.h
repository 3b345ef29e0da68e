/* Recording intents from C, with the same result as an INSERT into notify_enqueue. */
#pragma once

#include "ledger/ledger.h"
#include "policy/request.h"

/* As many requests as one transaction should hold. */
enum { ENQUEUE_BATCH = 500 };

/* Records the requests, in order, in one transaction. */
bool ledger_enqueue(Ledger *ledger, const GPtrArray *requests, GError **error);
