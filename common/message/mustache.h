/* Mustache's variables, sections and comments. No tag can turn escaping off. */
#pragma once

#include "base/json.h"

typedef struct Mustache Mustache;

typedef enum { MUSTACHE_TEXT, MUSTACHE_HTML } MustacheKind;

/* `file` and `first_line` are for messages. Fails with EX_CONFIG. */
Mustache *mustache_parse(const char *source, MustacheKind kind, const char *file, int first_line,
                         GError **error);
void mustache_free(Mustache *mustache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mustache, mustache_free)

/* Fails with EX_DATAERR if a variable is missing, null or no scalar, or the result too large. */
GString *mustache_render(const Mustache *mustache, const json_t *data, GError **error);

/* Adds a line to `defects` for each name that could only come from outside `fields`. */
void mustache_check(const Mustache *mustache, const char *const *fields, GPtrArray *defects);
