#include "ledger/routes.h"

#include "base/text.h"
#include "config/endpoint.h"
#include "ledger/internal.h"
#include "ledger/queues.h"

#define SELECT_ROUTES                                                                              \
    "SELECT route, pause, why, settings, paused_at, probe_at, accepted_at, throttled_until,"       \
    " saved_at, failures, lost, last_lost, refusals, suspect FROM notify_routes"

static const char *const state_words[] = {[ROUTE_PAUSED] = "automatic",
                                          [ROUTE_PROBING] = "probing",
                                          [ROUTE_STOPPED] = "manual",
                                          [ROUTE_SPENT] = "budget"};

typedef struct {
    RouteStatus status, saved;
    char *route; /* the id of the route that it is about, unless it is about many */
} Row;

struct Statuses {
    const Config *config;
    GHashTable *rows;   /* key -> Row */
    GHashTable *scopes; /* the key of SCOPE_ROUTE_EVENT -> RouteScopes */
};

char *scope_key(Scope scope, const char *route, const char *event)
{
    GString *key = g_string_new(scope >= SCOPE_ROUTE ? route : "*");
    if (scope == SCOPE_NAME || scope == SCOPE_NAME_EVENT) {
        const char *slash = route ? strrchr(route, '/') : NULL;
        g_autofree char *name = route ? route_base_id(slash ? slash + 1 : route) : NULL;
        g_string_append_printf(key, "/%s", name ? name : "");
    }
    if (scope == SCOPE_EVENT || scope == SCOPE_NAME_EVENT || scope == SCOPE_ROUTE_EVENT) {
        g_autofree char *word = queue_word(event);
        g_string_append_printf(key, SCOPE_JOINT "%s", word);
    }
    return g_string_free(key, false);
}

static void row_free(void *row)
{
    g_free(((Row *)row)->route);
    g_free(row);
}

Statuses *statuses_new(const Config *config)
{
    Statuses *table = g_new(Statuses, 1);
    table->config = config;
    table->rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, row_free);
    table->scopes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return table;
}

void statuses_free(Statuses *table)
{
    g_hash_table_unref(table->rows);
    g_hash_table_unref(table->scopes);
    g_free(table);
}

static RouteStatus *add_row(Statuses *table, const char *key, const char *route_id)
{
    Row *row = g_hash_table_lookup(table->rows, key);
    if (!row) {
        row = g_new0(Row, 1);
        row->route = g_strdup(route_id);
        g_hash_table_insert(table->rows, g_strdup(key), row);
    }
    return &row->status;
}

void statuses_add(Statuses *table, const char *route_id)
{
    add_row(table, route_id, route_id);
}

/* What a pause of the route rests on; for one event on it, that includes the event's template. */
static Digest settings_of(const Config *config, const Route *route, const char *event_name)
{
    const Event *event = event_name ? config_event(config, event_name) : NULL;
    const Site *site = config_site(config, route->site);
    GHashTable *choices = event ? event->templates : NULL;
    if (event && site)
        choices = g_hash_table_lookup(site->templates, event_name);
    const TemplateChoice *template = choices ? g_hash_table_lookup(choices, route->name) : NULL;
    Digest settings = route->digest;
    if (template)
        g_snprintf(settings.text, sizeof settings.text, "%08x%s", g_str_hash(template->name),
                   route->digest.text);
    return settings;
}

RouteScopes *statuses_scopes(Statuses *table, const Route *route, const char *event)
{
    g_autofree char *name = g_strconcat(route->id, SCOPE_JOINT, event, NULL);
    RouteScopes *scopes = g_hash_table_lookup(table->scopes, name);
    if (scopes)
        return scopes;
    scopes = g_new0(RouteScopes, 1);
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        g_autofree char *key = scope_key(scope, route->id, event);
        scopes->of[scope] = add_row(table, key, scope >= SCOPE_ROUTE ? route->id : NULL);
        scopes->settings[scope] =
            settings_of(table->config, route, scope == SCOPE_ROUTE_EVENT ? event : NULL);
    }
    g_hash_table_insert(table->scopes, g_steal_pointer(&name), scopes);
    return scopes;
}

