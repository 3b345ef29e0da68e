/* A client's connection, and the faults that are done to the connection itself. */
#include "sink.h"

#include <poll.h>
#include <sys/socket.h>

static GMutex lock;   /* guards what follows */
static GArray *peers; /* of struct pollfd: those that are connected */
static int64_t connections;

Peer *peer_new(int fd, const char *protocol)
{
    Peer *peer = g_new(Peer, 1);
    *peer = (Peer){.fd = fd, .protocol = protocol, .output = g_string_new(NULL)};
    struct pollfd watch = {.fd = fd, .events = POLLRDHUP};

    g_mutex_lock(&lock);
    if (!peers)
        peers = g_array_new(false, false, sizeof watch);
    peer->number = ++connections;
    /* A client that has hung up does not count, even if its thread has yet to notice. */
    int gone = poll((struct pollfd *)peers->data, peers->len, 0);
    g_array_append_val(peers, watch);
    json_int_t open = (json_int_t)peers->len - MAX(gone, 0);
    g_mutex_unlock(&lock);

    peer_trace(peer, "connect", json_pack("{sI}", "open", open));
    return peer;
}

void peer_free(Peer *peer)
{
    g_mutex_lock(&lock);
    for (unsigned i = 0; i < peers->len; i++)
        if (g_array_index(peers, struct pollfd, i).fd == peer->fd)
            g_array_remove_index_fast(peers, i);
    g_mutex_unlock(&lock);

    peer_trace(peer, "disconnect", json_object());
    g_string_free(peer->output, true);
    g_free(peer);
}

/* With no events it only sleeps. Ends the connection if the sink is stopping. */
static bool await(Peer *peer, short events, Millis timeout)
{
    struct pollfd watched[] = {
        {.fd = events ? peer->fd : -1, .events = events},
        {.fd = sink.stop_fd, .events = POLLIN},
    };
    if (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), (int)timeout)) < 0 ||
        watched[1].revents)
        peer->ended = true;
    return !peer->ended && watched[0].revents;
}

static void flush(Peer *peer)
{
    while (peer->output->len && !peer->ended) {
        ssize_t sent = send(peer->fd, peer->output->str, peer->output->len, MSG_DONTWAIT);
        if (sent >= 0)
            g_string_erase(peer->output, 0, sent);
        else if (errno == EAGAIN)
            await(peer, POLLOUT, -1);
        else
            peer->ended = true;
    }
}

size_t peer_read(Peer *peer, char *buffer, size_t size)
{
    flush(peer);
    ssize_t got = peer->ended || stop_requested() ? 0 : recv(peer->fd, buffer, size, 0);
    peer->ended = got <= 0;
    return MAX(got, 0);
}

void peers_wake(void)
{
    LOCK_UNTIL_RETURN(&lock);
    for (unsigned i = 0; peers && i < peers->len; i++)
        shutdown(g_array_index(peers, struct pollfd, i).fd, SHUT_RD);
}

static void discard_input(Peer *peer, Millis timeout)
{
    char buffer[4096];
    while (!peer->ended && await(peer, POLLIN, timeout) &&
           recv(peer->fd, buffer, sizeof buffer, MSG_DONTWAIT) > 0)
        continue;
    peer->ended = true;
}

void peer_close(Peer *peer)
{
    flush(peer);
    if (!peer->ended && shutdown(peer->fd, SHUT_WR) == 0)
        discard_input(peer, SECOND);
    peer->ended = true;
}

/* Connecting a TCP socket to no address aborts its connection, and leaves the descriptor open. */
static void reset(Peer *peer)
{
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (connect(peer->fd, &nowhere, sizeof nowhere) != 0)
        complain("cannot reset a connection: %s", g_strerror(errno));
    peer->ended = true;
}

/* A reply that is well formed so far, and never ends. */
static void drip(Peer *peer, Millis pause)
{
    bool smtp = peer->target.service == &smtp_service;
    const char *next = smtp ? "" : "HTTP/1.1 503 Slowly\r\n";
    while (!peer->ended) {
        if (!*next)
            next = smtp ? "451-slowly\r\n" : "X-Drip: slowly\r\n";
        g_string_append_c(peer->output, *next++);
        flush(peer);
        await(peer, 0, pause);
    }
}

/* Returns false if the fault is not one that is done to the connection itself. */
static bool apply_fault(Peer *peer, const Fault *fault)
{
    switch (fault->action) {
    case ACTION_DELAY:
        await(peer, 0, fault->pause);
        return true;
    case ACTION_HOLD:
        fault_await_clearing(fault);
        peer->ended = stop_requested();
        return true;
    case ACTION_CLOSE:
    case ACTION_LOSE:
        peer_close(peer);
        return true;
    case ACTION_RESET:
        reset(peer);
        return true;
    case ACTION_HANG:
        discard_input(peer, -1);
        return true;
    case ACTION_DRIP:
        drip(peer, fault->pause);
        return true;
    default:
        return false;
    }
}

const Fault *peer_strike(Peer *peer, Stage stage)
{
    const Fault *fault = NULL;
    while (!peer->ended && (fault = fault_next(fault, &peer->target, stage))) {
        flush(peer);
        peer_trace(peer, "fault",
                   json_pack("{ss ss so}", "action", action_names[fault->action], "at",
                             stage_names[stage], "recipient",
                             json_text_or_null(peer->target.recipient)));
        if (!apply_fault(peer, fault))
            return fault;
    }
    return NULL;
}

void peer_log_copy(Peer *peer, const char *message_id, json_t *details)
{
    const Target *target = &peer->target;
    json_t *copy =
        json_pack("{so sI ss ss so so sI}", "message_id", json_text_or_null(message_id), "time",
                  (json_int_t)clock_wall(), "channel", target->service->channel, "provider",
                  target->service->name, "account", json_text_or_null(target->account), "recipient",
                  json_text_or_null(target->recipient), "connection", (json_int_t)peer->number);
    json_object_update_new(copy, details);
    journal_write(&sink.log, copy);
}

void peer_trace(Peer *peer, const char *event, json_t *details)
{
    if (sink.trace.fd < 0) {
        json_decref(details);
        return;
    }
    json_t *line = json_pack("{ss sI ss sI}", "event", event, "time", (json_int_t)clock_wall(),
                             "protocol", peer->protocol, "connection", (json_int_t)peer->number);
    json_object_update_new(line, details);
    journal_write(&sink.trace, line);
}

void peer_trace_login(Peer *peer, const char *account, bool ok)
{
    peer_trace(peer, "login",
               json_pack("{so sb}", "account", json_text_or_null(account), "ok", ok));
}
