/* The parts of the SQLite driver. */
#pragma once

#include "db/driver.h"

#include <sqlite3.h>

/* The state of write_gaps.c. Times are microseconds. */
typedef struct {
    bool guest;
    int64_t period;            /* the number of the latest in which it wrote */
    int64_t busy, busy_before; /* time spent on writes in that period, and in the one before */
    int64_t began;             /* of the write under way */
    int64_t held;              /* how long the last one held the lock */
    int64_t crowded_until;     /* a while after it last had to wait for the lock */
    int64_t waiting_since;
} WriteGaps;

/* Before asking for the lock, on getting it, and on letting go. The first may sleep out the gap. */
void write_gaps_enter(WriteGaps *gaps);
void write_gaps_locked(WriteGaps *gaps);
void write_gaps_leave(WriteGaps *gaps);

/* Sleeps before another try at a lock, or returns false once `patience` is spent. */
bool write_gaps_wait(WriteGaps *gaps, int tries, bool for_write, Millis patience);

typedef struct {
    Db db;
    sqlite3 *handle;
    GHashTable *statements;        /* SQL -> sqlite3_stmt */
    GHashTable *inserts, *updates; /* DbTable -> sqlite3_stmt */
    WriteGaps gaps;
    bool beginning;
    Millis patience;                /* of the busy handler */
    int log_pages, checkpointed_at; /* the log's length at our last commit, and last checkpoint */
    int64_t data_version;
    Millis polled_at;
} Sqlite;

/* sqlite.c */

/* Fails with the handle's last error; with `status` if the fault is in the SQL. */
void sqlite_report(Sqlite *self, int status);
void sqlite_run(Db *db, const char *sql, Rows *rows);
void sqlite_script(Db *db, const char *sql);

/* file.c */

void sqlite_connect(Db *db);
bool sqlite_wait(Db *db, int wake_fd, Millis timeout);
void sqlite_tend_log(Sqlite *self); /* after each transaction */
void sqlite_scrub(Db *db);
char *sqlite_advice(Db *db);
