/* When a route pauses, is probed, and resumes. No I/O. */
#pragma once

#include "base/key.h"
#include "policy/verdict.h"

/* A wait for a rate that is no longer than this is slept through. */
#define SHORT_WAIT (3 * SECOND / 2)

typedef enum { PAUSE_NONE, PAUSE_AUTOMATIC, PAUSE_MANUAL } Pause;

/* What all processes share about a route. All zeros is a healthy one. */
typedef struct {
    Pause pause;
    char why[320];
    Millis paused_at;
    int64_t failures;      /* of probes in a row, plus one */
    Millis probe_at;       /* when the next probe may start */
    char prober[160];      /* the worker whose probe is under way */
    Digest settings;       /* the route's digest when it paused */
    int64_t lost, refused; /* replies lost and refusals that blame no address, in a row */
    int64_t last_intent;   /* the one that last added to either count */

    /* For notify-claim, about the intents that are held for this route. */
    Digest held_under;      /* the configuration's digest when the last one was held */
    Millis held_changed_at; /* when that digest last changed */
    Millis throttled_until;
    Millis pace_us;   /* microseconds between messages, if the rate allows a steady flow */
    char feeder[160]; /* the notify-claim that is feeding that flow */
} Health;

/* Counts a verdict in. `probe` says that its attempt was this worker's probe. */
void health_observe(Health *health, const Digest *settings, int64_t intent, const Verdict *verdict,
                    bool probe, Millis now);

/* Whether the route may be used freely. A pause that other settings caused does not count. */
bool health_open(const Health *health, const Digest *settings);

/* Takes or keeps the right to probe, for PROBE_LEASE. */
#define PROBE_LEASE (30 * SECOND)
bool health_take_probe(Health *health, const char *worker, Millis now);
void health_drop_probe(Health *health, Millis now);

void health_pause(Health *health, const char *why, Millis now);
void health_resume(Health *health);
