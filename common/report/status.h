/* What `status` has to say: counts of intents, and findings, each with the command to run next. */
#pragma once

#include "app/context.h"
#include "ledger/counts.h"

#define USUAL_MAX_AGE (15 * MINUTE)

typedef struct Status Status;

/* One thing that the status looks for. They are the rows of a table in status.c. */
typedef struct StatusRule {
    const char *kind;
    bool remark;               /* it is worth knowing, and fails no check */
    const char *metric, *help; /* a gauge of what its findings count; may be NULL */
    void (*find)(Status *status, const struct StatusRule *rule);
    size_t backlog;            /* for find_backlog: where in Counts */
    const char *what, *advice; /* for find_backlog: "3 intents WHAT for 2h. ADVICE" */
    const char *next;          /* the command to run, unless a finding has its own */
} StatusRule;

extern const StatusRule status_rules[]; /* ends with a NULL kind */

typedef struct {
    const StatusRule *rule;
    char *message, *next, *route;
    const char *state, *event, *reason; /* which it concerns, if any */
    Backlog backlog;
} StatusFinding;

typedef enum {
    STATUS_PROBLEMS, /* and nothing else, so finished intents cost it nothing */
    STATUS_METRICS,  /* also the tallies, and the remarks that have a metric */
    STATUS_ALL,      /* also the configuration's settings and secrets, if they can be read */
} StatusScope;

struct Status {
    Context *context;
    Counts counts;
    GPtrArray *tallies; /* of Tally */
    GArray *findings;   /* of StatusFinding, the problems first */
    guint problems;
    bool resolved;          /* the settings and secrets have been asked for */
    GError *settings_error; /* why the settings and secrets could not be read */
    GError *source_error;   /* likewise the ledger that this one was moved from */
};

/*
 * Trouble counts from `since` on; with 0, for a day, but STATUS_ALL counts intents that went wrong
 * at any time. Work is late once it has been due for `max_age`.
 */
Status *status_new(Context *context, StatusScope scope, Millis now, Millis since, Millis max_age,
                   GError **error);
void status_free(Status *status);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Status, status_free)

/* Prints it in Prometheus's text format. */
void status_print_metrics(const Status *status);

/* Appends "3 rejected" to a list of such, unless the tally has neither a reason nor a delivery. */
void status_list_cause(GString *causes, const Tally *tally);
