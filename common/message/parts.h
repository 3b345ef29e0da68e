/* Writes a letter's text, HTML and files as MIME parts. */
#pragma once

#include "message/form.h"

/* A little more than parts_append will usually add. */
size_t parts_size(const Letter *letter);

/*
 * Appends the content's headers and the body. Returns the length of the mail up to its first
 * file, or to its end.
 */
size_t parts_append(GString *mail, const Letter *letter);
