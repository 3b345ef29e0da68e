/* The calls by which the services report on what they took. */
#pragma once

#include "mail.h"

/* Read SERVICE:URL and SERVICE:KEY, in that order. They fail with EX_USAGE. */
bool events_add(const char *text, GError **error);
bool events_add_key(const char *text, GError **error);

/* Once a stop was requested: drops the calls that have not been made. */
void events_stop(void);

/* A message that was taken. Any text may be NULL. */
typedef struct {
    const char *token, *message_id, *remote_id, *recipient;
    const Fault *fate; /* NULL: delivered */
} Taken;

/* Reports on a text, if its service was given a URL. */
void events_of_sms(const Target *target, const Taken *taken);

/* Reports on the target's copy of a mail, as each service whose header it has. */
void events_of_mail(Peer *peer, const Mail *mail, const char *message_id);

/* How each service words and signs its calls (event_forms.c). */

typedef struct {
    const char *url, *key; /* the key may be NULL */
    GString *headers, *body;
} Post;

typedef struct {
    const char *name;
    const char *header; /* that carries a mail's token; NULL for a service of texts */
    /* The body, with $TOKEN, $MESSAGE, $ID, $TO and $WORDS, and one of the next three for $NEWS. */
    const char *body;
    const char *accepted, *delivered, *bounced; /* NULL: it makes no such call */
    bool is_form;
    void (*wrap)(Post *post); /* may be NULL */
    void (*sign)(Post *post); /* NULL: the service signs nothing */
} EventForm;

extern const EventForm event_forms[]; /* up to a NULL name */
