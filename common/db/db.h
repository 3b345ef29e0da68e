/*
 * One interface to every database.
 *
 * Errors stick. After a failure, statements do nothing and queries return no rows, until
 * db_commit or db_check reports it. Nothing read may be acted on before one of them has passed.
 *
 * SQL is written once, in what all the databases share; db_select, db_upsert and db_delete add the
 * clauses that differ. ? is the next argument and ?3 the third, which may so be used again.
 *
 * A Db serves one thread at a time, and shares nothing with any other Db.
 */
#pragma once

#include "base/json.h"

typedef struct Db Db;
typedef struct Rows Rows;
typedef struct Driver Driver;

/* A kind of database. */
typedef struct {
    const char *name;       /* of its folders in db/ and schema/ */
    const char *schemes[3]; /* how its URLs begin */
    bool is_file;           /* its location is a path */
    bool loose_types;       /* comparing unlike types matches nothing, and is no error */
    int longest_id;         /* in characters, of a contact's or a subscription's key; 0: any */
    const Driver *driver;
} Dialect;

/* NULL if `location` names no database. It may then hold a password, and must not be shown. */
const Dialect *dialect_for(const char *location);
#define NOT_A_DATABASE "must be the path of a SQLite file, or a postgresql:// or mysql:// URL"

typedef enum {
    DB_GUEST,     /* shares its file with the application, and leaves it gaps to write in */
    DB_OWNER,     /* has the database to itself */
    DB_CREATE,    /* as a guest, but a missing SQLite file is created, in WAL mode */
    DB_READ_ONLY, /* for the application's queries */
} DbAccess;

typedef enum { DB_NULL, DB_INTEGER, DB_TEXT } DbType;

typedef struct {
    DbType type;
    union {
        int64_t integer;
        const char *text;
    };
} DbValue;

typedef struct {
    const DbValue *values;
    size_t count;
} DbArgs;

#define DB_INT(value) ((DbValue){.type = DB_INTEGER, .integer = (value)})
#define DB_STR(value) ((DbValue){.type = DB_TEXT, .text = (value)}) /* NULL stays NULL */
#define DB_ARGS(...)                                                                               \
    ((DbArgs){(const DbValue[]){__VA_ARGS__}, sizeof((DbValue[]){__VA_ARGS__}) / sizeof(DbValue)})
#define DB_NO_ARGS ((DbArgs){NULL, 0})

/* An integer, or NULL for 0. */
static inline DbValue db_optional(int64_t value)
{
    return (DbValue){.type = value ? DB_INTEGER : DB_NULL, .integer = value};
}

