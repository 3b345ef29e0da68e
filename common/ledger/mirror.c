/*
 * Tables are walked by primary key, a page at a time, and the same stretch of the target is mended
 * to match. So one procedure copies, resumes and compares, and it keeps no place between runs.
 */
#include "ledger/mirror.h"

#include "base/progress.h"
#include "ledger/install.h"

enum { PAGE = 500 };

/* The columns of queries/list_columns.sql. */
enum { OF_TABLE, OF_NAME, OF_INTEGER, OF_KEY_PLACE, OF_READER };

typedef struct {
    DbTable shape;      /* with the primary key's columns first */
    GArray *columns;    /* of DbColumn */
    GPtrArray *readers; /* for each, the SQL that reads it */
} Table;

/* The names belong to `listing`. */
struct Catalog {
    Rows *listing;
    GPtrArray *tables;
};

static void table_free(void *data)
{
    Table *table = data;
    g_array_unref(table->columns);
    g_ptr_array_unref(table->readers);
    g_free(table);
}

void catalog_free(Catalog *catalog)
{
    g_ptr_array_unref(catalog->tables);
    rows_free(catalog->listing);
    g_free(catalog);
}

static Table *catalog_find(const Catalog *catalog, const char *name)
{
    for (guint i = 0; i < catalog->tables->len; i++)
        if (g_str_equal(((Table *)catalog->tables->pdata[i])->shape.name, name))
            return catalog->tables->pdata[i];
    return NULL;
}

/* An application may have tables of its own whose names begin as ours do. */
static bool schema_makes(const char *schema, const char *table)
{
    g_autofree char *name = g_regex_escape_string(table, -1);
    g_autofree char *pattern = g_strdup_printf("^CREATE TABLE (IF NOT EXISTS )?%s \\(", name);
    return g_regex_match_simple(pattern, schema, G_REGEX_MULTILINE, 0);
}

static void add_column(Table *table, Rows *row)
{
    DbColumn column = {rows_text(row, OF_NAME),
                       rows_integer(row, OF_INTEGER) ? DB_INTEGER : DB_TEXT};
    size_t place = (size_t)rows_integer(row, OF_KEY_PLACE);
    guint at = place ? MIN(place - 1, table->shape.key_count) : table->columns->len;
    g_array_insert_val(table->columns, at, column);
    g_ptr_array_insert(table->readers, (int)at, (char *)rows_text(row, OF_READER));
    table->shape = (DbTable){table->shape.name, (const void *)table->columns->data,
                             table->columns->len, table->shape.key_count + (place > 0)};
}

/* Keys come first, and intents before their history, which may go only once they are pruned. */
static int turn_of(const Table *table)
{
    const char *name = table->shape.name;
    return g_str_equal(name, "notify_keys") ? 0 : g_str_equal(name, "notify_work") ? 1 : 2;
}

static int by_turn(const void *one, const void *other)
{
    return turn_of(*(Table *const *)one) - turn_of(*(Table *const *)other);
}

Catalog *catalog_read(Db *db)
{
    const Dialect *dialect = db_dialect(db);
    Catalog *catalog = g_new(Catalog, 1);
    *catalog = (Catalog){db_query(db, schema_query(dialect, "list_columns"), DB_NO_ARGS),
                         g_ptr_array_new_with_free_func(table_free)};
    g_autofree char *schema = ledger_script(dialect->is_file ? "" : dialect->schemes[0], 0);
    while (rows_next(catalog->listing)) {
        const char *name = rows_text(catalog->listing, OF_TABLE);
        Table *table = catalog_find(catalog, name);
        if (!table && schema_makes(schema, name)) {
            table = g_new(Table, 1);
            *table = (Table){
                {.name = name}, g_array_new(false, false, sizeof(DbColumn)), g_ptr_array_new()};
            g_ptr_array_add(catalog->tables, table);
        }
        if (table)
            add_column(table, catalog->listing);
    }
    g_ptr_array_sort(catalog->tables, by_turn);
    return catalog;
}

