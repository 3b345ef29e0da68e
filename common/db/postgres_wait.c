/*
 * Waiting for a change: by LISTEN where that works, else by asking whether any transaction has
 * ended. Behind a pooler LISTEN would stay with somebody else's session; and where two-phase
 * commit is allowed the enqueue trigger sends no NOTIFY, which would make PREPARE fail.
 */
#include "db/postgres.h"

#include <poll.h>

enum { POLL_INTERVAL = 50 };

static PGresult *run_alone(Postgres *self, const char *sql)
{
    self->patience = pipeline_patience(self);
    pipeline_add(self, sql)->wanted = true;
    return pipeline_run(self, EX_IOERR);
}

static void start_watching(Postgres *self)
{
    g_autoptr(PGresult) result = run_alone(
        self, "SELECT pg_backend_pid() WHERE current_setting('max_prepared_transactions') = '0'");
    bool direct = pq.ntuples(result) == 1 && g_ascii_strtoll(pq.getvalue(result, 0, 0), NULL, 10) ==
                                                 pq.backendPID(self->connection);
    if (direct)
        pq.clear(run_alone(self, "LISTEN notify_outbox"));
    if (self->connection)
        self->watch = direct && !self->db.error ? WATCH_LISTENING : WATCH_POLLING;
}

static bool listen_until(Postgres *self, int wake_fd, Millis deadline)
{
    while (self->connection && !self->notified) {
        struct pollfd watched[] = {{.fd = wake_fd, .events = POLLIN},
                                   {.fd = pq.socket(self->connection), .events = POLLIN}};
        Millis left = deadline - clock_steady();
        if (poll(watched, 2, (int)CLAMP(left, 0, DAY)) <= 0 || watched[0].revents)
            return false;
        postgres_read_unasked(self);
    }
    self->notified = false;
    return true;
}

static bool poll_until(Postgres *self, int wake_fd, Millis deadline)
{
    do {
        if (db_sleep(wake_fd, MIN(POLL_INTERVAL, deadline - clock_steady())))
            return false;
        g_autoptr(PGresult) result = run_alone(self, "SELECT pg_current_snapshot()");
        if (!result)
            return true;
        g_autofree char *before = self->snapshot;
        self->snapshot = g_strdup(pq.getvalue(result, 0, 0));
        if (g_strcmp0(before, self->snapshot) != 0)
            return true;
    } while (clock_steady() < deadline);
    return false;
}

bool postgres_wait(Db *db, int wake_fd, Millis timeout)
{
    Postgres *self = (Postgres *)db;
    Millis deadline = clock_steady() + timeout;
    if (!postgres_connect(self)) {
        db_sleep(wake_fd, deadline - clock_steady());
        return false;
    }
    if (self->watch == WATCH_NOT_YET) {
        start_watching(self);
        return true; /* what came before went unheard */
    }
    return (self->watch == WATCH_LISTENING ? listen_until : poll_until)(self, wake_fd, deadline);
}
