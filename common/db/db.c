/* What is the same on every database: errors that stick, trying again, and joining clauses. */
#include "db/driver.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

enum { FIRST_PAUSE = 5, LONGEST_PAUSE = 500, LEAST_PATIENCE = 5 * SECOND };

void db_fail(Db *db, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fail(&db->error, status, "%s: %s", db->name, message);
}

bool db_failed(const Db *db)
{
    return db->error != NULL;
}

bool db_check(Db *db, GError **error)
{
    g_autoptr(GError) waiting = g_steal_pointer(&db->error);
    return !waiting || fail(error, waiting->code, "%s", waiting->message);
}

bool db_sleep(int fd, Millis timeout)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    return poll(&watched, 1, (int)CLAMP(timeout, 0, DAY)) > 0;
}

Millis db_patience(const Db *db)
{
    return CLAMP(db->timeout, LEAST_PATIENCE, DAY);
}

static void start_trying(Db *db)
{
    if (db->retries == 0)
        db->first_try = clock_steady();
}

/* Pauses and clears the error, if it is a passing one and there is time left. */
static bool try_again_within(Db *db, Millis timeout)
{
    bool passing = db->error && db->error->code == EX_TEMPFAIL;
    Millis left = passing ? db->first_try + timeout - clock_steady() : 0;
    if (left <= 0) {
        db->retries = 0;
        return false;
    }
    int pause = MIN(FIRST_PAUSE << MIN(db->retries, 10), LONGEST_PAUSE);
    pause = g_random_int_range(pause / 2, pause);
    db_sleep(-1, MIN(pause, left));
    db->retries++;
    g_clear_error(&db->error);
    return true;
}

static bool try_again(Db *db)
{
    return try_again_within(db, db->timeout);
}

const Dialect *dialect_for(const char *location)
{
    static const Dialect *const servers[] = {&postgres_dialect, &mysql_dialect};
    for (size_t i = 0; i < G_N_ELEMENTS(servers); i++)
        for (const char *const *scheme = servers[i]->schemes; *scheme; scheme++)
            if (g_str_has_prefix(location, *scheme))
                return servers[i];
    return strstr(location, "://") || strstr(location, "password=") ? NULL : &sqlite_dialect;
}

Db *db_open(const char *location, DbAccess access, Millis timeout, GError **error)
{
    const Dialect *dialect = dialect_for(location);
    if (!dialect) {
        fail(error, EX_CONFIG, "the database " NOT_A_DATABASE);
        return NULL;
    }
    g_autoptr(Db) db = dialect->driver->create(location, error);
    if (!db)
        return NULL;
    db->dialect = dialect;
    db->driver = dialect->driver;
    db->access = access;
    db->timeout = timeout;
    start_trying(db);
    do
        db->driver->connect(db);
    while (try_again(db));
    return db_check(db, error) ? g_steal_pointer(&db) : NULL;
}

void db_close(Db *db)
{
    if (!db)
        return;
    db->driver->close(db);
    g_clear_error(&db->error);
    g_free(db->name);
    g_free(db);
}

const Dialect *db_dialect(const Db *db)
{
    return db->dialect;
}

char *db_advice(Db *db)
{
    return db->driver->advice ? db->driver->advice(db) : NULL;
}

bool db_can_hold(const Db *db, const char *text)
{
    return !db->can_hold || db->can_hold(db, text);
}

const char *db_name(const Db *db)
{
    return db->name;
}

Millis db_now(Db *db)
{
    return db->driver->now(db);
}

void db_begin(Db *db)
{
    g_assert(!db->writing);
    start_trying(db);
    db->writing = true;
    db->failed_earlier = db->error != NULL;
    if (!db->error)
        db->driver->begin(db);
}

static void end_transaction(Db *db)
{
    g_assert(db->writing);
    db->driver->end(db);
    db->writing = false;
    if (db->on_commit && !db->error)
        db->on_commit(db->on_commit_data);
    db->on_commit = NULL;
}

