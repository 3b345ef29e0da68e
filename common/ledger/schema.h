/* The ledger's tables, views and triggers: making them, and noticing when any are gone. */
#pragma once

#include "db/db.h"

/* The numbered migrations, in order, without BEGIN or COMMIT. They are safe to run again. */
const char *schema_sql(DbKind kind);

/* EX_NOINPUT if there is no ledger; EX_CONFIG if it is of another version or has lost a part. */
bool schema_verify(Db *db, GError **error);

/* Creates, migrates or repairs. Safe to repeat and to race; writes nothing when all is well. */
bool schema_install(Db *db, GError **error);
