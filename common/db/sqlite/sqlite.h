/* The parts of the SQLite driver. */
#pragma once

#include "db/driver.h"
#include "db/sqlite/write_gaps.h"

#include <sqlite3.h>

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
