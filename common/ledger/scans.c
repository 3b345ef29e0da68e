#include "ledger/scans.h"

#include "ledger/internal.h"

const IntentKey *stale_object_key(const StaleObject *object)
{
    return &((const EnqueueRequest *)object->requests->pdata[0])->key;
}

ScanMark ledger_read_scan_mark(Ledger *ledger, const Scan *scan)
{
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT stale_after, through, left_from, left_to"
                                    " FROM notify_scans WHERE scan = ? AND event = ?",
                                    DB_ARGS(DB_STR(scan->name), DB_STR(scan->event)));
    if (!rows_next(rows))
        return (ScanMark){.exists = false};
    return (ScanMark){.exists = true,
                      .after = rows_integer(rows, 0),
                      .through = rows_integer(rows, 1),
                      .left = {rows_integer(rows, 2), rows_integer(rows, 3)}};
}

static void write_mark(Db *db, const Scan *scan, const ScanMark *mark)
{
    db_upsert(db,
              "INSERT INTO notify_scans (scan, event, stale_after, through, left_from, left_to)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              "scan", "event = ?2, stale_after = ?3, through = ?4, left_from = ?5, left_to = ?6",
              DB_ARGS(DB_STR(scan->name), DB_STR(scan->event), DB_INT(mark->after),
                      DB_INT(mark->through), DB_INT(mark->left.from), DB_INT(mark->left.to)));
}

bool ledger_forget_scan_mark(Ledger *ledger, const Scan *scan, GError **error)
{
    Db *db = ledger->db;
    if (ledger_read_scan_mark(ledger, scan).exists) {
        do {
            db_begin(db);
            db_exec(db, "DELETE FROM notify_scans WHERE scan = ?", DB_ARGS(DB_STR(scan->name)));
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}

static char *key_name(const char *tenant, const char *event, const char *object)
{
    return g_strdup_printf("%zu:%zu:%s%s%s", strlen(tenant), strlen(event), tenant, event, object);
}

void ledger_find_reminded(Ledger *ledger, StaleObject *const *objects, size_t count)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) wanted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(wanted, json_string(stale_object_key(objects[i])->object));
    g_autofree char *text = json_text(wanted);
    const char *sql = schema_query(db_dialect(ledger->db), "keys_of_objects");
    g_autoptr(Rows) rows = db_query(ledger->db, sql, DB_ARGS(DB_STR(text)));
    while (rows_next(rows))
        g_hash_table_add(known,
                         key_name(rows_text(rows, 0), rows_text(rows, 1), rows_text(rows, 2)));
    for (size_t i = 0; i < count; i++) {
        const IntentKey *key = stale_object_key(objects[i]);
        g_autofree char *name = key_name(key->tenant, key->event, key->object);
        objects[i]->reminded = g_hash_table_contains(known, name);
    }
}

bool ledger_remind(Ledger *ledger, const Scan *scan, const ScanMark *mark,
                   StaleObject *const *objects, size_t count, GError **error)
{
    inbox_drain(ledger);
    do {
        db_begin(ledger->db);
        /* The mark goes first: its row lock makes another run of this scan wait for our commit. */
        if (mark)
            write_mark(ledger->db, scan, mark);
        ledger_find_reminded(ledger, objects, count);
        g_autoptr(GPtrArray) requests = g_ptr_array_new();
        for (size_t i = 0; i < count; i++)
            if (!objects[i]->reminded)
                g_ptr_array_extend(requests, objects[i]->requests, NULL, NULL);
        if (requests->len)
            enqueue_write(ledger, requests);
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}
