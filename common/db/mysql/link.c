/* A connection to the server: logging in, one round trip, and what its errors mean. */
#include "db/mysql/mysql.h"

#include <dlfcn.h>
#include <errmsg.h>
#include <mysqld_error.h>

enum { LEAST_MYSQL = 80017, FIRST_MARIADB = 100000, LEAST_MARIADB = 100600 };

Connector client; /* written once, by load_library */

/* Returns what went wrong, or NULL. */
static void *load_library(G_GNUC_UNUSED void *data)
{
    void *library = dlopen("libmariadb.so.3", RTLD_LAZY);
    if (!library)
        return g_strdup_printf("MariaDB Connector/C: %s", dlerror());
    int missing = !(client.field_attr = dlsym(library, "mariadb_field_attr"));
#define FIND(name) missing += !(client.mysql_##name = dlsym(library, "mysql_" #name));
    CONNECTOR_FUNCTIONS(FIND)
    return missing || client.mysql_server_init(0, NULL, NULL) != 0
               ? g_strdup("MariaDB Connector/C 3.2 or later")
               : NULL;
}

bool connector_load(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *lacking = g_once(&once, load_library, NULL);
    return !lacking || fail(error, EX_CONFIG, "MySQL needs %s", lacking);
}

void link_close(Link *link)
{
    if (link->handle)
        client.mysql_close(g_steal_pointer(&link->handle));
    link->limits[0] = '\0';
    link->joins_by_pipes = false;
}

/* After these the connection is of no use. A server that is read-only may have been replaced. */
static bool is_away(const Link *link)
{
    unsigned code = link->code;
    return (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) || code == ER_SERVER_SHUTDOWN ||
           code == ER_CONNECTION_KILLED || (code == MYSQL_IDLE_TOO_LONG && !link->is_mariadb) ||
           (!link->asking && (code == ER_OPTION_PREVENTS_STATEMENT || code == ER_READ_ONLY_MODE));
}

static bool may_pass(unsigned code)
{
    return code == ER_LOCK_DEADLOCK || code == ER_LOCK_WAIT_TIMEOUT || code == ER_DUP_ENTRY ||
           code == ER_QUERY_INTERRUPTED || code == ER_STATEMENT_TIMEOUT ||
           code == MYSQL_QUERY_TIMEOUT || code == ER_ERROR_DURING_COMMIT;
}

void link_report(Link *link, int fault)
{
    unsigned code = link->code = client.mysql_errno(link->handle);
    const char *message = client.mysql_error(link->handle);
    const char *state = client.mysql_sqlstate(link->handle);
    bool quotes_data = code != ER_DATA_TOO_LONG &&
                       (g_str_has_prefix(state, "22") || g_str_has_prefix(state, "23") ||
                        code == ER_TRUNCATED_WRONG_VALUE_FOR_FIELD || code == ER_WRONG_VALUE ||
                        (code == ER_PARSE_ERROR && !link->asking));
    db_fail(link->db, is_away(link) || may_pass(code) ? EX_TEMPFAIL : fault, "%.*s (error %u)",
            (int)strcspn(message, quotes_data ? ":'\n" : "\n"), message, code);
    if (is_away(link))
        link_close(link);
}

static bool await_answer(Link *link)
{
    int socket = (int)client.mysql_get_socket(link->handle);
    Millis deadline = clock_steady() + link->patience + SECOND;
    while (!db_sleep(socket, deadline - clock_steady())) {
        if (clock_steady() >= deadline) {
            db_fail(link->db, EX_TEMPFAIL, "the server does not answer");
            link_close(link);
            return false;
        }
    }
    return true;
}

MYSQL_RES *link_run(Link *link, const char *sql, int fault, MYSQL_RES **first)
{
    g_autoptr(MYSQL_RES) last = NULL;
    MYSQL *handle = link->handle;
    link->code = 0;
    bool good = client.mysql_send_query(handle, sql, strlen(sql)) == 0;
    if (good && !await_answer(link))
        return NULL;
    for (good = good && client.mysql_read_query_result(handle) == 0; good;) {
        MYSQL_RES *result = client.mysql_store_result(handle);
        if (result && first && !*first) {
            *first = result;
        } else if (result) {
            g_clear_pointer(&last, client.mysql_free_result);
            last = result;
        } else if (client.mysql_errno(handle)) {
            break;
        }
        if (!client.mysql_more_results(handle))
            return g_steal_pointer(&last);
        good = client.mysql_next_result(handle) == 0;
    }
    link_report(link, fault);
    return NULL;
}

