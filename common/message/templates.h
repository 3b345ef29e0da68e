/* The folder of mail templates. Each file is read once; make a new Templates to see changes. */
#pragma once

#include "base/json.h"

typedef struct Templates Templates;

Templates *templates_new(const char *folder);
void templates_free(Templates *templates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Templates, templates_free)

/*
 * Adds a line to `defects` for each fault in any locale or version of the template: a missing or
 * unreadable file, bad syntax, a variable that is not among `fields`.
 */
void templates_check(Templates *templates, const char *name, const char *const *fields,
                     GPtrArray *defects);

/* The one variable that a template may use beyond its event's fields. */
#define UNSUBSCRIBE_VARIABLE "unsubscribe_url"

/* A template, filled in. */
typedef struct {
    const char *template; /* the one that served, such as "welcome.v2.zh-CN"; lives in Templates */
    GString *subject, *text;
    GString *html; /* or NULL */
} Letter;

void letter_clear(Letter *letter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Letter, letter_clear)

/*
 * `version` may be 0 and `locale` NULL. Fails with EX_NOINPUT if there is no such template or
 * version, EX_CONFIG if its file is faulty, and EX_DATAERR if the data does not suit it.
 */
bool templates_render(Templates *templates, const char *name, int64_t version, const char *locale,
                      const json_t *data, Letter *letter, GError **error);
