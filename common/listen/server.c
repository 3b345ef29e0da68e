/* HTTP, with a thread and one request for each connection. This thread only watches the time. */
#include "listen/server.h"

#include "base/limits.h"
#include "listen/handlers.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>

enum { MOST_CONNECTIONS = 256, LONGEST_HEAD = 32 * 1024, SILENT_SECONDS = 10 };

/* For a whole request to arrive, however steadily it drips. */
#define ARRIVAL (30 * SECOND)

typedef struct {
    int fd;
    Millis deadline;
    Request *request;
    unsigned refusal; /* the status, once the body is no longer kept */
} Connection;

typedef struct {
    Clerk *clerk;
    GMutex lock;
    GHashTable *arriving; /* the set of connections whose request is not yet whole */
} Server;

static void set_arriving(Server *server, Connection *connection, bool arriving)
{
    g_mutex_lock(&server->lock);
    if (arriving)
        g_hash_table_add(server->arriving, connection);
    else
        g_hash_table_remove(server->arriving, connection);
    g_mutex_unlock(&server->lock);
}

/* A descriptor is closed only after its connection has left the set. */
static void cut_off_the_slow(Server *server)
{
    GHashTableIter each;
    void *key;
    g_mutex_lock(&server->lock);
    g_hash_table_iter_init(&each, server->arriving);
    while (g_hash_table_iter_next(&each, &key, NULL)) {
        const Connection *connection = key;
        if (clock_steady() > connection->deadline)
            shutdown(connection->fd, SHUT_RDWR);
    }
    g_mutex_unlock(&server->lock);
}

static void on_connection(void *server, struct MHD_Connection *link, void **state,
                          enum MHD_ConnectionNotificationCode change)
{
    Connection *connection = *state;
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        connection = *state = g_new0(Connection, 1);
        connection->fd =
            MHD_get_connection_info(link, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        connection->deadline = clock_steady() + ARRIVAL;
        set_arriving(server, connection, true);
        return;
    }
    set_arriving(server, connection, false);
    g_clear_pointer(&connection->request, request_unref);
    g_free(connection);
}

