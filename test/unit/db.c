/* The drivers' common contract: on a SQLite file of its own, or on the empty database in argv[1].
 */
#include "db/db.h"

#include <glib/gstdio.h>
#include <unistd.h>

static const char *location;
static Db *db;

static const DbColumn pet_columns[] = {{"id", DB_INTEGER}, {"name", DB_TEXT}, {"age", DB_INTEGER}};
static const DbTable pets = {"pets", pet_columns, G_N_ELEMENTS(pet_columns), 1};
static const char awkward[] = "a\"b\\c,{NULL} '?' 猫";

static Db *open_database(Millis timeout)
{
    g_autoptr(GError) error = NULL;
    Db *opened = db_open(location, DB_CREATE, timeout, &error);
    g_assert_no_error(error);
    return opened;
}

static void commit(Db *on)
{
    g_autoptr(GError) error = NULL;
    db_commit(on, &error);
    g_assert_no_error(error);
}

static void reset(void)
{
    db_begin(db);
    db_script(db, "DROP TABLE IF EXISTS pets;"
                  "CREATE TABLE pets (id bigint PRIMARY KEY, name text, age bigint);"
                  "INSERT INTO pets VALUES (42, 'Rex', 3), (43, '7', NULL)");
    commit(db);
}

static int64_t count_pets(void)
{
    g_autoptr(Rows) rows = db_query(db, "SELECT count(*) FROM pets", DB_NO_ARGS);
    g_assert_true(rows_next(rows));
    return rows_integer(rows, 0);
}

static void test_rows_come_back_as_written(void)
{
    reset();
    db_begin(db);
    db_insert(db, &pets, DB_ARGS(DB_INT(INT64_MAX), DB_STR(awkward), db_optional(0)));
    db_insert(db, &pets, DB_ARGS(DB_INT(1), DB_STR("NULL"), DB_INT(-5)));
    db_update(db, &pets, DB_ARGS(DB_INT(42), DB_STR(NULL), DB_INT(4)));
    g_autoptr(Rows) rows = db_query_in(
        db, "SELECT id, name, age, age IS NULL FROM pets WHERE id",
        DB_ARGS(DB_INT(INT64_MAX), DB_INT(42), DB_INT(1), DB_INT(42), DB_INT(9)), "ORDER BY id");
    commit(db);
    g_assert_cmpuint(rows_count(rows), ==, 3);
    g_assert_true(rows_next(rows));
    g_assert_cmpstr(rows_text(rows, 1), ==, "NULL");
    g_assert_cmpstr(rows_text(rows, 2), ==, "-5");
    g_assert_true(rows_next(rows));
    g_assert_null(rows_text(rows, 1));
    g_assert_cmpint(rows_integer(rows, 2), ==, 4);
    g_assert_true(rows_next(rows));
    g_assert_cmpint(rows_integer(rows, 0), ==, INT64_MAX);
    g_assert_cmpint(rows_integer(rows, 3), ==, 1);
    g_assert_false(rows_next(rows));

    g_autoptr(Rows) named = db_query_in(db, "SELECT name, '?' FROM pets WHERE name",
                                        DB_ARGS(DB_STR(awkward), DB_STR("")), NULL);
    g_assert_true(rows_next(named));
    g_assert_cmpstr(rows_text(named, 0), ==, awkward);
    g_assert_cmpstr(rows_text(named, 1), ==, "?");
}

static void test_upsert_and_delete(void)
{
    reset();
    const char *insert = "INSERT INTO pets (id, name, age) VALUES (?, ?, ?)";
    db_begin(db);
    db_upsert(db, insert, "id", NULL, DB_ARGS(DB_INT(43), DB_STR("Kept"), DB_INT(50)));
    for (int id = 41; id <= 42; id++)
        db_upsert(db, insert, "id", "age = pets.age + ?3 * ?",
                  DB_ARGS(DB_INT(id), DB_STR("Tom"), DB_INT(2), DB_INT(10)));
    g_assert_cmpint(db_query_integer(db, "SELECT sum(age) FROM pets", DB_NO_ARGS), ==, 2 + 23);
    db_delete(db, "pets", "id", "id > ?", DB_ARGS(DB_INT(41)), 1);
    g_autoptr(Rows) rows =
        db_select(db, &(DbSelect){"SELECT id FROM pets WHERE id > ? AND id", DB_ARGS(DB_INT(41)),
                                  &DB_ARGS(DB_INT(41), DB_INT(42), DB_INT(43)), "LIMIT ?1",
                                  .lock = DB_SKIP_LOCKED});
    commit(db);
    g_assert_cmpuint(rows_count(rows), ==, 1);
    g_assert_cmpint(count_pets(), ==, 2);
}

