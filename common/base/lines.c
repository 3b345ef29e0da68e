#include "base/lines.h"

#include "base/file.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BLOCK = 64 * 1024, MOST_GROWTH = 16 };

/* Stands for bytes that the encoding does not have. It is never part of UTF-8. */
#define BAD_BYTE '\xff'

struct Lines {
    int fd;
    char *name;
    GString *buffer;
    size_t start;    /* of the first line not yet returned */
    size_t searched; /* there is no newline from `start` up to here */
    int64_t number;
    char *too_long;
    bool ended, rejected;
    GError *error;

    /* For lines_open_sheet. */
    char *bad_text;
    GIConv converter;     /* NULL for UTF-8 */
    GString *unconverted; /* the start of a character that the last read cut short */
    bool after_cr;
};

Lines *lines_open(const char *path, GError **error)
{
    bool standard = g_str_equal(path, "-");
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail_errno(error, path);
        return NULL;
    }
    Lines *lines = g_new0(Lines, 1);
    lines->fd = fd;
    lines->name = g_strdup(standard ? "stdin" : path);
    lines->buffer = g_string_new(NULL);
    lines->unconverted = g_string_new(NULL);
    lines->too_long = g_strdup_printf("longer than the limit of %d KiB", LIMIT_LINE / 1024);
    return lines;
}

Lines *lines_open_sheet(const char *path, const char *encoding, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return NULL;
    GIConv converter = encoding ? g_iconv_open("UTF-8", encoding) : NULL;
    if ((intptr_t)converter == -1) {
        fail(error, EX_USAGE, "unknown encoding \"%s\"; \"iconv -l\" lists them", encoding);
        return NULL;
    }
    lines->converter = converter;
    lines->bad_text = g_strdup_printf("not %s text; save the file as UTF-8, or name its encoding "
                                      "with --encoding (gbk, cp1252, utf-16, ...)",
                                      encoding ? encoding : "UTF-8");
    return g_steal_pointer(&lines);
}

void lines_close(Lines *lines)
{
    if (lines->fd != STDIN_FILENO)
        close(lines->fd);
    if (lines->converter)
        g_iconv_close(lines->converter);
    g_free(lines->name);
    g_free(lines->too_long);
    g_free(lines->bad_text);
    g_string_free(lines->unconverted, true);
    g_string_free(lines->buffer, true);
    g_clear_error(&lines->error);
    g_free(lines);
}

/* Turns the buffer into UTF-8 from `start` on. */
static void convert(Lines *lines, size_t start)
{
    GString *buffer = lines->buffer;
    GString *raw =
        g_string_append_len(lines->unconverted, buffer->str + start, (gssize)(buffer->len - start));
    size_t left = raw->len;
    size_t room = MOST_GROWTH * left;
    char *from = raw->str;
    char *to = g_string_set_size(buffer, start + room)->str + start;
    while (g_iconv(lines->converter, &from, &left, &to, &room) == (gsize)-1 &&
           (errno == EILSEQ || (errno == EINVAL && lines->ended))) {
        *to++ = BAD_BYTE;
        room--;
        from++;
        left--;
    }
    g_string_erase(raw, 0, from - raw->str);
    g_string_truncate(buffer, to - buffer->str);
}

/* Turns each CR and CRLF into LF from `start` on. */
static void unify_line_ends(Lines *lines, size_t start)
{
    GString *buffer = lines->buffer;
    size_t length = start;
    for (size_t i = start; i < buffer->len; i++) {
        char byte = buffer->str[i];
        if (byte == '\r')
            buffer->str[length++] = '\n';
        else if (byte != '\n' || !lines->after_cr)
            buffer->str[length++] = byte;
        lines->after_cr = byte == '\r';
    }
    g_string_truncate(buffer, length);
}

