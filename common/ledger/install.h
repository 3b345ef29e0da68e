/* Setting a ledger up: its schema, and the key that it is tied to. */
#pragma once

#include "ledger/ledger.h"

/* As ledger_connect, but a database that is a file is created if it is missing. */
Ledger *ledger_create(Config *config, GError **error);

typedef enum { SCHEMA_UNCHANGED, SCHEMA_CREATED, SCHEMA_UPGRADED, SCHEMA_REPAIRED } SchemaChange;

/* Makes, upgrades or repairs the schema. Safe to repeat and to race. */
bool ledger_install(Ledger *ledger, SchemaChange *change, GError **error);

/* Refuses, with EX_CONFIG, a view, trigger or function that differs from ours. */
bool ledger_verify_definitions(Ledger *ledger, GError **error);

/* Whether the database is there and shows no sign of a ledger. */
bool ledger_absent(Ledger *ledger);

/*
 * Loads the key, or creates it if the ledger has recorded none, and records it. Refuses, with
 * EX_CONFIG, a missing or different key where one is recorded.
 */
bool ledger_establish_key(Ledger *ledger, bool *created, GError **error);

/* A setting of the database that would serve the ledger better, in words, or NULL. */
char *ledger_advice(Ledger *ledger);

/* For a database at `location`: the newest format, and the SQL that brings format `from` to it. */
int ledger_format(const char *location);
char *ledger_script(const char *location, int from);