static RouteStatus read_status(Rows *rows)
{
    int state = word_index(state_words, G_N_ELEMENTS(state_words), rows_text(rows, 1));
    RouteStatus status = {.state = state < 0 ? ROUTE_STOPPED : (RouteState)state,
                          .paused_at = rows_integer(rows, 4),
                          .probe_at = rows_integer(rows, 5),
                          .accepted_at = rows_integer(rows, 6),
                          .throttled_until = rows_integer(rows, 7),
                          .saved_at = rows_integer(rows, 8),
                          .failures = rows_integer(rows, 9),
                          .lost = rows_integer(rows, 10),
                          .last_lost = rows_integer(rows, 11),
                          .suspect = rows_integer(rows, 13)};
    text_copy(status.why, sizeof status.why, rows_text(rows, 2));
    text_copy(status.settings.text, sizeof status.settings.text, rows_text(rows, 3));
    const char *at = rows_text(rows, 12);
    while (at && *at && status.refusal_count < REFUSALS_TO_PAUSE) {
        Refusal *refusal = &status.refusals[status.refusal_count++];
        refusal->intent = numbers_next(&at);
        refusal->attempt = numbers_next(&at);
        refusal->recipient = numbers_next(&at);
    }
    return status;
}

static void read_rows(Ledger *ledger, Statuses *table, DbLock lock)
{
    guint count = g_hash_table_size(table->rows);
    g_autofree const char **names = table_names(table->rows);
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (guint i = 0; i < count; i++) {
        keys[i] = DB_STR(names[i]);
        if (lock && ((Row *)g_hash_table_lookup(table->rows, names[i]))->route)
            db_upsert(ledger->db, "INSERT INTO notify_routes (route) VALUES (?)", "route", NULL,
                      DB_ARGS(keys[i]));
    }
    if (!count)
        return;
    g_autoptr(Rows) rows = db_select(
        ledger->db, &(DbSelect){SELECT_ROUTES " WHERE route", .in = &(DbArgs){keys, count},
                                .rest = "ORDER BY route", .lock = lock});
    while (rows_next(rows)) {
        Row *row = g_hash_table_lookup(table->rows, rows_text(rows, 0));
        row->status = read_status(rows);
        memcpy(&row->saved, &row->status, sizeof row->saved);
    }
}

void ledger_read_statuses(Ledger *ledger, Statuses *table)
{
    read_rows(ledger, table, DB_UNLOCKED);
}

void statuses_lock(Ledger *ledger, Statuses *table)
{
    read_rows(ledger, table, DB_LOCK);
}

bool statuses_unsettled(const Statuses *table)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, table->rows);
    for (void *row; g_hash_table_iter_next(&each, NULL, &row);)
        if (((Row *)row)->route && route_unsettled(&((Row *)row)->status))
            return true;
    return false;
}

static void save_row(Db *db, const char *key, const RouteStatus *status, Millis now)
{
    g_autoptr(GString) run = g_string_new(NULL);
    for (const Refusal *at = status->refusals; at < status->refusals + status->refusal_count; at++)
        numbers_append(run, (int64_t[]){at->intent, at->attempt, at->recipient}, 3);
    db_exec(db,
            "UPDATE notify_routes SET pause = ?, why = ?, settings = ?, paused_at = ?,"
            " probe_at = ?, accepted_at = ?, throttled_until = ?, saved_at = ?, failures = ?,"
            " lost = ?, last_lost = ?, refusals = ?, suspect = ? WHERE route = ?",
            DB_ARGS(DB_STR(state_words[status->state]), DB_STR(status->why),
                    DB_STR(status->settings.text), db_optional(status->paused_at),
                    db_optional(status->probe_at), db_optional(status->accepted_at),
                    db_optional(status->throttled_until), DB_INT(now), DB_INT(status->failures),
                    DB_INT(status->lost), DB_INT(status->last_lost), DB_STR(run->str),
                    DB_INT(status->suspect), DB_STR(key)));
}

void statuses_save(Ledger *ledger, Statuses *table, Millis now)
{
    g_autofree const char **keys = table_names(table->rows);
    for (const char **key = keys; *key; key++) {
        const Row *row = g_hash_table_lookup(table->rows, *key);
        const RouteStatus *status = &row->status;
        /* Padding that differs costs only a needless write. */
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
        if (memcmp(status, &row->saved, sizeof *status) == 0)
            continue;
        save_row(ledger->db, *key, status, now);
        if (status->granted)
            db_exec(ledger->db, "DELETE FROM notify_limits WHERE scope = 'budget:' || ?",
                    DB_ARGS(DB_STR(*key)));
        if (row->route && status->state == ROUTE_OPEN && row->saved.state != ROUTE_OPEN) {
            holds_wake(ledger, row->route, 0);
            holds_wake(ledger, ANY_ROUTE, 0);
        } else if (row->route && status->state == ROUTE_PAUSED) {
            holds_wake(ledger, row->route, status->probe_at);
        }
    }
}

