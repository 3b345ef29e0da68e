/* Promise 5, as one receiver sees it: how many copies of an intent its log must and may hold. */
#pragma once

#include "policy/intent.h"

typedef struct {
    int64_t least, most;
} Bounds;

/*
 * The log covers `routes` (ids, or NULL for all), and was read between `began` and `now`. A copy
 * that went by another route cannot be in it. One that left during the reading may or may not be.
 */
Bounds bounds_in_log(const Intent *intent, char *const *routes, Millis began, Millis now);
