#include "http.h"

#include "gateway.h"

#include <string.h>

struct HttpServer {
    Sink *sink;
    struct MHD_Daemon *daemon;
    Memory memory;
};

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_identify(Request *request, const char *account, const char *recipient)
{
    char *old_account = request->account, *old_recipient = request->recipient;
    request->peer->target.account = request->account = g_strdup(account);
    request->peer->target.recipient = request->recipient = g_strdup(recipient);
    g_free(old_account);
    g_free(old_recipient);
}

void request_answer(Request *request, unsigned status, json_t *answer)
{
    request->status = status;
    request->answer = json_text(answer);
    json_decref(answer);
}

bool request_refuse(Request *request, unsigned status, const char *code, const char *message)
{
    peer_trace(request->peer, "refusal",
               json_pack("{si so so}", "status", (int)status, "code", json_text_or_null(code),
                         "reply", json_text_or_null(message)));
    request_answer(request, status,
                   request->gateway->word_refusal(&(Refusal){status, code, message}));
    return false;
}

static Refusal usual_refusal(const Gateway *gateway, const Fault *fault)
{
    if (fault->action == ACTION_REDIRECT)
        return (Refusal){MHD_HTTP_TEMPORARY_REDIRECT, NULL, "Moved"};
    if (fault->status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        return gateway->broken;
    return fault->action == ACTION_DEFER ? gateway->deferred : gateway->refused;
}

bool request_passes(Request *request, Moment moment)
{
    const Fault *fault = request->fault = peer_strike(request->peer, moment);
    if (!fault)
        return !request->peer->ended;
    Refusal usual = usual_refusal(request->gateway, fault);
    return request_refuse(request, fault->status ? (unsigned)fault->status : usual.status,
                          fault->code ? fault->code : usual.code,
                          fault->reply ? fault->reply : usual.message);
}

static const Gateway *choose_gateway(const Request *request)
{
    if (request_header(request, "x-acs-action"))
        return &aliyun_gateway;
    return g_str_has_prefix(request->path, "/2010-04-01/") ? &twilio_gateway : &webhook_gateway;
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                     const char *name, const char *value)
{
    g_hash_table_insert(query, g_strdup(name), g_strdup(value ? value : ""));
    return MHD_YES;
}

static Request *request_new(HttpServer *http, struct MHD_Connection *connection, const char *method,
                            const char *path)
{
    Request *request = g_new(Request, 1);
    *request = (Request){
        .memory = &http->memory,
        .peer =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        .connection = connection,
        .method = method,
        .path = path,
        .query = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .body = g_string_new(NULL),
    };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, request->query);
    request->gateway = choose_gateway(request);
    request->peer->target = (Target){.provider = request->gateway->provider};
    return request;
}

static enum MHD_Result respond(const Request *request)
{
    const Fault *fault = request->fault;
    char *body = fault && fault->body ? fault->body : request->answer;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool ok = MHD_add_response_header(response, "Content-Type", "application/json;charset=utf-8");
    if (fault && fault->retry_after) {
        const char *name =
            request->gateway == &aliyun_gateway ? "x-acs-retry-after" : "Retry-After";
        ok = ok && MHD_add_response_header(response, name, fault->retry_after);
    }
    if (fault && fault->action == ACTION_REDIRECT)
        ok = ok && MHD_add_response_header(response, "Location", "/moved");
    ok = ok && MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

/* Called after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *piece,
                                  size_t *piece_size, void **state)
{
    HttpServer *http = context;
    Request *request = *state;
    if (!request) {
        *state = request_new(http, connection, method, path);
        return MHD_YES;
    }
    bool too_big = (int64_t)request->body->len > http->sink->size_limit;
    if (*piece_size) {
        if (!too_big)
            g_string_append_len(request->body, piece, (gssize)*piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (too_big)
        request_refuse(request, 413, NULL, "The request is too big");
    else
        request->gateway->serve(request);
    return request->peer->ended ? MHD_NO : respond(request);
}

static void on_request_end(void *context G_GNUC_UNUSED,
                           struct MHD_Connection *connection G_GNUC_UNUSED, void **state,
                           enum MHD_RequestTerminationCode how)
{
    Request *request = g_steal_pointer(state);
    if (!request)
        return;
    /* HTTP has no way to speak out of turn, so a refusal here only closes. */
    if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK && peer_strike(request->peer, AT_IDLE))
        peer_close(request->peer);
    request_identify(request, NULL, NULL);
    g_hash_table_unref(request->query);
    g_string_free(request->body, true);
    g_free(request->answer);
    g_free(request);
}

static void on_connection(void *sink, struct MHD_Connection *connection, void **peer,
                          enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        peer_free(*peer);
        return;
    }
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *peer = peer_new(sink, fd, "http");
}

HttpServer *http_start(Sink *sink, int listener, GError **error)
{
    enum { LONGEST_HEADERS = 256 * 1024 }; /* an SMS's variables come in the URL */
    HttpServer *http = g_new0(HttpServer, 1);
    http->sink = sink;
    memory_init(&http->memory);
    http->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, http, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, sink, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LONGEST_HEADERS, MHD_OPTION_END);
    if (http->daemon)
        return http;
    fail(error, EX_UNAVAILABLE, "cannot start the HTTP server");
    http_stop(http);
    return NULL;
}

void http_stop(HttpServer *http)
{
    g_clear_pointer(&http->daemon, MHD_stop_daemon);
    memory_clear(&http->memory);
    g_free(http);
}
