/* Records on standard output: JSON Lines, CSV, or a table that fits the terminal. */
#pragma once

#include "base/json.h"

typedef enum { FORMAT_JSON, FORMAT_TABLE, FORMAT_CSV, FORMAT_PROMETHEUS, FORMAT_HTML } Format;

typedef struct Output Output;

/*
 * `columns` (NULL-terminated, static) are the members that a table shows; NULL means all. JSON and
 * CSV show every member, and CSV takes its header from the first record. No records, no output.
 */
Output *output_new(Format format, const char *const *columns);

/*
 * Takes the record. A table holds records back to measure them, a bounded number at a time. It
 * leaves out empty columns. To fit the terminal it shortens cells, or wraps the last one.
 */
void output_record(Output *output, json_t *record);

/* Writes all that is held. EX_IOERR if any write has failed; quietly for a closed pipe. */
bool output_flush(Output *output, GError **error);

/* Whether a write has failed, so that there is no use in going on. */
bool output_failed(const Output *output);

/* Writes what is still held. */
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)
