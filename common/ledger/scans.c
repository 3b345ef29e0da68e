#include "ledger/scans.h"

enum { MARK_AFTER, MARK_THROUGH, MARK_LEFT_FROM, MARK_LEFT_TO };

#define SELECT_KEYS "SELECT tenant, event, object FROM notify_keys WHERE "
enum { KEY_TENANT, KEY_EVENT, KEY_OBJECT };

ScanMark scans_read_mark(Db *db, const Scan *scan)
{
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT stale_after, through, left_from, left_to"
                                    " FROM notify_scans WHERE scan = ? AND event = ?",
                                    DB_ARGS(DB_STR(scan->name), DB_STR(scan->event)));
    if (!rows_next(rows))
        return (ScanMark){.exists = false};
    return (ScanMark){
        .exists = true,
        .after = rows_integer(rows, MARK_AFTER),
        .through = rows_integer(rows, MARK_THROUGH),
        .left = {rows_integer(rows, MARK_LEFT_FROM), rows_integer(rows, MARK_LEFT_TO)},
    };
}

void scans_write_mark(Db *db, const Scan *scan, const ScanMark *mark)
{
    db_exec(db,
            "INSERT INTO notify_scans (scan, event, stale_after, through, left_from, left_to)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (scan) DO UPDATE SET event = excluded.event,"
            " stale_after = excluded.stale_after, through = excluded.through,"
            " left_from = excluded.left_from, left_to = excluded.left_to",
            DB_ARGS(DB_STR(scan->name), DB_STR(scan->event), DB_INT(mark->after),
                    DB_INT(mark->through), DB_INT(mark->left.from), DB_INT(mark->left.to)));
}

bool scans_forget_mark(Db *db, const Scan *scan, GError **error)
{
    if (scans_read_mark(db, scan).exists) {
        do {
            db_begin(db);
            db_exec(db, "DELETE FROM notify_scans WHERE scan = ?", DB_ARGS(DB_STR(scan->name)));
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}

static char *object_name(const char *tenant, const char *object)
{
    return g_strdup_printf("%zu:%s%s", strlen(tenant), tenant, object);
}

char *scans_object_name(const IntentKey *key)
{
    return object_name(key->tenant, key->object);
}

/* PostgreSQL's index holds only the start of an object, which may be of any length. */
static Rows *keys_like(Db *db, const GPtrArray *keys)
{
    bool cut = db_kind(db) == DB_POSTGRES;
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree DbValue *objects = g_new(DbValue, keys->len);
    for (guint i = 0; i < keys->len; i++) {
        const char *object = ((const IntentKey *)keys->pdata[i])->object;
        glong length = g_utf8_strlen(object, -1);
        g_ptr_array_add(texts, g_utf8_substring(object, 0, cut ? MIN(length, 200) : length));
        objects[i] = DB_STR(texts->pdata[i]);
    }
    return db_query_any(
        db, cut ? SELECT_KEYS "substr(object, 1, 200) = ANY(?)" : SELECT_KEYS "object = ANY(?)",
        (DbArgs){objects, keys->len});
}

GHashTable *scans_known_objects(Db *db, const Scan *scan, const GPtrArray *keys)
{
    GHashTable *known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Rows) rows = keys_like(db, keys);
    while (rows_next(rows))
        if (g_str_equal(rows_text(rows, KEY_EVENT), scan->event))
            g_hash_table_add(known,
                             object_name(rows_text(rows, KEY_TENANT), rows_text(rows, KEY_OBJECT)));
    return known;
}
