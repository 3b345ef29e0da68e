/* The application's own queries, with their results as JSON. */
#include "db/sqlite/sqlite.h"

#include <string.h>

enum { STEPS_BETWEEN_CLOCKS = 2000 };

static json_t *column_bytes(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL)
        return json_null();
    const void *bytes = type == SQLITE_BLOB ? sqlite3_column_blob(statement, column)
                                            : sqlite3_column_text(statement, column);
    size_t size = (size_t)sqlite3_column_bytes(statement, column);
    return json_stringn_nocheck(size ? bytes : "", size);
}

static json_t *row_json(sqlite3_stmt *statement, bool raw)
{
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_object_set_new(row, sqlite3_column_name(statement, i),
                            (raw ? column_bytes : sqlite_column_json)(statement, i));
    return row;
}

/* Whether a token ends an operand of =, or with `before`, whether one starts after it. */
static bool is_boundary(const char *token, bool before)
{
    if (strchr(before ? "(," : "),", *token))
        return true;
    return g_ascii_isalpha(*token) && g_ascii_strncasecmp(token, "COLLATE", 7) != 0;
}

/* If `sql` starts with a test of equality: where that ends, and in *list, its form for a list. */
static const char *equality_end(const char *sql, const char **list)
{
    bool negated = strncmp(sql, "<>", 2) == 0 || strncmp(sql, "!=", 2) == 0;
    *list = negated ? " NOT IN (" : " IN (";
    return negated || strncmp(sql, "==", 2) == 0 ? sql + 2 : *sql == '=' ? sql + 1 : NULL;
}

/* The end of a column's name, such as u."id"; NULL if none starts here. */
static const char *name_end(const char *sql)
{
    const char *end = NULL;
    for (; g_ascii_isalpha(*sql) || (*sql && strchr("_\"`", *sql)); sql = end + 1)
        if (*(end = sql_token_end(sql)) != '.')
            return end;
    return NULL;
}

/* The number of the text parameter that starts at `sql`, or 0. */
static long text_parameter(const char *sql, DbArgs args, const char **end)
{
    if (*sql != '?' || !g_ascii_isdigit(sql[1]))
        return 0;
    long number = strtol(sql + 1, (char **)end, 10);
    return number > 0 && (size_t)number <= args.count && args.values[number - 1].type == DB_TEXT
               ? number
               : 0;
}

static void write_forms(GString *sql, long n)
{
    g_string_append_printf(sql,
                           "?%ld, CASE WHEN CAST(CAST(?%ld AS INTEGER) AS TEXT) = ?%ld"
                           " THEN CAST(?%ld AS INTEGER) ELSE ?%ld END",
                           n, n, n, n, n);
}

/*
 * Keys are text, and SQLite finds '42' equal to 42 only where a declared type converts one of them.
 * So a test of equality is made against both forms, by a list, which still goes by an index. Any
 * other use gets a cast, whose affinity serves for an expression.
 */
static char *match_either_type(const char *sql, DbArgs args)
{
    GString *out = g_string_sized_new(512);
    bool opens_list = false;
    for (const char *token = sql, *last = "(", *end, *list, *right; *token; token = end) {
        long number;
        const char *sign = strchr("<>", *last) ? NULL : equality_end(token, &list);
        if (sign && (number = text_parameter(sql_skip_blanks(sign), args, &end)) &&
            is_boundary(sql_skip_blanks(end), false)) {
            write_forms(g_string_append(out, list), number);
            g_string_append_c(out, ')');
        } else if (!(number = text_parameter(token, args, &end))) {
            end = sign ? sign : sql_token_end(token);
            g_string_append_len(out, token, end - token);
        } else if (opens_list && strchr("),", *sql_skip_blanks(end))) {
            write_forms(out, number);
        } else if (is_boundary(last, true) && (sign = equality_end(sql_skip_blanks(end), &list)) &&
                   (right = name_end(sql_skip_blanks(sign))) &&
                   is_boundary(sql_skip_blanks(right), false) &&
                   g_ascii_strncasecmp(sql_skip_blanks(sign), "CASE ", 5) != 0) {
            write_forms(g_string_append(g_string_append_len(out, sign, right - sign), list),
                        number);
            g_string_append_c(out, ')');
            end = right;
        } else {
            g_string_append_printf(out, "CAST(?%ld AS TEXT)", number);
        }
        if (sql_skip_blanks(token) == token) {
            opens_list = *token == '(' && sql_token_end(last) == last + 2 &&
                         g_ascii_strncasecmp(last, "IN", 2) == 0;
            last = token;
        }
    }
    return g_string_free(out, false);
}

