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

/*
 * For a file that a spreadsheet saved: it is converted from `encoding`, unless that is NULL, and a
 * lone CR ends a line too. An unknown encoding is EX_USAGE.
 */
Lines *lines_open_sheet(const char *path, const char *encoding, GError **error);

typedef struct {
    char *text; /* until the next call */
    size_t length;
    int64_t number;
    const char *fault; /* why the text cannot be used, or NULL */
} TextLine;

/* The next line, even if it is blank or faulty, as a part of a cell may be. False at the end. */
bool lines_next_any(Lines *lines, TextLine *line);

/* For a caller that must not wait: one read(2), then the whole lines that are already here. */
void lines_fill(Lines *lines);
json_t *lines_take_object(Lines *lines);
bool lines_ended(const Lines *lines);

/* Whether more input is at hand. If not, it is time to commit and print what came so far. */
bool lines_waiting(Lines *lines);

/* The input's name in messages, and the number of the line last returned. */
const char *lines_name(const Lines *lines);
int64_t lines_number(const Lines *lines);

/* Reports the line last returned as bad, with its number. */
void lines_reject(Lines *lines, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails if reading failed, or quietly with EX_DATAERR if any line was rejected. */
bool lines_finish(const Lines *lines, GError **error);
