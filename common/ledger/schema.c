/*
 * Making, upgrading and repairing the ledger, from the files in schema/DIALECT/:
 *
 *     NNN.sql      the tables: each runs once, in order, and brings the ledger to format NNN
 *     objects.sql  indexes, views, triggers and functions: runs after those, and again to repair
 *     queries/     the few statements that cannot be written alike for every database
 */
#include "ledger/install.h"

#include "ledger/internal.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *path; /* under schema/, without .sql */
    const unsigned char *text;
} files[] = {
#include "schema.inc"
};

enum { FORMAT_LOST = -1 };

typedef struct {
    int format;      /* 0 if there is no ledger */
    char lost[64];   /* the first part that is missing, or "" */
    GString *remake; /* makes each lost table again, empty and in that format */
} Inventory;

static void inventory_clear(Inventory *inventory)
{
    g_string_free(inventory->remake, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inventory, inventory_clear)

static const char *file_text(const Dialect *dialect, const char *folder, const char *name)
{
    char path[128];
    g_snprintf(path, sizeof path, "%s/%s%s", dialect->name, folder, name);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return (const char *)files[i].text;
    return NULL;
}

const char *schema_query(const Dialect *dialect, const char *name)
{
    return file_text(dialect, "queries/", name);
}

static const char *migration(const Dialect *dialect, int format)
{
    char name[16];
    g_snprintf(name, sizeof name, "%03d", format);
    return file_text(dialect, "", name);
}

static int schema_format(const Dialect *dialect)
{
    int format = 0;
    while (migration(dialect, format + 1))
        format++;
    return format;
}

/*
 * Each later migration first adds a column that names its format. So it fails at once if it is run
 * twice, and a copy of the schema without any rows, such as Rails loads, still tells its format.
 */
static char *schema_script(const Dialect *dialect, int from)
{
    GString *sql = g_string_new(schema_query(dialect, "before_schema"));
    int last = schema_format(dialect);
    for (int format = from + 1; format <= last; format++) {
        if (format > 1)
            g_string_append_printf(sql, "ALTER TABLE notify_ledger ADD COLUMN format_%d integer;\n",
                                   format);
        g_string_append_printf(sql, "%s\n", migration(dialect, format));
    }
    g_string_append_printf(sql,
                           "%s\nINSERT INTO notify_ledger (version)"
                           " SELECT %d WHERE NOT EXISTS (SELECT 1 FROM notify_ledger);\n"
                           "UPDATE notify_ledger SET version = %d WHERE version < %d;\n",
                           file_text(dialect, "", "objects"), last, last, last);
    return g_string_free(sql, false);
}

int ledger_format(const char *location)
{
    return schema_format(dialect_for(location));
}

char *ledger_script(const char *location, int from)
{
    return schema_script(dialect_for(location), from);
}

static int format_by_columns(Db *db)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) columns = db_describe(db, "SELECT * FROM notify_ledger", NULL, 0, &error);
    if (!columns)
        db_fail(db, error->code, "cannot tell the ledger's format: %s", error->message);
    int format = 1;
    for (char **column = columns; column && *column; column++)
        if (g_str_has_prefix(*column, "format_"))
            format = MAX(format, (int)strtol(*column + strlen("format_"), NULL, 10));
    return format;
}

/* Unlike g_str_has_prefix, it does not measure all of `text`. */
static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

/*
 * Follows the statements that start a line and CREATE, ALTER or DROP a notify_ name. `parts` maps
 * each name that then exists to the statements that shaped it.
 */
static void follow_parts(const char *sql, GHashTable *parts)
{
    for (const char *line = sql; line; line = strchr(line + 1, '\n')) {
        const char *verb = line + (*line == '\n'), *subject;
        bool creates = starts(verb, "CREATE "), drops = starts(verb, "DROP ");
        if (!(creates || drops || starts(verb, "ALTER ")) ||
            starts(verb, "CREATE OR REPLACE FUNCTION") || /* goes with what uses it */
            !(subject = strstr(verb, "notify_")))
            continue;
        char name[64], new_name[64];
        bool renames = sscanf(subject, "%63[a-z0-9_] RENAME TO %63[a-z0-9_]", name, new_name) == 2;
        g_autofree void *old_name = NULL;
        void *shaping = NULL;
        if (!g_hash_table_steal_extended(parts, name, &old_name, &shaping) && !creates)
            continue;
        shaping = shaping ? shaping : g_string_new(NULL);
        const char *end = strstr(subject, ";\n");
        g_string_append_len(shaping, verb, end ? end + 2 - verb : -1);
        if (drops)
            free_string(shaping);
        else
            g_hash_table_insert(parts, g_strdup(renames ? new_name : name), shaping);
    }
}

