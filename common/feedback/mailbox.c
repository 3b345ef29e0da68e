#include "feedback/mailbox.h"

#include "base/limits.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    MailVisitor *visit;
    void *data;
} Reader;

/* A whole line, or as much of one as fits. Unlike fgets, it counts NULs. */
static size_t read_piece(FILE *file, char *piece, size_t size)
{
    size_t length = 0;
    for (int c = 0; c != '\n' && length < size - 1 && (c = getc_unlocked(file)) != EOF;)
        piece[length++] = (char)c;
    piece[length] = '\0';
    return length;
}

/* An alias does not escape "From " in a body, so a separator needs its sender and its time too. */
static bool is_separator(const char *line)
{
    return g_str_has_prefix(line, "From ") &&
           g_regex_match_simple("^From \\S* +\\w{3},? +\\w+ +\\w+ .*?\\d:\\d\\d", line, G_REGEX_RAW,
                                0);
}

static bool hand_over(const Reader *reader, StoredMail *mail, GString *text, GError **error)
{
    mail->number++;
    mail->text = text->len <= LIMIT_BOUNCE ? text : NULL;
    bool going = reader->visit(mail, reader->data, error);
    g_string_truncate(text, 0);
    return going;
}

static bool read_stream(const Reader *reader, FILE *file, const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    StoredMail mail = {.path = path};
    char piece[1024];
    size_t length = read_piece(file, piece, sizeof piece);
    bool mbox = g_str_has_prefix(piece, "From ");
    bool after_blank = false, at_start = true;
    if (mbox)
        length = read_piece(file, piece, sizeof piece);

    for (; length; length = read_piece(file, piece, sizeof piece)) {
        if (mbox && after_blank && is_separator(piece)) {
            if (!hand_over(reader, &mail, text, error))
                return false;
        } else if (text->len <= LIMIT_BOUNCE) {
            g_string_append_len(text, piece, (gssize)length);
        } else if (!mbox) {
            break;
        }
        after_blank = at_start && piece[strspn(piece, "\r")] == '\n';
        at_start = piece[length - 1] == '\n';
    }
    if (ferror(file))
        return fail_errno(error, path);
    return text->len == 0 || hand_over(reader, &mail, text, error);
}

static bool read_file(const Reader *reader, const char *path, bool may_vanish, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return (may_vanish && errno == ENOENT) || fail_errno(error, path);
    bool done = read_stream(reader, file, path, error);
    (void)fclose(file);
    return done;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool read_folder(const Reader *reader, const char *folder, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &cause);
    if (!dir)
        return fail(error, EX_IOERR, "%s", cause->message);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name = g_dir_read_name(dir); name; name = g_dir_read_name(dir)) {
        if (*name != '.')
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, compare_paths);
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !read_file(reader, path, true, error))
            return false;
    }
    return true;
}

bool mailbox_read(const char *path, MailVisitor *visit, void *data, GError **error)
{
    Reader reader = {visit, data};
    if (strcmp(path, "-") == 0)
        return read_stream(&reader, stdin, path, error);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return read_file(&reader, path, false, error);

    /* A mail program moves mails from new to cur, so this order misses none. */
    g_autofree char *unseen = g_build_filename(path, "new", NULL);
    g_autofree char *seen = g_build_filename(path, "cur", NULL);
    bool has_unseen = g_file_test(unseen, G_FILE_TEST_IS_DIR);
    bool has_seen = g_file_test(seen, G_FILE_TEST_IS_DIR);
    if (!has_unseen && !has_seen)
        return read_folder(&reader, path, error);
    return (!has_unseen || read_folder(&reader, unseen, error)) &&
           (!has_seen || read_folder(&reader, seen, error));
}
