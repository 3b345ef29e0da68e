/* Rows of CSV, by libcsv. */
#pragma once

#include "directory/input.h"

/* The cells of one line taken alone, forgiving stray quotes. */
GPtrArray *sheet_split(const InputLine *line, char delimiter);

typedef struct {
    GPtrArray *cells;  /* for the caller to unref; UTF-8 unless there is a fault */
    int64_t last_line; /* later than its first if a quoted cell holds line breaks */
    const char *fault;
} SheetRow;

/* The row that starts at `first`, reading further lines as needed. */
SheetRow sheet_row(Input *input, const InputLine *first, char delimiter);