bool db_on_commit(Db *db, void (*done)(void *data), void *data)
{
    g_assert(db->writing && (!db->on_commit || db->on_commit == done));
    bool first = !db->on_commit;
    db->on_commit = done;
    db->on_commit_data = data;
    return first;
}

bool db_commit(Db *db, GError **error)
{
    end_transaction(db);
    db->retries = 0;
    return db_check(db, error);
}

bool db_commit_or_retry(Db *db)
{
    end_transaction(db);
    return !db->failed_earlier && try_again(db);
}

static bool may_write(const Db *db)
{
    g_assert(db->writing);
    return !db->error;
}

void db_exec(Db *db, const char *sql, DbArgs args)
{
    if (may_write(db))
        db->driver->run(db, sql, args, NULL, NULL);
}

void sql_on_conflict(GString *sql, const char *key, const char *set)
{
    g_string_append_printf(sql, " ON CONFLICT (%s) DO %s%s", key, set ? "UPDATE SET " : "NOTHING",
                           set ? set : "");
}

void db_upsert(Db *db, const char *insert, const char *key, const char *set, DbArgs args)
{
    g_autoptr(GString) sql = g_string_new(insert);
    db->driver->write_upsert(sql, key, set);
    db_exec(db, sql->str, args);
}

void db_delete(Db *db, const char *table, const char *key, const char *where, DbArgs args,
               int64_t limit)
{
    g_autoptr(GString) select = g_string_new(NULL);
    g_string_printf(select, "SELECT %s FROM %s WHERE %s LIMIT %" PRId64, key, table, where, limit);
    if (db->driver->write_lock)
        db->driver->write_lock(select, DB_SKIP_LOCKED, NULL);
    g_autoptr(GString) sql = g_string_new(NULL);
    if (db->driver->write_delete)
        db->driver->write_delete(sql, table, key, select->str);
    else
        g_string_printf(sql, "DELETE FROM %s WHERE (%s) IN (SELECT * FROM (%s) AS doomed)", table,
                        key, select->str);
    db_exec(db, sql->str, args);
}

void db_script(Db *db, const char *sql)
{
    if (may_write(db))
        db->driver->script(db, sql);
}

void db_insert(Db *db, const DbTable *table, DbArgs row)
{
    g_assert(row.count == table->column_count);
    if (may_write(db))
        db->driver->write_row(db, table, false, row);
}

void db_update(Db *db, const DbTable *table, DbArgs row)
{
    g_assert(row.count == table->column_count);
    if (may_write(db))
        db->driver->write_row(db, table, true, row);
}

void db_scrub(Db *db)
{
    if (db->error || !db->driver->scrub)
        return;
    start_trying(db);
    do
        db->driver->scrub(db);
    while (try_again(db));
}

/* A read outside a transaction is repeated by itself; one inside, with the whole transaction. */
static Rows *fetch(Db *db, const char *sql, DbArgs args, const DbArgs *list)
{
    Rows *rows = rows_new();
    if (db->error || (list && list->count == 0))
        return rows;
    if (!db->writing)
        start_trying(db);
    do
        db->driver->run(db, sql, args, list, rows);
    while (!db->writing && try_again(db));
    if (db->error)
        rows_reset(rows, 0);
    return rows;
}

Rows *db_query(Db *db, const char *sql, DbArgs args)
{
    return fetch(db, sql, args, NULL);
}

int64_t db_query_integer(Db *db, const char *sql, DbArgs args)
{
    g_autoptr(Rows) rows = db_query(db, sql, args);
    return rows_next(rows) ? rows_integer(rows, 0) : 0;
}

Rows *db_select(Db *db, const DbSelect *select)
{
    g_autoptr(GString) sql = g_string_new(select->sql);
    if (select->in)
        db->driver->write_in(sql, select->args.count + 1);
    if (select->rest)
        g_string_append(g_string_append_c(sql, ' '), select->rest);
    if (select->lock && db->driver->write_lock)
        db->driver->write_lock(sql, select->lock, select->of);
    return fetch(db, sql->str, select->args, select->in);
}

