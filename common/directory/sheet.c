#include "directory/sheet.h"

#include "base/limits.h"

#include <csv.h>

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

static bool parser_feed(Parser *parser, const InputLine *line)
{
    /* The buffer grows by a fixed step, which must keep up with the cell. */
    csv_set_blk_size(&parser->csv, csv_get_buffer_size(&parser->csv) + line->length + 2);
    return csv_parse(&parser->csv, line->text, line->length, on_cell, on_row, parser) ==
               line->length &&
           csv_parse(&parser->csv, "\n", 1, on_cell, on_row, parser) == 1;
}

static Parser parse_leniently(const InputLine *line, char delimiter)
{
    Parser parser;
    parser_start(&parser, delimiter, 0);
    parser_feed(&parser, line);
    csv_fini(&parser.csv, on_cell, NULL, &parser); /* gives what there is of an open cell */
    csv_free(&parser.csv);
    return parser;
}

GPtrArray *sheet_split(const InputLine *line, char delimiter)
{
    return parse_leniently(line, delimiter).cells;
}

#define BAD_QUOTES "a double quote is never closed, or one within a quoted cell is not doubled"

/* Only strict CSV may span lines. Else one stray quote could swallow the next rows unnoticed. */
SheetRow sheet_row(Input *input, const InputLine *first, char delimiter)
{
    Parser parser;
    parser_start(&parser, delimiter, CSV_STRICT);
    SheetRow row = {.last_line = first->number, .fault = first->fault};
    bool strict = parser_feed(&parser, first);
    size_t length = first->length;
    InputLine line;
    while (strict && !parser.complete && length <= LIMIT_LINE && input_next(input, &line)) {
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
