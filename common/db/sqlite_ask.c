/* The application's own queries, with their results as JSON. */
#include "db/sqlite.h"

#include <math.h>

static json_t *column_json(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return json_real(sqlite3_column_double(statement, column));
    return json_text_or_null((const char *)sqlite3_column_text(statement, column));
}

static json_t *row_json(sqlite3_stmt *statement)
{
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_object_set_new(row, sqlite3_column_name(statement, i), column_json(statement, i));
    return row;
}

static void answer_rows(Sqlite *self, sqlite3_stmt *statement, const Question *question,
                        json_t *answer)
{
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        question_add_row(question, answer, row_json(statement));
        if (question->limit && json_array_size(answer) == question->limit)
            break;
    }
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        sqlite_report(self, EX_CONFIG);
    sqlite3_reset(statement);
}

void sqlite_ask(Db *db, const Question *question, json_t *answer)
{
    Sqlite *self = (Sqlite *)db;
    sqlite3_stmt *statement = sqlite_prepare_question(self, question->sql);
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
    }
}
