#include "base/table.h"

#include "base/terminal.h"
#include "base/text.h"

#include <string.h>

enum {
    GAP = 2,
    NARROWEST = 8, /* below this a shortened cell says nothing */
    WIDEST = 200,  /* a longer cell sticks out, rather than pad every other row */
    HELD_ROWS = 1000,
    HELD_BYTES = 1024 * 1024,
};

typedef struct {
    char *name;
    int needed;   /* for the heading and every cell so far; 0 while all were empty */
    int width;    /* as laid out; 0 if it is left out */
    bool textual; /* else it holds only numbers, which align right and are never shortened */
    bool toned;
} Column;

struct Table {
    Column *columns;
    guint count;
    guint last;       /* the last column that is shown */
    bool bounded;     /* by a terminal */
    GPtrArray *cells; /* row after row */
    size_t bytes;
};

Table *table_new(const char *const *names)
{
    static const char *const toned[] = {"state", "outcome", "delivery", "result", "kind", NULL};
    Table *table = g_new0(Table, 1);
    table->count = g_strv_length((char **)names);
    table->columns = g_new0(Column, table->count);
    for (guint i = 0; i < table->count; i++) {
        table->columns[i].name = g_strdup(names[i]);
        table->columns[i].toned = g_strv_contains(toned, names[i]);
    }
    table->cells = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    for (guint i = 0; i < table->count; i++)
        g_free(table->columns[i].name);
    g_free(table->columns);
    g_ptr_array_unref(table->cells);
    g_free(table);
}

char *table_cell_text(const json_t *value)
{
    if (!value || json_is_null(value))
        return g_strdup("");
    bool nested = json_is_array(value) || json_is_object(value);
    g_autofree char *text = nested ? json_text(value) : json_scalar_text(value);
    return text_printable(text);
}

bool table_add(Table *table, const json_t *record)
{
    for (guint i = 0; i < table->count; i++) {
        Column *column = &table->columns[i];
        const json_t *value = json_object_get(record, column->name);
        char *cell = table_cell_text(value);
        if (*cell) {
            int needed = MAX(terminal_measure(cell), terminal_measure(column->name));
            column->needed = MAX(column->needed, MIN(needed, WIDEST));
            column->textual |= !json_is_number(value);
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

static void pad(GString *text, int count)
{
    for (int i = 0; i < count; i++)
        g_string_append_c(text, ' ');
}

static void render_cell(const Table *table, const Column *column, const char *cell, Tone tone,
                        GString *text)
{
    g_autofree char *shown = terminal_shorten(cell, table->bounded ? column->width : INT_MAX);
    int slack = MAX(column->width - terminal_measure(shown), 0);
    pad(text, column->textual ? 0 : slack);
    terminal_paint(text, tone, shown);
    pad(text, GAP + (column->textual ? slack : 0));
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

void table_render(Table *table, GString *text)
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
