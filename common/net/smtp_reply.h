/* Reads an SMTP server's replies, and says what each means for a message. No I/O. */
#pragma once

#include "policy/verdict.h"

/* Starts as all zeros. */
typedef struct {
    int code;
    size_t size;    /* of the lines taken so far */
    char text[512]; /* the start of its lines, without their codes, between spaces */
} SmtpReply;

typedef enum { REPLY_PARTIAL, REPLY_COMPLETE, REPLY_MALFORMED, REPLY_TOO_LONG } ReplyStatus;

/* Takes whole lines from the start of `input`, as far as the end of this reply. */
ReplyStatus smtp_reply_take(SmtpReply *reply, GString *input);

/* The server's own name for the message that it accepted, or "". */
void smtp_queue_id(const SmtpReply *reply, char *id, size_t size);

/* Sets the outcome and the blame of a 4xx or 5xx that came at the verdict's stage. */
void smtp_sort(int code, const char *text, Verdict *verdict);