static void test_an_error_sticks_and_rolls_back(void)
{
    reset();
    db_begin(db);
    db_exec(db, "DELETE FROM pets WHERE id = ?", DB_ARGS(DB_INT(42)));
    db_exec(db, "DELETE FROM no_such_table", DB_NO_ARGS);
    g_autoptr(Rows) rows = db_query(db, "SELECT id FROM pets", DB_NO_ARGS);
    g_assert_cmpuint(rows_count(rows), ==, 0);
    g_assert_false(db_commit_or_retry(db));
    g_autoptr(GError) error = NULL;
    g_assert_false(db_check(db, &error));
    g_assert_cmpint(error->code, ==, EX_IOERR);
    g_assert_cmpint(count_pets(), ==, 2);
}

static void test_a_lock_is_a_passing_failure(void)
{
    reset();
    g_autoptr(Db) other = open_database(20);
    db_begin(db);
    rows_free(db_select(db, &(DbSelect){"SELECT id FROM pets", .lock = DB_LOCK}));
    do {
        db_begin(other);
        db_exec(other, "DELETE FROM pets", DB_NO_ARGS);
    } while (db_commit_or_retry(other));
    commit(db);
    g_autoptr(GError) error = NULL;
    g_assert_false(db_check(other, &error));
    g_assert_cmpint(error->code, ==, EX_TEMPFAIL);
    g_assert_cmpint(count_pets(), ==, 2);
}

static void test_a_retry_keeps_an_earlier_failure(void)
{
    reset();
    db_fail(db, EX_TEMPFAIL, "a read that the transaction rests on");
    do {
        db_begin(db);
        db_exec(db, "DELETE FROM pets", DB_NO_ARGS);
    } while (db_commit_or_retry(db));
    g_assert_false(db_check(db, NULL));
    g_assert_cmpint(count_pets(), ==, 2);
}

static json_t *ask(const char *sql, const char *who, size_t limit, GError **error)
{
    const DbParameter parameters[] = {{"who", .text = who}, {"tenant", .text = "default"}};
    return db_ask(db, sql, parameters, G_N_ELEMENTS(parameters), limit, error);
}

static void assert_answer(const char *sql, const char *who, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) answer = ask(sql, who, 1, &error);
    g_assert_no_error(error);
    g_autofree char *text = json_text(answer);
    g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==, expected);
}

static void assert_refused(const char *sql, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(ask(sql, "42", 1, &error));
    g_assert_cmpint(error->code, ==, EX_CONFIG);
    g_assert_cmpstr(strstr(error->message, words) ? words : error->message, ==, words);
    g_assert_null(strstr(error->message, "Rex"));
    g_assert_false(db_failed(db));
}

static void test_ask_binds_by_name(void)
{
    reset();
    assert_answer("SELECT name, age FROM pets WHERE id = :who;", "42", "[{'name':'Rex','age':3}]");
    assert_answer("SELECT age FROM pets WHERE name = :who -- :x", "7", "[{'age':null}]");
    assert_answer("SELECT id FROM pets WHERE coalesce(age, 0) = :who", "3", "[{'id':42}]");
    assert_answer("SELECT id FROM pets WHERE id = :who OR name = :who", "43", "[{'id':43}]");
    assert_answer("SELECT id FROM pets WHERE name = :who", "' OR ''='", "[]");
    assert_answer("/* :x */ SELECT ':x;' AS a, 1.5 AS b FROM pets", "", "[{'a':':x;','b':1.5}]");

    g_assert_true(db_sql_binds("SELECT 1 WHERE a=:tenant", "tenant"));
    g_assert_false(db_sql_binds("SELECT ':tenant', a::tenant, :tenants, $q$:tenant$q$, "
                                "E'\\':tenant' -- :tenant",
                                "tenant"));
    g_auto(GStrv) names = db_describe(db, "SELECT name AS email FROM pets WHERE id = :who",
                                      &(DbParameter){"who", .text = "x"}, 1, NULL);
    g_assert_cmpstrv(names, ((const char *[]){"email", NULL}));
}

