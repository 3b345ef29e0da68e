/* The hosted mail services that an smtp route may name. Each is a file and a row in service.c. */
#pragma once

#include "message/compose.h"
#include "provider/callback.h"

typedef struct {
    const char *name;
    /* Appends the header lines that bring a token back in its events, or make a resend harmless. */
    void (*headers)(const Draft *draft, GString *mail);
    Callback callback;
    const char *base64_key; /* what its "signing_key" is called, if that must be base64 */
} MailService;

/* It ends with NULL. */
extern const MailService *const MAIL_SERVICES[];

/* The route's "service", or NULL. */
const MailService *mail_service_of(const Route *route);

/* Those of the route's service, if it has one. */
void mail_service_headers(const Draft *draft, GString *mail);

/* What is wrong with the route's keys that concern its service, or NULL. */
const char *mail_service_check_keys(const Route *route);

/* Makes the route deaf if its "signing_key" can be none of the service's. It still sends. */
void mail_service_check_signing(Route *route);

/* What the services' readers share. Any text may be NULL. */

/* The member at the end of a path such as "mail/tags/notify/0", or NULL; and its string. */
const json_t *event_member(const json_t *event, const char *path);
const char *event_text(const json_t *event, const char *path);

/* What a service's word for an event proves. A list of these ends with a NULL word. */
typedef struct {
    const char *word;
    EvidenceKind kind;
} EventWord;

/* EVIDENCE_NONE for a word that is not listed, such as that for a click. */
EvidenceKind event_kind(const EventWord *words, const char *word);

/* Our token in a list of {"name", "value"} headers: that of the attempt, else the Message-ID. */
const char *event_header_token(const json_t *headers);

typedef struct {
    EvidenceKind kind;
    const char *token, *message_id, *remote_id; /* the first that names a message serves */
    const char *address;
    const char *status, *words; /* of a bounce or a delay */
    bool hard;                  /* the service holds the bounce against the address */
    bool unsubscribed;
} MailEvent;

/* The address counts as dead only if the receiving server's own words say so. Returns true. */
bool mail_report(const char *source, const MailEvent *event, Report *report);
