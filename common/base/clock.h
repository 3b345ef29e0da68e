/* Times and durations, both in milliseconds. A time counts from the Unix epoch; 0 is "none". */
#pragma once

#include "base/error.h"

typedef int64_t Millis;

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_C(253402300799999) /* the end of the year 9999 */

typedef struct {
    char text[32];
} TimeText;

/* This machine's clock. Whatever goes into the ledger takes its time from db_now instead. */
Millis clock_wall(void);

/* For timeouts within one process. */
Millis clock_steady(void);

/* RFC 3339 in UTC, with milliseconds. */
TimeText time_text(Millis time);

/* The zone in which people are shown times, and type them: UTC until the main thread sets one. */
GTimeZone *local_zone(void);
void local_zone_set(GTimeZone *zone);
Millis local_offset(Millis time);

/* RFC 3339 in that zone, to the second. */
TimeText local_time_text(Millis time);

/*
 * Reads RFC 3339 and the like, or a count in one of TIME_COUNTS units. A time without a zone is in
 * `zone`; NULL refuses it. Each database's enqueue view reads the same, in SQL.
 */
bool time_parse(const char *text, GTimeZone *zone, Millis *time);

/* The time as a whole number of one of those units, of which the first is epoch seconds. */
enum { TIME_COUNTS = 6 };
int64_t time_count(Millis time, int unit);

/* By a name such as Asia/Tokyo, or an offset such as UTC+8, which is east; else NULL. */
GTimeZone *timezone_find(const char *name);

/* Reads 250ms, 30s, 5m, 24h or 3d, up to 100 years. A minus sign is the caller's to refuse. */
bool duration_parse(const char *text, Millis *duration);

/* Rounded for people: "250ms", "45s", "3h20m", "2d4h". */
TimeText duration_text(Millis duration);
