/* The folder of mail templates. Each file is read once; make a new Templates to see changes. */
#pragma once

#include "base/error.h"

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