static void add_id(const json_t *row, void *sum)
{
    *(int64_t *)sum += json_integer_value(json_object_get(row, "id"));
}

static void test_ask_each_lends_every_row(void)
{
    reset();
    int64_t sum = 0;
    g_assert_true(db_ask_each(db, "SELECT id FROM pets", NULL, 0, add_id, &sum, NULL));
    g_assert_cmpint(sum, ==, 42 + 43);
}

static void test_ask_refuses_a_faulty_query(void)
{
    reset();
    assert_refused("DELETE FROM pets RETURNING id", "read-only");
    assert_refused("WITH x AS (SELECT 1) DELETE FROM pets", "");
    assert_refused("SELECT 1; DELETE FROM pets", "single statement");
    assert_refused("SELECT :whom", ":whom; this query may use :who, :tenant");
    assert_refused("SELECT $1", ":name");
    assert_refused("SELECT colour FROM pets", "colour");
    g_assert_cmpint(count_pets(), ==, 2);
}

static void test_ask_on_postgres(void)
{
    reset();
    assert_answer("SELECT true AS a, '{}'::jsonb AS b, 'zh'::char(5) AS c, 1e30 AS d, "
                  "'2027-01-31 08:00:00.5'::timestamp AS e",
                  "",
                  "[{'a':true,'b':{},'c':'zh','d':1000000000000000000000000000000,"
                  "'e':'2027-01-31T08:00:00.5'}]");
    assert_answer("SELECT to_timestamp(86400) AS at", "", "[{'at':'1970-01-02T00:00:00+00:00'}]");
    const char *const mistyped[] = {"SELECT 1 FROM pets WHERE id = :who",
                                    "SELECT 1 FROM pets WHERE id = substr(:who, 2)::int"};
    for (size_t i = 0; i < G_N_ELEMENTS(mistyped); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(ask(mistyped[i], "pet:x", 1, &error));
        g_assert_cmpint(error->code, ==, EX_DATAERR);
    }
    assert_refused("SELECT 1 / 0 FROM (SELECT :who) AS one", "22012");
    assert_refused("SELECT name::int FROM pets WHERE id = :who", "22P02");
    assert_refused("SELECT id FROM pets FOR UPDATE", "read-only");
}

static void test_ask_on_mysql(void)
{
    reset();
    db_begin(db);
    db_script(db, "INSERT INTO pets VALUES (0, 'Nobody', 0);\n"
                  "DROP TABLE IF EXISTS kinds;\n"
                  "CREATE TABLE kinds (a decimal(6, 2), b json, c bit(1), d datetime(1),"
                  " e timestamp NULL, f bigint unsigned, g int(3) zerofill);\n"
                  "INSERT INTO kinds VALUES (19.9, '{\"n\":1}', 1, '2027-01-31 08:00:00.5',"
                  " '2027-01-31 08:00:00', 18446744073709551615, 7)");
    commit(db);
    assert_answer("SELECT * FROM kinds", "",
                  "[{'a':19.90,'b':{'n':1},'c':1,'d':'2027-01-31T08:00:00.5',"
                  "'e':'2027-01-31T08:00:00+00:00','f':18446744073709551615,'g':'007'}]");
    assert_answer("SELECT :who AS a", "\\' 😀", "[{'a':'\\\\' 😀'}]");
    assert_answer("SELECT id FROM pets ORDER BY id DESC LIMIT 3", "", "[{'id':43}]");
    const char *const queries[] = {"SELECT 1 FROM pets WHERE id = :who",
                                   "SELECT 1 FROM pets WHERE age = :who OR id IN (:who, 9)",
                                   "SELECT 1 FROM pets WHERE id = CAST(:who AS SIGNED)"};
    const char *const mistyped[] = {"42abc", "u42", "42 OR 1", "0x2A", " ", "", "3x"};
    for (size_t i = 0; i < G_N_ELEMENTS(queries) * G_N_ELEMENTS(mistyped); i++) {
        const char *sql = queries[i % G_N_ELEMENTS(queries)];
        const char *who = mistyped[i / G_N_ELEMENTS(queries)];
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) answer = ask(sql, who, 1, &error);
        if (answer ? json_array_size(answer) > 0 : error->code != EX_DATAERR)
            g_test_fail_printf("\"%s\" passed for a number in %s", who, sql);
    }
    assert_refused("SELECT group_concat(repeat('x', 600000)) FROM pets", "(warning 1260)");
    assert_refused("SELECT 1 # :tenant", "begin a comment with --");
    assert_refused("SELECT 'a\\', :who, ''", "double a quote");
    assert_refused("SELECT 1 FROM pets WHERE id = ?", ":name");
}

