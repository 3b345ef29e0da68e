#include "message/attachment.h"

#include "base/limits.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNKNOWN_TYPE "application/octet-stream"
#define OFFICE "application/vnd.openxmlformats-officedocument."
#define TYPE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$&^_.+-"
/* Opening a pipe must not wait for its writer. */
#define READING (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

enum { MOST_NAME = 255, MOST_TYPE = 250 };

static const char *const TYPES[][2] = {
    {".csv", "text/csv"},
    {".doc", "application/msword"},
    {".docx", OFFICE "wordprocessingml.document"},
    {".gif", "image/gif"},
    {".gz", "application/gzip"},
    {".htm", "text/html"},
    {".html", "text/html"},
    {".ics", "text/calendar"},
    {".jpeg", "image/jpeg"},
    {".jpg", "image/jpeg"},
    {".json", "application/json"},
    {".pdf", "application/pdf"},
    {".pkpass", "application/vnd.apple.pkpass"},
    {".png", "image/png"},
    {".pptx", OFFICE "presentationml.presentation"},
    {".svg", "image/svg+xml"},
    {".txt", "text/plain"},
    {".vcf", "text/vcard"},
    {".webp", "image/webp"},
    {".xls", "application/vnd.ms-excel"},
    {".xlsx", OFFICE "spreadsheetml.sheet"},
    {".xml", "application/xml"},
    {".zip", "application/zip"},
};

static void attachment_free(void *pointer)
{
    Attachment *attachment = pointer;
    g_free(attachment->name);
    g_free(attachment->type);
    g_free(attachment->id);
    g_bytes_unref(attachment->content);
    g_free(attachment);
}

GPtrArray *attachments_new(void)
{
    return g_ptr_array_new_with_free_func(attachment_free);
}

static const char *type_by_ending(const char *name)
{
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < G_N_ELEMENTS(TYPES); i++)
        if (g_ascii_strcasecmp(ending, TYPES[i][0]) == 0)
            return TYPES[i][1];
    return UNKNOWN_TYPE;
}

/* As in "text/calendar; method=REQUEST". */
static bool type_valid(const char *type)
{
    const char *slash = type + strspn(type, TYPE_CHARACTERS);
    if (slash == type || *slash != '/' || strlen(type) > MOST_TYPE)
        return false;
    const char *rest = slash + 1 + strspn(slash + 1, TYPE_CHARACTERS);
    return rest > slash + 1 &&
           (!*rest || g_regex_match_simple("^( *; *[\\w-]+=([\\w.+-]+|\"[ !#-\\[\\]-~]*\"))+\\z",
                                           rest, G_REGEX_RAW, 0));
}

