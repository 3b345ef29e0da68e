#include "net/transport.h"

#include "base/limits.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { EXIT_WAIT_SECONDS = 2 };

/* Of pthread_t: the threads of abandoned transfers. */
static GArray *stragglers;

/* Orders a thread's last look at its transport against the owner's leaving it. */
static GMutex parting;

static void reap_stragglers(void)
{
    for (guint i = stragglers->len; i-- > 0;)
        if (pthread_tryjoin_np(g_array_index(stragglers, pthread_t, i), NULL) == 0)
            g_array_remove_index_fast(stragglers, i);
}

/* Runs before the TLS library's own exit handler. Only a name lookup can outlast the wait. */
static void await_stragglers(void)
{
    struct timespec until = {.tv_sec = clock_wall() / SECOND + EXIT_WAIT_SECONDS};
    for (guint i = 0; i < stragglers->len; i++)
        pthread_timedjoin_np(g_array_index(stragglers, pthread_t, i), NULL, &until);
}

static void start_library(void)
{
    if (stragglers)
        return;
    stragglers = g_array_new(false, false, sizeof(pthread_t));
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || atexit(await_stragglers) != 0)
        g_error("libcurl cannot start");
}

static size_t collect(GString *text, const char *bytes, size_t length, size_t limit)
{
    if (text->len + length > limit)
        return 0;
    g_string_append_len(text, bytes, (gssize)length);
    return length;
}

static size_t on_head(char *bytes, size_t size, size_t count, void *transport)
{
    return collect(((Transport *)transport)->head, bytes, size * count, LIMIT_SMTP_REPLY);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *transport)
{
    return collect(((Transport *)transport)->body, bytes, size * count, LIMIT_HTTP_REPLY);
}

/* libcurl sends a request again when a reused connection dies, though the server may have it. */
static int on_request(void *data, char *peer G_GNUC_UNUSED, char *local G_GNUC_UNUSED,
                      int peer_port G_GNUC_UNUSED, int local_port G_GNUC_UNUSED)
{
    Transport *transport = data;
    if (transport->requested)
        return CURL_PREREQFUNC_ABORT;
    transport->requested = true;
    transport->deadline = clock_steady() + transport->timeout;
    return CURL_PREREQFUNC_OK;
}

Transport *transport_new(const Route *route)
{
    start_library();
    Transport *transport = g_new(Transport, 1);
    *transport = (Transport){
        .curl = curl_easy_init(),
        .multi = curl_multi_init(),
        .head = g_string_new(NULL),
        .body = g_string_new(NULL),
        .timeout = route->timeout,
        .done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    CURL *curl = transport->curl;
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, 1L);
    curl_easy_setopt(curl, CURLOPT_URL, route->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)MIN(route->timeout, DAY));
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* Empty, these two overrule the environment. */
    curl_easy_setopt(curl, CURLOPT_PROXY, route->proxy ? route->proxy : "");
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (route->ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, route->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, route->ca_file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transport->problem);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_head);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transport);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transport);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transport);
    return transport;
}

static void destroy(Transport *transport)
{
    curl_multi_remove_handle(transport->multi, transport->curl);
    curl_easy_cleanup(transport->curl);
    curl_multi_cleanup(transport->multi);
    curl_slist_free_all(transport->headers);
    g_string_free(transport->head, true);
    g_string_free(transport->body, true);
    if (transport->done >= 0)
        close(transport->done);
    g_free(transport);
}

void transport_free(Transport *transport)
{
    if (!transport)
        return;
    g_mutex_lock(&parting);
    bool running = transport->state == TRANSPORT_RUNNING;
    if (running) {
        transport->state = TRANSPORT_ABANDONED;
        curl_multi_wakeup(transport->multi);
        g_array_append_val(stragglers, transport->thread);
    }
    g_mutex_unlock(&parting);
    reap_stragglers();
    if (running)
        return;
    if (transport->joinable)
        pthread_join(transport->thread, NULL);
    destroy(transport);
}

