/*
 * Follows messages through a relay's log. Only the line that opens a queue id names the message,
 * and the id is used again once the message has left. No I/O.
 */
#pragma once

#include "policy/report.h"

/* In the order in which lines of the same instant are taken to have happened. */
typedef enum {
    QUEUE_OPENED,   /* the report's token is the message's, or none if it is not ours */
    QUEUE_ACTIVE,   /* it is in the queue, and a round of deliveries begins */
    QUEUE_DELIVERY, /* the result for one recipient */
    QUEUE_EXPIRED,  /* the relay gives up on the recipients that this round deferred */
    QUEUE_REMOVED,
} QueueStep;

typedef struct {
    QueueStep step;
    Millis at;         /* 0 if the line does not say */
    char queue[128];   /* "QUEUE_ID@HOST" */
    char instance[64]; /* of the relay, among several on that host */
    Report report;
} QueueLine;

typedef enum { OWNER_UNKNOWN, OWNER_OURS, OWNER_FOREIGN } Owner;

typedef struct Trails Trails;

Trails *trails_new(void);
void trails_free(Trails *trails);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trails, trails_free)

/* Says whose message the line is about, and appends any evidence to an array of Report. */
Owner trails_follow(Trails *trails, const QueueLine *line, GArray *reports);
