/* What every user of jansson here needs. */
#pragma once

#include "base/clock.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/*
 * One JSON value, within LIMIT_NESTING. Numbers are as from json_numeral; NaN and Infinity are
 * strings; NUL and half of a surrogate pair become U+FFFD; of two equal keys the last counts.
 * Fails with EX_DATAERR and quotes none of the text, or with EX_TEMPFAIL if memory ran out.
 */
json_t *json_parse(const char *text, size_t length, GError **error);

/*
 * Likewise for a line of input. Its own object does not count towards its data's levels, and its
 * own strings, being identifiers, take no substitutes.
 */
json_t *json_parse_line(const char *text, size_t length, GError **error);

/* An intent's data, or NULL text, as an object. Builds only `fields`, unless that is NULL. */
json_t *json_parse_data(const char *text, const char *const *fields, GError **error);

/* Absent, null, or the [] that PHP and Lua write for an empty object. */
bool json_is_no_data(const json_t *value);

/* A query's JSON or numeric column: its value, or its text if it cannot be parsed. */
json_t *json_column(const char *text);

/*
 * A JSON number that keeps its digits, as 19.90 does. To jansson it is an integer or a string, so
 * ask json_is_numeric and json_is_zero, and write it with json_text, never json_dumps.
 */
json_t *json_numeral(const char *digits);
bool json_is_numeric(const json_t *value);
bool json_is_zero(const json_t *value);

/* Compact JSON. */
char *json_text(const json_t *value);
void json_append(GString *out, const json_t *value);

/* A string as it is, a number as it was written, a boolean's word; else NULL. */
char *json_scalar_text(const json_t *value);

/* The same for a key, a count or a switch, where equal numbers are one: 42.0 is "42". */
char *json_id_text(const json_t *value);

/* The member's string, or NULL if it is absent or of another type. */
const char *json_member_text(const json_t *object, const char *name);

/* A string, with bytes that are not UTF-8 replaced; null for NULL. */
json_t *json_text_or_null(const char *text);

/* RFC 3339; null for 0. */
json_t *json_time_or_null(Millis time);

/* An object's keys in order, up to a NULL. Free the array; the names stay the object's. */
const char **json_names(const json_t *object);