/* Notes which of `parts` are not `present`, and empties it. `remake` may be NULL. */
static void find_lost(GHashTable *parts, GHashTable *present, Inventory *inventory, GString *remake)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, parts);
    for (void *name, *shaping; g_hash_table_iter_next(&each, &name, &shaping);) {
        if (g_hash_table_contains(present, name))
            continue;
        /* A view sorts before the triggers that went with it. */
        if (!inventory->lost[0] || strcmp(name, inventory->lost) < 0)
            g_strlcpy(inventory->lost, name, sizeof inventory->lost);
        if (remake)
            g_string_append(remake, ((GString *)shaping)->str);
    }
    g_hash_table_remove_all(parts);
}

/* `rowless_format` is assumed if notify_ledger is empty. Outside a transaction, 0 finds it out. */
static Inventory take_inventory(Db *db, int rowless_format)
{
    const Dialect *dialect = db_dialect(db);
    g_autoptr(Rows) rows = db_query(db, schema_query(dialect, "list_parts"), DB_NO_ARGS);
    g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
    while (rows_next(rows))
        g_hash_table_add(present, (void *)rows_text(rows, 0));

    Inventory inventory = {.remake = g_string_new(NULL)};
    if (!g_hash_table_contains(present, "notify_ledger")) {
        inventory.format = g_hash_table_contains(present, "notify_keys") ? FORMAT_LOST : 0;
    } else {
        inventory.format =
            (int)db_query_integer(db, "SELECT max(version) FROM notify_ledger", DB_NO_ARGS);
        if (inventory.format < 1) {
            inventory.format = rowless_format ? rowless_format : format_by_columns(db);
            g_strlcpy(inventory.lost, "the row of notify_ledger", sizeof inventory.lost);
        }
    }
    g_autoptr(GHashTable) parts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_string);
    for (int format = 1; format <= inventory.format && migration(dialect, format); format++)
        follow_parts(migration(dialect, format), parts);
    find_lost(parts, present, &inventory, inventory.remake);
    if (!inventory.lost[0]) {
        follow_parts(file_text(dialect, "", "objects"), parts);
        find_lost(parts, present, &inventory, NULL);
    }
    return inventory;
}

/* What init would do. With `error`, also says why no program can use the ledger as it is. */
static SchemaChange judge(Db *db, const Inventory *inventory, GError **error)
{
    const char *name = db_name(db);
    int wanted = schema_format(db_dialect(db));
    if (inventory->format == 0) {
        fail(error, EX_NOINPUT, "%s holds no ledger; run notify-admin init", name);
        return SCHEMA_CREATED;
    }
    if (inventory->format > wanted) {
        fail(error, EX_CONFIG,
             "%s: the ledger has version %d, and this program knows only %d; upgrade notify-outbox",
             name, inventory->format, wanted);
    } else if (inventory->format == FORMAT_LOST) {
        fail(error, EX_CONFIG,
             "%s: the ledger has lost notify_ledger, which holds its version and names its key; "
             "restore that table from a backup",
             name);
    } else if (inventory->format < wanted) {
        fail(error, EX_CONFIG,
             "%s: the ledger has version %d, and this program needs %d; stop the older programs, "
             "then run notify-admin init to upgrade it",
             name, inventory->format, wanted);
        return SCHEMA_UPGRADED;
    } else if (inventory->lost[0]) {
        fail(error, EX_CONFIG, "%s: the ledger has lost %s; run notify-admin init to repair it",
             name, inventory->lost);
        return SCHEMA_REPAIRED;
    }
    return SCHEMA_UNCHANGED;
}

bool schema_verify(Db *db, GError **error)
{
    g_auto(Inventory) inventory = take_inventory(db, 0);
    if (!db_check(db, error))
        return false;
    g_autoptr(GError) problem = NULL;
    judge(db, &inventory, &problem);
    return !problem || fail(error, problem->code, "%s", problem->message);
}

static char *find_altered(Db *db)
{
    return definitions_differing(db, file_text(db_dialect(db), "", "objects"));
}

bool ledger_verify_definitions(Ledger *ledger, GError **error)
{
    g_autofree char *altered = find_altered(ledger->db);
    return db_check(ledger->db, error) &&
           (!altered || fail(error, EX_CONFIG,
                             "%s: %s is not as notify-outbox defines it; run notify-admin init to "
                             "repair it",
                             db_name(ledger->db), altered));
}

