#include "starter.h"

#include "base/json.h"
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The route leads to notify-sink, so that nothing can reach a person until it is changed. */
#define STARTER_CONFIG                                                                             \
    "{\n"                                                                                          \
    "  \"db\": %s,\n"                                                                              \
    "  \"enabled\": true,\n"                                                                       \
    "  \"routes\": {\n"                                                                            \
    "    \"mail\": {\n"                                                                            \
    "      \"provider\": \"smtp\",\n"                                                              \
    "      \"url\": \"smtp://127.0.0.1:2525\",\n"                                                  \
    "      \"from\": \"Orders <noreply@example.com>\"\n"                                           \
    "    }\n"                                                                                      \
    "  },\n"                                                                                       \
    "  \"events\": {\n"                                                                            \
    "    \"order_created\": {\n"                                                                   \
    "      \"fields\": [\"order_no\"],\n"                                                          \
    "      \"send\": [\"mail\"],\n"                                                                \
    "      \"templates\": {\"mail\": \"order_created\"}\n"                                         \
    "    }\n"                                                                                      \
    "  }\n"                                                                                        \
    "}\n"

static const char TEMPLATE[] = "Subject: Order {{order_no}} was created\n"
                               "\n"
                               "We have received your order {{order_no}}.\n";

static bool write_new(const char *path, const char *text, mode_t mode, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno == EEXIST || fail_errno(error, path);
    bool written = (dprintf(fd, "%s", text) > 0 && fsync(fd) == 0) || fail_errno(error, path);
    close(fd);
    if (!written)
        unlink(path);
    return written;
}

bool starter_write(const char *path, const char *db, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *templates = g_build_filename(folder, "templates", NULL);
    g_autofree char *template = g_build_filename(templates, "order_created.txt", NULL);
    if (g_mkdir_with_parents(templates, 0777) != 0)
        return fail_errno(error, templates);

    bool url = db && strstr(db, "://"); /* which may hold a password */
    g_autofree char *location = db && !url ? g_canonicalize_filename(db, NULL) : g_strdup(db);
    g_autoptr(json_t) value = json_text_or_null(location ? location : "notify.db");
    g_autofree char *quoted = json_text(value);
    g_autofree char *text = g_strdup_printf(STARTER_CONFIG, quoted);
    return write_new(template, TEMPLATE, 0666, error) &&
           write_new(path, text, url ? 0600 : 0666, error);
}

/* From the package or the build folder, the shell finds no notify-send, or the desktop's. */
static void explain_path(void)
{
    g_autofree char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return;
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *ours = g_build_filename(folder, "notify-send", NULL);
    g_autofree char *found = g_find_program_in_path("notify-send");
    g_autofree char *real = found ? realpath(found, NULL) : NULL;
    g_autofree char *quoted = g_shell_quote(folder);
    if (g_strcmp0(real, ours) != 0)
        printf("  export PATH=%s:\"$PATH\"\n", quoted);
}

void starter_explain(const char *path, const char *db)
{
    g_autofree char *usual = config_find(g_getenv("NOTIFY_CONFIG"));
    g_autofree char *written = config_find(path);
    printf("Wrote a starter configuration, %s, and a template beside it.\n\n"
           "To send a first mail, to a server on this machine that only keeps it:\n\n",
           path);
    explain_path();
    if (written && g_strcmp0(usual, written) != 0) {
        g_autofree char *quoted = g_shell_quote(written);
        printf("  export NOTIFY_CONFIG=%s\n", quoted);
    }
    printf("  notify-sink --smtp 2525 &\n"
           "  notify-contact set --recipient u1 --email you@example.com\n"
           "  notify-enqueue --event order_created --object order:1 --recipient u1 \\\n"
           "      --data '{\"order_no\":\"PO-1\"}'\n"
           "  notify-claim | notify-send\n\n"
           "Next, point the route at your relay, as notify.json(5) describes, and run\n"
           "notify-admin check --probe.\n");
    if (!db)
        printf("To enqueue within your application's transactions, set \"db\" to its database\n"
               "and run notify-admin init again.\n");
}