static void test_ask_on_sqlite(void)
{
    db_begin(db);
    db_script(db, "CREATE TABLE loose (n INTEGER PRIMARY KEY, id UNIQUE, code TEXT UNIQUE);"
                  "INSERT INTO loose VALUES (1, 42, '042'), (2, '43', '42'), (3, '042', 'x')");
    commit(db);
    const char *const cases[][3] = {
        {"id = :who", "42", "1"},
        {"id==:who", "43", "2"},
        {"id = :who", "042", "3"},
        {":who = loose.\"id\" AND 1", "42", "1"},
        {"id IN (:who)", "42", "1"},
        {"id <> :who AND n < 3", "42", "2"},
        {":who != id AND n < 3", "42", "2"},
        {"code = :who", "42", "2"},
        {"n = :who", "2", "2"},
        {"n >= :who", "3", "3"},
        {"code = :who || '2'", "04", "1"},
        {"code = :who COLLATE NOCASE", "X", "3"},
        {"'0' || :who = code", "42", "1"},
        {":who = lower(code)", "x", "3"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *sql =
            g_strconcat("SELECT group_concat(n) AS n FROM loose WHERE ", cases[i][0], NULL);
        g_autofree char *expected = g_strconcat("[{'n':'", cases[i][2], "'}]", NULL);
        assert_answer(sql, cases[i][1], expected);
    }
}

static void test_wait_hears_another_writer(void)
{
    reset();
    g_autoptr(Db) other = open_database(10 * SECOND);
    g_assert_true(db_wait(db, -1, 10 * SECOND));
    db_begin(other);
    db_exec(other, "DELETE FROM pets", DB_NO_ARGS);
    commit(other);
    g_assert_cmpint(count_pets(), ==, 0);
    g_assert_true(db_wait(db, -1, 10 * SECOND));

    int wake[2];
    g_assert_no_errno(pipe(wake));
    close(wake[1]);
    g_assert_false(db_wait(db, wake[0], HOUR));
    close(wake[0]);
}

static void test_the_clock_does_not_lag_in_a_transaction(void)
{
    Millis before = clock_wall();
    db_begin(db);
    g_assert_cmpint(db_now(db), >=, before);
    commit(db);
    g_assert_cmpint(db_now(db), <, clock_wall() + SECOND);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *folder = g_dir_make_tmp("notify-db-XXXXXX", NULL);
    g_autofree char *file = g_build_filename(folder, "test.db", NULL);
    location = argc > 1 ? argv[1] : file;
    db = open_database(10 * SECOND);

    g_test_add_func("/db/rows", test_rows_come_back_as_written);
    g_test_add_func("/db/clauses", test_upsert_and_delete);
    g_test_add_func("/db/error", test_an_error_sticks_and_rolls_back);
    g_test_add_func("/db/lock", test_a_lock_is_a_passing_failure);
    g_test_add_func("/db/earlier", test_a_retry_keeps_an_earlier_failure);
    g_test_add_func("/db/ask/names", test_ask_binds_by_name);
    g_test_add_func("/db/ask/each", test_ask_each_lends_every_row);
    g_test_add_func("/db/ask/faults", test_ask_refuses_a_faulty_query);
    if (g_str_equal(db_dialect(db)->name, "postgres"))
        g_test_add_func("/db/ask/postgres", test_ask_on_postgres);
    if (g_str_equal(db_dialect(db)->name, "mysql"))
        g_test_add_func("/db/ask/mysql", test_ask_on_mysql);
    if (db_dialect(db)->is_file)
        g_test_add_func("/db/ask/sqlite", test_ask_on_sqlite);
    g_test_add_func("/db/wait", test_wait_hears_another_writer);
    g_test_add_func("/db/clock", test_the_clock_does_not_lag_in_a_transaction);
    int status = g_test_run();

    db_close(db);
    g_remove(file);
    g_remove(folder);
    return status;
}
