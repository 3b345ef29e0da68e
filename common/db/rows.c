/* A query's result, copied out of the driver so that no cursor stays open. */
#include "db/driver.h"

#include <inttypes.h>

struct Rows {
    GArray *cells; /* of DbValue, row after row */
    GStringChunk *texts;
    size_t column_count;
    size_t visited;
};

Rows *rows_new(void)
{
    Rows *rows = g_new0(Rows, 1);
    rows->cells = g_array_new(false, false, sizeof(DbValue));
    rows->texts = g_string_chunk_new(512);
    return rows;
}

void rows_free(Rows *rows)
{
    if (!rows)
        return;
    g_array_unref(rows->cells);
    g_string_chunk_free(rows->texts);
    g_free(rows);
}

void rows_reset(Rows *rows, int column_count)
{
    g_array_set_size(rows->cells, 0);
    rows->column_count = (size_t)column_count;
}

void rows_add_integer(Rows *rows, int64_t integer)
{
    g_array_append_vals(rows->cells, &DB_INT(integer), 1);
}

void rows_add_text(Rows *rows, const char *text, size_t length)
{
    const char *copy = text ? g_string_chunk_insert_len(rows->texts, text, (gssize)length) : NULL;
    g_array_append_vals(rows->cells, &DB_STR(copy), 1);
}

size_t rows_count(const Rows *rows)
{
    return rows->column_count ? rows->cells->len / rows->column_count : 0;
}

bool rows_next(Rows *rows)
{
    if (rows->visited == rows_count(rows))
        return false;
    rows->visited++;
    return true;
}

static const DbValue *cell_at(const Rows *rows, int column)
{
    g_assert(rows->visited > 0 && (size_t)column < rows->column_count);
    return &g_array_index(rows->cells, DbValue, (rows->visited - 1) * rows->column_count + column);
}

const char *rows_text(Rows *rows, int column)
{
    const DbValue *cell = cell_at(rows, column);
    if (cell->type == DB_TEXT)
        return cell->text;
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRId64, cell->integer);
    return g_string_chunk_insert(rows->texts, digits);
}

int64_t rows_integer(Rows *rows, int column)
{
    const DbValue *cell = cell_at(rows, column);
    if (cell->type == DB_INTEGER)
        return cell->integer;
    return cell->text ? g_ascii_strtoll(cell->text, NULL, 10) : 0;
}
