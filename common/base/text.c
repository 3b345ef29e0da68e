#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

GString *fd_read(int fd, const char *name, size_t limit, GError **error)
{
    g_autoptr(GString) content = g_string_new(NULL);
    char block[16384];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) != 0;) {
        if (got < 0) {
            fail_errno(error, name);
            return NULL;
        }
        if (content->len + (size_t)got > limit) {
            fail(error, EX_DATAERR, "%s: larger than the limit of %zu KiB", name, limit / 1024);
            return NULL;
        }
        g_string_append_len(content, block, got);
    }
    return g_steal_pointer(&content);
}

GString *file_read(const char *path, size_t limit, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail_errno(error, path);
        return NULL;
    }
    GString *content = fd_read(fd, path, limit, error);
    close(fd);
    return content;
}

char *text_file_read(const char *path, size_t limit, GError **error)
{
    g_autoptr(GString) content = file_read(path, limit, error);
    if (!content)
        return NULL;
    const char *bad;
    if (!g_utf8_validate_len(content->str, content->len, &bad)) {
        size_t line = 1;
        for (const char *at = content->str; at < bad; at++)
            line += *at == '\n';
        fail(error, EX_DATAERR, "%s: line %zu: not UTF-8 text; save the file as UTF-8", path, line);
        return NULL;
    }
    const char *start = content->str + (g_str_has_prefix(content->str, BOM) ? strlen(BOM) : 0);
    g_auto(GStrv) lines = g_strsplit(start, "\r\n", -1);
    return g_strjoinv("\n", lines);
}

static bool disturbs_display(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    char *copy = g_utf8_make_valid(text, -1);
    char *out = copy;
    for (const char *at = copy, *next; *at; at = next) {
        next = g_utf8_next_char(at);
        if (disturbs_display(g_utf8_get_char(at)))
            *out++ = ' ';
        else
            while (at < next)
                *out++ = *at++;
    }
    *out = '\0';
    return copy;
}

void text_copy(char *target, size_t size, const char *text)
{
    if (g_strlcpy(target, text ? text : "", size) < size)
        return;
    const char *end;
    g_utf8_validate(target, -1, &end);
    target[end - target] = '\0';
}

int word_index(const char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(words[i], word) == 0)
            return (int)i;
    return -1;
}

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    g_autofree size_t *row = g_new(size_t, width + 1);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < width; j++) {
            size_t change = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(change, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[width];
}

const char *word_nearest(const char *const *words, const char *typo)
{
    const char *nearest = NULL;
    size_t least = MAX(2, strlen(typo) / 3) + 1;
    for (; *words; words++) {
        size_t distance = edit_distance(typo, *words);
        if (distance < least) {
            least = distance;
            nearest = *words;
        }
    }
    return nearest;
}