static CURLcode drive(Transport *transport)
{
    CURLM *multi = transport->multi;
    /* A finished handle stays added until now, so that its socket can still be used. */
    curl_multi_remove_handle(multi, transport->curl);
    if (curl_multi_add_handle(multi, transport->curl) != CURLM_OK)
        return CURLE_FAILED_INIT;
    for (int count; transport->state != TRANSPORT_ABANDONED;) {
        if (curl_multi_perform(multi, &count) != CURLM_OK)
            break;
        const CURLMsg *report = curl_multi_info_read(multi, &count);
        if (report)
            return report->data.result;
        Millis left = transport->deadline - clock_steady();
        if (left <= 0)
            return CURLE_OPERATION_TIMEDOUT;
        if (curl_multi_poll(multi, NULL, 0, (int)MIN(left, SECOND), NULL) != CURLM_OK)
            break;
    }
    return CURLE_FAILED_INIT;
}

/* Our own words, where libcurl's would tell an operator nothing. */
static const char *problem_with(const Transport *transport)
{
    long tunnel = 0;
    curl_easy_getinfo(transport->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    if (tunnel >= 300)
        return tunnel == 407 ? "the proxy wants another login (407); check \"proxy\"" : NULL;
    switch (transport->result) {
    case CURLE_OPERATION_TIMEDOUT:
        return "no answer within the timeout";
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_GOT_NOTHING:
        return "the connection closed without an answer";
    case CURLE_RECV_ERROR:
        return strstr(transport->problem, "alert") ? NULL : "the connection broke before an answer";
    case CURLE_SSL_CONNECT_ERROR:
        return strstr(transport->problem, "wrong version number")
                   ? "this port does not begin with TLS; check the scheme and port of \"url\""
                   : NULL;
    case CURLE_WRITE_ERROR:
        return "the server's answer is too long";
    default:
        return transport->problem[0] ? NULL : curl_easy_strerror(transport->result);
    }
}

static void forget_last_transfer(Transport *transport)
{
    g_string_truncate(transport->head, 0);
    g_string_truncate(transport->body, 0);
    transport->problem[0] = '\0';
    transport->requested = false;
}

void transport_run(Transport *transport)
{
    forget_last_transfer(transport);
    transport->deadline = clock_steady() + transport->timeout;
    transport->result = drive(transport);
    const char *problem = problem_with(transport);
    if (transport->result != CURLE_OK)
        curl_multi_remove_handle(transport->multi, transport->curl);
    if (problem)
        g_strlcpy(transport->problem, problem, sizeof transport->problem);
    if (transport->result == CURLE_PEER_FAILED_VERIFICATION)
        g_strlcat(transport->problem, "; check \"url\" and \"ca_file\"", sizeof transport->problem);
}

static void *run_thread(void *data)
{
    Transport *transport = data;
    transport_run(transport);
    g_mutex_lock(&parting);
    bool abandoned = atomic_exchange(&transport->state, TRANSPORT_IDLE) == TRANSPORT_ABANDONED;
    g_mutex_unlock(&parting);
    if (abandoned)
        destroy(transport);
    else
        eventfd_write(transport->done, 1);
    return NULL;
}

void transport_start(Transport *transport)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    transport->state = TRANSPORT_RUNNING;
    int trouble = transport->done < 0
                      ? EMFILE
                      : pthread_create(&transport->thread, NULL, run_thread, transport);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    transport->joinable = trouble == 0;
    if (trouble == 0)
        return;
    forget_last_transfer(transport);
    transport->state = TRANSPORT_IDLE;
    transport->result = CURLE_FAILED_INIT;
    g_snprintf(transport->problem, sizeof transport->problem, "cannot start a connection: %s",
               g_strerror(trouble));
}

bool transport_finished(Transport *transport)
{
    eventfd_t count;
    if (!transport->joinable)
        return true;
    if (eventfd_read(transport->done, &count) != 0)
        return false;
    pthread_join(transport->thread, NULL);
    transport->joinable = false;
    return true;
}

int transport_socket(const Transport *transport)
{
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(transport->curl, CURLINFO_ACTIVESOCKET, &socket);
    return socket;
}

bool transport_disturbed(const Transport *transport)
{
    struct pollfd watch = {.fd = transport_socket(transport), .events = POLLIN};
    return watch.fd >= 0 && poll(&watch, 1, 0) != 0;
}
