/* Lines up rows of cells under their headings, within the terminal's width. */
#pragma once

#include "base/json.h"

typedef struct Table Table;

/* Copies the NULL-terminated names of the members to show. */
Table *table_new(const char *const *names);
void table_free(Table *table);

/* Holds the record's cells. Returns true when so much is held that it is time to render. */
bool table_add(Table *table, const json_t *record);

/* Appends the rows that are held, with the headings if they are new or have moved. */
void table_render(Table *table, GString *text);

/* A value as one printable line: null is "", and an array or object is its JSON. */
char *table_cell_text(const json_t *value);
