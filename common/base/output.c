#include "base/output.h"

#include "base/progress.h"
#include "base/table.h"

#include <csv.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct Output {
    Format format;
    bool on_terminal;
    const char *const *columns;
    Table *table;
    char **csv_names;
    GString *text;    /* whole lines, on their way out */
    size_t unflushed; /* bytes in stdout's buffer */
    int failure;      /* the errno of the first write that failed */
};

Output *output_new(Format format, const char *const *columns)
{
    Output *output = g_new0(Output, 1);
    output->format = format;
    output->on_terminal = isatty(STDOUT_FILENO);
    output->columns = columns;
    output->text = g_string_new(NULL);
    return output;
}

static void flush_stdout(Output *output)
{
    if (!output->failure && fflush(stdout) != 0)
        output->failure = errno;
    output->unflushed = 0;
}

/* Each write(2) ends with a line, so a killed writer leaves no half of one, nor do two mingle. */
static void write_text(Output *output)
{
    GString *text = output->text;
    if (!text->len)
        return;
    if (output->on_terminal)
        progress_clear();
    if (output->unflushed + text->len > PIPE_BUF)
        flush_stdout(output);
    if (!output->failure && fwrite(text->str, 1, text->len, stdout) != text->len)
        output->failure = errno;
    output->unflushed += text->len;
    g_string_truncate(text, 0);
}

static char **member_names(json_t *record)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at))
        g_strv_builder_add(names, json_object_iter_key(at));
    return g_strv_builder_end(names);
}

static int append_bytes(const char *bytes, size_t size, void *text)
{
    g_string_append_len(text, bytes, (gssize)size);
    return 0;
}

static void add_json(Output *output, const json_t *record)
{
    if (json_dump_callback(record, append_bytes, output->text, JSON_COMPACT) != 0)
        output->failure = EINVAL;
    g_string_append_c(output->text, '\n');
}

/* Spreadsheets skip leading spaces, and East Asian ones also take the full-width signs. */
static bool looks_like_formula(const char *cell)
{
    while (g_unichar_isspace(g_utf8_get_char(cell)))
        cell = g_utf8_next_char(cell);
    return *cell && g_utf8_strchr("=+-@＝＋－＠", -1, g_utf8_get_char(cell));
}

static void add_csv_cell(GString *text, const json_t *value)
{
    g_autofree char *cell = table_cell_text(value);
    if (json_is_number(value) || !*cell) {
        g_string_append(text, cell);
        return;
    }
    g_autofree char *inert = g_strconcat(looks_like_formula(cell) ? "'" : "", cell, NULL);
    size_t start = text->len;
    size_t size = csv_write(NULL, 0, inert, strlen(inert));
    g_string_set_size(text, start + size);
    csv_write(text->str + start, size, inert, strlen(inert));
}

static void add_csv(Output *output, json_t *record)
{
    if (!output->csv_names) {
        output->csv_names = member_names(record);
        g_autofree char *header = g_strjoinv(",", output->csv_names);
        g_string_append_printf(output->text, "%s\n", header);
    }
    for (char **name = output->csv_names; *name; name++) {
        add_csv_cell(output->text, json_object_get(record, *name));
        g_string_append_c(output->text, name[1] ? ',' : '\n');
    }
}

static void add_row(Output *output, json_t *record)
{
    if (!output->table) {
        g_auto(GStrv) all = member_names(record);
        output->table = table_new(output->columns ? output->columns : (const char *const *)all);
    }
    if (table_add(output->table, record))
        table_render(output->table, output->text);
}

void output_record(Output *output, json_t *record)
{
    if (!record)
        output->failure = EINVAL;
    else if (output->format == FORMAT_TABLE)
        add_row(output, record);
    else if (output->format == FORMAT_CSV)
        add_csv(output, record);
    else
        add_json(output, record);
    json_decref(record);
    write_text(output);
}

bool output_failed(const Output *output)
{
    return output->failure != 0;
}

bool output_flush(Output *output, GError **error)
{
    if (output->table)
        table_render(output->table, output->text);
    write_text(output);
    flush_stdout(output);
    if (output->failure == EPIPE)
        return fail_quietly(error, EX_IOERR);
    if (output->failure)
        return fail(error, EX_IOERR, "standard output: %s", g_strerror(output->failure));
    return true;
}

void output_free(Output *output)
{
    if (!output)
        return;
    if (output->table)
        table_render(output->table, output->text);
    write_text(output);
    table_free(output->table);
    g_strfreev(output->csv_names);
    g_string_free(output->text, TRUE);
    g_free(output);
}
