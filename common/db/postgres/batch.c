/* Many rows as one statement: an array for each column, put side by side by unnest. */
#include "db/postgres/postgres.h"

#include <inttypes.h>

typedef struct {
    const DbTable *table;
    bool update;
    GString **arrays; /* an unclosed literal for each column */
} Batch;

static void array_append(GString *array, const DbValue *value)
{
    g_string_append_c(array, array->len ? ',' : '{');
    if (value->type == DB_INTEGER) {
        char digits[24];
        g_snprintf(digits, sizeof digits, "%" PRId64, value->integer);
        g_string_append(array, digits);
    } else if (value->type == DB_NULL || !value->text) {
        g_string_append(array, "NULL");
    } else {
        g_string_append_c(array, '"');
        for (const char *c = value->text; *c; c++) {
            if (*c == '"' || *c == '\\')
                g_string_append_c(array, '\\');
            g_string_append_c(array, *c);
        }
        g_string_append_c(array, '"');
    }
}

static void bind_array(Statement *statement, DbType type, const GString *array)
{
    statement_bind(statement, type == DB_TEXT ? OID_TEXT_ARRAY : OID_INT8_ARRAY,
                   g_strconcat(array->str, "}", NULL));
}

void statement_bind_array(Statement *statement, DbArgs elements)
{
    g_autoptr(GString) array = g_string_new(NULL);
    for (size_t i = 0; i < elements.count; i++)
        array_append(array, &elements.values[i]);
    bind_array(statement, elements.values[0].type, array);
}

void batch_free(void *data)
{
    Batch *batch = data;
    for (size_t i = 0; i < batch->table->column_count; i++)
        g_string_free(batch->arrays[i], true);
    g_free(batch->arrays);
    g_free(batch);
}

static Batch *batch_for(GPtrArray *batches, const DbTable *table, bool update)
{
    for (guint i = 0; i < batches->len; i++) {
        Batch *batch = batches->pdata[i];
        if (batch->table == table && batch->update == update)
            return batch;
    }
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){table, update, g_new(GString *, table->column_count)};
    for (size_t i = 0; i < table->column_count; i++)
        batch->arrays[i] = g_string_new(NULL);
    g_ptr_array_add(batches, batch);
    return batch;
}

void batches_hold(Db *db, const DbTable *table, bool update, DbArgs row)
{
    Batch *batch = batch_for(((Postgres *)db)->batches, table, update);
    for (size_t i = 0; i < table->column_count; i++)
        array_append(batch->arrays[i], &row.values[i]);
}

/* In a select list, unlike in FROM, the arrays are read in step without being stored first. */
static void write_rows(GString *sql, const DbTable *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, "%s unnest($%zu) AS %s", i ? "," : "SELECT", i + 1,
                               table->columns[i].name);
}

static void write_insert(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "INSERT INTO %s (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, "%s%s", i ? ", " : "", table->columns[i].name);
    g_string_append(sql, ") ");
    write_rows(sql, table);
}

static void write_update(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "UPDATE %s t", table->name);
    for (size_t i = table->key_count; i < table->column_count; i++)
        g_string_append_printf(sql, "%s %s = u.%s", i == table->key_count ? " SET" : ",",
                               table->columns[i].name, table->columns[i].name);
    g_string_append(sql, " FROM (");
    write_rows(sql, table);
    for (size_t i = 0; i < table->key_count; i++)
        g_string_append_printf(sql, "%s t.%s = u.%s", i ? " AND" : ") u WHERE",
                               table->columns[i].name, table->columns[i].name);
}

void batches_release(Postgres *self)
{
    for (guint i = 0; i < self->batches->len; i++) {
        const Batch *batch = self->batches->pdata[i];
        g_autoptr(GString) sql = g_string_new(NULL);
        (batch->update ? write_update : write_insert)(sql, batch->table);
        Statement *statement = pipeline_add(self, sql->str);
        statement->recurs = true;
        for (size_t column = 0; column < batch->table->column_count; column++)
            bind_array(statement, batch->table->columns[column].type, batch->arrays[column]);
    }
    g_ptr_array_set_size(self->batches, 0);
}
