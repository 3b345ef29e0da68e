/*
 * Whoever inserts a key also inserts its row of notify_work, in the same transaction. So once our
 * own INSERT has run, a key that still lacks that row is ours, whatever races there were.
 */
#include "ledger/enqueue.h"

#include "ledger/internal.h"
#include "ledger/queues.h"

/* The columns of a key that was looked up. */
enum { FOUND_ID, FOUND_WORK, FOUND_DATA, FOUND_STATE, FOUND_DIGEST };

static const DbColumn work_columns[] = {
    {"id", DB_INTEGER},
    {"queue", DB_TEXT},
    {"sort_key", DB_INTEGER},
    {"due_at", DB_INTEGER},
    {"next_at", DB_INTEGER},
    {"wake_at", DB_INTEGER},
    {"reason", DB_TEXT},
    {"created_at", DB_INTEGER},
    {"changed_at", DB_INTEGER},
    {"site", DB_TEXT},
    {"priority", DB_INTEGER},
    {"not_before", DB_INTEGER},
    {"expires_at", DB_INTEGER},
    {"template_version", DB_INTEGER},
    {"data", DB_TEXT},
    {"turn", DB_TEXT},
    {"zero_priority", DB_INTEGER},
    {"defect", DB_TEXT},
};
static const DbTable work_table = {"notify_work", work_columns, G_N_ELEMENTS(work_columns), 1};

static void create(Db *db, EnqueueRequest *request, int64_t id, Millis now)
{
    now = request->asked_at ? MIN(request->asked_at, now) : now;
    Millis due = MAX(now, request->not_before);
    g_auto(QueuePosition) at = queue_position(&(Intent){.key = request->key,
                                                        .site = request->site,
                                                        .priority = request->priority,
                                                        .zero_priority = request->zero_priority,
                                                        .expires_at = request->expires_at,
                                                        .next_at = due,
                                                        .due = due == now,
                                                        .attempts = &(GPtrArray){0}});
    db_insert(db, &work_table,
              DB_ARGS(DB_INT(id), DB_STR(at.queue), DB_INT(at.sort_key), DB_INT(due), DB_INT(due),
                      db_optional(at.wake_at), DB_STR(due > now ? "not_before" : NULL), DB_INT(now),
                      DB_INT(now), DB_STR(request->site), DB_INT(request->priority),
                      db_optional(request->not_before), db_optional(request->expires_at),
                      db_optional(request->template_version), DB_STR(request->data),
                      DB_STR(at.turn), DB_INT(request->zero_priority), DB_STR(request->defect)));
    request->id = id;
    request->created = true;
    request->data_differs = false;
}

static bool same_data(const char *one, const char *other)
{
    one = one ? one : "{}";
    other = other ? other : "{}";
    if (strcmp(one, other) == 0)
        return true;
    g_autoptr(json_t) first = json_parse(one, strlen(one), NULL);
    g_autoptr(json_t) second = json_parse(other, strlen(other), NULL);
    return json_equal(first, second);
}

static void repeat_found(EnqueueRequest *request, Rows *found)
{
    const char *data = rows_text(found, FOUND_DATA);
    bool maybe_erased = !data && g_strcmp0(rows_text(found, FOUND_STATE), "pending") != 0;
    request->id = rows_integer(found, FOUND_ID);
    request->created = false;
    request->data_differs = !maybe_erased && !same_data(data, request->data);
}

static void repeat_request(EnqueueRequest *request, const EnqueueRequest *first)
{
    request->id = first->id;
    request->created = false;
    request->data_differs = !same_data(first->data, request->data);
}

#define KEY_ARGS(key)                                                                              \
    DB_ARGS(DB_STR((key).tenant), DB_STR((key).event), DB_STR((key).object),                       \
            DB_STR((key).version), DB_STR((key).recipient))

static void create_or_repeat(Db *db, EnqueueRequest *request, Millis now)
{
    g_autoptr(Rows) found =
        db_query(db,
                 "SELECT k.id, w.id, w.data, w.state FROM notify_keys k"
                 " LEFT JOIN notify_work w ON w.id = k.id"
                 " WHERE tenant = ? AND event = ? AND object = ? AND version = ? AND recipient = ?",
                 KEY_ARGS(request->key));
    if (!rows_next(found))
        return;
    if (rows_integer(found, FOUND_WORK))
        repeat_found(request, found);
    else
        create(db, request, rows_integer(found, FOUND_ID), now);
}

