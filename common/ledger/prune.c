#include "ledger/prune.h"

#include "base/progress.h"
#include "ledger/internal.h"

enum { STEP = 200 };

/* A walk by id over the intents that existed when it began. */
typedef struct {
    int64_t at, end, seen;
    int64_t ids[STEP]; /* the candidates of this step */
    size_t count;
} Walk;

static Walk walk_start(Ledger *ledger)
{
    Db *db = ledger->db;
    inbox_drain(ledger);
    return (Walk){.end = db_query_integer(db, "SELECT max(id) FROM notify_work", DB_NO_ARGS)};
}

/* Reads a bounded number of rows, however few are candidates, so that no read lock lasts. */
#define WALK_SQL(candidate)                                                                        \
    "SELECT id, CASE WHEN " candidate " THEN 1 ELSE 0 END FROM notify_work"                        \
    " WHERE id > ? AND id <= ? ORDER BY id LIMIT ?"

static bool walk_step(Walk *walk, Rows *page)
{
    g_autoptr(Rows) rows = page;
    walk->count = 0;
    while (rows_next(rows)) {
        walk->at = rows_integer(rows, 0);
        if (rows_integer(rows, 1))
            walk->ids[walk->count++] = walk->at;
    }
    walk->seen += (int64_t)rows_count(rows);
    progress_show("intents", walk->seen);
    return rows_count(rows) > 0;
}

/* The triggers let history go only once its intent is marked, so that comes first. */
static void prune_intent(Db *db, const Intent *intent)
{
    static const char *const statements[] = {
        ("UPDATE notify_work SET pruned = 1, data = NULL, defect = NULL, facts = 0, queue = NULL,"
         " due_at = NULL, wake_at = NULL, revision = revision + 1 WHERE id = ?"),
        "DELETE FROM notify_attempt_log WHERE intent_id = ?",
        "DELETE FROM notify_facts WHERE intent_id = ?",
        "DELETE FROM notify_receipts WHERE intent_id = ?",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        db_exec(db, statements[i], DB_ARGS(DB_INT(intent->id)));
    sends_keep(db, intent);
}

static bool may_go(const Intent *intent, Millis cutoff)
{
    return intent->changed_at <= cutoff && intent_settled(intent);
}

/* Counts the candidates that may go, and with `writing`, prunes them in the open transaction. */
static int64_t prune_step(Ledger *ledger, const Walk *walk, Millis cutoff, bool writing)
{
    DbLock lock = writing ? DB_LOCK : DB_UNLOCKED;
    g_autoptr(GPtrArray) digests = digests_of(ledger, walk->ids, walk->count, lock);
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, walk->ids, walk->count, lock);
    int64_t count = 0;
    for (guint i = 0; i < intents->len; i++) {
        const Intent *intent = intents->pdata[i];
        /* A member's data is its digest's, so the two go together. */
        const Intent *judged =
            intent->merged_into ? intents_find(digests, intent->merged_into) : intent;
        if (intent->pruned || !judged || !(judged->pruned || may_go(judged, cutoff)))
            continue;
        if (writing)
            prune_intent(ledger->db, intent);
        count++;
    }
    return count;
}

bool ledger_prune(Ledger *ledger, Pruning *pruning, GError **error)
{
    Db *db = ledger->db;
    Millis cutoff = db_now(db) - pruning->age;
    Walk walk = walk_start(ledger);
    while (walk_step(
        &walk,
        db_query(db, WALK_SQL("pruned = 0 AND coalesce(changed_at, created_at) <= ?"),
                 DB_ARGS(DB_INT(cutoff), DB_INT(walk.at), DB_INT(walk.end), DB_INT(STEP))))) {
        /* A step that would change nothing takes no write lock. */
        int64_t count = prune_step(ledger, &walk, cutoff, false);
        if (count && !pruning->dry_run && !db_failed(db)) {
            do {
                db_begin(db);
                count = prune_step(ledger, &walk, cutoff, true);
            } while (db_commit_or_retry(db));
        }
        if (!db_check(db, error))
            return false;
        pruning->pruned += count;
        pruning->spared += (int64_t)walk.count - count;
    }
    return db_check(db, error);
}

/* The original's attempt is not on record, so its poll is numbered 0. */
static void ask_about_adopted(Ledger *ledger, const Intent *intent)
{
    const Event *event = config_event(ledger->config, intent->key.event);
    const Site *site = intent->site ? config_site(ledger->config, intent->site) : NULL;
    bool receipts = intent->site && !site; /* the settings query may have it */
    for (char **step = event ? event->send : NULL; step && *step; step++) {
        const Route *route = site ? g_hash_table_lookup(site->routes, *step) : NULL;
        route = route ? route : config_route(ledger->config, *step);
        receipts |= !route || route->channel->receipts;
    }
    if (receipts)
        db_upsert(ledger->db,
                  "INSERT INTO notify_receipts (intent_id, n, poll_at) VALUES (?, 0, ?)",
                  "intent_id, n", "poll_at = ?2",
                  DB_ARGS(DB_INT(intent->id), DB_INT(intent->changed_at)));
}

