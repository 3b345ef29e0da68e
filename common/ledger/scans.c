#include "ledger/scans.h"

#include "ledger/schema.h"

enum { MARK_AFTER, MARK_THROUGH, MARK_LEFT_FROM, MARK_LEFT_TO };

/* The columns of keys_of_objects.sql. */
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
    db_upsert(db,
              "INSERT INTO notify_scans (scan, event, stale_after, through, left_from, left_to)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              "scan", "event = ?2, stale_after = ?3, through = ?4, left_from = ?5, left_to = ?6",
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

static Rows *keys_like(Db *db, const GPtrArray *keys)
{
    g_autoptr(json_t) objects = json_array();
    for (guint i = 0; i < keys->len; i++)
        json_array_append_new(objects, json_string(((const IntentKey *)keys->pdata[i])->object));
    g_autofree char *text = json_text(objects);
    return db_query(db, schema_query(db_dialect(db), "keys_of_objects"), DB_ARGS(DB_STR(text)));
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
