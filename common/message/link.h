/* Puts a value into a link that a template has begun, and keeps the link's scheme and host. */
#pragma once

#include "base/error.h"

/*
 * Each appends the value as it should stand between `before`, the link so far, and `after`, the
 * template's next text. They return false if it stands within a host's name and is no part of one.
 */
bool link_append(GString *output, const char *before, const char *value, const char *after);

/* For plain text, which is its own `before`. Outside a link's host the value stays as it is. */
bool link_append_in_text(GString *text, const char *value, const char *after);
