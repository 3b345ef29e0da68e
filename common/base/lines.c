#include "base/lines.h"

#include "base/file.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { BLOCK = 64 * 1024 };

struct Lines {
    int fd;
    char *name;
    GString *buffer;
    size_t start;    /* of the first line not yet returned */
    size_t searched; /* there is no newline from `start` up to here */
    size_t length;   /* of the line last returned */
    int64_t number;
    bool overlong; /* the start of the current line was thrown away */
    bool ended, rejected;
    GError *error;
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
    return lines;
}

void lines_close(Lines *lines)
{
    if (lines->fd != STDIN_FILENO)
        close(lines->fd);
    g_free(lines->name);
    g_string_free(lines->buffer, true);
    g_clear_error(&lines->error);
    g_free(lines);
}

void lines_fill(Lines *lines)
{
    GString *buffer = lines->buffer;
    if (lines->searched - lines->start > LIMIT_LINE) {
        lines->overlong = true;
        lines->start = lines->searched;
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
    if (got == 0 && (lines->overlong || (kept && buffer->str[kept - 1] != '\n')))
        g_string_append_c(buffer, '\n');
}

static char *find_newline(Lines *lines)
{
    GString *buffer = lines->buffer;
    char *newline = memchr(buffer->str + lines->searched, '\n', buffer->len - lines->searched);
    lines->searched = newline ? (size_t)(newline - buffer->str) : buffer->len;
    return newline;
}

static char *take_line(Lines *lines)
{
    for (char *end; (end = find_newline(lines));) {
        char *line = lines->buffer->str + lines->start;
        lines->start = ++lines->searched;
        lines->number++;
        if (lines->overlong || end - line > LIMIT_LINE) {
            lines->overlong = false;
            lines_reject(lines, "longer than the limit of %d KiB", LIMIT_LINE / 1024);
            continue;
        }
        if (end > line && end[-1] == '\r')
            end--;
        *end = '\0';
        if (g_str_has_prefix(line, BOM))
            line += strlen(BOM);
        lines->length = (size_t)(end - line);
        if (strspn(line, " \t\r") < lines->length)
            return line;
    }
    return NULL;
}

char *lines_next(Lines *lines)
{
    char *line;
    while (!(line = take_line(lines)) && !lines->ended)
        lines_fill(lines);
    return line;
}

json_t *lines_take_object(Lines *lines)
{
    for (const char *line; (line = take_line(lines));) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) value = json_parse_line(line, lines->length, &error);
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
