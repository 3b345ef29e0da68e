/* A request is one packet of shell-quoted words. The answer is "ok" or what is wrong. */
#include "sink.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { LONGEST_PACKET = 128 * 1024 };

static int open_socket(const char *path, struct sockaddr_un *address, GError **error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (g_strlcpy(address->sun_path, path, sizeof address->sun_path) >= sizeof address->sun_path) {
        fail(error, EX_USAGE, "%s: too long for a socket; give a relative path", path);
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        fail_errno(error, path);
    return fd;
}

static int connect_to(const char *path, GError **error)
{
    struct sockaddr_un address;
    int fd = open_socket(path, &address, error);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    fail(error, EX_UNAVAILABLE, "%s: no sink answers (%s); start one with this --control", path,
         g_strerror(errno));
    close(fd);
    return -1;
}

static bool abandoned(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    int fd = connect_to(path, NULL);
    if (fd >= 0)
        close(fd);
    return fd < 0;
}

int control_listen(const char *path, GError **error)
{
    struct sockaddr_un address;
    int fd = open_socket(path, &address, error);
    if (fd < 0)
        return -1;
    if ((abandoned(path) && unlink(path) != 0) ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
        fail_errno(error, path);
        close(fd);
        return -1;
    }
    return fd;
}

static char *receive_packet(int fd)
{
    const struct timeval timeout = {.tv_sec = 30};
    char packet[LONGEST_PACKET + 1] = "";
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        recv(fd, packet, LONGEST_PACKET, 0) <= 0)
        return NULL;
    return g_strdup(packet);
}

static bool run_request(const char *request, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(request, NULL, &words, error))
        return false;
    if (g_str_equal(words[0], "fault"))
        return fault_add(words + 1, error);
    faults_clear(g_str_equal(words[0], "release"));
    return true;
}

void control_serve(int fd)
{
    g_autofree char *request = receive_packet(fd);
    if (request) {
        g_autoptr(GError) error = NULL;
        const char *answer = run_request(request, &error) ? "ok" : error->message;
        if (send(fd, answer, strlen(answer), 0) < 0)
            complain("cannot answer on the control socket: %s", g_strerror(errno));
    }
    close(fd);
}

bool control_request(const char *path, const char *verb, char *const *words, GError **error)
{
    g_autoptr(GString) request = g_string_new(verb);
    for (; *words; words++) {
        g_autofree char *quoted = g_shell_quote(*words);
        g_string_append_printf(request, " %s", quoted);
    }
    if (request->len > LONGEST_PACKET)
        return fail(error, EX_USAGE, "a fault has at most %d bytes", LONGEST_PACKET);

    int fd = connect_to(path, error);
    if (fd < 0)
        return false;
    g_autofree char *answer =
        send(fd, request->str, request->len, 0) > 0 ? receive_packet(fd) : NULL;
    close(fd);
    if (!answer)
        return fail(error, EX_UNAVAILABLE, "%s: the sink did not answer", path);
    return g_str_equal(answer, "ok") || fail(error, EX_USAGE, "%s", answer);
}
