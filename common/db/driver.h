/* What db.c asks of a driver. Nothing outside this folder includes it. */
#pragma once

#include "db/db.h"

typedef struct Driver Driver;

/* The first member of each driver's own handle. */
struct Db {
    const Driver *driver;
    char *name;
    DbAccess access;
    Millis timeout;
    GError *error;
    bool writing; /* between db_begin and the commit */
    int retries;
    Millis first_try;
};

/* A query from the configuration, with a placeholder and a value for each use of a :name. */
typedef struct {
    const char *sql;
    DbArgs args;
    size_t limit;
    bool describe;   /* the answer is to hold the columns' names, not the rows */
    DbTakeRow *take; /* if set, gets the rows in place of the answer */
    void *data;
} Question;

/* Takes the row. */
void question_add_row(const Question *question, json_t *answer, json_t *row);

/*
 * A driver reports failure with db_fail. While an error waits, only `end`, `now` and `close` are
 * called.
 */
struct Driver {
    DbKind kind;
    const char *placeholder_prefix, *placeholder_suffix; /* around its number, in a Question */
    void (*connect)(Db *db);
    void (*close)(Db *db);
    Millis (*now)(Db *db);
    void (*begin)(Db *db);
    void (*end)(Db *db); /* commits, or rolls back if anything failed */
    void (*run)(Db *db, const char *sql, DbArgs args, Rows *rows); /* `rows` may be NULL */
    void (*run_any)(Db *db, const char *sql, DbArgs keys, Rows *rows);
    void (*script)(Db *db, const char *sql);
    void (*insert)(Db *db, const DbTable *table, DbArgs row);
    void (*update)(Db *db, const DbTable *table, DbArgs row);
    void (*ask)(Db *db, const Question *question, json_t *answer);
    /* May be NULL. The question's arguments are `sets` lots, end to end. */
    void (*ask_many)(Db *db, const Question *question, size_t sets, json_t *answers);
    bool (*wait)(Db *db, int wake_fd, Millis timeout);
    void (*announce)(Db *db); /* may be NULL */
    void (*scrub)(Db *db);    /* may be NULL */
};

/* Each makes a handle with its driver and name, not yet connected. */
Db *sqlite_new(const char *path);
Db *postgres_new(const char *url, GError **error);

/* Sleeps for `timeout`. True if `fd`, which may be -1, turned readable first. */
bool db_sleep(int fd, Millis timeout);

/* A driver fills Rows cell by cell, after saying how many make a row. */
Rows *rows_new(void);
void rows_reset(Rows *rows, int column_count);
void rows_add_integer(Rows *rows, int64_t integer);
void rows_add_text(Rows *rows, const char *text, size_t length); /* NULL stays NULL */
