/* Rows are waited for and never skipped, or two runs at once could split one digest in two. */
#include "ledger/digests.h"

#include "ledger/internal.h"

enum { GATHER_AT_ONCE = 512, FOLD_AT_ONCE = 256 };

static void add_ids(GArray *ids, Rows *result)
{
    g_autoptr(Rows) rows = result;
    while (rows_next(rows))
        g_array_append_vals(ids, &(int64_t){rows_integer(rows, 0)}, 1);
}

static GArray *ids_new(void)
{
    return g_array_new(false, false, sizeof(int64_t));
}

static GPtrArray *lock_found(Ledger *ledger, Rows *result, DbLock lock)
{
    g_autoptr(GArray) ids = ids_new();
    add_ids(ids, result);
    return ids->len ? ledger_lock(ledger, (int64_t *)ids->data, ids->len, lock) : g_ptr_array_new();
}

GPtrArray *digests_of(Ledger *ledger, const int64_t *ids, size_t count, DbLock lock)
{
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_INT(ids[i]);
    return lock_found(ledger,
                      db_query_in(ledger->db,
                                  "SELECT DISTINCT merged_into FROM notify_work WHERE id",
                                  (DbArgs){keys, count}, "AND merged_into + 0 > 0"),
                      lock);
}

GPtrArray *digest_members(Ledger *ledger, int64_t digest, DbLock lock)
{
    return lock_found(ledger,
                      db_query(ledger->db, "SELECT id FROM notify_work WHERE merged_into = ?",
                               DB_ARGS(DB_INT(digest))),
                      lock);
}

GPtrArray *ledger_members(Ledger *ledger, const Intent *digest)
{
    return digest_members(ledger, digest->id, DB_UNLOCKED);
}

void digest_erase_members(Db *db, const Intent *digest)
{
    db_exec(db,
            "UPDATE notify_work SET data = NULL, defect = 'its data has been erased',"
            " revision = revision + 1 WHERE merged_into = ? AND data IS NOT NULL",
            DB_ARGS(DB_INT(digest->id)));
}

/* One that will not be sent anyway is left due, for a sender to say why. */
static bool may_gather(const Config *config, const Event *event, const Intent *intent, Millis now)
{
    if (intent->state != STATE_PENDING || !intent->due || !digest_wants(event, intent))
        return false;
    Obstacle obstacle = plan_gate(config, event, intent, now);
    /* The settings query may turn on what the file leaves off. */
    return !obstacle.reason || (!obstacle.defect && config->settings);
}

/* Counts those that may be gathered, and with `writing`, gathers them in the open transaction. */
static size_t gather_step(Ledger *ledger, const int64_t *ids, size_t count, bool writing)
{
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count, writing ? DB_LOCK : DB_UNLOCKED);
    Millis now = db_now(ledger->db);
    size_t gathered = 0;
    for (guint i = 0; i < intents->len; i++) {
        Intent *intent = intents->pdata[i];
        const Event *event = config_event(ledger->config, intent->key.event);
        if (!may_gather(ledger->config, event, intent, now))
            continue;
        gathered++;
        intent_delay(intent, REASON_DIGEST, intent->next_at + event->digest, now);
        if (writing)
            ledger_save(ledger, intent);
    }
    return gathered;
}

bool ledger_gather(Ledger *ledger)
{
    Db *db = ledger->db;
    g_autoptr(GArray) ids = ids_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, ledger->config->events);
    for (void *name, *event; g_hash_table_iter_next(&each, &name, &event);) {
        if (!((const Event *)event)->digest)
            continue;
        g_autofree char *word = queue_word(name);
        g_autofree char *first = g_strconcat(QUEUE_DUE, word, "\t", NULL);
        g_autofree char *end = g_strconcat(QUEUE_DUE, word, "\n", NULL);
        add_ids(ids, db_query(db,
                              "SELECT id FROM notify_work WHERE queue >= ? AND queue < ?"
                              " AND members = 0",
                              DB_ARGS(DB_STR(first), DB_STR(end))));
    }
    bool any = false;
    for (guint first = 0; first < ids->len && !db_failed(db); first += GATHER_AT_ONCE) {
        const int64_t *some = &g_array_index(ids, int64_t, first);
        size_t count = MIN(ids->len - first, GATHER_AT_ONCE);
        for (bool again = gather_step(ledger, some, count, false); again;
             again = db_commit_or_retry(db)) {
            db_begin(db);
            any |= gather_step(ledger, some, count, true) > 0;
        }
    }
    return any;
}