bool ledger_install(Ledger *ledger, SchemaChange *change, GError **error)
{
    Db *db = ledger->db;
    g_auto(Inventory) before = take_inventory(db, 0);
    if (!db_check(db, error))
        return false;
    *change = judge(db, &before, NULL);
    if (*change == SCHEMA_UNCHANGED && !schema_verify(db, error))
        return false;
    g_autofree char *altered = *change == SCHEMA_UNCHANGED ? find_altered(db) : NULL;
    if (altered)
        *change = SCHEMA_REPAIRED;
    else if (*change == SCHEMA_UNCHANGED)
        return db_check(db, error);
    const char *first = schema_query(db_dialect(db), "before_schema");
    do {
        db_begin(db);
        db_script(db, first);
        g_auto(Inventory) now =
            take_inventory(db, MAX(before.format, 1)); /* another init may have won */
        if (altered || judge(db, &now, NULL) != SCHEMA_UNCHANGED) {
            g_autofree char *sql = schema_script(db_dialect(db), now.format);
            db_script(db, g_string_append(now.remake, sql)->str);
            const char *guards = schema_query(db_dialect(db), "guards");
            if (guards)
                db_script(db, guards);
        }
    } while (db_commit_or_retry(db));
    /* A view with other columns cannot be replaced, and dropping it would lose its grants. */
    if (altered && !db_check(db, error)) {
        g_prefix_error(error,
                       "cannot repair %s; if it has other columns than ours, drop it, run init, "
                       "and grant it again: ",
                       altered);
        return false;
    }
    return schema_verify(db, error);
}

bool ledger_absent(Ledger *ledger)
{
    g_autoptr(GError) error = NULL;
    return !schema_verify(ledger->db, &error) && error->code == EX_NOINPUT;
}

char *ledger_advice(Ledger *ledger)
{
    return db_advice(ledger->db);
}

/* *check stays NULL if none is recorded. */
static bool read_check(Db *db, char **check, GError **error)
{
    g_autoptr(Rows) rows = db_query(db, "SELECT key_check FROM notify_ledger", DB_NO_ARGS);
    if (rows_next(rows))
        *check = g_strdup(rows_text(rows, 0));
    return db_check(db, error);
}

bool ledger_verify_key(Ledger *ledger, const Key *key, GError **error)
{
    Db *db = ledger->db;
    g_autofree char *recorded = NULL;
    if (!read_check(db, &recorded, error))
        return false;
    if (!recorded)
        return fail(error, EX_CONFIG, "%s: the ledger has no key yet; run notify-admin init",
                    db_name(db));
    return g_str_equal(recorded, key_check(key).text) ||
           fail(error, EX_CONFIG,
                "%s is not the key that the ledger in %s was made with; restore that one or set "
                "\"key_file\". If notify-admin rekey was interrupted, run it again",
                ledger->config->key_file, db_name(db));
}

bool ledger_unlock_key(Ledger *ledger, Key *key, GError **error)
{
    g_autoptr(Rows) rows =
        db_query(ledger->db, "SELECT former_keys FROM notify_ledger WHERE key_check = ?",
                 DB_ARGS(DB_STR(key_check(key).text)));
    if (!rows_next(rows))
        return ledger_verify_key(ledger, key, error) &&
               fail(error, EX_TEMPFAIL, "the key is being replaced; try again");
    return !rows_text(rows, 0) || key_inherit(key, rows_text(rows, 0), error);
}

static bool is_missing(const char *path)
{
    return !g_str_has_prefix(path, KEY_VARIABLE) && access(path, F_OK) != 0 && errno == ENOENT;
}

/* Of two that race to create the file, the loser loads the winner's. */
static Key *load_or_create(const char *path, bool *created, GError **error)
{
    if (!is_missing(path))
        return key_load(path, error);
    g_autoptr(GError) problem = NULL;
    Key *key = key_create(path, &problem);
    *created = key != NULL;
    if (!key && !is_missing(path))
        return key_load(path, error);
    if (!key)
        fail(error, problem->code, "%s", problem->message);
    return key;
}

/* The key file is durable before the ledger names it, so a crash between them loses nothing. */
bool ledger_establish_key(Ledger *ledger, bool *created, GError **error)
{
    Db *db = ledger->db;
    const char *key_file = ledger->config->key_file;
    g_autofree char *recorded = NULL;
    if (!read_check(db, &recorded, error))
        return false;
    if (recorded && is_missing(key_file))
        return fail(error, EX_CONFIG,
                    "%s is missing, and the ledger in %s was made with a key; restore the file or "
                    "set \"key_file\" (if it is lost for good: notify-admin rekey --lost)",
                    key_file, db_name(db));
    g_autoptr(Key) key = load_or_create(key_file, created, error);
    if (!key)
        return false;
    if (!recorded) {
        Digest check = key_check(key);
        do {
            db_begin(db);
            db_exec(db, "UPDATE notify_ledger SET key_check = ? WHERE key_check IS NULL",
                    DB_ARGS(DB_STR(check.text)));
        } while (db_commit_or_retry(db));
    }
    return ledger_verify_key(ledger, key, error);
}