GHashTable *ledger_read_pauses(Ledger *ledger)
{
    GHashTable *pauses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(Rows) rows =
        db_query(ledger->db, SELECT_ROUTES " WHERE pause IS NOT NULL", DB_NO_ARGS);
    while (rows_next(rows)) {
        RouteStatus status = read_status(rows);
        g_hash_table_insert(pauses, g_strdup(rows_text(rows, 0)),
                            g_memdup2(&status, sizeof status));
    }
    return pauses;
}

void *pauses_find(GHashTable *pauses, const char *route_id, const char *event)
{
    void *found = NULL;
    for (Scope scope = 0; !found && scope < SCOPE_COUNT; scope++) {
        g_autofree char *key = scope_key(scope, route_id, event);
        found = g_hash_table_lookup(pauses, key);
    }
    return found;
}

bool ledger_pause(Ledger *ledger, const char *key, const char *why, GError **error)
{
    do {
        db_begin(ledger->db);
        g_autoptr(Statuses) table = statuses_new(ledger->config);
        RouteStatus *status = add_row(table, key, key);
        statuses_lock(ledger, table);
        route_stop(status, why, db_now(ledger->db));
        statuses_save(ledger, table, db_now(ledger->db));
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}

/* The route's id in a key, or "*". */
static char *route_of(const char *key)
{
    return g_strndup(key, strcspn(key, SCOPE_JOINT));
}

bool ledger_resume(Ledger *ledger, const char *key, GError **error)
{
    do {
        db_begin(ledger->db);
        g_autoptr(GHashTable) pauses = ledger_read_pauses(ledger);
        g_autoptr(Statuses) table = statuses_new(ledger->config);
        g_autoptr(GPtrArray) within = g_ptr_array_new();
        g_autofree const char **paused = table_names(pauses);
        g_autofree char *own = route_of(key);
        g_ptr_array_add(within, add_row(table, key, own));
        for (const char **each = paused; *each; each++) {
            g_autofree char *route = route_of(*each);
            g_autofree char *base = route_base_id(route);
            if (g_str_equal(route, key) || g_str_equal(base, key))
                g_ptr_array_add(within, add_row(table, *each, route));
        }
        statuses_lock(ledger, table);
        for (guint i = 0; i < within->len; i++)
            route_resume(within->pdata[i]);
        /* A wide scope covers routes that are not known here. What is still paused is held anew. */
        if (*key == '*')
            db_exec(ledger->db,
                    "UPDATE notify_holds SET opens_at = 0 WHERE reason = 'route_paused'",
                    DB_NO_ARGS);
        statuses_save(ledger, table, db_now(ledger->db));
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}

void ledger_lift_outdated_pauses(Ledger *ledger)
{
    g_autoptr(GHashTable) pauses = ledger_read_pauses(ledger);
    g_autofree const char **keys = table_names(pauses);
    for (const char **key = keys; *key; key++) {
        g_autofree char *id = route_of(*key);
        g_autofree char *base = route_base_id(id);
        RouteStatus *seen = g_hash_table_lookup(pauses, *key);
        /* An endpoint that nothing has probed for so long is no longer any customer's. */
        bool forsaken = is_endpoint_id(id) && seen->probe_at && seen->probe_at < clock_wall() - DAY;
        const Route *route = forsaken ? NULL : config_route(ledger->config, base);
        const char *event = strstr(*key, SCOPE_JOINT);
        Digest settings =
            route ? settings_of(ledger->config, route, event ? event + 1 : NULL) : (Digest){"gone"};
        route_review(seen, &settings, seen->saved_at);
        for (bool again = seen->state == ROUTE_OPEN; again;
             again = db_commit_or_retry(ledger->db)) {
            db_begin(ledger->db);
            g_autoptr(Statuses) table = statuses_new(ledger->config);
            RouteStatus *status = add_row(table, *key, id);
            statuses_lock(ledger, table);
            route_review(status, &settings, db_now(ledger->db));
            statuses_save(ledger, table, db_now(ledger->db));
        }
    }
}
