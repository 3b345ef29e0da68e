/* Writing statements: arguments as literals, and many rows as one INSERT or UPDATE. */
#include "db/mysql/mysql.h"

#include <inttypes.h>

enum { MOST_UPDATES = 256, MOST_BYTES = 1024 * 1024 };

/* The session has NO_BACKSLASH_ESCAPES, so only a quote is special. */
void mysql_write_literal(GString *sql, const DbValue *value)
{
    if (value->type == DB_INTEGER) {
        char digits[24];
        g_string_append_len(sql, digits,
                            snprintf(digits, sizeof digits, "%" PRId64, value->integer));
        return;
    }
    if (value->type == DB_NULL || !value->text) {
        g_string_append(sql, "NULL");
        return;
    }
    g_autofree char *mended =
        g_utf8_validate(value->text, -1, NULL) ? NULL : g_utf8_make_valid(value->text, -1);
    const char *text = mended ? mended : value->text;
    g_string_append_c(sql, '\'');
    for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
        g_string_append_c(g_string_append_len(sql, text, quote + 1 - text), '\'');
    g_string_append_c(g_string_append(sql, text), '\'');
}

void mysql_expand(GString *sql, const char *text, DbArgs args, const DbArgs *list,
                  WriteValue *write_value)
{
    size_t highest = 0;
    const char *plain = text;
    for (const char *token = text, *end; *token; token = end) {
        end = sql_token_end(token);
        if (*token != '?')
            continue;
        g_string_append_len(sql, plain, token - plain);
        size_t number = g_ascii_isdigit(*end) ? strtoul(end, (char **)&end, 10) : highest + 1;
        highest = MAX(highest, number);
        g_assert(number >= 1 && number <= args.count + (list != NULL));
        DbArgs values = number > args.count ? *list : (DbArgs){&args.values[number - 1], 1};
        for (size_t i = 0; i < values.count; i++)
            write_value(g_string_append_c(sql, i ? ',' : ' '), &values.values[i]);
        plain = end;
    }
    g_string_append(sql, plain);
}

/* Rows for one statement. Those of an UPDATE differ in no part of their key but the first. */
typedef struct {
    const DbTable *table;
    bool update;
    char *other_keys; /* as conditions */
    GString *text;    /* the literals, each ending in NUL */
    GArray *starts;   /* where each begins, row after row */
    size_t rows;
} Batch;

void mysql_batch_free(void *data)
{
    Batch *batch = data;
    g_free(batch->other_keys);
    g_string_free(batch->text, true);
    g_array_unref(batch->starts);
    g_free(batch);
}

static const char *literal(const Batch *batch, size_t row, size_t column)
{
    return batch->text->str +
           g_array_index(batch->starts, size_t, row * batch->table->column_count + column);
}

static Batch *batch_for(GPtrArray *batches, const DbTable *table, bool update, DbArgs row)
{
    g_autoptr(GString) keys = g_string_new(NULL);
    for (size_t i = 1; update && i < table->key_count; i++) {
        g_string_append_printf(keys, " AND %s = ", table->columns[i].name);
        mysql_write_literal(keys, &row.values[i]);
    }
    for (guint i = 0; i < batches->len; i++) {
        Batch *batch = batches->pdata[i];
        if (batch->table == table && batch->update == update &&
            g_str_equal(batch->other_keys, keys->str) && (!update || batch->rows < MOST_UPDATES))
            return batch;
    }
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){table,
                     update,
                     g_strdup(keys->str),
                     g_string_new(NULL),
                     g_array_new(false, false, sizeof(size_t)),
                     0};
    g_ptr_array_add(batches, batch);
    return batch;
}

bool mysql_hold_row(GPtrArray *batches, const DbTable *table, bool update, DbArgs row)
{
    Batch *batch = batch_for(batches, table, update, row);
    for (size_t i = 0; i < row.count; i++) {
        g_array_append_val(batch->starts, batch->text->len);
        mysql_write_literal(batch->text, &row.values[i]);
        g_string_append_c(batch->text, '\0');
    }
    batch->rows++;
    return batch->text->len > MOST_BYTES;
}

static void write_insert(GString *sql, const Batch *batch)
{
    const DbTable *table = batch->table;
    g_string_append_printf(sql, "INSERT INTO %s", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, "%c`%s`", i ? ',' : '(', table->columns[i].name);
    for (size_t row = 0; row < batch->rows; row++)
        for (size_t i = 0; i < table->column_count; i++)
            g_string_append(g_string_append(sql, i     ? ","
                                                 : row ? "),("
                                                       : ") VALUES ("),
                            literal(batch, row, i));
    g_string_append_c(sql, ')');
}

/* Most columns are the same in every row, so only the rows that differ from the first are named. */
static void write_assignment(GString *sql, const Batch *batch, size_t column)
{
    const DbColumn *columns = batch->table->columns;
    const char *usual = literal(batch, 0, column);
    bool varies = false;
    g_string_append_printf(sql, "`%s` = ", columns[column].name);
    for (size_t row = 1; row < batch->rows; row++) {
        if (g_str_equal(literal(batch, row, column), usual))
            continue;
        if (!varies)
            g_string_append_printf(sql, "CASE %s", columns[0].name);
        varies = true;
        g_string_append(g_string_append(sql, " WHEN "), literal(batch, row, 0));
        g_string_append(g_string_append(sql, " THEN "), literal(batch, row, column));
    }
    g_string_append_printf(sql, varies ? " ELSE %s END" : "%s", usual);
}

static void write_update(GString *sql, const Batch *batch)
{
    const DbTable *table = batch->table;
    g_string_append_printf(sql, "UPDATE %s FORCE INDEX (PRIMARY)", table->name);
    for (size_t i = table->key_count; i < table->column_count; i++)
        write_assignment(g_string_append(sql, i == table->key_count ? " SET " : ", "), batch, i);
    g_string_append_printf(sql, " WHERE %s IN ", table->columns[0].name);
    for (size_t row = 0; row < batch->rows; row++)
        g_string_append(g_string_append_c(sql, row ? ',' : '('), literal(batch, row, 0));
    g_string_append_printf(sql, ")%s", batch->other_keys);
}

void mysql_release_rows(GPtrArray *batches, GString *sql)
{
    for (guint i = 0; i < batches->len; i++) {
        const Batch *batch = batches->pdata[i];
        (batch->update ? write_update : write_insert)(sql, batch);
        g_string_append(sql, "\n;");
    }
    g_ptr_array_set_size(batches, 0);
}
