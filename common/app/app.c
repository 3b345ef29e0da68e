#include "app/app.h"

#include "app/columns.h"
#include "base/limits.h"
#include "config/endpoint.h"

struct App {
    Db *db;
    char *location; /* that `db` was opened with */
};

enum { KEY_PARTS = 5 };

typedef struct {
    DbParameter each[KEY_PARTS];
} KeyParameters;

App *app_new(void)
{
    return g_new0(App, 1);
}

void app_free(App *app)
{
    if (!app)
        return;
    db_close(app->db);
    g_free(app->location);
    g_free(app);
}

static const char *query_location(const Config *config)
{
    return config->app_db ? config->app_db : config->db;
}

static bool is_open(const App *app, const Config *config)
{
    return app->db && g_str_equal(query_location(config), app->location);
}

static Db *query_db(App *app, const Config *config, GError **error)
{
    const char *location = query_location(config);
    if (!is_open(app, config)) {
        db_close(app->db);
        g_free(app->location);
        app->location = g_strdup(location);
        app->db = db_open(location, DB_READ_ONLY, config->db_timeout, error);
    }
    if (app->db)
        db_set_query_timeout(app->db, config->query_timeout);
    return app->db;
}

bool app_each_row(App *app, const Config *config, const char *sql, DbTakeRow *take, void *data,
                  GError **error)
{
    Db *db = query_db(app, config, error);
    return db && db_ask_each(db, sql, NULL, 0, take, data, error);
}

typedef struct {
    DbTakeRow *take;
    void *data;
    bool any;
} RowWatch;

static void watch_row(const json_t *row, void *data)
{
    RowWatch *watch = data;
    watch->any = true;
    watch->take(row, watch->data);
}

/* With the bounds as epoch seconds, then in each other unit of time_parse until one finds a row. */
static bool each_row_by_count(Db *db, const char *sql, Millis from, Millis to, RowWatch *watch,
                              GError **error)
{
    for (int unit = 0; unit < TIME_COUNTS && !(unit && watch->any); unit++) {
        /* Loose types sort numbers before text, so from a number to a text takes in either kind. */
        g_autofree char *first = g_strdup_printf("%" PRId64, MAX(time_count(from, unit) - 1, 0));
        g_autofree char *last = g_strdup_printf("%" PRId64, MAX(time_count(to, unit) + 2, 0));
        const DbParameter bounds[] = {{"from", first, .integer = true}, {"to", .text = last}};
        g_autoptr(GError) cause = NULL;
        if (db_ask_each(db, sql, bounds, 2, watch_row, watch, &cause))
            continue;
        bool holds_only_seconds = unit == 1 && strstr(cause->message, "SQLSTATE 22003");
        return holds_only_seconds || fail(error, cause->code, "%s", cause->message);
    }
    return true;
}

/*
 * The bounds are dates, or counts where the database refuses dates. A database with loose types
 * refuses neither and just matches nothing, so it is given both.
 */
bool app_each_row_between(App *app, const Config *config, const char *sql, Millis from, Millis to,
                          DbTakeRow *take, void *data, GError **error)
{
    /* Text compares letter by letter: leave room for any zone, and for a T or a space in it. */
    TimeText first_day = time_text(from - 2 * DAY), last_day = time_text(to + DAY);
    const DbParameter dates[] = {{"from", .text = first_day.text}, {"to", .text = last_day.text}};

    Db *db = query_db(app, config, error);
    if (!db)
        return false;
    bool bounded = db_sql_binds(sql, "from") || db_sql_binds(sql, "to");
    RowWatch watch = {take, data, false};
    g_autoptr(GError) cause = NULL;
    if (db_ask_each(db, sql, dates, 2, watch_row, &watch, &cause))
        return !bounded || !db_dialect(db)->loose_types ||
               each_row_by_count(db, sql, from, to, &watch, error);
    if (!bounded || (cause->code != EX_CONFIG && cause->code != EX_DATAERR))
        return fail(error, cause->code, "%s", cause->message);
    if (each_row_by_count(db, sql, from, to, &watch, error))
        return true;
    g_prefix_error(error, "%s; and with :from and :to as epoch seconds: ", cause->message);
    return false;
}

#define ONE_COLUMN "must return one column, with a JSON object in each row"

json_t *app_settings(App *app, const Config *config, GError **error)
{
    g_autoptr(json_t) texts = json_array();
    if (!config->settings)
        return g_steal_pointer(&texts);
    g_autoptr(GError) cause = NULL;
    Db *db = query_db(app, config, &cause);
    g_autoptr(json_t) rows = db ? db_ask(db, config->settings, NULL, 0, 0, &cause) : NULL;
    for (size_t i = 0; !cause && i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *cell = json_object_iter_value(json_object_iter(row));
        if (json_object_size(row) != 1) {
            fail(&cause, EX_CONFIG, ONE_COLUMN);
        } else if (json_is_string(cell) || json_is_null(cell)) {
            json_array_append(texts, cell);
        } else {
            g_autofree char *text = json_text(cell);
            json_array_append_new(texts, json_string(text));
        }
    }
    if (!cause)
        return g_steal_pointer(&texts);
    fail(error, cause->code, "the settings query: %s", cause->message);
    return NULL;
}

static KeyParameters key_parameters(const IntentKey *key)
{
    return (KeyParameters){{{"tenant", .text = key->tenant},
                            {"event", .text = key->event},
                            {"object", .text = key->object},
                            {"version", .text = key->version},
                            {"recipient", .text = key->recipient}}};
}

