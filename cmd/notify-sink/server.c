/* Listens on loopback, and hands each connection to its protocol. */
#include "server.h"

#include "base/program.h"
#include "control.h"
#include "http.h"
#include "smtp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int fd, port;
} Listener;

typedef struct {
    Sink *sink;
    Listener smtp, http;
    int control;
} Server;

static bool listen_on(Listener *listener, int64_t port, GError **error)
{
    if (port < 0)
        return true;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    socklen_t length = sizeof address;
    const int on = 1;
    int fd = listener->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(fd, (struct sockaddr *)&address, length) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) != 0)
        return fail(error, EX_UNAVAILABLE, "cannot listen on port %d: %s; port 0 picks a free one",
                    (int)port, g_strerror(errno));
    listener->port = ntohs(address.sin_port);
    return true;
}

static json_t *port_or_null(const Listener *listener)
{
    return listener->port ? json_integer(listener->port) : json_null();
}

/* The file appears whole, and only once all is ready, so that a script can wait for it. */
static bool report_ports(const Server *server, const char *path, GError **error)
{
    if (!path) {
        if (server->smtp.port)
            complain("listening on smtp://127.0.0.1:%d", server->smtp.port);
        if (server->http.port)
            complain("listening on http://127.0.0.1:%d", server->http.port);
        return true;
    }
    g_autoptr(json_t) ports = json_pack("{so so}", "smtp", port_or_null(&server->smtp), "http",
                                        port_or_null(&server->http));
    g_autofree char *text = json_text(ports);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents(path, line, -1, &cause) ||
           fail(error, EX_IOERR, "%s", cause->message);
}

/* The pool takes no NULL, so the descriptor travels in a box. */
static void converse(void *box, void *sink)
{
    g_autofree int *fd = box;
    smtp_serve(sink, *fd);
}

static int accept_ready(const struct pollfd *listener)
{
    if (!listener->revents)
        return -1;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        complain("cannot accept a connection: %s", g_strerror(errno));
        g_usleep(G_USEC_PER_SEC);
    }
    return fd;
}

static bool accept_until_stopped(const Server *server, GThreadPool *pool, GError **error)
{
    struct pollfd watched[] = {
        {.fd = server->smtp.fd, .events = POLLIN},
        {.fd = server->control, .events = POLLIN},
        {.fd = server->sink->stop_fd, .events = POLLIN},
    };
    while (!stop_requested()) {
        if (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) < 0)
            return fail_errno(error, "poll");
        int fd = accept_ready(&watched[0]);
        if (fd >= 0 && !g_thread_pool_push(pool, g_memdup2(&fd, sizeof fd), NULL))
            complain("cannot start a thread, so a connection has to wait");
        fd = accept_ready(&watched[1]);
        if (fd >= 0)
            control_serve(server->sink->faults, fd);
    }
    return true;
}

static bool serve(Server *server, const char *ports_file, GError **error)
{
    HttpServer *http = NULL;
    if (server->http.fd >= 0) {
        http = http_start(server->sink, server->http.fd, error);
        if (!http)
            return false;
        server->http.fd = -1;
    }
    GThreadPool *pool = g_thread_pool_new(converse, server->sink, -1, false, NULL);
    bool ok = report_ports(server, ports_file, error) && accept_until_stopped(server, pool, error);

    faults_clear(server->sink->faults);
    peers_wake(server->sink);
    g_thread_pool_free(pool, false, true);
    g_clear_pointer(&http, http_stop);
    return ok;
}

bool server_run(Sink *sink, const Listening *listening, GError **error)
{
    Server server = {.sink = sink, .smtp.fd = -1, .http.fd = -1, .control = -1};
    bool ok = listen_on(&server.smtp, listening->smtp_port, error) &&
              listen_on(&server.http, listening->http_port, error);
    if (ok && listening->control) {
        server.control = control_listen(listening->control, error);
        ok = server.control >= 0;
    }
    ok = ok && serve(&server, listening->ports_file, error);

    if (listening->control && server.control >= 0) {
        unlink(listening->control);
        close(server.control);
    }
    if (server.smtp.fd >= 0)
        close(server.smtp.fd);
    if (server.http.fd >= 0)
        close(server.http.fd);
    return ok;
}
