/* What every user of jansson here needs. */
#pragma once

#include "base/clock.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* One JSON value, within LIMIT_NESTING. The EX_DATAERR message quotes none of the text. */
json_t *json_parse(const char *text, size_t length, GError **error);

/* Likewise for a line of input, whose own object does not count towards its data's levels. */
json_t *json_parse_line(const char *text, size_t length, GError **error);

/* Compact JSON, for g_free. */
char *json_text(const json_t *value);

/* A string as it is, a number in its shortest form (42.0 is "42"), a boolean's word; else NULL. */
char *json_scalar_text(const json_t *value);

/* The member's string, or NULL if it is absent or of another type. */
const char *json_member_text(const json_t *object, const char *name);

/* A string, with bytes that are not UTF-8 replaced; null for NULL. */
json_t *json_text_or_null(const char *text);

/* RFC 3339; null for 0. */
json_t *json_time_or_null(Millis time);
