/* Tells JSON Lines from CSV, and turns each row of either into a change. */
#include "import.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>

enum { MOST_TITLE_LINES = 100, MOST_NOTICES = 20, MOST_SHOWN = 40 };

typedef enum { FORM_UNKNOWN, FORM_JSON, FORM_CSV } Form;

struct Roster {
    Lines *lines;
    const char *tenant, *country_code;
    Form form;
    GArray *titles;      /* the numbers of the lines that came before the form was known */
    GError *title_fault; /* the first of them that was not text, or too long */
    GHashTable *ignored; /* columns that have had their notice */
    char delimiter;
    GPtrArray *header;
    Layout layout;
    int64_t line;     /* at which the row in hand began */
    int64_t rejected; /* rows */
    bool fields_left_out;
    GError *error;
};

Roster *roster_new(Lines *lines, const char *tenant, const char *country_code)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){.lines = lines,
                       .country_code = country_code,
                       .tenant = tenant,
                       .titles = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                       .ignored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return roster;
}

void roster_free(Roster *roster)
{
    g_array_unref(roster->titles);
    g_hash_table_unref(roster->ignored);
    g_clear_pointer(&roster->header, g_ptr_array_unref);
    g_clear_error(&roster->title_fault);
    g_clear_error(&roster->error);
    g_free(roster);
}

static bool reject(Roster *roster, int64_t first, int64_t last, const char *cause)
{
    const char *name = lines_name(roster->lines);
    if (last > first)
        complain("%s: line %" PRId64 " to line %" PRId64 ": %s", name, first, last, cause);
    else
        complain("%s: line %" PRId64 ": %s", name, first, cause);
    roster->rejected++;
    return false;
}

static void fail_at(const Roster *roster, GError **error, int64_t line, const char *cause)
{
    fail(error, EX_DATAERR, "%s: line %" PRId64 ": %s", lines_name(roster->lines), line, cause);
}

static void notice_ignored(Roster *roster, const char *const *columns, size_t count)
{
    for (size_t i = 0; i < count && g_hash_table_size(roster->ignored) < MOST_NOTICES; i++) {
        char shown[MOST_SHOWN];
        if (!*columns[i] || heading_find(columns[i]) != HEADING_OTHER)
            continue;
        text_copy(shown, sizeof shown, columns[i]);
        if (g_hash_table_add(roster->ignored, g_strdup(shown)))
            complain("%s: ignoring the column \"%s\"", lines_name(roster->lines), shown);
    }
}

static bool is_blank(const char *text)
{
    g_autofree char *trimmed = text_trimmed(text);
    return !*trimmed;
}

/* `texts` are by heading, and NULL where the row says nothing. */
static bool make_change(Roster *roster, char *const *texts, ContactChange *change, GError **error)
{
    const char *given[HEADING_COUNT];
    memcpy(given, texts, sizeof given);
    if (!given[HEADING_TENANT] || is_blank(given[HEADING_TENANT]))
        given[HEADING_TENANT] = roster->tenant;
    g_autoptr(GPtrArray) left_out = g_ptr_array_new_with_free_func(g_free);
    if (!change_parse(given, roster->country_code, change, left_out, error))
        return false;
    for (guint i = 0; i < left_out->len; i++)
        complain("%s: line %" PRId64 ": %s", lines_name(roster->lines), roster->line,
                 (char *)left_out->pdata[i]);
    roster->fields_left_out |= left_out->len > 0;
    return true;
}

static char *json_cell(const json_t *value, Heading heading, GError **error)
{
    if (json_is_null(value))
        return g_strdup("");
    g_autofree char *text = json_id_text(value);
    bool whole = text && !text[strspn(text, "-" G_CSET_DIGITS)];
    /* An encoder's float has already lost the digits beyond the fifteenth. */
    bool rounded = whole && json_is_string(value) && strlen(text) > DBL_DIG &&
                   strpbrk(json_string_value(value), ".eE");
    if (json_is_numeric(value) ? whole && !rounded
                               : text && (json_is_string(value) || heading == HEADING_DISABLED))
        return g_steal_pointer(&text);
    fail(error, EX_DATAERR, "\"%s\" must be a string", heading_name(heading));
    return NULL;
}

