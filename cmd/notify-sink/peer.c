#include "peer.h"

#include "base/program.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static const char *const channels[] = {
    [PROVIDER_SMTP] = "mail",
    [PROVIDER_ALIYUN] = "sms",
    [PROVIDER_TWILIO] = "sms",
    [PROVIDER_WEBHOOK] = "webhook",
};

/* A client that has hung up does not count, even if its thread has yet to notice. */
static int64_t count_open(GArray *open)
{
    int gone = poll((struct pollfd *)open->data, open->len, 0);
    return (int64_t)open->len - MAX(gone, 0);
}

Peer *peer_new(Sink *sink, int fd, const char *protocol)
{
    Peer *peer = g_new(Peer, 1);
    *peer = (Peer){.sink = sink, .fd = fd, .protocol = protocol, .output = g_string_new(NULL)};
    struct pollfd watch = {.fd = fd, .events = POLLRDHUP};

    g_mutex_lock(&sink->lock);
    peer->number = ++sink->connections;
    json_int_t open = count_open(sink->open) + 1;
    g_array_append_val(sink->open, watch);
    g_mutex_unlock(&sink->lock);

    peer_trace(peer, "connect", json_pack("{sI}", "open", open));
    return peer;
}

void peer_free(Peer *peer)
{
    Sink *sink = peer->sink;
    g_mutex_lock(&sink->lock);
    for (unsigned i = 0; i < sink->open->len; i++) {
        if (g_array_index(sink->open, struct pollfd, i).fd == peer->fd) {
            g_array_remove_index_fast(sink->open, i);
            break;
        }
    }
    g_mutex_unlock(&sink->lock);

    peer_trace(peer, "disconnect", json_object());
    g_string_free(peer->output, true);
    g_free(peer);
}

/* With no events it only sleeps. Ends the connection if the sink is stopping. */
static bool await(Peer *peer, short events, Millis timeout)
{
    struct pollfd watched[] = {
        {.fd = events ? peer->fd : -1, .events = events},
        {.fd = peer->sink->stop_fd, .events = POLLIN},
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

void peers_wake(Sink *sink)
{
    g_mutex_lock(&sink->lock);
    for (unsigned i = 0; i < sink->open->len; i++)
        shutdown(g_array_index(sink->open, struct pollfd, i).fd, SHUT_RD);
    g_mutex_unlock(&sink->lock);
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
    bool smtp = peer->target.provider == PROVIDER_SMTP;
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
static bool inflict(Peer *peer, const Fault *fault)
{
    switch (fault->action) {
    case ACTION_DELAY:
        await(peer, 0, fault->pause);
        return true;
    case ACTION_HOLD:
        faults_await_release(peer->sink->faults, fault);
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

const Fault *peer_strike(Peer *peer, Moment moment)
{
    unsigned position = 0;
    while (!peer->ended) {
        const Fault *fault = faults_next(peer->sink->faults, &peer->target, moment, &position);
        if (!fault)
            break;
        flush(peer);
        peer_trace(peer, "fault",
                   json_pack("{ss ss so}", "action", action_name(fault->action), "at",
                             moment_name(moment), "recipient",
                             json_text_or_null(peer->target.recipient)));
        if (!inflict(peer, fault))
            return fault;
    }
    return NULL;
}

void peer_log_copy(Peer *peer, const char *message_id, json_t *details)
{
    const Target *target = &peer->target;
    json_t *copy = json_pack(
        "{so sI ss ss so so sI}", "message_id", json_text_or_null(message_id), "time",
        (json_int_t)clock_wall(), "channel", channels[target->provider],
        "provider", target->provider, "account", json_text_or_null(target->account), "recipient",
        json_text_or_null(target->recipient), "connection", (json_int_t)peer->number);
    json_object_update_new(copy, details);
    sink_write(peer->sink, &peer->sink->log, copy);
}

void peer_trace(Peer *peer, const char *event, json_t *details)
{
    if (peer->sink->trace.fd < 0) {
        json_decref(details);
        return;
    }
    json_t *line = json_pack("{ss sI ss sI}", "event", event, "time", (json_int_t)clock_wall(),
                             "protocol", peer->protocol, "connection", (json_int_t)peer->number);
    json_object_update_new(line, details);
    sink_write(peer->sink, &peer->sink->trace, line);
}

void peer_trace_login(Peer *peer, const char *account, bool ok)
{
    peer_trace(peer, "login",
               json_pack("{so sb}", "account", json_text_or_null(account), "ok", ok));
}
