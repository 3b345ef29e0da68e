#include "net/transport.h"

#include "base/limits.h"
#include "net/public.h"

enum { CA_CACHE_SECONDS = 10 };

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
    watch_deadline(&transport->watch, clock_steady() + transport->timeout);
    return CURL_PREREQFUNC_OK;
}

/* libcurl asks for each address as it tries it, so a name cannot change after the check. */
static curl_socket_t open_if_public(void *data, curlsocktype purpose G_GNUC_UNUSED,
                                    struct curl_sockaddr *to)
{
    Transport *transport = data;
    if (!address_is_public(&to->addr)) {
        transport->barred = true;
        return CURL_SOCKET_BAD;
    }
    transport->dialled = true;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

/* Our own words, where libcurl's would tell an operator nothing. */
static const char *problem_with(const Transport *transport)
{
    if (transport->barred && !transport->dialled)
        return "its address is not public, and the route has no \"allow_private\"";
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

static void on_end(void *data, CURLcode result)
{
    Transport *transport = data;
    watch_deadline(&transport->watch, 0);
    transport->busy = false;
    transport->result = result;
    const char *problem = problem_with(transport);
    if (result != CURLE_OK)
        loop_remove(transport->watch.loop, transport->curl);
    if (problem)
        g_strlcpy(transport->problem, problem, sizeof transport->problem);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        g_strlcat(transport->problem, "; check \"url\" and \"ca_file\"", sizeof transport->problem);
    if (transport->done)
        transport->done(transport->owner);
}

static void set_trust(CURL *curl, const char *ca_file)
{
    char *bundle = NULL;
    curl_easy_getinfo(curl, CURLINFO_CAINFO, &bundle);
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, ca_file);
    }
    /*
     * Parsing the system's bundle stops the loop for tens of milliseconds, and libcurl keeps the
     * result only when it has no folder to search too. A route's file must count once it changes.
     */
    if (ca_file || bundle) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, ca_file ? 0L : (long)CA_CACHE_SECONDS);
}

Transport *transport_new(Loop *loop, const Route *route)
{
    Transport *transport = g_new(Transport, 1);
    *transport = (Transport){
        .curl = curl_easy_init(),
        .head = g_string_new(NULL),
        .body = g_string_new(NULL),
        .pool = curl_share_init(),
        .watch = {.loop = loop, .wake = on_end, .owner = transport},
        .timeout = route->timeout,
    };
    CURL *curl = transport->curl;
    /*
     * In the loop's common pool a request could take any connection to its host: one that was not
     * checked, or another route's. And a connection would outlive its transport.
     */
    if (!curl || curl_share_setopt(transport->pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) ||
        curl_easy_setopt(curl, CURLOPT_SHARE, transport->pool))
        g_error("out of memory");
    /* Leaves a name look-up to end by itself, where libcurl would wait for it. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(curl, CURLOPT_URL, route->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)MIN(route->timeout, DAY));
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* Empty, these two overrule the environment. */
    curl_easy_setopt(curl, CURLOPT_PROXY, route->proxy ? route->proxy : "");
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set_trust(curl, route->ca_file);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transport->problem);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_head);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transport);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transport);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transport);
    if (route->base && !route_setting(route, "allow_private")) {
        curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_if_public);
        curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transport);
    }
    return transport;
}

void transport_free(Transport *transport)
{
    if (!transport)
        return;
    watch_deadline(&transport->watch, 0);
    loop_remove(transport->watch.loop, transport->curl);
    curl_easy_cleanup(transport->curl);
    curl_share_cleanup(transport->pool);
    g_string_free(transport->head, true);
    g_string_free(transport->body, true);
    g_free(transport);
}

void transport_start(Transport *transport, void (*done)(void *owner), void *owner)
{
    g_string_truncate(transport->head, 0);
    g_string_truncate(transport->body, 0);
    transport->problem[0] = '\0';
    transport->requested = false;
    transport->busy = true;
    transport->done = done;
    transport->owner = owner;
    /* A finished handle stays in the loop until now, so that its socket can still be used. */
    loop_remove(transport->watch.loop, transport->curl);
    watch_deadline(&transport->watch, clock_steady() + transport->timeout);
    watch_transfer(&transport->watch, transport->curl);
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
