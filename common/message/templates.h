/* The templates, each compiled once. One serves one thread; make a new one to see changes. */
#pragma once

#include "config/config.h"
#include "message/form.h"

typedef struct Templates Templates;

Templates *templates_new(const char *folder);
void templates_free(Templates *templates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Templates, templates_free)

/* The one variable that a template may use beyond its event's fields. */
#define UNSUBSCRIBE_VARIABLE "unsubscribe_url"

#define MAIL_TEXT "txt"
#define MAIL_HTML "html"

#define NEEDS_SECRET_OR_TEMPLATE "needs \"secret\", or else a template that gives its body"

typedef struct {
    const char *name;
    int64_t version;    /* may be 0 */
    const char *locale; /* may be NULL */
    const json_t *data;
    const char *const *fields; /* what the data may hold; may be NULL */
} TemplateRequest;

/*
 * Fills in a mail's NAME.txt and NAME.html. Fails with EX_NOINPUT if there is no such template or
 * version, EX_CONFIG if a file is faulty, EX_DATAERR if the data does not suit it, and
 * EX_NO_ATTACHMENT if a file that it attaches or shows cannot be read.
 */
bool templates_render(Templates *templates, const TemplateRequest *request, Letter *letter,
                      GError **error);

/*
 * Likewise for another channel's NAME.EXTENSION, which is all text. `escape` may be NULL. *served
 * becomes the file's name without its extension, and lives as long as the Templates.
 */
GString *templates_render_file(Templates *templates, const TemplateRequest *request,
                               const char *extension, TemplateEscape *escape, const char **served,
                               GError **error);

/*
 * Checks any template that `choices` (an event's or a site's, or NULL) gives a route. Adds a line
 * to `defects` for each fault in any locale or version: a missing or unreadable file, bad syntax, a
 * variable that is not among the fields.
 */
void templates_check(Templates *templates, const Event *event, const Route *route,
                     GHashTable *choices, GPtrArray *defects);