char *mirror_first_used(Db *db)
{
    g_autoptr(Catalog) catalog = catalog_read(db);
    for (guint i = 0; i < catalog->tables->len; i++) {
        const char *name = ((Table *)catalog->tables->pdata[i])->shape.name;
        g_autofree char *sql = g_strdup_printf("SELECT 1 FROM %s LIMIT 1", name);
        if (!g_str_equal(name, "notify_ledger") && db_query_integer(db, sql, DB_NO_ARGS))
            return g_strdup(name);
    }
    return NULL;
}

/* A file holds any bytes. For a server they are spelled out, so that two keys stay two. */
char *mirror_text(const Move *move, const char *text, bool *escaped)
{
    if (!text || db_dialect(move->to)->is_file)
        return g_strdup(text);
    GString *valid = g_string_new(NULL);
    for (const char *bad; !g_utf8_validate(text, -1, &bad); text = bad + 1) {
        g_string_append_printf(g_string_append_len(valid, text, bad - text), "\\x%02x",
                               (unsigned char)*bad);
        *escaped = true;
    }
    return g_string_free(g_string_append(valid, text), false);
}

static int column_index(const Table *table, const char *name)
{
    for (size_t i = 0; table && i < table->shape.column_count; i++)
        if (g_str_equal(table->shape.columns[i].name, name))
            return (int)i;
    return -1;
}

char *mirror_readers(const Move *move, const char *name, const char *const *columns)
{
    const Table *table = catalog_find(move->catalog, name);
    GString *sql = g_string_new(NULL);
    for (; *columns; columns++) {
        int at = column_index(table, *columns);
        g_string_append_printf(sql, "%s%s", sql->len ? ", " : "",
                               at < 0 ? *columns : (char *)table->readers->pdata[at]);
    }
    return g_string_free(sql, false);
}

/* A row is an array of texts, each of which may be NULL. */
static GPtrArray *read_page(const Move *move, Db *db, const Table *table, const char *sql,
                            DbArgs args)
{
    g_autoptr(Rows) rows = db_query(db, sql, args);
    GPtrArray *page = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    int data = column_index(table, "data"), defect = column_index(table, "defect");
    while (rows_next(rows)) {
        GPtrArray *row = g_ptr_array_new_full(table->shape.column_count, g_free);
        bool bad_data = false;
        for (int i = 0; i < (int)table->shape.column_count; i++) {
            bool escaped = false;
            g_ptr_array_add(row, mirror_text(move, rows_text(rows, i), &escaped));
            move->copying->escaped += escaped;
            bad_data |= escaped && i == data;
        }
        if (bad_data && defect >= 0 && !row->pdata[defect]) /* it would not have been sent */
            row->pdata[defect] = g_strdup(NOT_TEXT);
        g_ptr_array_add(page, row);
    }
    return page;
}

static void append_values(GArray *values, const Table *table, const GPtrArray *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = row->pdata[i];
        DbValue value = table->shape.columns[i].type == DB_TEXT ? DB_STR(text)
                        : text ? DB_INT(g_ascii_strtoll(text, NULL, 10))
                               : db_optional(0);
        g_array_append_val(values, value);
    }
}

static DbArgs as_args(const GArray *values)
{
    return (DbArgs){(const void *)values->data, values->len};
}

/* The key is after the row's, or else up to it. MariaDB would use no index for (a, b) > (1, 2). */
static void append_bound(GString *sql, GArray *values, const Table *table, const GPtrArray *row,
                         bool after)
{
    size_t first = values->len + 1, last = table->shape.key_count - 1;
    const DbColumn *key = table->shape.columns;
    char side = after ? '>' : '<';
    append_values(values, table, row, last + 1);
    g_string_append(sql, " AND ");
    for (size_t i = 0; i < last; i++)
        g_string_append_printf(sql, "%s %c= ?%zu AND (%s %c ?%zu OR ", key[i].name, side, first + i,
                               key[i].name, side, first + i);
    g_string_append_printf(sql, "%s %s ?%zu", key[last].name, after ? ">" : "<=", first + last);
    for (size_t i = 0; i < last; i++)
        g_string_append_c(sql, ')');
}

