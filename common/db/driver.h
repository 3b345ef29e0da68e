/* What db.c asks of a driver. Nothing outside this folder includes it. */
#pragma once

#include "db/db.h"

extern const Dialect sqlite_dialect, postgres_dialect, mysql_dialect;

/* The first member of each driver's own handle. */
struct Db {
    const Dialect *dialect;
    const Driver *driver;
    char *name;
    DbAccess access;
    Millis timeout, query_timeout;
    bool (*can_hold)(const Db *db, const char *text); /* NULL if its encoding lacks nothing */
    GError *error;
    bool writing;        /* between db_begin and the commit */
    bool failed_earlier; /* the error was waiting at db_begin */
    void (*on_commit)(void *data);
    void *on_commit_data;
    int retries;
    Millis first_try;
};

/* A query from the configuration, with a placeholder and a value for each use of a :name. */
typedef struct {
    const char *sql;
    DbArgs args;
    size_t limit;
    Millis timeout;  /* for one statement, its waits for locks included; 0 for none */
    bool describe;   /* the answer is to hold the columns' names, not the rows */
    bool raw;        /* each cell is null, or a string of its bytes, which need not be UTF-8 */
    DbTakeRow *take; /* if set, gets the rows in place of the answer */
    void *data;
} Question;

/* Fails a question whose time ran out. */
void question_overran(Db *db, const Question *question);

/* Takes the row. */
void question_add_row(const Question *question, json_t *answer, json_t *row);

/*
 * A driver reports failure with db_fail. While an error waits, only `end`, `now` and `close` are
 * called.
 */
struct Driver {
    void (*write_parameter)(GString *sql, size_t number); /* in a Question */
    /* Each appends a clause. The list is the argument with that `number`, which is the last. */
    void (*write_in)(GString *sql, size_t number);
    void (*write_lock)(GString *sql, DbLock lock, const char *of); /* NULL: a writer locks all */
    void (*write_upsert)(GString *sql, const char *key, const char *set);
    /* Deletes the rows whose keys `select` gives. NULL: by the standard WHERE ... IN. */
    void (*write_delete)(GString *sql, const char *table, const char *key, const char *select);

    Db *(*create)(const char *location, GError **error); /* with its name; not yet connected */
    void (*connect)(Db *db);
    void (*close)(Db *db);
    Millis (*now)(Db *db);
    void (*begin)(Db *db);
    void (*end)(Db *db); /* commits, or rolls back if anything failed */
    /* `list` and `rows` may be NULL. */
    void (*run)(Db *db, const char *sql, DbArgs args, const DbArgs *list, Rows *rows);
    void (*script)(Db *db, const char *sql);
    void (*write_row)(Db *db, const DbTable *table, bool update, DbArgs row);
    void (*ask)(Db *db, const Question *question, json_t *answer);
    /* May be NULL. The question's arguments are `sets` lots, end to end. */
    void (*ask_many)(Db *db, const Question *question, size_t sets, json_t *answers);
    bool (*wait)(Db *db, int wake_fd, Millis timeout);
    void (*scrub)(Db *db);   /* may be NULL */
    char *(*advice)(Db *db); /* may be NULL */
};

/* A write_upsert for the databases that have ON CONFLICT. */
void sql_on_conflict(GString *sql, const char *key, const char *set);

/* The end of the word, :name, string, comment or other single character that starts at `sql`. */
const char *sql_token_end(const char *sql);

/* The next token from `sql` on that is no space or comment. */
const char *sql_skip_blanks(const char *sql);

/*
 * Turns a query from the configuration into one for the driver, and appends the value for each of
 * its placeholders to `values` (of DbValue). Refuses all but a single query with known :names.
 */
char *sql_bind_names(const Driver *driver, const char *sql, const DbParameter *parameters,
                     size_t count, GArray *values, GError **error);

/* How long a server may be silent over a statement that should not take long. */
Millis db_patience(const Db *db);

/* A server gives up a wait for a lock by then, so that the transaction lets go and starts again. */
enum { LONGEST_LOCK_WAIT = 3 * SECOND };

/* A server's clock, reckoned from ours between readings. */
typedef struct {
    int64_t offset; /* from our monotonic clock to the server's, in microseconds */
    Millis read_at; /* on clock_steady */
    bool fresh;     /* read in this transaction; the driver clears it as one begins */
} ServerClock;

/* `reading` is the server's answer, in microseconds, to what was sent at `sent_at`, monotonic. */
void server_clock_set(ServerClock *clock, const char *reading, int64_t sent_at);
bool server_clock_is_old(const ServerClock *clock);
Millis server_clock_now(const ServerClock *clock);

/* Sleeps for `timeout`. True if `fd`, which may be -1, turned readable first. */
bool db_sleep(int fd, Millis timeout);

/* A driver fills Rows cell by cell, after saying how many make a row. */
Rows *rows_new(void);
void rows_reset(Rows *rows, int column_count);
void rows_add_integer(Rows *rows, int64_t integer);
void rows_add_text(Rows *rows, const char *text, size_t length); /* NULL stays NULL */
