/* A file that travels with a mail. */
#pragma once

#include "base/json.h"

/* The status of a failure that a file's arrival would mend. */
#define EX_NO_ATTACHMENT EX_UNAVAILABLE

typedef struct {
    char *name; /* printable, without a folder */
    char *type; /* fit for a header */
    char *id;   /* by which the HTML shows it; NULL if it is only attached */
    GBytes *content;
} Attachment;

/* An empty array that owns its Attachments. */
GPtrArray *attachments_new(void);

/* Without a `type`, the name's ending decides. Fails with EX_DATAERR. Shares the content. */
Attachment *attachments_add(GPtrArray *attachments, const char *name, const char *type,
                            GBytes *content, GError **error);

/* A regular file. Fails with EX_NO_ATTACHMENT, or EX_DATAERR if it is too large. */
GBytes *attachment_read(const char *path, GError **error);

/*
 * The files of the rows that an event's "attachments" query gave, whose cells are bytes. `folder`
 * holds those that are given by path, or is NULL. Fails as above. No message quotes a cell.
 */
GPtrArray *attachments_from_rows(const json_t *rows, const char *folder, GError **error);
