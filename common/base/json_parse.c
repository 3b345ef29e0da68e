/*
 * Reads JSON into jansson's values. jansson's own reader rounds numbers, builds what nobody asked
 * for, and refuses things that common encoders write.
 */
#include "base/json.h"

#include "base/file.h"
#include "base/limits.h"

#include <stdlib.h>

enum { REPLACEMENT = 0xfffd, ESCAPE_LENGTH = 6 };

typedef struct {
    const char *start, *at, *end;
    char *spare; /* for decoded strings, which are no longer than their source */
    bool line;   /* the outermost object holds identifiers, and is not a level of data */
    const char *const *wanted; /* the outermost object's members to build; NULL for all */
    GError *error;
} Reader;

static void *expected(Reader *reader, const char *what)
{
    fail(&reader->error, EX_DATAERR, "not JSON: %s expected, at character %td", what,
         MIN(reader->at + 1, reader->end) - reader->start);
    return NULL;
}

/* The next byte that is not white space, or 0. */
static char peek(Reader *reader)
{
    for (; reader->at < reader->end; reader->at++)
        if (!*reader->at || !strchr(" \t\r\n", *reader->at))
            return *reader->at;
    return 0;
}

static bool take(Reader *reader, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(reader->end - reader->at) < length || memcmp(reader->at, word, length) != 0)
        return false;
    reader->at += length;
    return true;
}

static bool take_mark(Reader *reader, char mark)
{
    bool found = peek(reader) == mark;
    reader->at += found;
    return found;
}

static bool take_digits(Reader *reader)
{
    const char *first = reader->at;
    while (reader->at < reader->end && g_ascii_isdigit(*reader->at))
        reader->at++;
    return reader->at > first;
}

static bool take_number(Reader *reader)
{
    take(reader, "-");
    if (!take(reader, "0") && !take_digits(reader))
        return false;
    if (take(reader, ".") && !take_digits(reader))
        return false;
    if (!take(reader, "e") && !take(reader, "E"))
        return true;
    if (!take(reader, "+"))
        take(reader, "-");
    return take_digits(reader);
}

