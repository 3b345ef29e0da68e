/* Reads mails from where they are kept, and leaves them there. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *path;
    int64_t number;      /* within its file, from 1 */
    const GString *text; /* NULL if it is longer than LIMIT_BOUNCE */
} StoredMail;

/* Returns false to stop. */
typedef bool MailVisitor(const StoredMail *mail, void *data, GError **error);

/* `path` is a file of one mail, an mbox, a Maildir, a folder of such files, or "-". */
bool mailbox_read(const char *path, MailVisitor *visit, void *data, GError **error);
