/* Ties a ledger to its key. */
#pragma once

#include "base/key.h"
#include "db/db.h"

/*
 * Loads the key, or creates it if the ledger has recorded none, and records it. Refuses, with
 * EX_CONFIG, a missing or different key where one is recorded.
 */
bool key_check_establish(Db *db, const char *key_file, bool *created, GError **error);