/* Only here is the target seen as it came, which is how Twilio signs it. */
static void *on_target(void *server G_GNUC_UNUSED, const char *target, struct MHD_Connection *link)
{
    Connection *connection =
        MHD_get_connection_info(link, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    g_clear_pointer(&connection->request, request_unref);
    connection->request = request_new(target ? target : "");
    return connection;
}

static void on_end(void *server G_GNUC_UNUSED, struct MHD_Connection *link G_GNUC_UNUSED,
                   void **state, enum MHD_RequestTerminationCode how G_GNUC_UNUSED)
{
    Connection *connection = *state;
    if (connection)
        g_clear_pointer(&connection->request, request_unref);
}

static enum MHD_Result add_header(void *request, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                  const char *name, const char *value)
{
    request_add_header(request, name, value);
    return MHD_YES;
}

static void read_head(Request *request, struct MHD_Connection *link, const char *method,
                      const char *path)
{
    request->method = g_strdup(method);
    request->path = g_strdup(path);
    MHD_get_connection_values(link, MHD_HEADER_KIND, add_header, request);
    char *password = NULL;
    MHD_free(MHD_basic_auth_get_username_password(link, &password));
    request->password = g_strdup(password);
    MHD_free(password);
}

static bool promises_too_much(struct MHD_Connection *link)
{
    const char *length = MHD_lookup_connection_value(link, MHD_HEADER_KIND, "Content-Length");
    return length && g_ascii_strtoull(length, NULL, 10) > LIMIT_PUSH;
}

static enum MHD_Result respond(struct MHD_Connection *link, const Request *request, Answer answer)
{
    g_autofree char *body = answer.body ? answer.body : g_strdup("");
    const char *methods =
        g_str_has_prefix(request->path, "/callback/") ? "POST" : "GET, HEAD, POST";
    const Pair headers[] = {
        {"Content-Type", answer.type},
        {"Connection", "close"},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; "
                                    "form-action 'self'; frame-ancestors 'none'"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Robots-Tag", "noindex"},
        /* SNS sends its password only when challenged. */
        {"WWW-Authenticate", answer.status == 401 ? "Basic realm=\"notify\"" : NULL},
        {"Allow", answer.status == 405 ? methods : NULL},
        {"Retry-After", answer.status == 503 ? "30" : NULL},
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool ok = true;
    for (size_t i = 0; ok && i < G_N_ELEMENTS(headers); i++)
        ok = !headers[i].value ||
             MHD_add_response_header(response, headers[i].name, headers[i].value);
    ok = ok && MHD_queue_response(link, answer.status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

static Answer refuse_body(unsigned status)
{
    complain_seldom("a request was refused: %s",
                    status == 413 ? "its body is over 8 MiB" : "too many large ones came at once");
    return answer_text(status, status == 413 ? "Too large." : "Try again later.");
}

static const char *after(const char *path, const char *prefix)
{
    return g_str_has_prefix(path, prefix) ? path + strlen(prefix) : NULL;
}

static Answer dispatch(Clerk *clerk, Request *request)
{
    const char *route = after(request->path, "/callback/");
    const char *leaving = after(request->path, "/unsubscribe/");
    const char *confirming = after(request->path, "/confirm/");
    if (route)
        return callback_serve(clerk, request, route);
    if (leaving)
        return page_serve(clerk, request, TOKEN_UNSUBSCRIBE, leaving);
    if (confirming)
        return page_serve(clerk, request, TOKEN_CONFIRM, confirming);
    return answer_text(404, "Not found.");
}

/* Called after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *link, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED,
                                  const char *piece, size_t *piece_size, void **state)
{
    Server *server = data;
    Connection *connection = *state;
    Request *request = connection->request;
    if (!request->method) {
        read_head(request, link, method, path);
        return promises_too_much(link) ? respond(link, request, refuse_body(413)) : MHD_YES;
    }
    if (*piece_size) {
        if (!connection->refusal)
            connection->refusal = request_append(request, piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    set_arriving(server, connection, false);
    Answer answer =
        connection->refusal ? refuse_body(connection->refusal) : dispatch(server->clerk, request);
    /* The wait for the ledger was not the client's silence. Setting a timeout anew restarts it. */
    MHD_set_connection_option(link, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(link, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)SILENT_SECONDS);
    return respond(link, request, answer);
}

int server_socket(const char *address, GError **error)
{
    g_autofree char *url = g_strconcat("http://", address, NULL);
    g_autofree char *host = NULL;
    int port = -1;
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, *found = NULL;
    bool read = !strpbrk(address, "/?#@") &&
                g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) && port >= 0;
    g_autofree char *service = g_strdup_printf("%d", port);
    if (!read || getaddrinfo(host, service, &hints, &found) != 0) {
        fail(error, EX_USAGE, "--listen: \"%s\" is not an address such as 127.0.0.1:8026", address);
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        fail(error, EX_UNAVAILABLE, "cannot listen on %s: %s", address, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

static bool announce(int listener, GError **error)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(listener, (struct sockaddr *)&address, &length) != 0 ||
        getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return fail_errno(error, "the listening socket");
    bool six = address.ss_family == AF_INET6;
    complain("listening on http://%s%s%s:%s", six ? "[" : "", host, six ? "]" : "", port);
    return true;
}

static bool watch(Server *server, int stop_fd, GError **error)
{
    while (!stop_requested()) {
        if (poll(&(struct pollfd){.fd = stop_fd, .events = POLLIN}, 1, (int)SECOND) < 0 &&
            errno != EINTR)
            return fail_errno(error, "poll");
        cut_off_the_slow(server);
    }
    return true;
}

bool server_run(int listener, Intake *intake, GError **error)
{
    int stop_fd = stop_signals_catch(error);
    if (stop_fd < 0)
        return false;
    Server server = {.clerk = clerk_start(intake), .arriving = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&server.lock);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, &server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, &server, MHD_OPTION_URI_LOG_CALLBACK, on_target, &server,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, &server, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SILENT_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LONGEST_HEAD, MHD_OPTION_END);
    bool ok = daemon ? announce(listener, error) && watch(&server, stop_fd, error)
                     : fail(error, EX_UNAVAILABLE, "cannot start the HTTP server");
    g_clear_pointer(&daemon, MHD_stop_daemon);
    clerk_stop(server.clerk);
    g_hash_table_unref(server.arriving);
    g_mutex_clear(&server.lock);
    return ok;
}
