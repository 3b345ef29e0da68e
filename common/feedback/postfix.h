/* Postfix's log. Only the line that opens a queue id names the message, and ids are used again. */
#pragma once

#include "base/json.h"
#include "policy/evidence.h"

typedef enum {
    QUEUE_OPENED,   /* the evidence has the message's token, or none if it is not ours */
    QUEUE_ACTIVE,   /* it is in the queue, and a round of deliveries begins */
    QUEUE_DELIVERY, /* the result for one recipient */
    QUEUE_EXPIRED,  /* the relay gives up on the recipients that this round deferred */
    QUEUE_REMOVED,
} QueueStep;

typedef struct {
    QueueStep step;
    Millis at;         /* 0 if the line does not say */
    char queue[128];   /* "QUEUE_ID@HOST" */
    char instance[64]; /* of Postfix, among several on that host */
    Evidence evidence;
} QueueLine;

/* False for a line that tells nothing of a message's fate, as most do not. */
bool postfix_parse(const char *text, const Key *key, Millis now, QueueLine *line);

/*
 * Applies a line to the messages that hold its queue id, and appends what it proves to an array of
 * Evidence. `messages` is in the form that the ledger keeps between runs:
 *
 *     {INSTANCE: {"token": ours or "", "at": when it was opened, "deferred": [evidence...]}}
 */
void postfix_follow(json_t *messages, const QueueLine *line, GArray *found);