Rows *db_query_in(Db *db, const char *sql, DbArgs keys, const char *rest)
{
    return db_select(db, &(DbSelect){.sql = sql, .in = &keys, .rest = rest});
}

bool db_wait(Db *db, int wake_fd, Millis timeout)
{
    GError *waiting = g_steal_pointer(&db->error);
    bool changed = db->driver->wait(db, wake_fd, timeout);
    g_clear_error(&db->error); /* the caller's next read meets the same trouble, if it lasts */
    db->error = waiting;
    return changed;
}

void db_set_query_timeout(Db *db, Millis timeout)
{
    db->query_timeout = timeout;
}

void question_overran(Db *db, const Question *question)
{
    db_fail(db, EX_CONFIG, "no answer within %s (query_timeout)",
            duration_text(question->timeout).text);
}

void question_add_row(const Question *question, json_t *answer, json_t *row)
{
    if (question->take)
        question->take(row, question->data);
    else
        json_array_append(answer, row);
    json_decref(row);
}

static json_t *ask(Db *db, Question question, const DbParameter *parameters, size_t count,
                   GError **error)
{
    g_assert(!db->writing);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    g_autofree char *sql =
        sql_bind_names(db->driver, question.sql, parameters, count, values, error);
    if (!sql)
        return NULL;
    question.sql = sql;
    question.timeout = db->query_timeout;
    question.args = (DbArgs){(const void *)values->data, values->len};
    g_autoptr(json_t) answer = json_array();
    GError *waiting = g_steal_pointer(&db->error);
    start_trying(db);
    do {
        json_array_clear(answer);
        db->driver->ask(db, &question, answer);
    } while (try_again_within(db, MIN(db->timeout, question.timeout ? question.timeout : DAY)));
    bool answered = db_check(db, error);
    db->error = waiting;
    return answered ? g_steal_pointer(&answer) : NULL;
}

json_t *db_ask(Db *db, const char *sql, const DbParameter *parameters, size_t count, size_t limit,
               GError **error)
{
    return ask(db, (Question){.sql = sql, .limit = limit}, parameters, count, error);
}

json_t *db_ask_bytes(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                     size_t limit, GError **error)
{
    return ask(db, (Question){.sql = sql, .limit = limit, .raw = true}, parameters, count, error);
}

json_t *db_ask_many(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                    size_t sets, size_t limit)
{
    if (!db->driver->ask_many || db->error || sets < 2)
        return NULL;
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    g_autofree char *bound = sql_bind_names(db->driver, sql, parameters, count, values, NULL);
    if (!bound)
        return NULL;
    for (size_t i = 1; i < sets; i++)
        g_free(sql_bind_names(db->driver, sql, parameters + i * count, count, values, NULL));
    Question question = {bound, {(const void *)values->data, values->len}, .limit = limit};
    /* Each gets its share of the time, so one that never ends costs the others little. */
    question.timeout = (db->query_timeout + (Millis)sets - 1) / (Millis)sets;
    g_autoptr(json_t) answers = json_array();
    db->driver->ask_many(db, &question, sets, answers);
    return db_check(db, NULL) ? g_steal_pointer(&answers) : NULL;
}

bool db_ask_each(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                 DbTakeRow *take, void *data, GError **error)
{
    Question question = {.sql = sql, .take = take, .data = data};
    g_autoptr(json_t) answer = ask(db, question, parameters, count, error);
    return answer != NULL;
}

char **db_describe(Db *db, const char *sql, const DbParameter *parameters, size_t count,
                   GError **error)
{
    Question question = {.sql = sql, .describe = true};
    g_autoptr(json_t) answer = ask(db, question, parameters, count, error);
    if (!answer)
        return NULL;
    char **names = g_new0(char *, json_array_size(answer) + 1);
    for (size_t i = 0; i < json_array_size(answer); i++)
        names[i] = g_strdup(json_string_value(json_array_get(answer, i)));
    return names;
}
