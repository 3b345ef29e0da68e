/* The SMTP side. */
#pragma once

#include "peer.h"

/* Holds a whole conversation on the socket, and closes it. */
void smtp_serve(Sink *sink, int fd);

/* The words that --without takes, NULL-terminated. */
extern const char *const smtp_features[];

/* The rest is shared among the smtp_ files. */

typedef struct {
    Peer *peer;
    char input[16384];
    size_t start, end; /* of what is unread */
    bool greeted;
    char *account;
    char *sender; /* NULL between messages */
    char *envid;
    bool utf8;
    GPtrArray *recipients;
} Session;

bool session_offers(const Session *session, const char *feature);

/* Appends a line with its LF, but keeps the text within `limit` + 1 bytes. False at the end. */
bool session_read(Session *session, GString *text, size_t limit);

/* One line without its end, for g_free; NULL once the connection has ended. */
char *session_read_line(Session *session);

/* Each line of the text gets a CRLF. session_refuse also traces it, and returns false. */
void session_reply(Session *session, const char *text);
bool session_refuse(Session *session, const char *text);

/* Whether the conversation gets past the faults of this moment. If not, they have answered. */
bool session_passes(Session *session, Moment moment);

void smtp_login(Session *session, const char *argument);

/* Everything after the 354. */
void smtp_take_message(Session *session);
