/* The folder of mail templates. Each file is read once; make a new Templates to see changes. */
#pragma once

#include "config/config.h"

typedef struct Templates Templates;

Templates *templates_new(const char *folder);
void templates_free(Templates *templates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Templates, templates_free)

/*
 * Checks the mail template, if any, that `choices` (an event's or a site's) gives the route; either
 * may be NULL. Adds a line to `defects` for each fault in any locale or version: a missing or
 * unreadable file, bad syntax, a variable that is not among the fields.
 */
void templates_check(Templates *templates, const Event *event, const Route *route,
                     GHashTable *choices, GPtrArray *defects);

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
