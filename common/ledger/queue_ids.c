#include "ledger/queue_ids.h"

#include "ledger/evidence.h"
#include "ledger/internal.h"

#include <string.h>

json_t *ledger_read_queue_ids(Ledger *ledger, json_t *wanted, GError **error)
{
    g_autofree DbValue *keys = g_new(DbValue, json_object_size(wanted));
    size_t count = 0;
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at))
        keys[count++] = DB_STR(json_object_iter_key(at));
    g_autoptr(Rows) rows =
        db_query_in(ledger->db, "SELECT queue, messages FROM notify_queue_ids WHERE queue",
                    (DbArgs){keys, count}, NULL);
    if (!db_check(ledger->db, error))
        return NULL;
    json_t *map = json_object();
    while (rows_next(rows)) {
        const char *text = rows_text(rows, 1);
        json_object_set_new(map, rows_text(rows, 0), json_parse(text, strlen(text), NULL));
    }
    return map;
}

bool ledger_save_queue_ids(Ledger *ledger, json_t *changes, GError **error)
{
    Db *db = ledger->db;
    do {
        db_begin(db);
        Millis now = db_now(db);
        const char *queue;
        json_t *messages;
        json_object_foreach(changes, queue, messages) {
            g_autofree char *text = json_is_null(messages) ? NULL : json_text(messages);
            if (text)
                db_upsert(
                    db,
                    "INSERT INTO notify_queue_ids (queue, changed_at, messages) VALUES (?, ?, ?)",
                    "queue", "changed_at = ?2, messages = ?3",
                    DB_ARGS(DB_STR(queue), DB_INT(now), DB_STR(text)));
            else
                db_exec(db, "DELETE FROM notify_queue_ids WHERE queue = ?", DB_ARGS(DB_STR(queue)));
        }
        db_exec(db, "DELETE FROM notify_queue_ids WHERE changed_at < ?",
                DB_ARGS(DB_INT(now - EVIDENCE_LIFETIME)));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
