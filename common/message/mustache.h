/* Mustache, with partials and inheritance. No tag can turn escaping off. */
#pragma once

#include "base/json.h"

/* A template with all its partials. It serves one thread. */
typedef struct Mustache Mustache;

/* Appends a value to the text so far, in the form that it must have there. */
typedef void TemplateEscape(GString *output, const char *value);

/* The text of a partial, and in *file its place for messages; both for g_free. */
typedef char *PartialReader(void *data, const char *name, char **file, GError **error);

typedef struct {
    const char *text;
    bool html;
    const char *file; /* this and the line are for messages */
    int first_line;
    PartialReader *read_partial; /* called only during mustache_parse */
    void *data;
} MustacheSource;

/* Fails with EX_CONFIG. */
Mustache *mustache_parse(const MustacheSource *source, GError **error);
void mustache_free(Mustache *mustache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mustache, mustache_free)

/*
 * `escape` may be NULL, and HTML has its own. Adds to `images`, unless that is NULL, the name of
 * each file that the result shows by "cid:"; the names stay the template's. Fails with EX_DATAERR
 * if a variable is missing, null or no scalar, or the result too large.
 */
GString *mustache_render(Mustache *mustache, const json_t *data, TemplateEscape *escape,
                         GPtrArray *images, GError **error);

/* The Content-ID by which the result refers to that file. */
char *image_id(const char *name);

/*
 * Adds a line to `defects` for each name that could only come from outside `fields`, and to
 * `images` each file that any data could show.
 */
void mustache_check(Mustache *mustache, const char *const *fields, GPtrArray *images,
                    GPtrArray *defects);
