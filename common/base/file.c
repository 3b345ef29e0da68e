#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

bool fd_is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool fd_readable(int fd, int timeout)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watch, 1, timeout)) != 0;
}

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
    return content ? file_text(content, path, error) : NULL;
}

char *file_text(const GString *content, const char *path, GError **error)
{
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

bool file_sync_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool synced = fsync(fd) == 0;
    close(fd);
    return synced;
}

bool file_replace(const char *from, const char *to)
{
    return rename(from, to) == 0 && file_sync_folder(to);
}