static bool has_prefix(const char *text, const char *prefix)
{
    return g_ascii_strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static char *type_for_header(const char *type, GBytes *content)
{
    /* Readers would take these apart, and MIME forbids base64 for them. */
    if (has_prefix(type, "multipart/") || has_prefix(type, "message/"))
        return g_strdup(UNKNOWN_TYPE);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    bool utf8 = has_prefix(type, "text/") && !strcasestr(type, "charset=") && size &&
                g_utf8_validate_len(bytes, size, NULL);
    return g_strconcat(type, utf8 ? "; charset=UTF-8" : "", NULL);
}

Attachment *attachments_add(GPtrArray *attachments, const char *name, const char *type,
                            GBytes *content, GError **error)
{
    g_autofree char *plain = g_strdelimit(g_strstrip(text_printable(name)), "/\\", '_');
    g_autofree char *given = g_strstrip(g_strdup(type ? type : ""));
    size_t size = g_bytes_get_size(content);
    for (guint i = 0; i < attachments->len; i++)
        size += g_bytes_get_size(((Attachment *)attachments->pdata[i])->content);
    if (!*plain || g_utf8_strlen(plain, -1) > MOST_NAME) {
        fail(error, EX_DATAERR, "an attachment's name must have 1 to %d characters", MOST_NAME);
    } else if (*given && !type_valid(given)) {
        fail(error, EX_DATAERR, "an attachment's type must be like application/pdf");
    } else if (size > LIMIT_ATTACHED) {
        fail(error, EX_DATAERR, "the attachments come to more than %d MiB", LIMIT_ATTACHED >> 20);
    } else {
        Attachment *attachment = g_new0(Attachment, 1);
        attachment->type = type_for_header(*given ? given : type_by_ending(plain), content);
        attachment->name = g_steal_pointer(&plain);
        attachment->content = g_bytes_ref(content);
        g_ptr_array_add(attachments, attachment);
        return attachment;
    }
    return NULL;
}

static GBytes *unreadable(const char *what, const char *why, GError **error)
{
    fail(error, EX_NO_ATTACHMENT, "%s: %s", what, why);
    return NULL;
}

static GBytes *read_whole(int fd, const char *what, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return unreadable(what, "not a regular file", error);
    if (status.st_size > LIMIT_ATTACHED) {
        fail(error, EX_DATAERR, "%s: larger than %d MiB", what, LIMIT_ATTACHED >> 20);
        return NULL;
    }
    size_t size = (size_t)status.st_size, have = 0;
    g_autofree char *bytes = g_malloc(size + 1);
    for (ssize_t got = 1; got > 0 && have <= size; have += (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(fd, bytes + have, size + 1 - have))) < 0)
            return unreadable(what, g_strerror(errno), error);
    if (have != size)
        return unreadable(what, "it is still being written", error);
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

/* Closes the descriptor. For -1, errno says what went wrong. */
static GBytes *read_opened(int fd, const char *what, GError **error)
{
    if (fd < 0)
        return unreadable(what, g_strerror(errno), error);
    GBytes *content = read_whole(fd, what, error);
    close(fd);
    return content;
}

GBytes *attachment_read(const char *path, GError **error)
{
    return read_opened(open(path, READING), path, error);
}

/* Follows no link, so one that was put on the way since the path was resolved leads nowhere. */
static int open_beneath(const char *folder, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    int fd = open(folder, O_PATH | O_CLOEXEC | O_DIRECTORY);
    for (char **part = parts; fd >= 0 && *part; part++) {
        int next =
            openat(fd, *part, O_NOFOLLOW | (part[1] ? O_PATH | O_CLOEXEC | O_DIRECTORY : READING));
        int cause = errno;
        close(fd);
        errno = cause;
        fd = next;
    }
    return fd;
}

static GBytes *read_within(const char *folder, const char *path, GError **error)
{
    static const char what[] = "an attachment's file";
    if (!folder)
        return unreadable(what, "it is given by path, and there is no \"attachment_dir\"", error);
    g_autofree char *root = realpath(folder, NULL);
    if (!root)
        return unreadable(folder, g_strerror(errno), error);
    g_autofree char *whole = g_build_filename(*path == '/' ? "/" : root, path, NULL);
    g_autofree char *real = realpath(whole, NULL);
    if (!real)
        return unreadable(what, g_strerror(errno), error);
    g_autofree char *prefix = g_build_filename(root, "/", NULL);
    if (!g_str_has_prefix(real, prefix))
        return unreadable(what, "its path leads out of \"attachment_dir\"", error);
    GBytes *content = read_opened(open_beneath(root, real + strlen(prefix)), what, error);
    if (!content || g_bytes_get_size(content))
        return content;
    g_bytes_unref(content);
    return unreadable(what, "it is still empty", error);
}

/* SQLite names a column in the case that its table declared. NULL for NULL. */
static json_t *cell(const json_t *row, const char *column)
{
    json_t *object = (json_t *)row;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (g_ascii_strcasecmp(json_object_iter_key(at), column) == 0 &&
            json_is_string(json_object_iter_value(at)))
            return json_object_iter_value(at);
    return NULL;
}

static void release_cell(void *value)
{
    json_decref(value);
}

static GBytes *row_content(const json_t *row, const char *folder, GError **error)
{
    json_t *content = cell(row, "content");
    const char *path = json_string_value(cell(row, "path"));
    if (content && (json_string_length(content) || !path))
        return g_bytes_new_with_free_func(json_string_value(content), json_string_length(content),
                                          release_cell, json_incref(content));
    if (path && *path && strlen(path) == json_string_length(cell(row, "path")))
        return read_within(folder, path, error);
    return unreadable("an attachment", "it has a name, and neither content nor a path", error);
}

GPtrArray *attachments_from_rows(const json_t *rows, const char *folder, GError **error)
{
    if (json_array_size(rows) == 0) {
        fail(error, EX_NO_ATTACHMENT, "the attachments query returned no row");
        return NULL;
    }
    if (json_array_size(rows) > LIMIT_ATTACHMENTS) {
        fail(error, EX_DATAERR, "the attachments query returned over %d rows", LIMIT_ATTACHMENTS);
        return NULL;
    }
    g_autoptr(GPtrArray) attachments = attachments_new();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = json_string_value(cell(row, "name"));
        if (!name)
            continue;
        g_autoptr(GBytes) content = row_content(row, folder, error);
        if (!content || !attachments_add(attachments, name, json_string_value(cell(row, "type")),
                                         content, error))
            return NULL;
    }
    return g_steal_pointer(&attachments);
}
