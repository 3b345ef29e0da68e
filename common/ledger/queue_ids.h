/* What the reader of a relay's log remembers between runs: a map from queue id to a JSON value. */
#pragma once

#include "base/json.h"
#include "ledger/ledger.h"

/* The stored part of the map for the keys of `wanted`, or NULL. */
json_t *ledger_read_queue_ids(Ledger *ledger, json_t *wanted, GError **error);

/* Replaces these entries; a null deletes one. An entry that stays the same for a week is dropped.
 */
bool ledger_save_queue_ids(Ledger *ledger, json_t *changes, GError **error);
