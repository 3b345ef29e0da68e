/*
 * One thread's waiting: for sockets, for deadlines, and for the transfers of one curl_multi.
 * What is idle costs no time.
 */
#pragma once

#include "base/clock.h"

#include <curl/curl.h>
#include <poll.h>

typedef struct Loop Loop;

/* Something that waits. Set the first three members and zero the rest. */
typedef struct {
    Loop *loop;
    /*
     * Called only from loop_turn: with CURLE_OK for a socket that is ready, with
     * CURLE_OPERATION_TIMEDOUT at the deadline, or with the result of a transfer. It may change or
     * free its owner's watches, and no others.
     */
    void (*wake)(void *owner, CURLcode result);
    void *owner;

    uint32_t events;
    Millis deadline;
    GList link; /* among the watches that have a deadline */
} Watch;

Loop *loop_new(void);
/* Its watches and transfers must have ended. */
void loop_free(Loop *loop);

/*
 * Waits once, for at most `micros`, and wakes the watches that are due. I/O comes before deadlines,
 * since the caller may have been held up. Says whether one of `others` is ready or a signal came.
 */
bool loop_turn(Loop *loop, struct pollfd *others, size_t count, int64_t micros);

/* Waits for these epoll events. Stop, with 0, before the socket is closed. */
void watch_socket(Watch *watch, int socket, uint32_t events);

/* On clock_steady; 0 is none. It wakes once. */
void watch_deadline(Watch *watch, Millis deadline);

/* Starts the handle's transfer at once. The handle stays in the loop until it is removed. */
void watch_transfer(Watch *watch, CURL *curl);
void loop_remove(Loop *loop, CURL *curl);