void lines_fill(Lines *lines)
{
    GString *buffer = lines->buffer;
    /* Of an overlong line, keep only enough to show that it is. */
    size_t most = lines->start + LIMIT_LINE + 1;
    if (lines->searched > most) {
        g_string_erase(buffer, (gssize)most, (gssize)(lines->searched - most));
        lines->searched = most;
    }
    g_string_erase(buffer, 0, (gssize)lines->start);
    lines->searched -= lines->start;
    lines->start = 0;

    size_t kept = buffer->len;
    g_string_set_size(buffer, kept + BLOCK);
    ssize_t got;
    while ((got = read(lines->fd, buffer->str + kept, BLOCK)) < 0 &&
           (errno == EINTR || errno == EAGAIN))
        fd_readable(lines->fd, -1);
    if (got < 0)
        fail_errno(&lines->error, lines->name);
    g_string_set_size(buffer, kept + (size_t)MAX(got, 0));
    lines->ended = got <= 0;
    if (lines->converter)
        convert(lines, kept);
    if (lines->bad_text)
        unify_line_ends(lines, kept);
    if (got == 0 && buffer->len && buffer->str[buffer->len - 1] != '\n')
        g_string_append_c(buffer, '\n');
}

static char *find_newline(Lines *lines)
{
    GString *buffer = lines->buffer;
    char *newline = memchr(buffer->str + lines->searched, '\n', buffer->len - lines->searched);
    lines->searched = newline ? (size_t)(newline - buffer->str) : buffer->len;
    return newline;
}

static bool take_any(Lines *lines, TextLine *line)
{
    char *end = find_newline(lines);
    if (!end)
        return false;
    char *text = lines->buffer->str + lines->start;
    const char *fault = end - text > LIMIT_LINE ? lines->too_long : NULL;
    lines->start = ++lines->searched;
    if (end > text && end[-1] == '\r')
        end--;
    *end = '\0';
    if (g_str_has_prefix(text, BOM))
        text += strlen(BOM);
    *line = (TextLine){text, (size_t)(end - text), ++lines->number, fault};
    return true;
}

bool lines_next_any(Lines *lines, TextLine *line)
{
    while (!take_any(lines, line)) {
        if (lines->ended)
            return false;
        lines_fill(lines);
    }
    if (!line->fault && !g_utf8_validate_len(line->text, line->length, NULL))
        line->fault = lines->bad_text;
    return true;
}

/* Passes over blank lines, and rejects overlong ones. */
static bool take_line(Lines *lines, TextLine *line)
{
    while (take_any(lines, line)) {
        if (line->fault)
            lines_reject(lines, "%s", line->fault);
        else if (strspn(line->text, " \t\r") < line->length)
            return true;
    }
    return false;
}

char *lines_next(Lines *lines)
{
    TextLine line;
    while (!take_line(lines, &line)) {
        if (lines->ended)
            return NULL;
        lines_fill(lines);
    }
    return line.text;
}

json_t *lines_take_object(Lines *lines)
{
    for (TextLine line; take_line(lines, &line);) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = json_parse_line(line.text, line.length, &error);
        if (json_is_object(value))
            return g_steal_pointer(&value);
        lines_reject(lines, "%s", error ? error->message : "not a JSON object");
    }
    return NULL;
}

json_t *lines_next_object(Lines *lines)
{
    json_t *object;
    while (!(object = lines_take_object(lines)) && !lines->ended)
        lines_fill(lines);
    return object;
}

bool lines_ended(const Lines *lines)
{
    return lines->ended;
}

bool lines_waiting(Lines *lines)
{
    return find_newline(lines) || (!lines->ended && fd_readable(lines->fd, 0));
}

const char *lines_name(const Lines *lines)
{
    return lines->name;
}

int64_t lines_number(const Lines *lines)
{
    return lines->number;
}

void lines_reject(Lines *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain("%s: line %" PRId64 ": %s", lines->name, lines->number, cause);
    lines->rejected = true;
}

bool lines_finish(const Lines *lines, GError **error)
{
    if (lines->error)
        return fail(error, lines->error->code, "%s", lines->error->message);
    return !lines->rejected || fail_quietly(error, EX_DATAERR);
}
