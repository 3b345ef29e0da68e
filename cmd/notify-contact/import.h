/* Reads changes to the built-in contacts from options, JSON Lines or CSV. */
#pragma once

#include "base/lines.h"
#include "ledger/contacts.h"

/* What a column or a JSON key means. The fields come first, so that a Field is also a Heading. */
typedef enum {
    HEADING_DISABLED = FIELD_COUNT,
    HEADING_RECIPIENT,
    HEADING_TENANT,
    HEADING_OTHER
} Heading;
enum { HEADING_COUNT = HEADING_OTHER };

/* values.c. Each takes UTF-8, and fails with EX_DATAERR and a cause that quotes no address. */

/* A recipient or tenant, in the form to keep. */
char *value_id(const char *what, const char *text, GError **error);

/*
 * `texts` are by heading, and NULL where nothing is said. `country_code` may be NULL. A bad field
 * fails the change, unless there are good ones and a `left_out`, which gains a sentence for each.
 */
bool change_parse(const char *const *texts, const char *country_code, ContactChange *change,
                  GPtrArray *left_out, GError **error);

/* sheet.c */

const char *heading_name(Heading heading);

/* In any letter case, spacing and punctuation. */
Heading heading_find(const char *text);

/* Where each heading is among the columns, or -1. */
typedef struct {
    int places[HEADING_COUNT];
} Layout;

/* Fails with EX_DATAERR if a heading is there twice, or only misspelled. */
bool layout_read(const char *const *columns, size_t count, Layout *layout, GError **error);

/* The cells of one line taken alone, forgiving stray quotes. */
GPtrArray *sheet_split(const TextLine *line, char delimiter);

typedef struct {
    GPtrArray *cells;  /* for the caller to unref; UTF-8 unless there is a fault */
    int64_t last_line; /* later than its first if a quoted cell holds line breaks */
    const char *fault;
} SheetRow;

/* The row of CSV that starts at `first`, reading further lines as needed. */
SheetRow sheet_row(Lines *lines, const TextLine *first, char delimiter);

/* roster.c: a file of contacts, as JSON Lines or CSV, whichever it is. */

typedef struct Roster Roster;

/* Borrows all three. `tenant` is for rows that name none. */
Roster *roster_new(Lines *lines, const char *tenant, const char *country_code);
void roster_free(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_free)

/* The next sound row, or false at the end. Others are reported on the way, with their lines. */
bool roster_next(Roster *roster, ContactChange *change);

/* Reports and counts the row that roster_next has just given as one of those others. */
void roster_reject(Roster *roster, const char *cause);
int64_t roster_rejected(const Roster *roster);

/* Fails if the input could not be read or understood, or quietly if any row or field was bad. */
bool roster_finish(const Roster *roster, GError **error);