static int64_t adopt_step(Ledger *ledger, const Walk *walk, const char *who)
{
    Decision decision = {.kind = FACT_ADOPT, .who = who};
    int64_t count;
    do {
        count = 0;
        db_begin(ledger->db);
        g_autoptr(GPtrArray) intents = ledger_lock(ledger, walk->ids, walk->count, DB_LOCK);
        for (guint i = 0; i < intents->len; i++) {
            if (intent_decide(intents->pdata[i], &decision, db_now(ledger->db)))
                continue; /* it finished meanwhile */
            ledger_save(ledger, intents->pdata[i]);
            ask_about_adopted(ledger, intents->pdata[i]);
            count++;
        }
    } while (db_commit_or_retry(ledger->db));
    return count;
}

bool ledger_adopt(Ledger *ledger, const char *who, int64_t *adopted, GError **error)
{
    Db *db = ledger->db;
    Walk walk = walk_start(ledger);
    while (walk_step(&walk, db_query(db, WALK_SQL("state IN ('pending', 'claimed')"),
                                     DB_ARGS(DB_INT(walk.at), DB_INT(walk.end), DB_INT(STEP))))) {
        int64_t count = walk.count ? adopt_step(ledger, &walk, who) : 0;
        if (!db_check(db, error))
            return false;
        *adopted += count;
    }
    return db_check(db, error);
}

/* Those in review stay there: whether a copy exists is still for an operator to settle. */
static void erase_intent(Ledger *ledger, Intent *intent, const char *who, Erasure *erasure)
{
    Decision cancel = {.kind = FACT_CANCEL, .who = who, .note = "the recipient was erased"};
    bool waiting = intent->state == STATE_PENDING || intent->state == STATE_CLAIMED;
    if (waiting && !intent_decide(intent, &cancel, db_now(ledger->db)))
        erasure->cancelled++;
    if (intent->data) {
        g_clear_pointer(&intent->data, g_free);
        intent->changed = true;
        erasure->erased++;
    }
    ledger_save(ledger, intent);
}

static void erase_batch(Ledger *ledger, const int64_t *ids, size_t count, const char *who,
                        Erasure *total)
{
    Erasure after;
    do {
        after = *total;
        db_begin(ledger->db);
        g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count, DB_LOCK);
        for (guint i = 0; i < intents->len; i++)
            erase_intent(ledger, intents->pdata[i], who, &after);
    } while (db_commit_or_retry(ledger->db));
    *total = after;
}

static bool remove_contacts(Db *db, const char *tenant)
{
    DbArgs args = DB_ARGS(DB_STR(tenant));
    bool any = false;
    while (db_query_integer(db, "SELECT 1 FROM notify_contacts WHERE tenant = ? LIMIT 1", args)) {
        any = true;
        do {
            db_begin(db);
            db_delete(db, "notify_contacts", "recipient, tenant", "tenant = ?", args, 10L * STEP);
        } while (db_commit_or_retry(db));
    }
    return any;
}

static bool remove_contact(Ledger *ledger, const Person *person)
{
    if (!person->recipient)
        return remove_contacts(ledger->db, person->tenant);
    g_auto(ContactRow) row = {0};
    ledger_read_contacts(ledger, person, &row, 1);
    if (row.version == 0)
        return false;
    do {
        db_begin(ledger->db);
        db_exec(ledger->db, "DELETE FROM notify_contacts WHERE recipient = ? AND tenant = ?",
                DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
    } while (db_commit_or_retry(ledger->db));
    return true;
}

bool ledger_erase(Ledger *ledger, const Person *person, const char *who, Erasure *erasure,
                  GError **error)
{
    *erasure = (Erasure){0};
    /* One pass over the keys: an index by recipient would tax every enqueue for a rare need. */
    g_autoptr(Rows) rows =
        db_query(ledger->db,
                 "SELECT k.id FROM notify_keys k JOIN notify_work w ON w.id = k.id"
                 " WHERE k.tenant = ? AND k.recipient = coalesce(?, k.recipient)"
                 " AND (w.data IS NOT NULL OR w.state IN ('pending', 'claimed')) ORDER BY k.id",
                 DB_ARGS(DB_STR(person->tenant), DB_STR(person->recipient)));
    for (size_t count = STEP; count == STEP && !db_failed(ledger->db);) {
        int64_t ids[STEP];
        for (count = 0; count < STEP && rows_next(rows); count++)
            ids[count] = rows_integer(rows, 0);
        if (count > 0)
            erase_batch(ledger, ids, count, who, erasure);
    }
    /* The contact goes last: an intent that lost it while still waiting would count as trouble. */
    erasure->removed = remove_contact(ledger, person);
    if (!db_check(ledger->db, error))
        return false;
    db_scrub(ledger->db);
    if (db_check(ledger->db, error))
        return true;
    g_prefix_error(error, "erased, but old pages remain in the log until erase is run again: ");
    return false;
}