static bool change_from_object(Roster *roster, json_t *object, ContactChange *change,
                               GError **error)
{
    size_t count = json_object_size(object);
    g_autofree const char **keys = json_names(object);
    Layout layout;
    if (!layout_read(keys, count, &layout, error))
        return false;
    char *texts[HEADING_COUNT] = {0};
    for (Heading heading = 0; heading < HEADING_OTHER; heading++)
        if (layout.places[heading] >= 0)
            texts[heading] =
                json_cell(json_object_get(object, keys[layout.places[heading]]), heading, error);
    bool made = !*error && make_change(roster, texts, change, error);
    for (int i = 0; i < HEADING_COUNT; i++)
        g_free(texts[i]);
    if (made)
        notice_ignored(roster, keys, count);
    return made;
}

#define NOT_AN_OBJECT "not a JSON object; give one object a line"

static bool read_json(Roster *roster, const TextLine *line, ContactChange *change)
{
    if (line->fault)
        return reject(roster, line->number, 0, line->fault);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) value = json_parse(line->text, line->length, &error);
    if (json_is_object(value) && change_from_object(roster, value, change, &error))
        return true;
    return reject(roster, line->number, 0, error ? error->message : NOT_AN_OBJECT);
}

/* ="007" and '007 are how a spreadsheet is told to keep a cell as text. */
static char *strip_text_marker(char *cell)
{
    size_t length = strlen(cell);
    if (length >= 3 && g_str_has_prefix(cell, "=\"") && cell[length - 1] == '"') {
        cell[length - 1] = '\0';
        return cell + 2;
    }
    return cell[0] == '\'' && cell[1] && strchr("0123456789=+-@", cell[1]) ? cell + 1 : cell;
}

/* The number of cells up to the last that is not blank. */
static guint filled_width(const GPtrArray *cells)
{
    guint width = cells->len;
    while (width > 0 && is_blank(cells->pdata[width - 1]))
        width--;
    return width;
}

static bool repeats_header(const Roster *roster, const GPtrArray *cells)
{
    guint same = 0;
    while (same < MIN(cells->len, roster->header->len) &&
           g_str_equal(cells->pdata[same], roster->header->pdata[same]))
        same++;
    return same == roster->header->len;
}

static bool read_csv(Roster *roster, const TextLine *line, ContactChange *change)
{
    SheetRow row = sheet_row(roster->lines, line, roster->delimiter);
    g_autoptr(GPtrArray) cells = row.cells;
    if (row.fault)
        return reject(roster, line->number, row.last_line, row.fault);
    guint width = filled_width(cells);
    if (width == 0 || repeats_header(roster, cells))
        return false;
    if (width > roster->header->len)
        return reject(
            roster, line->number, row.last_line,
            "more cells than the header has; put a cell that holds the separator in quotes");
    if (cells->len == 1)
        return reject(roster, line->number, row.last_line,
                      "only one cell; use the header's separator");
    char *texts[HEADING_COUNT] = {0};
    for (int i = 0; i < HEADING_COUNT; i++) {
        int place = roster->layout.places[i];
        if (place >= 0 && (guint)place < cells->len)
            texts[i] = strip_text_marker(cells->pdata[place]);
    }
    g_autoptr(GError) error = NULL;
    return make_change(roster, texts, change, &error) ||
           reject(roster, line->number, row.last_line, error->message);
}