/* A page of the rows whose keys follow that of `after` and reach `until`'s. Either may be NULL. */
static GPtrArray *read_stretch(const Move *move, Db *db, const Table *table, const GPtrArray *after,
                               const GPtrArray *until)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    const DbTable *shape = &table->shape;
    for (size_t i = 0; i < shape->column_count; i++)
        g_string_append_printf(sql, "%s %s", i ? "," : "SELECT",
                               db == move->from ? (char *)table->readers->pdata[i]
                                                : shape->columns[i].name);
    g_string_append_printf(sql, " FROM %s WHERE 1 = 1", shape->name);
    if (turn_of(table) < 2) /* the application goes on adding to these */
        g_string_append_printf(sql, " AND id <= %" PRId64, move->through);
    if (after)
        append_bound(sql, values, table, after, true);
    if (until)
        append_bound(sql, values, table, until, false);
    for (size_t i = 0; i < shape->key_count; i++)
        g_string_append_printf(sql, "%s %s", i ? "," : " ORDER BY", shape->columns[i].name);
    g_string_append_printf(sql, " LIMIT %d", PAGE);
    return read_page(move, db, table, sql->str, as_args(values));
}

static char *key_text(const Table *table, const GPtrArray *row)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < table->shape.key_count; i++)
        g_string_append_printf(text, "%zu:%s", strlen(row->pdata[i]), (char *)row->pdata[i]);
    return g_string_free(text, false);
}

static bool same_row(const GPtrArray *one, const GPtrArray *other)
{
    for (guint i = 0; i < one->len; i++)
        if (g_strcmp0(one->pdata[i], other->pdata[i]) != 0)
            return false;
    return true;
}

static void delete_row(Db *db, const Table *table, const GPtrArray *row)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    append_values(values, table, row, table->shape.key_count);
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "DELETE FROM %s", table->shape.name);
    for (size_t i = 0; i < table->shape.key_count; i++)
        g_string_append_printf(sql, " %s %s = ?", i ? "AND" : "WHERE",
                               table->shape.columns[i].name);
    db_exec(db, sql->str, as_args(values));
}

/* A key is never changed or removed, so one that the source lacks was enqueued in the target. */
static void refuse_foreign_key(Db *db, const Table *table, const GPtrArray *row)
{
    if (turn_of(table) == 0)
        db_fail(db, EX_CONFIG,
                "intent %s was enqueued here before the copy was finished. Copy to an empty "
                "database, and enqueue that intent again there",
                (char *)row->pdata[0]);
}

/* Fails, and names the row by its key, if the target cannot hold one of its texts. */
static void check_fit(Db *db, const Table *table, const GPtrArray *row)
{
    const DbTable *shape = &table->shape;
    size_t ids = g_str_equal(shape->columns[0].name, "recipient") ? shape->key_count : 0;
    g_autoptr(GError) error = NULL;
    for (size_t i = 0; i < row->len; i++) {
        if (i < ids)
            contacts_check_id(db, shape->columns[i].name, row->pdata[i], &error);
        else if (row->pdata[i] && !db_can_hold(db, row->pdata[i]))
            fail(&error, EX_DATAERR, "the %s " NOT_IN_ENCODING, shape->columns[i].name);
    }
    if (!error)
        return;
    g_autoptr(GString) place = g_string_new(shape->name);
    for (size_t i = 0; i < shape->key_count; i++)
        g_string_append_printf(place, ", %s \"%s\"", shape->columns[i].name, (char *)row->pdata[i]);
    db_fail(db, error->code, "cannot take the source's row of %s: %s", place->str, error->message);
}

