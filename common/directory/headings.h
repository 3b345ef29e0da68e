/* What the columns of a sheet, or the keys of a JSON line, mean. */
#pragma once

#include "directory/entries.h"

/* The fields of an entry come first, so that a Field is also a Heading. */
typedef enum {
    HEADING_DISABLED = FIELD_COUNT,
    HEADING_RECIPIENT,
    HEADING_TENANT,
    HEADING_OTHER
} Heading;
enum { HEADING_COUNT = HEADING_OTHER };

const char *heading_name(Heading heading);

/* In any letter case, spacing and punctuation. */
Heading heading_find(const char *text);

/* Where each heading is among the columns, or -1. */
typedef struct {
    int places[HEADING_COUNT];
} Layout;

/* Fails with EX_DATAERR if a heading is there twice, or is missing but for a slip. */
bool layout_read(const char *const *columns, size_t count, Layout *layout, GError **error);