/* SQLite takes a "name" that no column has for a text, but never a `name`. */
static char *quote_strictly(const char *sql)
{
    GString *out = g_string_sized_new(512);
    for (const char *token = sql, *end; *token; token = end) {
        end = *token == '[' ? strchrnul(token, ']') : sql_token_end(token);
        while (*token == '"' && *end == '"')
            end = sql_token_end(end);
        size_t from = out->len, length = (size_t)(end - token);
        g_string_append_len(out, token, (gssize)length);
        if (*token == '"' && length > 2 && strcspn(token + 1, "\"`") == length - 2 &&
            end[-1] == '"')
            out->str[from] = out->str[out->len - 1] = '`';
    }
    return g_string_free(out, false);
}

static int is_past(void *deadline)
{
    return g_get_monotonic_time() > *(int64_t *)deadline;
}

static void answer_rows(Sqlite *self, sqlite3_stmt *statement, const Question *question,
                        json_t *answer)
{
    int64_t deadline = g_get_monotonic_time() + MIN(question->timeout, DAY) * 1000;
    if (question->timeout)
        sqlite3_progress_handler(self->handle, STEPS_BETWEEN_CLOCKS, is_past, &deadline);
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        int64_t paused = g_get_monotonic_time();
        question_add_row(question, answer, row_json(statement, question->raw));
        if (question->limit && json_array_size(answer) == question->limit)
            break;
        deadline += g_get_monotonic_time() - paused; /* our own work is not the query's */
    }
    if (result == SQLITE_INTERRUPT)
        question_overran(&self->db, question);
    else if (result != SQLITE_ROW && result != SQLITE_DONE)
        sqlite_report(self, EX_CONFIG);
    sqlite3_progress_handler(self->handle, 0, NULL, NULL);
    sqlite3_reset(statement);
}

static json_t *answer_with(Sqlite *self, sqlite3_stmt *statement, const Question *question,
                           const char *text, const char *other)
{
    json_t *answer = json_array();
    for (size_t i = 0; i < question->args.count; i++)
        if (question->args.values[i].type == DB_TEXT &&
            !g_strcmp0(question->args.values[i].text, text))
            sqlite3_bind_text(statement, (int)i + 1, other, -1, SQLITE_TRANSIENT);
    answer_rows(self, statement, question, answer);
    return answer;
}

/*
 * A column of numbers takes the id '42e1' for 420. That has happened if '042e1' gets the same
 * answer, and a word does not.
 */
static bool misread_an_id(Sqlite *self, sqlite3_stmt *statement, const Question *question,
                          const json_t *answer)
{
    for (size_t i = 0; i < question->args.count && json_array_size(answer); i++) {
        const DbValue *value = &question->args.values[i];
        const char *text = value->type == DB_TEXT ? value->text : NULL;
        if (!text || !g_ascii_isdigit(*text) || !strpbrk(text, "eE") ||
            text[strspn(text, G_CSET_DIGITS "eE+-.")])
            continue;
        g_autofree char *padded = g_strconcat("0", text, NULL);
        g_autoptr(json_t) as_number = answer_with(self, statement, question, text, padded);
        g_autoptr(json_t) as_word = answer_with(self, statement, question, text, "x");
        if (self->db.error || !sqlite_bind(self, statement, question->args))
            return false;
        if (json_equal(as_number, answer) && !json_equal(as_word, answer))
            return true;
    }
    return false;
}

static void ask(Sqlite *self, const Question *question, json_t *answer)
{
    Db *db = &self->db;
    g_autofree char *strict = quote_strictly(question->sql);
    g_autofree char *sql = match_either_type(strict, question->args);
    sqlite3_stmt *statement = sqlite_prepare(self, sql, EX_CONFIG);
    if (!statement)
        return;
    if (!sqlite3_stmt_readonly(statement))
        db_fail(db, EX_CONFIG, "a query is read-only: it must be a SELECT");
    if ((size_t)sqlite3_bind_parameter_count(statement) != question->args.count)
        db_fail(db, EX_CONFIG, "a query's parameters are written as :name");
    if (question->describe) {
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            json_array_append_new(answer, json_text_or_null(sqlite3_column_name(statement, i)));
    } else if (!db->error && sqlite_bind(self, statement, question->args)) {
        answer_rows(self, statement, question, answer);
        if (!db->error && misread_an_id(self, statement, question, answer))
            db_fail(db, EX_DATAERR, "a text that is no number was compared with a number");
    }
}

void sqlite_ask(Db *db, const Question *question, json_t *answer)
{
    Sqlite *self = (Sqlite *)db;
    if (db->access == DB_READ_ONLY && (!self->handle || sqlite_has_moved(self)))
        sqlite_reopen(self);
    if (db->error)
        return;
    self->patience = question->timeout ? MIN(question->timeout, db->timeout) : db->timeout;
    ask(self, question, answer);
    self->patience = db->timeout;
}
