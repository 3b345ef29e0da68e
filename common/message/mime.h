/*
 * Writes a letter as a mail that any client reads: 7-bit but for addresses, with CRLF. Every
 * program links this through the provider table, so it does without GMime, which is slow to load.
 */
#pragma once

#include "message/templates.h"

/* The headers that are the same in all of a route's mail. */
typedef struct {
    char *address;         /* From's, normalised */
    char *from, *reply_to; /* whole lines; the second may be empty */
} Letterhead;

/* `reply_to` may be NULL. Fails with EX_CONFIG. */
bool letterhead_make(Letterhead *letterhead, const char *from, const char *reply_to,
                     GError **error);
void letterhead_clear(Letterhead *letterhead);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Letterhead, letterhead_clear)

typedef struct {
    const Letterhead *letterhead;
    const char *to; /* normalised */
    const char *message_id;
    const char *subject;         /* from subject_line */
    const char *unsubscribe_url; /* or NULL */
    Millis date;
    const char *reply_to, *reply_name; /* from mailbox_read; NULL for the letterhead's */
    const char *thread_id; /* the message that the conversation's mails answer, or NULL */
} Heading;

/* The normalised address of exactly one mailbox, and its name; else NULL. Both for g_free. */
char *mailbox_read(const char *text, char **name);

/* Printable, trimmed, and at most 200 characters. */
char *subject_line(const char *text);

/*
 * *text_length is what comes before the first file. Fails with EX_DATAERR if that is over
 * LIMIT_MAIL, or if one of the letter's headers is bad.
 */
GString *mime_write(const Heading *heading, const Letter *letter, size_t *text_length,
                    GError **error);
