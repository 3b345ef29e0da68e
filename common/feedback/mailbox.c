/* Reads mails from a file, an mbox, a Maildir or a folder of files, and leaves them there. */
#include "base/limits.h"
#include "base/text.h"
#include "feedback/bounce.h"
#include "feedback/intake.h"

#include <errno.h>
#include <stdio.h>

typedef struct {
    Intake *intake;
    bool refused; /* some mail was too long */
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

/* Takes the file's mail of this number, counted from 1. */
static bool take_mail(Reader *reader, const char *path, int64_t number, GString *text,
                      GError **error)
{
    const Context *context = reader->intake->context;
    g_autofree char *place =
        number == 1 ? g_strdup(path) : g_strdup_printf("%s#%" PRId64, path, number);
    if (text->len > LIMIT_BOUNCE) {
        complain("%s: the mail is longer than the limit of %d MiB; cut off what it returns", place,
                 LIMIT_BOUNCE >> 20);
        reader->refused = true;
        return true;
    }
    Evidence evidence = bounce_read(text->str, text->len, context ? context->key : NULL);
    return intake_add(reader->intake, &evidence, place, error);
}

static bool read_stream(Reader *reader, FILE *file, const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t number = 1;
    char piece[1024];
    size_t length = read_piece(file, piece, sizeof piece);
    bool mbox = g_str_has_prefix(piece, "From ");
    bool after_blank = false, at_start = true;
    if (mbox)
        length = read_piece(file, piece, sizeof piece);

    for (; length; length = read_piece(file, piece, sizeof piece)) {
        if (mbox && after_blank && is_separator(piece)) {
            if (!take_mail(reader, path, number++, text, error))
                return false;
            g_string_truncate(text, 0);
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
    return text->len == 0 || take_mail(reader, path, number, text, error);
}

static bool read_file(Reader *reader, const char *path, bool may_vanish, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return (may_vanish && errno == ENOENT) || fail_errno(error, path);
    bool done = read_stream(reader, file, path, error);
    (void)fclose(file);
    return done;
}

static bool read_folder(Reader *reader, const char *folder, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &cause);
    if (!dir)
        return fail(error, EX_IOERR, "%s", cause->message);
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name; (name = g_dir_read_name(dir));)
        if (*name != '.')
            g_hash_table_add(paths, g_build_filename(folder, name, NULL));
    g_autofree const char **sorted = table_names(paths);
    for (const char **path = sorted; *path; path++)
        if (g_file_test(*path, G_FILE_TEST_IS_REGULAR) && !read_file(reader, *path, true, error))
            return false;
    return true;
}

static bool read_path(Reader *reader, const char *path, GError **error)
{
    if (strcmp(path, "-") == 0)
        return read_stream(reader, stdin, path, error);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return read_file(reader, path, false, error);

    /* A mail program moves mails from new to cur, so this order misses none. */
    g_autofree char *unseen = g_build_filename(path, "new", NULL);
    g_autofree char *seen = g_build_filename(path, "cur", NULL);
    bool has_unseen = g_file_test(unseen, G_FILE_TEST_IS_DIR);
    bool has_seen = g_file_test(seen, G_FILE_TEST_IS_DIR);
    if (!has_unseen && !has_seen)
        return read_folder(reader, path, error);
    return (!has_unseen || read_folder(reader, unseen, error)) &&
           (!has_seen || read_folder(reader, seen, error));
}

bool intake_read_mail(Intake *intake, const char *path, GError **error)
{
    Reader reader = {.intake = intake};
    return read_path(&reader, path, error) && (!reader.refused || fail_quietly(error, EX_DATAERR));
}
