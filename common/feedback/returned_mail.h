/* A mail that came back, taken apart into what its sender says and what it merely quotes. */
#pragma once

#include "base/error.h"

/* Every text is valid UTF-8 with LF line ends, and empty if the mail has none. */
typedef struct {
    char *from, *return_path, *subject;
    char *thread;            /* In-Reply-To and References */
    char *failed_recipients; /* X-Failed-Recipients */
    bool automatic;          /* Auto-Submitted */
    bool bulk;               /* by its Precedence */

    GString *prose;    /* for people, without the returned mail */
    GString *status;   /* the fields of an RFC 3464 part */
    GString *feedback; /* the fields of an RFC 5965 part */
    GString *quoted;   /* every text in full, and the headers of each attached mail */
    bool returns_mail; /* a mail, or its headers, is attached or quoted */
} ReturnedMail;

/* Takes any bytes. Only the first mebibyte counts: a bounce comes before the mail it returns. */
ReturnedMail *returned_mail_parse(const char *bytes, size_t length);
void returned_mail_free(ReturnedMail *mail);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReturnedMail, returned_mail_free)

/* The unfolded value of the first such field in a block of header lines, or NULL. */
char *header_field(const char *block, const char *name);
