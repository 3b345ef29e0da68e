/* Recording intents from C, with the same result as an INSERT into notify_enqueue. */
#pragma once

#include "ledger/ledger.h"
#include "policy/request.h"

/* As many requests as one transaction should hold. */
enum { ENQUEUE_BATCH = 500 };

/* As enqueue_request_parse, and also refuses a key that this ledger's database cannot hold. */
EnqueueRequest *ledger_parse_request(const Ledger *ledger, const json_t *object, GError **error);

/* Records the requests, in order, in one transaction. */
bool ledger_enqueue(Ledger *ledger, const GPtrArray *requests, GError **error);