/* A header names the recipient and something else. Returns its separator, or 0. */
static char header_delimiter(const TextLine *line)
{
    for (const char *delimiter = ",;\t"; *delimiter; delimiter++) {
        g_autoptr(GPtrArray) cells = sheet_split(line, *delimiter);
        guint named = 0;
        bool recipient = false;
        for (guint i = 0; i < cells->len; i++) {
            named += *(char *)cells->pdata[i] != '\0';
            recipient |= heading_find(cells->pdata[i]) == HEADING_RECIPIENT;
        }
        if (recipient && named > 1)
            return *delimiter;
    }
    return 0;
}

static void read_header(Roster *roster, const TextLine *line)
{
    SheetRow row = sheet_row(roster->lines, line, roster->delimiter);
    roster->header = row.cells;
    const char *const *columns = (const char *const *)row.cells->pdata;
    g_autoptr(GError) error = NULL;
    if (row.fault || !layout_read(columns, row.cells->len, &roster->layout, &error))
        fail_at(roster, &roster->error, line->number, row.fault ? row.fault : error->message);
    else
        notice_ignored(roster, columns, row.cells->len);
}

static void fail_unknown_form(Roster *roster)
{
    if (roster->title_fault)
        roster->error = g_steal_pointer(&roster->title_fault);
    else
        fail_at(roster, &roster->error, g_array_index(roster->titles, int64_t, 0),
                "neither a JSON object nor a header; give one object a line, or CSV with a column "
                "named recipient and any of tenant, email, phone, locale, timezone and disabled");
}

/* Lines are passed over as titles until one is a JSON object or a header. */
static void find_form(Roster *roster, const TextLine *line)
{
    const char *start = line->text + strspn(line->text, " \t");
    bool whole = strlen(line->text) == line->length;
    if (g_str_has_prefix(start, "PK\3\4") || g_str_has_prefix(start, "\xd0\xcf\x11\xe0")) {
        fail_at(roster, &roster->error, line->number, "a workbook; save its sheet as CSV");
        return;
    }
    if (whole && *start == '[' && strchr("{", start[1 + strspn(start + 1, " \t")])) {
        fail_at(roster, &roster->error, line->number,
                "a JSON array; give one object a line, as jq -c '.[]' prints them");
        return;
    }
    if (whole && *start == '{') {
        roster->form = FORM_JSON;
        for (guint i = 0; i < roster->titles->len; i++)
            reject(roster, g_array_index(roster->titles, int64_t, i), 0, NOT_AN_OBJECT);
        return;
    }
    roster->delimiter = header_delimiter(line);
    if (roster->delimiter) {
        roster->form = FORM_CSV;
        if (roster->title_fault) {
            complain("%s", roster->title_fault->message);
            roster->rejected++;
        }
        read_header(roster, line);
        return;
    }
    if (line->fault)
        fail_at(roster, &roster->title_fault, line->number, line->fault);
    if (g_array_append_val(roster->titles, line->number)->len > MOST_TITLE_LINES)
        fail_unknown_form(roster);
}

bool roster_next(Roster *roster, ContactChange *change)
{
    TextLine line;
    while (!roster->error && lines_next_any(roster->lines, &line)) {
        if (!line.fault && strspn(line.text, " \t") == line.length)
            continue;
        roster->line = line.number;
        Form known = roster->form;
        if (known == FORM_UNKNOWN)
            find_form(roster, &line);
        if (known == FORM_CSV ? read_csv(roster, &line, change)
                              : roster->form == FORM_JSON && read_json(roster, &line, change))
            return true;
    }
    if (!roster->error && roster->form == FORM_UNKNOWN && roster->titles->len > 0)
        fail_unknown_form(roster);
    return false;
}

void roster_reject(Roster *roster, const char *cause)
{
    reject(roster, roster->line, 0, cause);
}

int64_t roster_rejected(const Roster *roster)
{
    return roster->rejected;
}

bool roster_finish(const Roster *roster, GError **error)
{
    if (!lines_finish(roster->lines, error))
        return false;
    if (roster->error)
        return fail(error, roster->error->code, "%s", roster->error->message);
    return (roster->rejected == 0 && !roster->fields_left_out) || fail_quietly(error, EX_DATAERR);
}
