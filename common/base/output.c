#include "base/output.h"

#include "base/progress.h"
#include "base/terminal.h"
#include "base/text.h"

#include <csv.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    GAP = 2,
    NARROWEST = 8, /* below this a shortened cell says nothing */
    WIDEST = 200,  /* a longer cell sticks out, rather than pad every other row */
    HELD_ROWS = 1000,
    HELD_BYTES = 1024 * 1024,
};

typedef struct {
    const char *name;
    int needed;   /* for the heading and every cell so far; 0 while all were empty */
    int width;    /* as laid out; 0 if it is left out */
    bool textual; /* else it holds only numbers, which align right and are never shortened */
    bool toned;
} Column;

/* Lines up rows of cells under their headings, within the terminal's width. */
typedef struct {
    Column *columns;
    guint count;
    guint last;       /* the last column that is shown */
    bool bounded;     /* by a terminal */
    GPtrArray *cells; /* row after row */
    size_t bytes;
} Table;

/* Borrows the names. */
static void table_start(Table *table, char **names)
{
    static const char *const toned[] = {"state", "outcome", "delivery", "result", "kind", NULL};
    table->count = g_strv_length(names);
    table->columns = g_new(Column, table->count);
    for (guint i = 0; i < table->count; i++)
        table->columns[i] = (Column){names[i], .toned = g_strv_contains(toned, names[i])};
}

/* A value as one printable line: null is "", and an array or object is its JSON. */
static char *table_cell_text(const json_t *value)
{
    if (!value || json_is_null(value))
        return g_strdup("");
    bool nested = json_is_array(value) || json_is_object(value);
    g_autofree char *text = nested ? json_text(value) : json_scalar_text(value);
    return text_printable(text);
}

/* The columns that are named so hold times, which a table shows in the people's zone. */
static char *table_time_text(const char *name, const json_t *value)
{
    Millis time;
    bool named =
        g_str_equal(name, "at") || g_str_equal(name, "since") || g_str_has_suffix(name, "_at");
    if (named && json_is_string(value) && time_parse(json_string_value(value), NULL, &time) &&
        local_offset(time))
        return g_strdup(local_time_text(time).text);
    return NULL;
}

/* Holds the record's cells. Returns true when so much is held that it is time to render. */
static bool table_add(Table *table, const json_t *record)
{
    for (guint i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        const json_t *value = json_object_get(record, column->name);
        char *cell = table_time_text(column->name, value);
        if (!cell)
            cell = table_cell_text(value);
        if (*cell) {
            int needed = MAX(terminal_measure(cell), terminal_measure(column->name));
            column->needed = MAX(column->needed, MIN(needed, WIDEST));
            column->textual |= !json_is_numeric(value);
        }
        table->bytes += strlen(cell);
        g_ptr_array_add(table->cells, cell);
    }
    return table->cells->len >= HELD_ROWS * table->count || table->bytes >= HELD_BYTES;
}

/* The width of the first `shown` columns if no text were wider than `cap`. */
static int width_under(const Table *table, guint shown, int cap)
{
    int total = -GAP;
    for (guint i = 0; i < shown; i++) {
        const Column *column = &table->columns[i];
        if (column->needed)
            total += GAP + (column->textual ? MIN(column->needed, cap) : column->needed);
    }
    return total;
}

/* Narrows the widest columns first, and as a last resort drops some. True if anything moved. */
static bool lay_out(Table *table)
{
    int room = terminal_width();
    guint shown = table->count;
    while (shown > 1 && width_under(table, shown, NARROWEST) > room)
        shown--;
    int cap = WIDEST;
    while (cap > NARROWEST && width_under(table, shown, cap) > room)
        cap--;

    bool moved = false;
    table->bounded = room != INT_MAX;
    for (guint i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        int width = column->textual ? MIN(column->needed, cap) : column->needed;
        if (i >= shown)
            width = 0;
        if (width)
            table->last = i;
        moved |= width != column->width;
        column->width = width;
    }
    return moved;
}