static int64_t last_id(Db *db)
{
    return db_query_integer(db, "SELECT max(id) FROM notify_keys", DB_NO_ARGS);
}

/* For a database where a statement costs little, and this transaction alone adds keys. */
static void write_one_by_one(Db *db, const GPtrArray *requests)
{
    int64_t before = last_id(db);
    for (guint i = 0; i < requests->len; i++)
        db_upsert(db,
                  "INSERT INTO notify_keys (tenant, event, object, version, recipient)"
                  " VALUES (?, ?, ?, ?, ?)",
                  "object, recipient, event, tenant, version", NULL,
                  KEY_ARGS(((const EnqueueRequest *)requests->pdata[i])->key));
    /* Each new key takes the next id, so if all were new, none needs looking up. */
    bool all_new = last_id(db) == before + requests->len;
    Millis now = db_now(db);
    for (guint i = 0; i < requests->len; i++) {
        if (all_new)
            create(db, requests->pdata[i], before + 1 + i, now);
        else
            create_or_repeat(db, requests->pdata[i], now);
    }
}

static char *keys_as_json(const GPtrArray *requests)
{
    g_autoptr(json_t) keys = json_array();
    for (guint i = 0; i < requests->len; i++) {
        const IntentKey *key = &((const EnqueueRequest *)requests->pdata[i])->key;
        json_array_append_new(keys, json_pack("[sssss]", key->tenant, key->event, key->object,
                                              key->version, key->recipient));
    }
    return json_text(keys);
}

/* All in one round trip, by the database's own add_keys and find_keys. */
static void write_together(Db *db, const GPtrArray *requests)
{
    g_autofree char *keys = keys_as_json(requests);
    db_exec(db, schema_query(db_dialect(db), "add_keys"), DB_ARGS(DB_STR(keys)));
    g_autoptr(Rows) found =
        db_query(db, schema_query(db_dialect(db), "find_keys"), DB_ARGS(DB_STR(keys)));
    g_autoptr(GHashTable) created = g_hash_table_new(g_int64_hash, g_int64_equal);
    Millis now = db_now(db);
    for (guint i = 0; rows_next(found); i++) {
        EnqueueRequest *request = requests->pdata[i];
        int64_t id = rows_integer(found, FOUND_ID);
        /* Ours already, from a try whose commit only seemed to fail. */
        if (request->created && request->id == id && rows_integer(found, FOUND_WORK))
            continue;
        const EnqueueRequest *first = g_hash_table_lookup(created, &id);
        if (first) {
            repeat_request(request, first);
        } else if (rows_integer(found, FOUND_WORK)) {
            repeat_found(request, found);
        } else {
            create(db, request, id, now);
            g_hash_table_insert(created, &request->id, request);
        }
    }
}

void keys_lock(Db *db)
{
    db_exec(db, "SELECT version FROM notify_ledger FOR UPDATE", DB_NO_ARGS);
}

/* As the column notify_keys.digest, where there is one. */
static char *digest_of(const IntentKey *key)
{
    g_autofree char *whole =
        g_strdup_printf("%zu:%s%zu:%s%zu:%s%zu:%s%s", strlen(key->tenant), key->tenant,
                        strlen(key->event), key->event, strlen(key->object), key->object,
                        strlen(key->version), key->version, key->recipient);
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    digest[40] = '\0';
    return digest;
}

