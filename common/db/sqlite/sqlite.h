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
    bool beginning, moved;
    Millis patience;                /* of the busy handler */
    int log_pages, checkpointed_at; /* the log's length at our last commit, and last checkpoint */
    int64_t data_version;
    Millis polled_at;
} Sqlite;

/* sqlite.c */

/* Fails with the handle's last error; with `status` if the fault is in the SQL. */
void sqlite_report(Sqlite *self, int status);
sqlite3_stmt *sqlite_prepare(Sqlite *self, const char *sql, int status); /* it stays the cache's */
bool sqlite_bind(Sqlite *self, sqlite3_stmt *statement, DbArgs args);
void sqlite_run(Db *db, const char *sql, Rows *rows);
void sqlite_script(Db *db, const char *sql);

/* ask.c */

void sqlite_ask(Db *db, const Question *question, json_t *answer);

/* file.c */

void sqlite_connect(Db *db);
/* In WAL mode SQLite would go on using a file that nobody can open again. */
bool sqlite_has_moved(Sqlite *self);
void sqlite_reopen(Sqlite *self);
bool sqlite_wait(Db *db, int wake_fd, Millis timeout);
void sqlite_tend_log(Sqlite *self); /* after each transaction */
void sqlite_scrub(Db *db);
char *sqlite_advice(Db *db);

/* column.c */
json_t *sqlite_column_json(sqlite3_stmt *statement, int column);
