/* Checks what people type or paste, on its way into the built-in contacts. */
#pragma once

#include "directory/entries.h"

typedef struct Values Values;

/* `country_code` is borrowed, and may be NULL. */
Values *values_new(const char *country_code);
void values_free(Values *values);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Values, values_free)

/*
 * Each takes UTF-8 and gives the form to keep, or fails with EX_DATAERR and a cause that quotes no
 * address. A blank field is "".
 */
char *value_field(Values *values, Field field, const char *text, GError **error);
char *value_id(const char *what, const char *text, GError **error);
bool value_switch(const char *text, Switch *state, GError **error);
