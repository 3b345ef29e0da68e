/* What senders count together under a route's lock: recent sends, and open connections. */
#include "ledger/internal.h"

#include "base/worker.h"
#include "policy/limit.h"

#include <inttypes.h>

enum { FORGET_AT_ONCE = 200 };

int64_t numbers_next(const char **text)
{
    char *end;
    int64_t number = g_ascii_strtoll(*text, &end, 10);
    *text = end == *text ? "" : end;
    return number;
}

void numbers_append(GString *text, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char digits[24];
        int length = snprintf(digits, sizeof digits, " %" PRId64, numbers[i]);
        g_string_append_len(text, digits, length);
    }
}

GHashTable *limits_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

GArray *limits_log(GHashTable *logs, const char *scope)
{
    GArray *log = g_hash_table_lookup(logs, scope);
    if (!log) {
        log = g_array_new(false, false, sizeof(Sends));
        g_hash_table_insert(logs, g_strdup(scope), log);
    }
    return log;
}

void limits_load(Ledger *ledger, GHashTable *logs, Millis now)
{
    guint count = g_hash_table_size(logs);
    if (!count)
        return;
    g_autofree const char **scopes = table_names(logs);
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (guint i = 0; i < count; i++)
        keys[i] = DB_STR(scopes[i]);
    g_autoptr(Rows) rows =
        db_query_in(ledger->db, "SELECT scope, sends FROM notify_limits WHERE scope",
                    (DbArgs){keys, count}, NULL);
    while (rows_next(rows)) {
        GArray *log = limits_log(logs, rows_text(rows, 0));
        for (const char *at = rows_text(rows, 1); *at;) {
            Sends sends = {.window = numbers_next(&at)};
            sends.count = numbers_next(&at);
            sends.started = numbers_next(&at);
            sends.ended = sends.started + numbers_next(&at);
            g_array_append_val(log, sends);
        }
        limit_trim(log, now);
    }
}

void limits_save(Ledger *ledger, GHashTable *logs, Millis now)
{
    g_autofree const char **scopes = table_names(logs);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char **scope = scopes; *scope; scope++) {
        GArray *log = limits_log(logs, *scope);
        limit_trim(log, now);
        g_string_truncate(text, 0);
        for (guint i = 0; i < log->len; i++) {
            const Sends *at = &g_array_index(log, Sends, i);
            numbers_append(
                text, (int64_t[]){at->window, at->count, at->started, at->ended - at->started}, 4);
        }
        db_upsert(ledger->db,
                  "INSERT INTO notify_limits (scope, sends, forget_at) VALUES (?, ?, ?)", "scope",
                  "sends = ?2, forget_at = ?3",
                  DB_ARGS(DB_STR(*scope), DB_STR(text->str), DB_INT(limit_horizon(log))));
    }
    /* A minute's grace, for a transaction that read the clock before this one did. */
    if (*scopes)
        db_delete(ledger->db, "notify_limits", "scope", "forget_at < ?",
                  DB_ARGS(DB_INT(now - MINUTE)), FORGET_AT_ONCE);
}

bool presence_current(Millis lease_until, Millis now)
{
    /* One that lies further ahead was written before the clock was set back. */
    return lease_until > now && lease_until < now + 2 * PRESENCE_LEASE;
}

OtherSenders connections_of_others(Ledger *ledger, const char *route_id, Millis now)
{
    OtherSenders others = {0};
    bool before_us = true;
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT worker, held, lease_until FROM notify_connections"
                                    " WHERE route = ? ORDER BY since, worker",
                                    DB_ARGS(DB_STR(route_id)));
    while (rows_next(rows)) {
        const char *worker = rows_text(rows, 0);
        if (g_str_equal(worker, worker_self())) {
            before_us = false;
        } else if (presence_current(rows_integer(rows, 2), now) && !worker_dead(worker)) {
            others.connections += rows_integer(rows, 1);
            others.came_first |= before_us;
        }
    }
    return others;
}

void connections_save(Ledger *ledger, Presence *presence, Millis now)
{
    DbValue route = DB_STR(presence->route_id);
    if (!presence->present) {
        db_exec(ledger->db, "DELETE FROM notify_connections WHERE route = ? AND worker = ?",
                DB_ARGS(route, DB_STR(worker_self())));
        return;
    }
    if (presence->most) {
        int64_t others = connections_of_others(ledger, presence->route_id, now).connections;
        presence->granted = CLAMP(presence->most - others, 0, presence->wanted);
    }
    db_upsert(ledger->db,
              "INSERT INTO notify_connections (route, worker, held, since, lease_until)"
              " VALUES (?, ?, ?, ?, ?)",
              "route, worker", "held = ?3, lease_until = ?5",
              DB_ARGS(route, DB_STR(worker_self()), DB_INT(MAX(presence->granted, presence->open)),
                      DB_INT(now), DB_INT(now + PRESENCE_LEASE)));
}
