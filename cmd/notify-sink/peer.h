/* One client's connection: its socket, what is logged about it, and the faults done to it. */
#pragma once

#include "sink.h"

typedef struct {
    Sink *sink;
    int fd; /* borrowed */
    int64_t number;
    const char *protocol;
    Target target;
    GString *output; /* not yet sent */
    bool ended;      /* nothing more is read or sent */
} Peer;

Peer *peer_new(Sink *sink, int fd, const char *protocol);
void peer_free(Peer *peer);

/* Sends the output, then waits for input. Returns 0 once the connection has ended. */
size_t peer_read(Peer *peer, char *buffer, size_t size);

/* Once a stop was requested: ends every peer_read that is waiting. */
void peers_wake(Sink *sink);

/* Sends the output and ends in good order, so that no reset overtakes the last reply. */
void peer_close(Peer *peer);

/*
 * Does whatever faults strike at this moment: waits, or ends the connection. Returns a fault that
 * the protocol must put into words, or NULL. The caller goes on only if `ended` is still false.
 */
const Fault *peer_strike(Peer *peer, Moment moment);

/* Each takes `details`, an object. A copy is logged as the target's. */
void peer_log_copy(Peer *peer, const char *message_id, json_t *details);
void peer_trace(Peer *peer, const char *event, json_t *details);
void peer_trace_login(Peer *peer, const char *account, bool ok);
