/* A first configuration, for someone who has none. */
#pragma once

#include "base/error.h"

/* Writes it, and its template unless there is one. `db` may be NULL. Never overwrites a file. */
bool starter_write(const char *path, const char *db, GError **error);

/* Tells a person how to get from the starter to a first mail. */
void starter_explain(const char *path, const char *db);
