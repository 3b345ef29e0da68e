/* Where unfinished work is found without a scan. The schema's notify_work lists the lanes. */
#pragma once

#include "ledger/ledger.h"

#define LANE_EVENT "event:"
#define LANE_ROUTE "route:"
#define LANE_QUERY "query"
#define LANE_LEASED "leased"
#define LANE_REVIEW "review"
#define LANE_TROUBLED "troubled"
#define LANE_WATCHED "watched"

typedef struct {
    char *lane; /* NULL for none */
    int64_t rank;
    Millis due_at;
    Millis wake_at;
} Place;

/* Where the intent belongs. The caller frees the lane. */
Place lane_place(const Intent *intent);

/*
 * The first Place of each lane and rank, in that order. Ranks after the first few that are due
 * by `now` are left out.
 */
GArray *lanes_heads(Ledger *ledger, Millis now);

char *lane_of_event(const char *event);

/* The route whose lane this is, or NULL. */
const char *lane_route(const char *lane);
bool lane_pending(const char *lane);

/* The earliest wake_at, or NEVER. */
Millis lanes_first_wake(Ledger *ledger);

typedef struct {
    const char *event, *tenant; /* NULL: any */
} LaneFilter;

typedef struct {
    int64_t id;
    Millis due_at;
} LaneEntry;

/*
 * Appends the first LaneEntries of a lane and rank that are due by `due_at`, at most `limit`, and
 * says how many. With the lane NULL, it takes those whose wake_at has come. To `lock` them passes
 * over any that another transaction holds.
 */
int64_t lanes_take(Ledger *ledger, const Place *from, const LaneFilter *filter, int64_t limit,
                   bool lock, GArray *entries);
