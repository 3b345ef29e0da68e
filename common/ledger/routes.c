/* The state that all processes share about each route. */
#include "ledger/internal.h"

#include "base/text.h"

#define SELECT_ROUTES                                                                              \
    "SELECT route, pause, why, paused_at, failures, probe_at, prober, settings, lost, refused,"    \
    " last_intent, held_under, throttled_until, pace_us, feeder, held_changed_at FROM "            \
    "notify_routes"

static const char *const pause_words[] = {
    [PAUSE_AUTOMATIC] = "automatic", [PAUSE_MANUAL] = "manual"};

static Health read_health(Rows *rows)
{
    int pause = word_index(pause_words, G_N_ELEMENTS(pause_words), rows_text(rows, 1));
    Health health = {.pause = pause < 0 ? PAUSE_MANUAL : (Pause)pause,
                     .paused_at = rows_integer(rows, 3),
                     .failures = rows_integer(rows, 4),
                     .probe_at = rows_integer(rows, 5),
                     .lost = rows_integer(rows, 8),
                     .refused = rows_integer(rows, 9),
                     .last_intent = rows_integer(rows, 10),
                     .throttled_until = rows_integer(rows, 12),
                     .pace_us = rows_integer(rows, 13),
                     .held_changed_at = rows_integer(rows, 15)};
    text_copy(health.why, sizeof health.why, rows_text(rows, 2));
    text_copy(health.prober, sizeof health.prober, rows_text(rows, 6));
    text_copy(health.settings.text, sizeof health.settings.text, rows_text(rows, 7));
    text_copy(health.held_under.text, sizeof health.held_under.text, rows_text(rows, 11));
    text_copy(health.feeder, sizeof health.feeder, rows_text(rows, 14));
    return health;
}

static Health query_route(Ledger *ledger, const char *route_id, DbLock lock)
{
    g_autoptr(Rows) rows =
        db_select(ledger->db, &(DbSelect){SELECT_ROUTES " WHERE route = ?",
                                          DB_ARGS(DB_STR(route_id)), .lock = lock});
    return rows_next(rows) ? read_health(rows) : (Health){0};
}

Health ledger_read_route(Ledger *ledger, const char *route_id)
{
    return query_route(ledger, route_id, DB_UNLOCKED);
}

Health ledger_lock_route(Ledger *ledger, const char *route_id)
{
    db_upsert(ledger->db, "INSERT INTO notify_routes (route) VALUES (?)", "route", NULL,
              DB_ARGS(DB_STR(route_id)));
    return query_route(ledger, route_id, DB_LOCK);
}

GHashTable *ledger_read_routes(Ledger *ledger)
{
    GHashTable *routes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(Rows) rows = db_query(ledger->db, SELECT_ROUTES, DB_NO_ARGS);
    while (rows_next(rows)) {
        Health health = read_health(rows);
        g_hash_table_insert(routes, g_strdup(rows_text(rows, 0)),
                            g_memdup2(&health, sizeof health));
    }
    return routes;
}

void ledger_save_route(Ledger *ledger, const char *route_id, const Health *health)
{
    db_exec(ledger->db,
            "UPDATE notify_routes SET pause = ?, why = ?, paused_at = ?, failures = ?,"
            " probe_at = ?, prober = ?, settings = ?, lost = ?, refused = ?, last_intent = ?,"
            " held_under = ?, throttled_until = ?, pace_us = ?, feeder = ?,"
            " held_changed_at = ? WHERE route = ?",
            DB_ARGS(DB_STR(pause_words[health->pause]), DB_STR(health->why),
                    db_optional(health->paused_at), DB_INT(health->failures),
                    db_optional(health->probe_at), DB_STR(health->prober),
                    DB_STR(health->settings.text), DB_INT(health->lost), DB_INT(health->refused),
                    DB_INT(health->last_intent), DB_STR(health->held_under.text),
                    db_optional(health->throttled_until), DB_INT(health->pace_us),
                    DB_STR(health->feeder), db_optional(health->held_changed_at),
                    DB_STR(route_id)));
}

void ledger_reconsider_held(Ledger *ledger)
{
    db_exec(
        ledger->db,
        "UPDATE notify_routes SET held_under = '' WHERE pause IS NOT NULL OR throttled_until > ?",
        DB_ARGS(DB_INT(db_now(ledger->db))));
    db_announce(ledger->db);
}

bool ledger_pause(Ledger *ledger, const char *route_id, const char *why, GError **error)
{
    do {
        db_begin(ledger->db);
        Health health = ledger_lock_route(ledger, route_id);
        health_pause(&health, why, db_now(ledger->db));
        ledger_save_route(ledger, route_id, &health);
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}

bool ledger_resume(Ledger *ledger, const char *route_id, GError **error)
{
    do {
        db_begin(ledger->db);
        Health health = ledger_lock_route(ledger, route_id);
        health_resume(&health);
        ledger_save_route(ledger, route_id, &health);
        ledger_reconsider_held(ledger);
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}