/* The value of the \uXXXX that comes next, or -1. */
static int next_unit(const Reader *reader)
{
    if (reader->end - reader->at < ESCAPE_LENGTH || memcmp(reader->at, "\\u", 2) != 0)
        return -1;
    int unit = 0;
    for (int i = 2; i < ESCAPE_LENGTH; i++) {
        if (!g_ascii_isxdigit(reader->at[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(reader->at[i]);
    }
    return unit;
}

/* The character that an escape stands for; 0 for NUL or half of a pair; -1 if it is no escape. */
static int take_escape(Reader *reader)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    int unit = next_unit(reader);
    if (unit < 0) {
        const char *letter =
            reader->end - reader->at > 1 && reader->at[1] ? strchr(letters, reader->at[1]) : NULL;
        reader->at += letter ? 2 : 0;
        return letter ? meanings[letter - letters] : -1;
    }
    reader->at += ESCAPE_LENGTH;
    if (unit < 0xd800 || unit > 0xdfff)
        return unit;
    int low = next_unit(reader);
    if (unit >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return 0;
    reader->at += ESCAPE_LENGTH;
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

/* Decodes the string that comes next into the spare room. An `exact` one takes no substitutes. */
static char *take_string(Reader *reader, bool exact)
{
    if (!take_mark(reader, '"'))
        return expected(reader, "a string");
    char *text = reader->spare + (reader->at - reader->start), *out = text;
    while (reader->at < reader->end && *reader->at != '"' && (unsigned char)*reader->at >= ' ') {
        if (*reader->at != '\\') {
            *out++ = *reader->at++;
            continue;
        }
        int character = take_escape(reader);
        if (character < 0 || (character == 0 && exact))
            return expected(reader, character ? "an escape" : "a whole character other than NUL");
        out += g_unichar_to_utf8(character ? (gunichar)character : REPLACEMENT, out);
    }
    *out = '\0';
    return take(reader, "\"") ? text : expected(reader, "'\"'");
}

static bool check_text(Reader *reader, const char *text)
{
    return g_utf8_validate(text, -1, NULL) || fail(&reader->error, EX_DATAERR, "not UTF-8 text");
}

/* Passes over a string, or a list or object of any depth, in which only brackets must match. */
static bool skip_nested(Reader *reader)
{
    size_t open = 0;
    do {
        char next = peek(reader);
        if (!next)
            return expected(reader, "']' or '}'");
        if (next == '"' && !take_string(reader, false))
            return false;
        reader->at += next != '"';
        open += next == '[' || next == '{';
        open -= next == ']' || next == '}';
    } while (open);
    return true;
}

static json_t *read_word(Reader *reader)
{
    const char *first = reader->at;
    if (take(reader, "true") || take(reader, "false"))
        return json_boolean(*first == 't');
    if (take(reader, "null"))
        return json_null();
    if (take(reader, "NaN") || take(reader, "Infinity") || take(reader, "-Infinity"))
        return json_stringn_nocheck(first, (size_t)(reader->at - first));
    if (!take_number(reader))
        return expected(reader, "a value");
    char *digits = reader->spare + (first - reader->start);
    *(char *)mempcpy(digits, first, (size_t)(reader->at - first)) = '\0';
    return json_numeral(digits);
}

/* Each returns NULL with no error if memory ran out. They recurse to LIMIT_NESTING. */
// NOLINTBEGIN(misc-no-recursion)
static json_t *read_value(Reader *reader, int depth);

static bool read_member(Reader *reader, json_t *object, int depth)
{
    const char *name = take_string(reader, false);
    if (!name || !(take_mark(reader, ':') || expected(reader, "':'")))
        return false;
    if (depth > 1 || !reader->wanted || g_strv_contains(reader->wanted, name))
        return check_text(reader, name) &&
               json_object_set_new_nocheck(object, name, read_value(reader, depth)) == 0;
    char next = peek(reader);
    if (next == '"' || next == '[' || next == '{')
        return skip_nested(reader);
    g_autoptr(json_t) unwanted = read_word(reader);
    return unwanted != NULL;
}

static json_t *read_members(Reader *reader, char closer, int depth)
{
    if (depth > LIMIT_NESTING + reader->line) {
        fail(&reader->error, EX_DATAERR, "JSON nested deeper than the limit of %d levels",
             LIMIT_NESTING);
        return NULL;
    }
    g_autoptr(json_t) whole = closer == '}' ? json_object() : json_array();
    if (!whole || take_mark(reader, closer))
        return g_steal_pointer(&whole);
    do {
        if (closer == '}' ? !read_member(reader, whole, depth)
                          : json_array_append_new(whole, read_value(reader, depth)) != 0)
            return NULL;
    } while (take_mark(reader, ','));
    if (!take_mark(reader, closer))
        return expected(reader, closer == '}' ? "',' or '}'" : "',' or ']'");
    return g_steal_pointer(&whole);
}

static json_t *read_value(Reader *reader, int depth)
{
    if (take_mark(reader, '{'))
        return read_members(reader, '}', depth + 1);
    if (take_mark(reader, '['))
        return read_members(reader, ']', depth + 1);
    if (peek(reader) != '"')
        return read_word(reader);
    const char *text = take_string(reader, reader->line && depth == 1);
    return text && check_text(reader, text) ? json_string_nocheck(text) : NULL;
}
// NOLINTEND(misc-no-recursion)

static json_t *parse(Reader reader, const char *text, size_t length, GError **error)
{
    g_autofree char *spare = g_try_malloc(length + 1);
    reader.start = reader.at = text;
    reader.end = text + length;
    reader.spare = spare;
    take(&reader, BOM);
    g_autoptr(json_t) value = spare ? read_value(&reader, 0) : NULL;
    if (value && !peek(&reader) && reader.at == reader.end)
        return g_steal_pointer(&value);
    if (value)
        expected(&reader, "the end");
    fail(&reader.error, EX_TEMPFAIL, "out of memory");
    fail(error, reader.error->code, "%s", reader.error->message);
    g_error_free(reader.error);
    return NULL;
}

json_t *json_parse(const char *text, size_t length, GError **error)
{
    return parse((Reader){0}, text, length, error);
}

json_t *json_parse_line(const char *text, size_t length, GError **error)
{
    return parse((Reader){.line = true}, text, length, error);
}

json_t *json_parse_data(const char *text, const char *const *fields, GError **error)
{
    g_autoptr(json_t) data =
        parse((Reader){.wanted = fields}, text ? text : "{}", strlen(text ? text : "{}"), error);
    if (!data || json_is_object(data))
        return g_steal_pointer(&data);
    if (json_is_no_data(data))
        return parse((Reader){0}, "{}", 2, error);
    fail(error, EX_DATAERR, "not an object");
    return NULL;
}
