#include "http.h"

const char *request_header(const Request *request, const char *name)
{
    return g_hash_table_lookup(request->headers, name);
}

const char *request_parameter(const Request *request, const char *name)
{
    return g_hash_table_lookup(request->query, name);
}

char *request_sorted_query(const Request *request)
{
    GString *query = g_string_new(NULL);
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(request->query), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        g_string_append_uri_escaped(query, name->data, NULL, false);
        g_string_append_c(query, '=');
        g_string_append_uri_escaped(query, request_parameter(request, name->data), NULL, false);
        g_string_append(query, name->next ? "&" : "");
    }
    return g_string_free(query, false);
}

bool request_login(Request *request, const char *account, const char *recipient, bool ok)
{
    request->peer->target.account = keep(account);
    request->peer->target.recipient = keep(recipient);
    peer_trace_login(request->peer, account, ok);
    return ok;
}

bool request_first_use(const Request *request, const char *name)
{
    static GMutex lock;
    static GHashTable *used;
    const Target *target = &request->peer->target;
    LOCK_UNTIL_RETURN(&lock);
    if (!used)
        used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return g_hash_table_add(used,
                            g_strjoin("\n", target->service->name, name, target->account, NULL));
}

void request_take(Request *request, const char *message_id, json_t *details)
{
    peer_log_copy(request->peer, message_id, details);
    request->taken = true;
}

bool request_answer(Request *request, unsigned status, json_t *answer)
{
    g_free(request->answer);
    request->status = status;
    request->answer = json_is_string(answer) ? json_scalar_text(answer) : json_text(answer);
    json_decref(answer);
    return true;
}

bool request_refuse(Request *request, unsigned status, const char *code, const char *message)
{
    peer_trace(request->peer, "refusal",
               json_pack("{si so so}", "status", (int)status, "code", json_text_or_null(code),
                         "reply", json_text_or_null(message)));
    request_answer(request, status,
                   request->peer->target.service->error_body(&(Refusal){status, code, message}));
    return false;
}

static Refusal usual_refusal(const Service *service, const Fault *fault)
{
    if (fault->action == ACTION_REDIRECT)
        return (Refusal){MHD_HTTP_TEMPORARY_REDIRECT, NULL, "Moved"};
    if (fault->status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        return service->broken;
    return fault->action == ACTION_DEFER ? service->deferred : service->refused;
}

bool request_passes(Request *request, Stage stage)
{
    const Fault *fault = request->fault = peer_strike(request->peer, stage);
    if (!fault)
        return !request->peer->ended;
    Refusal usual = usual_refusal(request->peer->target.service, fault);
    return request_refuse(request, fault->status ? (unsigned)fault->status : usual.status,
                          fault->code ? fault->code : usual.code,
                          fault->reply ? fault->reply : usual.message);
}

static bool serves(const Service *service, const Request *request)
{
    return (service->header && request_header(request, service->header)) ||
           (service->path && g_str_has_prefix(request->path, service->path));
}

static enum MHD_Result add_value(void *table, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    g_hash_table_insert(table, kind == MHD_HEADER_KIND ? g_ascii_strdown(name, -1) : g_strdup(name),
                        (char *)(value ? value : ""));
    return MHD_YES;
}

/* The values are the connection's, and last as long as the request. */
static GHashTable *values_of(struct MHD_Connection *connection, enum MHD_ValueKind kind)
{
    GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    MHD_get_connection_values(connection, kind, add_value, table);
    return table;
}

static Request *request_new(struct MHD_Connection *connection, const char *method, const char *path)
{
    Request *request = g_new(Request, 1);
    *request = (Request){
        .peer =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        .connection = connection,
        .method = method,
        .path = path,
        .query = values_of(connection, MHD_GET_ARGUMENT_KIND),
        .headers = values_of(connection, MHD_HEADER_KIND),
        .body = g_string_new(NULL),
    };
    const Service *const *service = services;
    while (!serves(*service, request))
        service++;
    request->peer->target = (Target){.service = *service};
    return request;
}

static enum MHD_Result respond(const Request *request)
{
    const Fault *fault = request->fault;
    const char *body = fault && fault->body ? fault->body : request->answer;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), (char *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    bool ok = MHD_add_response_header(response, "Content-Type", "application/json;charset=utf-8");
    if (fault && fault->retry_after) {
        const char *name = request->peer->target.service->retry_header;
        ok = ok &&
             MHD_add_response_header(response, name ? name : "Retry-After", fault->retry_after);
    }
    if (fault && fault->action == ACTION_REDIRECT)
        ok = ok && MHD_add_response_header(response, "Location", "/moved");
    ok = ok && MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return ok ? MHD_YES : MHD_NO;
}

/* Called after the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context G_GNUC_UNUSED, struct MHD_Connection *connection,
                                  const char *path, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *piece,
                                  size_t *piece_size, void **state)
{
    Request *request = *state;
    if (!request) {
        *state = request_new(connection, method, path);
        return MHD_YES;
    }
    bool too_big = (int64_t)request->body->len > sink.size_limit;
    if (*piece_size) {
        if (!too_big)
            g_string_append_len(request->body, piece, (gssize)*piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (too_big)
        request_refuse(request, 413, NULL, "The request is too big");
    else if (request->peer->target.service->serve(request) && request->taken)
        request_passes(request, AT_REPLY);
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
    g_hash_table_unref(request->headers);
    g_hash_table_unref(request->query);
    g_string_free(request->body, true);
    g_free(request->answer);
    g_free(request);
}

static void on_connection(void *context G_GNUC_UNUSED, struct MHD_Connection *connection,
                          void **peer, enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        peer_free(*peer);
        return;
    }
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *peer = peer_new(fd, "http");
}

struct MHD_Daemon *http_start(int listener, GError **error)
{
    enum { LONGEST_HEADERS = 256 * 1024 }; /* an SMS's variables come in the URL */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, NULL, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, NULL, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LONGEST_HEADERS, MHD_OPTION_END);
    if (!daemon)
        fail(error, EX_UNAVAILABLE, "cannot start the HTTP server");
    return daemon;
}
