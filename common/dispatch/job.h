/* One claimed intent in a sender's hands: its plan, its message, and what is to be recorded. */
#pragma once

#include "app/context.h"
#include "message/compose.h"
#include "policy/plan.h"
#include "provider/connection.h"

typedef enum {
    RULING_NONE,    /* nothing stands in its way */
    RULING_RETURN,  /* hand the claim back */
    RULING_CLOSE,   /* skip, expire or fail it */
    RULING_HOLD,    /* until a time */
    RULING_PARK,    /* until its route's pause or rate allows */
    RULING_REFUSED, /* no connection could be made for it: the verdict says why */
    RULING_FINISH,  /* its attempt has its verdict */
} RulingKind;

typedef struct {
    RulingKind kind;
    Reason reason;
    bool defect;
    Millis until;
    char *note;
} Ruling;

typedef struct Outlet Outlet;

typedef struct {
    int64_t id, claim;
    int64_t sequence; /* of its arrival */
    Intent *intent;
    bool rehearsal; /* for a preview: a hold does not cut the planning short */

    /* Set by jobs_plan. The plan points into the configuration and the contact. */
    Config *config;
    const Event *event;
    Contact contact;
    json_t *data;
    json_t *answer;    /* of its event's query, if that was asked for a whole batch */
    Millis planned_at; /* on clock_steady; 0 if the plan must be made again */
    Plan plan;
    int step;
    unsigned faulty;
    char *template_fault;
    GError *query_error;

    Message *message;
    Ruling ruling;
    int64_t attempt; /* the one that is open, or 0 */
    Verdict verdict;

    Outlet *outlet;
    GList link; /* in its outlet's queue */
    bool probe; /* its attempt tests a paused route */
    bool in_round;
    Millis sleep_until;
} Job;

/* Takes the intent. */
Job *job_new(Intent *intent, int64_t claim);
void job_free(Job *job);

const Step *job_step(const Job *job);

/* Whether its claim still stands, with no attempt open but its own. */
bool job_owns(const Job *job);

/* By priority, then by arrival. */
bool job_precedes(const Job *a, const Job *b);

void job_rule(Job *job, RulingKind kind, Reason reason, Millis until);

/*
 * Reads the directory and the events' queries as they are now, and gives each job either a ruling
 * or steps to try. Fails only if the ledger cannot be read.
 */
bool jobs_plan(Context *context, Job *const *jobs, size_t count, GError **error);

/* Plans again from the contact in hand. */
void job_choose_steps(Job *job);

/* Makes the message for its step. If that fails, the job has a ruling or has changed its step. */
bool job_compose(Job *job, const Context *context, Templates *templates, Millis now);

/* The record of the attempt that would send its message. */
Attempt *job_attempt(const Job *job);