/* Within the target's transaction. Sets *more if the stretch may hold further rows to delete. */
static int64_t mend_stretch(const Move *move, const Table *table, const GPtrArray *wanted,
                            const GPtrArray *after, const GPtrArray *until, bool *more)
{
    g_autoptr(GHashTable) lacking = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < wanted->len; i++)
        g_hash_table_insert(lacking, key_text(table, wanted->pdata[i]), wanted->pdata[i]);
    g_autoptr(GPtrArray) found = read_stretch(move, move->to, table, after, until);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(DbValue));
    int64_t mended = 0;
    bool deleted = false;
    for (guint i = 0; i < found->len; i++) {
        g_autofree char *key = key_text(table, found->pdata[i]);
        const GPtrArray *row = g_hash_table_lookup(lacking, key);
        g_hash_table_remove(lacking, key);
        if (row && same_row(row, found->pdata[i]))
            continue;
        refuse_foreign_key(move->to, table, found->pdata[i]);
        mended++;
        deleted |= !row;
        if (row) {
            check_fit(move->to, table, row);
            append_values(g_array_set_size(values, 0), table, row, row->len);
            db_update(move->to, &table->shape, as_args(values));
        } else {
            delete_row(move->to, table, found->pdata[i]);
        }
    }
    /* A full page may have left out rows that are there; after the deletions, look again. */
    *more = found->len == PAGE && deleted;
    for (guint i = 0; !*more && i < wanted->len; i++) {
        const GPtrArray *row = wanted->pdata[i];
        g_autofree char *key = key_text(table, row);
        if (!g_hash_table_contains(lacking, key))
            continue;
        check_fit(move->to, table, row);
        append_values(g_array_set_size(values, 0), table, row, row->len);
        db_insert(move->to, &table->shape, as_args(values));
        mended++;
    }
    return mended;
}

static int64_t mirror_table(Move *move, const Table *table)
{
    g_autoptr(GPtrArray) after = NULL;
    int64_t mended = 0;
    for (bool ended = false; !ended && !move_failed(move);) {
        g_autoptr(GPtrArray) wanted = read_stretch(move, move->from, table, after, NULL);
        ended = wanted->len < PAGE;
        GPtrArray *until = ended ? NULL : g_ptr_array_ref(wanted->pdata[PAGE - 1]);
        for (bool more = true; more && !move_failed(move);) {
            do {
                db_begin(move->to);
                mended += mend_stretch(move, table, wanted, after, until, &more);
            } while (db_commit_or_retry(move->to));
        }
        if (after)
            g_ptr_array_unref(after);
        after = until;
        move->copying->rows += wanted->len;
        move->copying->intents += turn_of(table) == 0 ? wanted->len : 0;
        progress_show("rows", move->copying->rows);
    }
    return mended;
}

int64_t mirror_tables(Move *move)
{
    /* The first has no key, and forward.c passes on the rows of the others. */
    static const char *const apart[] = {"notify_ledger", "notify_requests", "notify_enqueue", NULL};
    const Catalog *catalog = move->catalog;
    move->copying->rows = move->copying->intents = move->copying->escaped = 0;
    int64_t mended = 0;
    for (guint i = 0; i < catalog->tables->len; i++) {
        const Table *table = catalog->tables->pdata[i];
        if (g_strv_contains(apart, table->shape.name))
            continue;
        if (!table->shape.key_count)
            db_fail(move->from, EX_CONFIG, "%s has lost its primary key", table->shape.name);
        mended += mirror_table(move, table);
    }
    return mended;
}

void mirror_ledger_row(Move *move)
{
    static const char *const own[] = {"version",     "home",           "openings",
                                      "retired_at",  "copied_at",      "copied_through",
                                      "copied_from", "forwarded_keys", NULL};
    const Table *table = catalog_find(move->catalog, "notify_ledger");
    for (size_t i = 0; table && i < table->shape.column_count; i++) {
        const DbColumn *column = &table->shape.columns[i];
        if (g_strv_contains(own, column->name) || g_str_has_prefix(column->name, "format_"))
            continue;
        g_autofree char *read = g_strdup_printf("SELECT %s FROM notify_ledger", column->name);
        g_autofree char *write = g_strdup_printf("UPDATE notify_ledger SET %s = ?", column->name);
        g_autoptr(Rows) rows = db_query(move->from, read, DB_NO_ARGS);
        if (!rows_next(rows))
            return;
        db_exec(move->to, write,
                DB_ARGS(column->type == DB_TEXT ? DB_STR(rows_text(rows, 0))
                        : rows_text(rows, 0)    ? DB_INT(rows_integer(rows, 0))
                                                : db_optional(0)));
    }
}
