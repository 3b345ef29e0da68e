/* Reaching the server, without ever showing the password, and waiting for its news. */
#include "db/postgres/postgres.h"

#include <dlfcn.h>
#include <string.h>

enum { POLL_INTERVAL = 50 };

Libpq pq; /* written once, by load_library */

/* Returns what went wrong, or NULL. */
static void *load_library(G_GNUC_UNUSED void *data)
{
    void *library = dlopen("libpq.so.5", RTLD_LAZY);
    if (!library)
        return g_strdup_printf("its client library: %s", dlerror());
    int missing = 0;
#define FIND(name) missing += !(pq.name = dlsym(library, "PQ" #name));
    LIBPQ_FUNCTIONS(FIND)
    return missing ? g_strdup("libpq 14 or later") : NULL;
}

/* libpq gives no code for a failed login. Any failure that is not listed may pass. */
static const struct {
    const char *words;
    int status;
} refusals[] = {
    {"FATAL:  database \"", EX_NOINPUT},
    {"no such database", EX_NOINPUT},
    {"authentication failed", EX_CONFIG},
    {"no password supplied", EX_CONFIG},
    {"FATAL:  role \"", EX_CONFIG},
    {"permission denied for", EX_CONFIG},
    {"pg_hba.conf", EX_CONFIG},
    {"certificate", EX_CONFIG},
    {"SSL was required", EX_CONFIG},
    {"definition of service", EX_CONFIG},
    {" value: \"", EX_CONFIG},
};

static const char *option(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

/* A bare @ or / in the password spills the rest of it into parts that libpq's errors quote. */
static bool is_misread(const PQconninfoOption *options, const char *url)
{
    const char *port = option(options, "port");
    return port[strspn(port, "0123456789,")] || strchr(option(options, "host"), '@') ||
           (strchr(option(options, "dbname"), '@') && strchr(url, '@'));
}

char *postgres_name(const char *url, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *lacking = g_once(&once, load_library, NULL);
    if (lacking) {
        fail(error, EX_CONFIG, "PostgreSQL needs %s", lacking);
        return NULL;
    }
    g_autoptr(PQconninfoOption) options = pq.conninfoParse(url, NULL);
    if (!options || is_misread(options, url)) {
        fail(error, EX_CONFIG,
             "the database's URL is not like postgresql://USER:PASSWORD@HOST:PORT/NAME?OPTIONS; "
             "in a password write @ as %%40, / as %%2F and %% as %%25");
        return NULL;
    }
    const char *user = option(options, "user");
    const char *port = option(options, "port");
    return g_strconcat("postgresql://", user, *user ? "@" : "", option(options, "host"),
                       *port ? ":" : "", port, "/", option(options, "dbname"), NULL);
}

static void report_refusal(Postgres *self)
{
    const char *message = pq.errorMessage(self->connection);
    int status = EX_TEMPFAIL;
    /* If the login worked before, the server is probably restarting: treat it as temporary. */
    for (size_t i = 0; i < G_N_ELEMENTS(refusals) && !self->was_connected; i++) {
        if (strstr(message, refusals[i].words)) {
            status = refusals[i].status;
            break;
        }
    }
    db_fail(&self->db, status, "%.*s", (int)strcspn(message, "\n"), message);
}

static void ignore_notice(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *message)
{
}

static PGconn *log_in(const Postgres *self)
{
    char seconds[8];
    g_snprintf(seconds, sizeof seconds, "%d", (int)CLAMP(self->db.timeout / SECOND, 2, 10));
    /* The URL overrides what comes before it. */
    const char *const keywords[] = {
        "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval",
        "tcp_user_timeout",          "dbname",          "client_encoding", NULL,
    };
    const char *const values[] = {
        APPLICATION_NAME, seconds, "5", "2", "15000", self->url, "UTF8", NULL,
    };
    return pq.connectdbParams(keywords, values, true);
}

bool postgres_connect(Postgres *self)
{
    postgres_read_unasked(self);
    if (self->connection)
        return true;
    self->connection = log_in(self);
    if (pq.status(self->connection) != CONNECTION_OK || !encoding_choose(self) ||
        pq.setnonblocking(self->connection, 1) != 0 || !pq.enterPipelineMode(self->connection)) {
        report_refusal(self);
        postgres_disconnect(self);
        return false;
    }
    pq.setNoticeProcessor(self->connection, ignore_notice, NULL);
    self->was_connected = true;
    return true;
}

void postgres_disconnect(Postgres *self)
{
    pq.finish(g_steal_pointer(&self->connection));
    self->direct = false;
    g_hash_table_remove_all(self->prepared);
}

void postgres_read_unasked(Postgres *self)
{
    while (self->connection && db_sleep(pq.socket(self->connection), 0))
        if (!pq.consumeInput(self->connection))
            postgres_disconnect(self);
}

/*
 * Asks whether any transaction has ended. A NOTIFY from the enqueue would spare the asking, but its
 * lock makes the application's commits wait for each other's flush.
 */
bool postgres_wait(Db *db, int wake_fd, Millis timeout)
{
    Postgres *self = (Postgres *)db;
    Millis deadline = clock_steady() + timeout;
    do {
        if (db_sleep(wake_fd, MIN(POLL_INTERVAL, deadline - clock_steady())))
            return false;
        if (!postgres_connect(self)) {
            db_sleep(wake_fd, deadline - clock_steady());
            return false;
        }
        self->patience = db_patience(&self->db);
        pipeline_add(self, "SELECT pg_current_snapshot()")->wanted = true;
        g_autoptr(PGresult) result = pipeline_run(self, EX_IOERR);
        if (!result)
            return true;
        g_autofree char *before = self->snapshot;
        self->snapshot = g_strdup(pq.getvalue(result, 0, 0));
        if (g_strcmp0(before, self->snapshot) != 0)
            return true;
    } while (clock_steady() < deadline);
    return false;
}
