/* Text from outside: files, words, and what is safe to show. */
#pragma once

#include "base/error.h"

#define BOM "\xef\xbb\xbf"

/* The whole file, NUL-terminated. More than `limit` bytes is EX_DATAERR. "-" is not special. */
GString *file_read(const char *path, size_t limit, GError **error);
GString *fd_read(int fd, const char *name, size_t limit, GError **error);

/* As file_read, for what people save: must be UTF-8; loses a BOM, and CRLF becomes LF. */
char *text_file_read(const char *path, size_t limit, GError **error);

/* A valid UTF-8 copy in which control and direction-override characters are spaces. */
char *text_printable(const char *text);

/* Copies whole characters, as many as fit. */
void text_copy(char *target, size_t size, const char *text);

/* The place of `word` among `count` words, or -1. NULL is a word like any other. */
int word_index(const char *const *words, size_t count, const char *word);

/* The word that `typo` most likely meant, from a NULL-terminated list; NULL if none is near. */
const char *word_nearest(const char *const *words, const char *typo);
