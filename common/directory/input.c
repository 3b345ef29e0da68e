#include "directory/input.h"

#include "base/file.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BLOCK = 16 * 1024, MOST_GROWTH = 16 };

/* Stands for bytes that the encoding does not have. It is never part of UTF-8. */
#define BAD_BYTE '\xff'

struct Input {
    int fd;
    char *name;
    GIConv converter; /* NULL for UTF-8 */
    char *bad_text, *too_long;
    char raw[BLOCK];
    size_t raw_length; /* the start of a character that the last read cut short */
    GString *decoded;
    size_t taken;
    GString *line;
    int64_t number;
    bool after_cr, ended;
    GError *error;
};

Input *input_open(const char *path, const char *encoding, GError **error)
{
    GIConv converter = encoding ? g_iconv_open("UTF-8", encoding) : NULL;
    if ((intptr_t)converter == -1) {
        fail(error, EX_USAGE, "unknown encoding \"%s\"; \"iconv -l\" lists them", encoding);
        return NULL;
    }
    Input *input = g_new0(Input, 1);
    bool standard = g_str_equal(path, "-");
    input->name = g_strdup(standard ? "stdin" : path);
    input->converter = converter;
    input->bad_text = g_strdup_printf("not %s text; save the file as UTF-8, or name its encoding "
                                      "with --encoding (gbk, cp1252, utf-16, ...)",
                                      encoding ? encoding : "UTF-8");
    input->too_long = g_strdup_printf("longer than the limit of %d KiB", LIMIT_LINE / 1024);
    input->decoded = g_string_new(NULL);
    input->line = g_string_new(NULL);
    input->fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd >= 0)
        return input;
    fail_errno(error, path);
    input_close(input);
    return NULL;
}

void input_close(Input *input)
{
    if (input->fd > STDIN_FILENO)
        close(input->fd);
    if (input->converter)
        g_iconv_close(input->converter);
    g_free(input->name);
    g_free(input->bad_text);
    g_free(input->too_long);
    g_string_free(input->decoded, TRUE);
    g_string_free(input->line, TRUE);
    g_clear_error(&input->error);
    g_free(input);
}

static void convert(Input *input)
{
    size_t room = MOST_GROWTH * input->raw_length;
    char *from = input->raw;
    char *to = g_string_set_size(input->decoded, room)->str;
    while (g_iconv(input->converter, &from, &input->raw_length, &to, &room) == (gsize)-1 &&
           (errno == EILSEQ || (errno == EINVAL && input->ended))) {
        *to++ = BAD_BYTE;
        room--;
        from++;
        input->raw_length--;
    }
    memmove(input->raw, from, input->raw_length);
    g_string_truncate(input->decoded, to - input->decoded->str);
}

/* Whether there is a byte to take, after reading more if need be. */
static bool fill(Input *input)
{
    while (input->taken == input->decoded->len && !input->ended) {
        fd_readable(input->fd, -1);
        ssize_t got = TEMP_FAILURE_RETRY(
            read(input->fd, input->raw + input->raw_length, BLOCK - input->raw_length));
        if (got < 0)
            fail_errno(&input->error, input->name);
        got = MAX(got, 0);
        input->ended = got == 0;
        input->taken = 0;
        if (input->converter) {
            input->raw_length += (size_t)got;
            convert(input);
        } else {
            g_string_append_len(g_string_truncate(input->decoded, 0), input->raw, got);
        }
    }
    return input->taken < input->decoded->len;
}

/* Takes bytes up to a line's end, and keeps one more than the limit. False if there were none. */
static bool take_line(Input *input)
{
    g_string_truncate(input->line, 0);
    while (fill(input)) {
        char byte = input->decoded->str[input->taken++];
        bool second_half = byte == '\n' && input->after_cr;
        input->after_cr = byte == '\r';
        if (second_half)
            continue;
        if (byte == '\n' || byte == '\r')
            return true;
        if (input->line->len <= LIMIT_LINE)
            g_string_append_c(input->line, byte);
    }
    return input->line->len > 0 && !input->error;
}

bool input_next(Input *input, InputLine *line)
{
    if (!take_line(input))
        return false;
    size_t bom = g_str_has_prefix(input->line->str, BOM) ? strlen(BOM) : 0;
    *line = (InputLine){input->line->str + bom, input->line->len - bom, ++input->number, NULL};
    if (input->line->len > LIMIT_LINE)
        line->fault = input->too_long;
    else if (!g_utf8_validate_len(line->text, line->length, NULL))
        line->fault = input->bad_text;
    return true;
}

bool input_waiting(Input *input)
{
    size_t left = input->decoded->len - input->taken;
    return left > (size_t)input->after_cr || fd_readable(input->fd, 0);
}

const char *input_name(const Input *input)
{
    return input->name;
}

bool input_finish(const Input *input, GError **error)
{
    return !input->error || fail(error, input->error->code, "%s", input->error->message);
}
