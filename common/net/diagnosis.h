/* Whether a refusal or a bounce says that the address itself is dead. Needs GLib alone. */
#pragma once

#include "base/error.h"

typedef enum {
    DIAGNOSIS_UNCLEAR,
    DIAGNOSIS_DEAD,  /* no such mailbox or domain, or it has moved away for good */
    DIAGNOSIS_VAGUE, /* dead if said to RCPT; said later, it may be about anything */
    DIAGNOSIS_OTHER, /* a full mailbox, a block, the sender, the message, a passing fault */
} Diagnosis;

/*
 * `status` is an enhanced status such as "5.1.1", or NULL to look for one in the server's words.
 * Any sign of another cause outweighs every sign of a dead address.
 */
Diagnosis diagnose(const char *status, const char *text);

/* Whether a report says that its refusal came after RCPT was accepted. */
bool diagnosis_late(const char *report);

/* For a report that quotes a refusal. Vague words count unless they came late. */
bool diagnosis_dead(const char *status, const char *text);

/* The first enhanced status of a failure in the text, for g_free, or NULL. */
char *diagnosis_status(const char *text);
