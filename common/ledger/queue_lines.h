/*
 * Remembers the lines of a relay's log that a later run may need: which message each of our queue
 * ids stood for, and the lines whose message is not known yet.
 */
#pragma once

#include "ledger/ledger.h"
#include "policy/postfix_queue.h"

/*
 * Stores the lines, and appends to `reports` the evidence in those that now have their message.
 * A line that opens a foreign message is stored only if it may end one that is.
 */
bool ledger_join_queue_lines(Ledger *ledger, const Key *key, const QueueLine *lines, size_t count,
                             GArray *reports, GError **error);
