/* The headings of a sheet, and its rows by libcsv. */
#include "import.h"

#include "app/columns.h"
#include "base/limits.h"

#include <csv.h>

static const struct {
    const char *spelling;
    Heading heading;
} LONG_FORMS[] = {
    {"recipientid", HEADING_RECIPIENT},     {"tenantid", HEADING_TENANT},
    {"emailaddress", (Heading)FIELD_EMAIL}, {"phonenumber", (Heading)FIELD_PHONE},
    {"isdisabled", HEADING_DISABLED},
};

const char *heading_name(Heading heading)
{
    static const char *const OTHERS[] = {"disabled", "recipient", "tenant"};
    return heading < HEADING_DISABLED ? FIELD_NAMES[heading] : OTHERS[heading - HEADING_DISABLED];
}

/* "E-mail" and "Time Zone" become "email" and "timezone". */
static char *fold(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *folded = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        if (g_unichar_isalnum(g_utf8_get_char(at)))
            g_string_append_unichar(folded, g_unichar_tolower(g_utf8_get_char(at)));
    return g_string_free(folded, FALSE);
}

static Heading find_exactly(const char *text)
{
    Heading heading = 0;
    while (heading < HEADING_OTHER && !g_str_equal(text, heading_name(heading)))
        heading++;
    return heading;
}

Heading heading_find(const char *text)
{
    Heading heading = find_exactly(text);
    if (heading != HEADING_OTHER)
        return heading;
    g_autofree char *folded = fold(text);
    for (size_t i = 0; i < G_N_ELEMENTS(LONG_FORMS); i++)
        if (g_str_equal(folded, LONG_FORMS[i].spelling))
            return LONG_FORMS[i].heading;
    return find_exactly(folded);
}

static bool check_misspelling(const char *column, const Layout *layout, GError **error)
{
    g_autofree char *folded = fold(column);
    for (Heading heading = 0; heading < HEADING_OTHER; heading++)
        if (layout->places[heading] < 0 && column_is_slip(folded, heading_name(heading)))
            return fail(error, EX_DATAERR, "unknown column \"%s\"; did you mean \"%s\"?", column,
                        heading_name(heading));
    return true;
}

bool layout_read(const char *const *columns, size_t count, Layout *layout, GError **error)
{
    for (int i = 0; i < HEADING_COUNT; i++)
        layout->places[i] = -1;
    bool others = false;
    for (size_t i = 0; i < count; i++) {
        Heading heading = heading_find(columns[i]);
        if (heading == HEADING_OTHER)
            others = true;
        else if (layout->places[heading] >= 0)
            return fail(error, EX_DATAERR, "two columns mean \"%s\"; remove or rename one",
                        heading_name(heading));
        else
            layout->places[heading] = (int)i;
    }
    for (size_t i = 0; others && i < count; i++)
        if (heading_find(columns[i]) == HEADING_OTHER &&
            !check_misspelling(columns[i], layout, error))
            return false;
    return true;
}

typedef struct {
    struct csv_parser csv;
    GPtrArray *cells;
    bool complete;
} Parser;

static void on_cell(void *text, size_t length, void *data)
{
    Parser *parser = data;
    g_ptr_array_add(parser->cells, g_strndup(length ? text : "", length));
}

static void on_row(int terminator G_GNUC_UNUSED, void *data)
{
    Parser *parser = data;
    parser->complete = true;
}

/* By default libcsv passes over tabs too, even where they part the cells. */
static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static void parser_start(Parser *parser, char delimiter, unsigned char options)
{
    *parser = (Parser){.cells = g_ptr_array_new_full(8, g_free)};
    csv_init(&parser->csv, options | CSV_REPALL_NL);
    csv_set_delim(&parser->csv, delimiter);
    csv_set_space_func(&parser->csv, is_space);
}

static bool parser_feed(Parser *parser, const TextLine *line)
{
    /* The buffer grows by a fixed step, which must keep up with the cell. */
    csv_set_blk_size(&parser->csv, csv_get_buffer_size(&parser->csv) + line->length + 2);
    return csv_parse(&parser->csv, line->text, line->length, on_cell, on_row, parser) ==
               line->length &&
           csv_parse(&parser->csv, "\n", 1, on_cell, on_row, parser) == 1;
}

static Parser parse_leniently(const TextLine *line, char delimiter)
{
    Parser parser;
    parser_start(&parser, delimiter, 0);
    parser_feed(&parser, line);
    csv_fini(&parser.csv, on_cell, NULL, &parser); /* gives what there is of an open cell */
    csv_free(&parser.csv);
    return parser;
}

GPtrArray *sheet_split(const TextLine *line, char delimiter)
{
    return parse_leniently(line, delimiter).cells;
}

#define BAD_QUOTES "a double quote is never closed, or one within a quoted cell is not doubled"

/* Only strict CSV may span lines. Else one stray quote could swallow the next rows unnoticed. */
SheetRow sheet_row(Lines *lines, const TextLine *first, char delimiter)
{
    Parser parser;
    parser_start(&parser, delimiter, CSV_STRICT);
    SheetRow row = {.last_line = first->number, .fault = first->fault};
    bool strict = parser_feed(&parser, first);
    size_t length = first->length;
    TextLine line;
    while (strict && !parser.complete && length <= LIMIT_LINE && lines_next_any(lines, &line)) {
        row.last_line = line.number;
        row.fault = row.fault ? row.fault : line.fault;
        length += line.length + 1;
        strict = parser_feed(&parser, &line);
    }
    csv_free(&parser.csv);
    if (!strict && row.last_line == first->number) {
        g_ptr_array_unref(parser.cells);
        parser = parse_leniently(first, delimiter);
    }
    if (!parser.complete && !row.fault)
        row.fault = BAD_QUOTES;
    row.cells = parser.cells;
    return row;
}