static bool set_options(const Link *link)
{
    const MysqlUrl *url = link->url;
    unsigned connecting = (unsigned)CLAMP(link->db->timeout / SECOND, 2, 10);
    unsigned silence = (unsigned)((link->asking ? HOUR : db_patience(link->db)) / SECOND + 1);
    unsigned never = 0, protocol = MYSQL_PROTOCOL_TCP;
    my_bool encrypted = (my_bool)(url->tls != TLS_OFF);
    my_bool verified = (my_bool)(url->tls == TLS_VERIFIED);
    const struct {
        enum mysql_option name;
        const void *value;
    } options[] = {
        {MYSQL_READ_DEFAULT_GROUP, "notify-outbox"}, /* and [client], for the password */
        {MYSQL_SET_CHARSET_NAME, "utf8mb4"},
        {MYSQL_OPT_CONNECT_TIMEOUT, &connecting},
        {MYSQL_OPT_READ_TIMEOUT, &silence},
        {MYSQL_OPT_WRITE_TIMEOUT, &silence},
        {MYSQL_OPT_LOCAL_INFILE, &never},
        {MYSQL_OPT_PROTOCOL, url->port ? &protocol : NULL},
        {MYSQL_OPT_SSL_ENFORCE, &encrypted},
        {MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verified},
        {MYSQL_OPT_SSL_CA, url->ca},
        {MYSQL_OPT_SSL_CERT, url->certificate},
        {MYSQL_OPT_SSL_KEY, url->key},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].value &&
            client.mysql_options(link->handle, options[i].name, options[i].value) != 0)
            return false;
    return true;
}

static void report_refusal(Link *link)
{
    unsigned code = client.mysql_errno(link->handle);
    bool tls = code == CR_SSL_CONNECTION_ERROR || code == MYSQL_NEEDS_TLS;
    bool denied = tls || code == ER_ACCESS_DENIED_ERROR || code == ER_DBACCESS_DENIED_ERROR ||
                  code == ER_ACCESS_DENIED_NO_PASSWORD_ERROR || code == ER_HOST_NOT_PRIVILEGED ||
                  code == CR_AUTH_PLUGIN_CANNOT_LOAD;
    int status = denied ? EX_CONFIG : code == ER_BAD_DB_ERROR ? EX_NOINPUT : EX_TEMPFAIL;
    /* If the login worked before, the server is probably restarting. */
    db_fail(link->db, link->was_connected ? EX_TEMPFAIL : status, "%s%s",
            client.mysql_error(link->handle),
            tls ? "; see ssl-ca and ssl-mode in notify-mysql(7)" : "");
}

static void log_in(Link *link)
{
    const MysqlUrl *url = link->url;
    link->handle = client.mysql_init(NULL);
    my_bool no = 0;
    if (!link->handle)
        db_fail(link->db, EX_TEMPFAIL, "out of memory");
    else if (!set_options(link) ||
             !client.mysql_real_connect(link->handle, url->host ? url->host : "localhost",
                                        url->user, url->password, url->database,
                                        (unsigned)url->port, url->socket,
                                        link->asking ? 0 : CLIENT_MULTI_STATEMENTS) ||
             /* An option file may have asked for it, and it would split a transaction. */
             client.mysql_options(link->handle, MYSQL_OPT_RECONNECT, &no) != 0)
        report_refusal(link);
    else if (url->tls != TLS_OFF && !client.mysql_get_ssl_cipher(link->handle))
        db_fail(link->db, EX_CONFIG, "the server offers no TLS; see ssl-mode in notify-mysql(7)");
}

/*
 * Under READ COMMITTED we lock no gap, and so never hold up the application's INSERT. The net_
 * timeouts free the locks of a worker that was stopped halfway through a round trip.
 */
static char *ledger_settings(const Link *link)
{
    int lock_wait = (int)(CLAMP(link->db->timeout, SECOND, LONGEST_LOCK_WAIT) / SECOND);
    return g_strdup_printf(
        "SET NAMES utf8mb4 COLLATE %s, autocommit = 1, completion_type = 0, sql_safe_updates = 0,"
        " sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, sql_mode = 'ANSI_QUOTES,"
        "PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',"
        " innodb_lock_wait_timeout = %d, lock_wait_timeout = %d, net_read_timeout = 5,"
        " net_write_timeout = 5; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
        link->is_mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin", lock_wait, lock_wait);
}

static void set_up_session(Link *link)
{
    unsigned long version = client.mysql_get_server_version(link->handle);
    link->is_mariadb = version >= FIRST_MARIADB;
    link->patience = db_patience(link->db);
    if (version < (link->is_mariadb ? LEAST_MARIADB : LEAST_MYSQL)) {
        db_fail(link->db, EX_CONFIG, "the server must be MySQL 8.0.17, MariaDB 10.6 or later");
        return;
    }
    g_autofree char *sql =
        link->asking ? g_strdup("SET SESSION TRANSACTION READ ONLY") : ledger_settings(link);
    link_run(link, sql, EX_IOERR, NULL);
    if (link->asking && !link->db->error)
        link_run(link, "SET NAMES utf8mb4, autocommit = 1", EX_IOERR, NULL);
}

bool link_open(Link *link)
{
    /* The server speaks unasked only to end the connection. */
    if (link->handle && !db_sleep((int)client.mysql_get_socket(link->handle), 0))
        return true;
    link_close(link);
    log_in(link);
    if (!link->db->error)
        set_up_session(link);
    if (link->db->error)
        link_close(link);
    link->was_connected |= link->handle != NULL;
    return link->handle != NULL;
}
