/* The SMTP side: smtp.c has the commands, and mail.c what comes after DATA. */
#pragma once

#include "sink.h"

/* Holds a whole conversation on the socket, and closes it. */
void smtp_serve(int fd);

/* The words that --without takes, NULL-terminated. */
extern const char *const smtp_features[];
bool smtp_offers(const char *feature);

typedef struct {
    Peer *peer;
    char input[16384];
    size_t start, end; /* of what is unread */
    bool greeted;
    char *sender; /* NULL between messages */
    char *envid;
    bool utf8;
    GPtrArray *recipients;
} Session;

/* Reads a line with its LF, but keeps no more than `limit` + 1 bytes. False at the end. */
bool session_read(Session *session, GString *line, size_t limit);

/* Each line of the text gets a CRLF. The first returns true; the second traces it, and false. */
bool session_reply(Session *session, const char *text);
bool session_refuse(Session *session, const char *text);

/* Whether the conversation gets past the faults of this stage. If not, they have answered. */
bool session_passes(Session *session, Stage stage);

/* Everything after the 354. */
void mail_take(Session *session);