static void render_cell(const Table *table, const Column *column, const char *cell, Tone tone,
                        GString *text)
{
    g_autofree char *shown = terminal_shorten(cell, table->bounded ? column->width : INT_MAX);
    int slack = MAX(column->width - terminal_measure(shown), 0);
    g_string_append_printf(text, "%*s", column->textual ? 0 : slack, "");
    terminal_paint(text, tone, shown);
    g_string_append_printf(text, "%*s", GAP + (column->textual ? slack : 0), "");
}

static void render_wrapped(const Column *column, const char *cell, int indent, GString *text)
{
    g_auto(GStrv) lines = terminal_wrap(cell, column->width);
    g_string_append(text, lines[0]);
    for (char **line = lines + 1; *line; line++)
        g_string_append_printf(text, "\n%*s%s", indent, "", *line);
}

static void end_line(GString *text)
{
    while (text->len && text->str[text->len - 1] == ' ')
        g_string_truncate(text, text->len - 1);
    g_string_append_c(text, '\n');
}

static void render_headings(const Table *table, GString *text)
{
    for (guint i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        g_autofree char *name = text_printable(column->name);
        g_autofree char *heading = g_ascii_strup(name, -1);
        if (column->width)
            render_cell(table, column, heading, TONE_HEADING, text);
    }
    end_line(text);
}

static void render_row(const Table *table, char **cells, GString *text)
{
    int indent = 0;
    for (guint i = 0; i < table->count; i++) {
        const Column *column = &table->columns[i];
        if (!column->width)
            continue;
        if (table->bounded && i == table->last && strchr(cells[i], ' '))
            render_wrapped(column, cells[i], indent, text);
        else
            render_cell(table, column, cells[i],
                        column->toned ? terminal_tone(cells[i]) : TONE_PLAIN, text);
        indent += column->width + GAP;
    }
    end_line(text);
}

/* Appends the rows that are held, with the headings if they are new or have moved. */
static void table_render(Table *table, GString *text)
{
    if (!table->cells->len)
        return;
    if (lay_out(table))
        render_headings(table, text);
    for (guint first = 0; first < table->cells->len; first += table->count)
        render_row(table, (char **)table->cells->pdata + first, text);
    g_ptr_array_set_size(table->cells, 0);
    table->bytes = 0;
}

struct Output {
    Format format;
    bool on_terminal;
    char **names; /* of the columns; if not given, NULL until the first record */
    Table table;
    GString *text;    /* whole lines, on their way out */
    size_t unflushed; /* bytes in stdout's buffer */
    int failure;      /* the errno of the first write that failed */
};

Output *output_new(Format format, const char *const *columns)
{
    Output *output = g_new0(Output, 1);
    output->format = format;
    output->on_terminal = isatty(STDOUT_FILENO);
    output->names = format == FORMAT_TABLE ? g_strdupv((char **)columns) : NULL;
    output->table.cells = g_ptr_array_new_with_free_func(g_free);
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

static void add_json(Output *output, const json_t *record)
{
    json_append(output->text, record);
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
    if (json_is_numeric(value) || !*cell) {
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
    if (!output->names) {
        output->names = member_names(record);
        g_autofree char *header = g_strjoinv(",", output->names);
        g_string_append_printf(output->text, "%s\n", header);
    }
    for (char **name = output->names; *name; name++) {
        add_csv_cell(output->text, json_object_get(record, *name));
        g_string_append_c(output->text, name[1] ? ',' : '\n');
    }
}

static void add_row(Output *output, json_t *record)
{
    if (!output->names)
        output->names = member_names(record);
    if (!output->table.columns)
        table_start(&output->table, output->names);
    if (table_add(&output->table, record))
        table_render(&output->table, output->text);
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
    table_render(&output->table, output->text);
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
    table_render(&output->table, output->text);
    write_text(output);
    g_free(output->table.columns);
    g_ptr_array_unref(output->table.cells);
    g_strfreev(output->names);
    g_string_free(output->text, TRUE);
    g_free(output);
}
