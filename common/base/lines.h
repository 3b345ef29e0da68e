/* Reads lines in bounded memory. Blank lines, a BOM and the CR of a CRLF are passed over. */
#pragma once

#include "base/json.h"

typedef struct Lines Lines;

/* "-" is standard input. */
Lines *lines_open(const char *path, GError **error);
void lines_close(Lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_close)

/* The next line, valid until the next call, or NULL at the end. Waits for input. */
char *lines_next(Lines *lines);

/* The next line that is a JSON object, or NULL at the end. Others are rejected on the way. */
json_t *lines_next_object(Lines *lines);

/* For a caller that must not wait: one read(2), then the whole lines that are already here. */
void lines_fill(Lines *lines);
json_t *lines_take_object(Lines *lines);
bool lines_ended(const Lines *lines);

/* Whether more input is at hand. If not, it is time to commit and print what came so far. */
bool lines_waiting(Lines *lines);

/* The number of the line last returned. */
int64_t lines_number(const Lines *lines);

/* Reports the line last returned as bad, with its number. */
void lines_reject(Lines *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails if reading failed, or quietly with EX_DATAERR if any line was rejected. */
bool lines_finish(const Lines *lines, GError **error);