json_t *app_ask_ahead(App *app, const Config *config, const char *sql, const IntentKey *const *keys,
                      size_t count)
{
    /* Opening is left to app_row, which can say what went wrong. */
    if (!is_open(app, config))
        return NULL;
    g_autofree DbParameter *parameters = g_new(DbParameter, count * KEY_PARTS);
    for (size_t i = 0; i < count; i++)
        memcpy(parameters + i * KEY_PARTS, key_parameters(keys[i]).each, sizeof(KeyParameters));
    return db_ask_many(query_db(app, config, NULL), sql, parameters, KEY_PARTS, count, 2);
}

Lookup app_row(App *app, const Config *config, const char *sql, const IntentKey *key,
               json_t *answer, json_t **row, GError **error)
{
    if (!g_str_equal(key->tenant, "default") && !db_sql_binds(sql, "tenant"))
        return LOOKUP_OTHER_TENANT;
    g_autoptr(json_t) rows = json_incref(answer);
    if (!rows && query_db(app, config, error))
        rows = db_ask(app->db, sql, key_parameters(key).each, KEY_PARTS, 2, error);
    if (!rows)
        return LOOKUP_FAILED;
    if (json_array_size(rows) != 1)
        return json_array_size(rows) == 0 ? LOOKUP_NONE : LOOKUP_AMBIGUOUS;
    *row = json_incref(json_array_get(rows, 0));
    return LOOKUP_FOUND;
}

Lookup app_event_row(App *app, const Config *config, const Event *event, const IntentKey *key,
                     json_t *answer, json_t **row, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Lookup lookup = app_row(app, config, event->query, key, answer, row, &cause);
    if (cause)
        fail(error, cause->code == EX_DATAERR ? EX_CONFIG : cause->code,
             "the query of event %s: %s", event->name, cause->message);
    return lookup;
}

static bool row_names_file(json_t *row, GError **error)
{
    g_autofree const char **columns = json_names(row);
    return columns_check_attachments(columns, error);
}

static const char *const ENDPOINT_COLUMNS[] = {"url", "secret", NULL};

Lookup app_endpoint(App *app, const Config *config, const Route *route, const IntentKey *key,
                    char **url, char **secret, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) row = NULL;
    Lookup lookup = app_row(app, config, endpoint_query(route), key, NULL, &row, &cause);
    g_autofree const char **columns = json_names(row);
    if (lookup == LOOKUP_OTHER_TENANT)
        fail(&cause, EX_CONFIG, "it does not bind :tenant");
    if (row && columns_check(columns, ENDPOINT_COLUMNS, 1, &cause)) {
        *url = column_text(row, "url");
        *secret = column_text(row, "secret");
    }
    /* "u42" has no endpoint in a table of integers. */
    if (!cause || cause->code == EX_DATAERR)
        return cause ? LOOKUP_NONE : lookup;
    fail(error, cause->code, "the endpoint query of route %s: %s", route->id, cause->message);
    return LOOKUP_FAILED;
}

json_t *app_attachments(App *app, const Config *config, const Event *event, const IntentKey *key,
                        GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) rows = NULL;
    if (!g_str_equal(key->tenant, "default") && !db_sql_binds(event->attachments, "tenant"))
        fail(&cause, EX_CONFIG, "it does not bind :tenant");
    else if (query_db(app, config, &cause))
        rows = db_ask_bytes(app->db, event->attachments, key_parameters(key).each, KEY_PARTS,
                            LIMIT_ATTACHMENTS + 1, &cause);
    if (json_array_size(rows))
        row_names_file(json_array_get(rows, 0), &cause);
    if (!cause)
        return g_steal_pointer(&rows);
    fail(error, cause->code == EX_DATAERR ? EX_CONFIG : cause->code,
         "the attachments query of event %s: %s", event->name, cause->message);
    return NULL;
}

static char **describe(Db *db, QueryKind kind, const char *sql, GError **error)
{
    KeyParameters key = key_parameters(&(IntentKey){0});
    const DbParameter window[] = {{"from", .text = NULL}, {"to", .text = NULL}};
    if (kind == QUERY_DIRECTORY || kind == QUERY_EVENT || kind == QUERY_ATTACHMENTS ||
        kind == QUERY_ENDPOINT)
        return db_describe(db, sql, key.each, KEY_PARTS, error);
    return db_describe(db, sql, window, kind == QUERY_SCAN ? G_N_ELEMENTS(window) : 0, error);
}

bool app_check_query(App *app, const Config *config, QueryKind kind, const char *sql,
                     GError **error)
{
    static const char *const EXPECTED[] = {"object", "recipient", "tenant", "version",
                                           "site",   "data",      "at",     NULL};
    static const char *const SCANNED[] = {"object",  "recipient", "since", "tenant",
                                          "version", "site",      "data",  NULL};
    Db *db = query_db(app, config, error);
    g_auto(GStrv) described = db ? describe(db, kind, sql, error) : NULL;
    const char *const *columns = (const char *const *)described;
    if (!columns)
        return false;
    switch (kind) {
    case QUERY_DIRECTORY:
        return columns_check_directory(columns, config, error);
    case QUERY_ENDPOINT:
        return columns_check(columns, ENDPOINT_COLUMNS, 1, error);
    case QUERY_ATTACHMENTS:
        return columns_check_attachments(columns, error);
    case QUERY_SETTINGS:
        return g_strv_length(described) == 1 || fail(error, EX_CONFIG, ONE_COLUMN);
    case QUERY_EXPECT:
        return columns_check(columns, EXPECTED, 2, error);
    case QUERY_SCAN:
        return columns_check(columns, SCANNED, 3, error);
    case QUERY_EVENT:
        break;
    }
    return true;
}
