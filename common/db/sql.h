/* Just enough reading of SQL, in either dialect, to find its parameters. */
#pragma once

#include "db/driver.h"

/* The end of the word, :name, string, comment or other single character that starts at `sql`. */
const char *sql_token_end(const char *sql);

/*
 * Turns a query from the configuration into one for the driver, and appends the value for each of
 * its placeholders to `values` (of DbValue). Refuses all but a single query with known :names.
 */
char *sql_bind_names(const Driver *driver, const char *sql, const DbParameter *parameters,
                     size_t count, GArray *values, GError **error);