/* `timeout` bounds each wait for a busy or absent database. A missing one is EX_NOINPUT. */
Db *db_open(const char *location, DbAccess access, Millis timeout, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

const Dialect *db_dialect(const Db *db);
const char *db_name(const Db *db); /* the location, without any password */

/* A setting of the database that its owner should change, as a sentence to free; or NULL. */
char *db_advice(Db *db);

/* Whether the database's encoding has every character of this UTF-8 text. */
bool db_can_hold(const Db *db, const char *text);
#define NOT_IN_ENCODING "has a character that the database's encoding lacks"

/* The database's clock. Within a transaction, it reads no earlier than db_begin was called. */
Millis db_now(Db *db);

/*
 * A durable write transaction. db_commit rolls back and fails if anything in it failed: with
 * EX_TEMPFAIL if the database was busy or away, else EX_IOERR. A commit that failed with the
 * connection may still have happened, so a transaction must be safe to repeat:
 *
 *     do {
 *         db_begin(db);
 *         ...
 *     } while (db_commit_or_retry(db));
 *     return db_check(db, error);
 *
 * db_commit_or_retry returns true, after a pause and with the error cleared, while the trouble is
 * passing and the timeout since the first try has not run out. Otherwise the error stays, as does
 * one from before db_begin: the transaction may rest on the read that failed.
 */
void db_begin(Db *db);
bool db_commit(Db *db, GError **error);
bool db_commit_or_retry(Db *db);

/* Calls `done` if this transaction commits. False if that was arranged already. One at a time. */
bool db_on_commit(Db *db, void (*done)(void *data), void *data);

/* Outside a transaction: reports and clears the error, if any. Reads reconnect by themselves. */
bool db_check(Db *db, GError **error);

/* Makes an error stick, after the database's name, unless one is waiting already. */
void db_fail(Db *db, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Whether an error is waiting to be reported. */
bool db_failed(const Db *db);

/* A statement of a write transaction. It may not run until the next query or the commit. */
void db_exec(Db *db, const char *sql, DbArgs args);

/* As db_exec, for several statements without arguments, which may take long. */
void db_script(Db *db, const char *sql);

/* Never NULL. All rows are fetched at once, so no cursor stays open. */
Rows *db_query(Db *db, const char *sql, DbArgs args);

/* The first column of the first row; 0 if it is NULL or there is none. */
int64_t db_query_integer(Db *db, const char *sql, DbArgs args);

typedef enum {
    DB_UNLOCKED,
    DB_LOCK,       /* holds the rows until the commit, and waits for any that another holds */
    DB_SKIP_LOCKED /* holds them likewise, but leaves out any that another holds */
} DbLock;

/* A query in parts, which are joined in this order. All but `sql` are optional. */
typedef struct {
    const char *sql;
    DbArgs args;
    const DbArgs *in; /* `sql` ends with a column, which must equal one of these, all of a type */
    const char *rest; /* follows the list; any argument in it is numbered */
    DbLock lock;
    const char *of; /* in a join, the alias of the table to lock */
} DbSelect;

Rows *db_select(Db *db, const DbSelect *select);

/* Short for a db_select with only a list. */
Rows *db_query_in(Db *db, const char *sql, DbArgs keys, const char *rest);

/*
 * Runs `insert`; but if a row has the same `key` (its columns), applies the assignments in `set` to
 * that row, or with NULL leaves it alone. In `set` a new value is ?N and an old one TABLE.COLUMN.
 * Read no column after assigning it: databases differ on which value that gives.
 */
void db_upsert(Db *db, const char *insert, const char *key, const char *set, DbArgs args);

/* Deletes at most `limit` rows, and waits for none. `key` lists the primary key's columns. */
void db_delete(Db *db, const char *table, const char *key, const char *where, DbArgs args,
               int64_t limit);

typedef struct {
    const char *name;
    DbType type;
} DbColumn;

/* Some columns of a table. The first `key_count` of them find the row for db_update. */
typedef struct {
    const char *name;
    const DbColumn *columns;
    size_t column_count, key_count;
} DbTable;

/*
 * One row, a value for each column. A driver knows `table` by its address, so it must last until
 * this Db's last write. Rows may be held back and written a table at a time before the next
 * db_exec, query or commit, so between those touch no row twice.
 */
void db_insert(Db *db, const DbTable *table, DbArgs row);
void db_update(Db *db, const DbTable *table, DbArgs row);

/* Steps to the next row. NULL reads as NULL or 0. Text lives as long as the Rows. */
bool rows_next(Rows *rows);
size_t rows_count(const Rows *rows);
const char *rows_text(Rows *rows, int column);
int64_t rows_integer(Rows *rows, int column);
void rows_free(Rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/*
 * Outside a transaction, after erasing something: empties SQLite's log, which holds old pages. An
 * EX_TEMPFAIL sticks if a reader keeps the log in use for the whole timeout.
 */
void db_scrub(Db *db);

/*
 * Sleeps until the database may have changed (true), or `timeout` passed or `wake_fd` turned
 * readable (false). A change since the previous call counts. It writes nothing.
 */
bool db_wait(Db *db, int wake_fd, Millis timeout);

typedef struct {
    const char *name; /* without the colon */
    const char *text;
    bool integer; /* the text is digits, and is bound as a number */
} DbParameter;

/* How long each of the calls below may keep the database at work or waiting. At first, 0: any. */
void db_set_query_timeout(Db *db, Millis timeout);

/*
 * Runs a query from the configuration, which may use :names and cannot write. Returns an array of
 * objects by column name, at most `limit` of them (0: all). Its error does not stick: EX_CONFIG
 * for a faulty or slow query, EX_TEMPFAIL for a busy or absent database. A parameter takes the type
 * of what it is compared with; one that cannot ("u42" for an integer) is EX_DATAERR.
 */
json_t *db_ask(Db *db, const char *sql, const DbParameter *parameters, size_t count, size_t limit,
               GError **error);

/* As db_ask, but each cell that is not null is a string of its bytes, binary ones included. */
json_t *db_ask_bytes(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                     size_t limit, GError **error);

/*
 * The answers of db_ask for `sets` lots of `count` parameters, in one round trip. NULL if that
 * would save nothing, or if any failed: db_ask then tells which, and why.
 */
json_t *db_ask_many(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                    size_t sets, size_t limit);

/*
 * As db_ask without a limit, for a large result: lends each row to `take`, which must
 * neither wait nor use this Db. After a passing failure the rows start again from the first.
 */
typedef void DbTakeRow(const json_t *row, void *data);
bool db_ask_each(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                 DbTakeRow *take, void *data, GError **error);

/* The names of the columns that db_ask would return, without running the query. Fails likewise. */
char **db_describe(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                   GError **error);

/* Whether two texts of SQL differ only in spacing, comments and the case of unquoted words. */
bool db_sql_same(const char *one, const char *other);

/* Whether the query uses :name, outside its strings and comments. */
bool db_sql_binds(const char *sql, const char *name);
