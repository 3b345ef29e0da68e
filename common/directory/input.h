/*
 * The lines of a file that a spreadsheet saved. Unlike base/lines.h it converts from an encoding,
 * ends a line at a lone CR too, and keeps blank lines, which may lie within a cell.
 */
#pragma once

#include "base/error.h"

typedef struct Input Input;

/* "-" is standard input. `encoding` NULL means UTF-8; an unknown one is EX_USAGE. */
Input *input_open(const char *path, const char *encoding, GError **error);
void input_close(Input *input);

typedef struct {
    const char *text; /* until the next call; without its line end or a BOM */
    size_t length;
    int64_t number;
    const char *fault; /* why the text cannot be used, or NULL */
} InputLine;

/* False at the end, or when reading fails. */
bool input_next(Input *input, InputLine *line);

/* Whether more is at hand without waiting. */
bool input_waiting(Input *input);

const char *input_name(const Input *input);

/* Fails if reading failed. */
bool input_finish(const Input *input, GError **error);
