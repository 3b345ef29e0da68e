/*
 * Making, upgrading and repairing the ledger, from the files in schema/DIALECT/:
 *
 *     NNN.sql      the tables: each runs once, in order, and brings the ledger to format NNN
 *     objects.sql  indexes, views, triggers and functions: runs after those, and again to repair
 *     queries/     the few statements that cannot be written alike for every database
 */
#pragma once

#include "db/db.h"
#include "ledger/install.h"

/* The text of queries/NAME.sql, or NULL if this database has none. */
const char *schema_query(const Dialect *dialect, const char *name);

/* The format that the last migration makes. */
int schema_format(const Dialect *dialect);

/* What brings a ledger of format `from` (0: none) up to date, without BEGIN or COMMIT. */
char *schema_script(const Dialect *dialect, int from);

/* EX_NOINPUT if there is no ledger; EX_CONFIG if it is of another format or has lost a part. */
bool schema_verify(Db *db, GError **error);

/* One transaction, safe to repeat and to race. It writes nothing when all is well. */
bool schema_install(Db *db, SchemaChange *change, GError **error);