/* For a database with an inbox, where only we add keys: under one lock, and numbered by us. */
static void write_numbered(Db *db, const GPtrArray *requests)
{
    static const DbColumn columns[] = {
        {"id", DB_INTEGER},   {"tenant", DB_TEXT},    {"event", DB_TEXT}, {"object", DB_TEXT},
        {"version", DB_TEXT}, {"recipient", DB_TEXT}, {"seq", DB_INTEGER}};
    static const DbTable keys_table = {"notify_keys", columns, G_N_ELEMENTS(columns), 1};
    g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func(g_free);
    g_autofree DbValue *list = g_new(DbValue, requests->len);
    for (guint i = 0; i < requests->len; i++) {
        g_ptr_array_add(digests, digest_of(&((EnqueueRequest *)requests->pdata[i])->key));
        list[i] = DB_STR(digests->pdata[i]);
    }
    keys_lock(db);
    g_autoptr(Rows) end = db_query(db, schema_query(db_dialect(db), "last_key"), DB_NO_ARGS);
    if (!rows_next(end))
        return;
    int64_t last = rows_integer(end, 0);
    g_autoptr(Rows) found =
        db_query_in(db,
                    "SELECT k.id, w.id, w.data, w.state, k.digest FROM notify_keys k"
                    " LEFT JOIN notify_work w ON w.id = k.id WHERE k.digest",
                    (DbArgs){list, requests->len}, NULL);
    g_autofree bool *known = g_new0(bool, requests->len);
    while (rows_next(found)) {
        for (guint i = 0; i < requests->len; i++) {
            EnqueueRequest *request = requests->pdata[i];
            if (!g_str_equal(list[i].text, rows_text(found, FOUND_DIGEST)))
                continue;
            known[i] = true;
            /* It may be ours already, from a try whose commit only seemed to fail. */
            if (!request->created || request->id != rows_integer(found, FOUND_ID))
                repeat_found(request, found);
        }
    }
    g_autoptr(GHashTable) created = g_hash_table_new(g_str_hash, g_str_equal);
    Millis now = db_now(db);
    for (guint i = 0; i < requests->len && !db_failed(db); i++) {
        EnqueueRequest *request = requests->pdata[i];
        const EnqueueRequest *first = g_hash_table_lookup(created, list[i].text);
        const IntentKey *key = &request->key;
        if (first) {
            repeat_request(request, first);
        } else if (!known[i]) {
            last++;
            db_insert(db, &keys_table,
                      DB_ARGS(DB_INT(last), DB_STR(key->tenant), DB_STR(key->event),
                              DB_STR(key->object), DB_STR(key->version), DB_STR(key->recipient),
                              DB_INT(request->seq ? request->seq : rows_integer(end, 1))));
            create(db, request, last, now);
            g_hash_table_insert(created, digests->pdata[i], request);
        }
    }
}

static void send_adopted_to_review(Ledger *ledger, const GPtrArray *requests)
{
    g_autofree int64_t *ids = g_new(int64_t, requests->len);
    size_t count = 0;
    for (guint i = 0; i < requests->len; i++) {
        const EnqueueRequest *request = requests->pdata[i];
        if (request->adopted && request->created)
            ids[count++] = request->id;
    }
    Decision decision = {.kind = FACT_ADOPT,
                         .who = g_get_prgname(),
                         .note = "it fell due before the ledger was adopted"};
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count, DB_LOCK);
    for (guint i = 0; i < intents->len; i++)
        if (!intent_decide(intents->pdata[i], &decision, db_now(ledger->db)))
            ledger_save(ledger, intents->pdata[i]);
}

void enqueue_write(Ledger *ledger, const GPtrArray *requests)
{
    Db *db = ledger->db;
    if (schema_query(db_dialect(db), "read_inbox"))
        write_numbered(db, requests);
    else if (schema_query(db_dialect(db), "add_keys"))
        write_together(db, requests);
    else
        write_one_by_one(db, requests);
    send_adopted_to_review(ledger, requests);
}

EnqueueRequest *ledger_parse_request(const Ledger *ledger, const json_t *object, GError **error)
{
    g_autoptr(EnqueueRequest) request = enqueue_request_parse(object, ledger->config, error);
    if (!request)
        return NULL;
    const IntentKey *key = &request->key;
    const char *const parts[] = {key->tenant, key->event, key->object, key->version,
                                 key->recipient};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!db_can_hold(ledger->db, parts[i])) {
            fail(error, EX_DATAERR, "the key " NOT_IN_ENCODING);
            return NULL;
        }
    }
    return g_steal_pointer(&request);
}

bool ledger_enqueue(Ledger *ledger, const GPtrArray *requests, GError **error)
{
    Db *db = ledger->db;
    if (requests->len == 0)
        return true;
    inbox_drain(ledger);
    do {
        db_begin(db);
        enqueue_write(ledger, requests);
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
