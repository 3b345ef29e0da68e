/*
 * Queries and spreadsheets may bring columns of their own, so an unknown name is no error. One that
 * was meant to be a known name is: ignoring it would skip people, or write to disabled ones.
 */
#pragma once

#include "config/config.h"

/* Whether `name` is `known` but for one slip of the keyboard, in any letter case. */
bool column_is_slip(const char *name, const char *known);

/* The first `required` of `known` must be there, and no other may be there misspelled. */
bool columns_check(const char *const *columns, const char *const *known, size_t required,
                   GError **error);

/* Likewise for a directory query, which must give an address that some route can use. */
bool columns_check_directory(const char *const *columns, const Config *config, GError **error);

/* Likewise for an attachments query, which must give a name, and content or a path. */
bool columns_check_attachments(const char *const *columns, GError **error);

/* Trimmed, or NULL if blank. SQLite names a column in the case that its table declared. */
char *column_text(json_t *row, const char *name);
