/* Adds intents up, by group, in bounded memory. notify-reconcile(1) defines each figure. */
#pragma once

#include "ledger/summaries.h"

typedef struct {
    int64_t intents, states[STATE_COUNT];
    int64_t deliveries[DELIVERY_COUNT]; /* of the accepted */
    int64_t copies_min, copies_max, parts;
    int64_t unpriced; /* of copies_min */
    bool priced;      /* some attempt had a price */
    Money cost, cost_max;
    GArray *waits; /* from due to accepted, as a histogram; NULL if there are none */
} Figures;

void figures_add(Figures *sum, const Figures *part);
void figures_clear(Figures *figures);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Figures, figures_clear)

/* Those that failed or expired. */
int64_t figures_lost(const Figures *figures);

/* A wait that did occur, and is under 1% above that percentile. Negative if there was none. */
Millis figures_wait(const Figures *figures, int percent);

typedef enum {
    BY_EVENT,
    BY_ROUTE,
    BY_SITE,
    BY_TENANT,
    BY_DAY,
    BY_WEEK,
    BY_MONTH,
    BY_COUNT
} Dimension;
extern const char *const dimension_words[BY_COUNT];

/* Days count from 1970-01-01 in local_zone. A period is known by its first; weeks begin on Monday.
 */
int64_t day_of(Millis time);
int64_t period_of(Dimension unit, int64_t day);
TimeText day_text(int64_t day, const char *format); /* as for strftime */

/* For each dimension of its breakdown, a name or a period. */
typedef struct {
    const char *name;
    int64_t day;
    bool untried; /* no attempt was made, so there is no route or site */
} Label;

typedef struct {
    Figures figures;
    Label labels[];
} Group;

typedef struct {
    Dimension by[BY_COUNT];
    size_t count;
    bool untried_apart; /* or else they join main's, as neither has a site's name */
    GTree *groups;      /* whose keys are Groups, in order of their labels */
    bool overflown;     /* later groups did not fit */
    Group *done;        /* the last of the round before */
} Breakdown;

void breakdown_start(Breakdown *breakdown, const Dimension *by, size_t count, bool untried_apart);
void breakdown_clear(Breakdown *breakdown);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Breakdown, breakdown_clear)

/* Fills them all, with one pass over the ledger. */
bool breakdowns_fill(Breakdown *breakdowns, size_t count, Ledger *ledger, const Filter *filter,
                     GError **error);

/* If it has overflown: empties it, so that the next fill brings the groups that follow. */
bool breakdown_next_round(Breakdown *breakdown);

/* Its groups in order. They stay the breakdown's. */
GPtrArray *breakdown_groups(const Breakdown *breakdown);

/* The label for its dimension `i`; NULL for main's site, and for no route. */
char *group_label(const Breakdown *breakdown, const Group *group, size_t i);
