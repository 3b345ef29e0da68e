/* Reading files and descriptors. */
#pragma once

#include "base/error.h"

#define BOM "\xef\xbb\xbf"

/* The whole file, NUL-terminated. More than `limit` bytes is EX_DATAERR. "-" is not special. */
GString *file_read(const char *path, size_t limit, GError **error);
GString *fd_read(int fd, const char *name, size_t limit, GError **error);

/* As file_read, for what people save: must be UTF-8; loses a BOM, and CRLF becomes LF. */
char *text_file_read(const char *path, size_t limit, GError **error);

bool fd_is_pipe(int fd);

/* Whether a read would return at once, within `timeout` milliseconds (-1: however long). */
bool fd_readable(int fd, int timeout);

/* What text_file_read makes of the bytes that it has read. */
char *file_text(const GString *content, const char *path, GError **error);

/* Each sets errno if it fails. The first makes a file's name durable, the second a rename. */
bool file_sync_folder(const char *path);
bool file_replace(const char *from, const char *to);