/* The id of a new intent. An application may have used any key, and so may an earlier digest. */
static int64_t make_digest(Ledger *ledger, const GPtrArray *members)
{
    Db *db = ledger->db;
    for (int try = 1; !db_failed(db); try++) {
        g_autoptr(GPtrArray) requests = enqueue_requests_new();
        EnqueueRequest *request = digest_request(members, try);
        g_ptr_array_add(requests, request);
        enqueue_write(ledger, requests);
        if (request->created) {
            db_exec(db, "UPDATE notify_work SET members = ? WHERE id = ?",
                    DB_ARGS(DB_INT(members->len), DB_INT(request->id)));
            return request->id;
        }
    }
    return 0;
}

/* Says how many intents it locked. */
static guint fold(Ledger *ledger, const char *gathering)
{
    Db *db = ledger->db;
    g_autoptr(GPtrArray) found = lock_found(
        ledger,
        db_query(db, "SELECT id FROM notify_work WHERE gathering = ? ORDER BY next_at LIMIT ?",
                 DB_ARGS(DB_STR(gathering), DB_INT(MOST_MEMBERS))),
        DB_LOCK);
    Millis now = db_now(db), first = NEVER;
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < found->len; i++) {
        Intent *intent = found->pdata[i];
        if (digest_awaited(intent)) {
            g_ptr_array_add(members, intent);
            first = MIN(first, intent->next_at);
        }
    }
    if (first > now)
        return found->len;
    const Event *event = config_event(ledger->config, ((Intent *)members->pdata[0])->key.event);
    /* If the event has lost its "digest" meanwhile, each goes alone. */
    int64_t digest = event && !event->digest ? 0 : make_digest(ledger, members);
    for (guint i = 0; i < members->len; i++) {
        Intent *member = members->pdata[i];
        if (digest)
            intent_merge(member, digest, now);
        else
            intent_delay(member, REASON_NONE, MAX(member->created_at, member->not_before), now);
        ledger_save(ledger, member);
    }
    return found->len;
}

bool ledger_fold(Ledger *ledger, Millis now)
{
    Db *db = ledger->db;
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT DISTINCT gathering FROM (SELECT gathering"
                                    " FROM notify_work WHERE wake_at <= ? AND gathering <> ''"
                                    " ORDER BY wake_at LIMIT ?) ripe ORDER BY gathering",
                                    DB_ARGS(DB_INT(now), DB_INT(FOLD_AT_ONCE)));
    g_autoptr(GPtrArray) ripe = g_ptr_array_new();
    while (rows_next(rows))
        g_ptr_array_add(ripe, (char *)rows_text(rows, 0));
    for (guint first = 0, next = 0; first < ripe->len && !db_failed(db); first = next) {
        do {
            db_begin(db);
            next = first;
            for (guint locked = 0; next < ripe->len && locked < FOLD_AT_ONCE; next++)
                locked += fold(ledger, ripe->pdata[next]);
        } while (db_commit_or_retry(db));
    }
    return ripe->len > 0;
}

static void leave_out(Ledger *ledger, const Intent *planned, const GArray *omissions)
{
    g_autoptr(GPtrArray) digests = ledger_lock(ledger, &planned->id, 1, DB_LOCK);
    const Intent *digest = intents_find(digests, planned->id);
    if (!digest || !intent_holds(digest, planned->claim) || digest->copies_max > 0)
        return;
    g_autoptr(GPtrArray) members = digest_members(ledger, digest->id, DB_LOCK);
    for (guint i = 0; i < omissions->len; i++) {
        const Omission *omission = &g_array_index(omissions, Omission, i);
        Intent *member = intents_find(members, omission->id);
        if (!member)
            continue;
        intent_leave_out(member, omission->reason, omission->defect, omission->note,
                         db_now(ledger->db));
        ledger_save(ledger, member);
    }
}

void ledger_leave_out(Ledger *ledger, const Intent *digest, const GArray *omissions)
{
    for (bool again = omissions->len > 0; again; again = db_commit_or_retry(ledger->db)) {
        db_begin(ledger->db);
        leave_out(ledger, digest, omissions);
    }
}
