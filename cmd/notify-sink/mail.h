/* What becomes of a mail that came whole: its file, its lines in the log, and its reports. */
#pragma once

#include "sink.h"

typedef struct {
    const char *sender, *envid;  /* the second may be NULL */
    const GPtrArray *recipients; /* at least one */
    const GString *text;         /* each line ends in a plain newline */
    int64_t size;                /* as it came, with CRLFs */
    const char *queue_id;
} Mail;

/* False, with a complaint and nothing logged, if it could not be stored. */
bool mail_take(Peer *peer, const Mail *mail);

/* The first header that starts with `lead`, such as "Subject:", unfolded and decoded; or NULL. */
char *mail_header(const Mail *mail, const char *lead);
