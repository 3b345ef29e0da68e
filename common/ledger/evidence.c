#include "ledger/evidence.h"

#include "ledger/internal.h"

#include <string.h>

enum { STRAY_STEP = 100 };

/* One report on its way. A stray that waits for an intent is tried again when that changes. */
typedef struct {
    Report report;
    Filing filing;
    int64_t intent_id; /* the one that it names, truly or not; 0 if none */
    int64_t revision;  /* of that intent; -1 while there is none */
    bool stray;        /* it is in notify_strays */
    bool placed;       /* there is no need to keep it */
    Digest digest;
} Item;

typedef struct {
    Ledger *ledger;
    const Key *key;
    Item *items;
    size_t count;
} Batch;

static Item item_of(const Report *report, const Key *key)
{
    g_autofree char *text = report_text(report);
    return (Item){.report = *report,
                  .digest = KEY_DIGEST(key, "stray", text),
                  .revision = -1,
                  .placed = report->kind == EVIDENCE_NONE,
                  .filing.result = FILED_KNOWN};
}

static bool named_by_provider(const Report *report)
{
    return !report->token.id && !report->intent_id && *report->remote_id;
}

static void name_intents(Batch *batch)
{
    g_autoptr(GArray) remote_ids = g_array_new(false, false, sizeof(DbValue));
    for (Item *item = batch->items; item < batch->items + batch->count; item++) {
        item->intent_id = item->report.token.id ? item->report.token.id : item->report.intent_id;
        if (named_by_provider(&item->report))
            g_array_append_vals(remote_ids, &DB_STR(item->report.remote_id), 1);
    }
    if (!remote_ids->len)
        return;
    /* An id that a provider gave twice names neither attempt. */
    g_autoptr(Rows) rows =
        db_query_in(batch->ledger->db,
                    "SELECT remote_id, min(intent_id), min(n) FROM notify_receipts"
                    " WHERE remote_id",
                    (DbArgs){&g_array_index(remote_ids, DbValue, 0), remote_ids->len},
                    "GROUP BY remote_id HAVING count(*) = 1");
    while (rows_next(rows)) {
        for (Item *item = batch->items; item < batch->items + batch->count; item++) {
            if (named_by_provider(&item->report) &&
                strcmp(item->report.remote_id, rows_text(rows, 0)) == 0) {
                item->intent_id = rows_integer(rows, 1);
                item->report.attempt = rows_integer(rows, 2);
            }
        }
    }
}

static void find_strays(Batch *batch)
{
    g_autofree DbValue *digests = g_new(DbValue, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        digests[i] = DB_STR(batch->items[i].digest.text);
    g_autoptr(Rows) rows =
        db_query_in(batch->ledger->db, "SELECT digest FROM notify_strays WHERE digest",
                    (DbArgs){digests, batch->count}, NULL);
    while (rows_next(rows)) {
        for (Item *item = batch->items; item < batch->items + batch->count; item++)
            item->stray |= strcmp(item->digest.text, rows_text(rows, 0)) == 0;
    }
}

static void offer(Item *item, const Key *key, Intent *intent, Millis now)
{
    if (item->report.token.id && !token_verify(key, TOKEN_MESSAGE, intent, &item->report.token)) {
        item->intent_id = 0;
        return;
    }
    item->revision = intent->revision;
    Fact fact = report_fact(&item->report, key, intent);
    EvidenceResult result = fact.evidence == EVIDENCE_NONE
                                ? EVIDENCE_REPEATED
                                : intent_add_evidence(intent, &fact, now);
    item->placed = result != EVIDENCE_UNFOUNDED;
    item->filing = (Filing){result == EVIDENCE_ADDED ? FILED_ADDED : FILED_KNOWN, intent->id,
                            intent->state, intent->delivery};
}

/* Offers each report to its intent, in memory. Returns the intents. */
static GPtrArray *match(Batch *batch, GPtrArray *(*load)(Ledger *, const int64_t *, size_t))
{
    name_intents(batch);
    int64_t *ids = g_new(int64_t, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        ids[i] = batch->items[i].intent_id;
    GPtrArray *intents = load(batch->ledger, ids, batch->count);
    g_free(ids);
    find_strays(batch);

    Millis now = db_now(batch->ledger->db);
    for (Item *item = batch->items; item < batch->items + batch->count; item++) {
        Intent *intent = intents_find(intents, item->intent_id);
        if (intent)
            offer(item, batch->key, intent, now);
        /* A bare id that names no intent yet is a mistake, and must not strike a later one. */
        if (item->report.intent_id && item->revision < 0)
            item->intent_id = 0;
        if (!item->placed)
            item->filing.result = item->stray ? FILED_KNOWN : FILED_KEPT;
    }
    return intents;
}

static void keep_stray(Db *db, const Item *item)
{
    g_autofree char *text = report_text(&item->report);
    bool awaits_receipt = !item->intent_id && named_by_provider(&item->report);
    db_upsert(
        db,
        "INSERT INTO notify_strays (digest, received_at, intent_id, revision, remote_id, report)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        "digest", "intent_id = ?3, revision = ?4, remote_id = ?5",
        DB_ARGS(DB_STR(item->digest.text), DB_INT(db_now(db)), db_optional(item->intent_id),
                DB_INT(item->revision), DB_STR(awaits_receipt ? item->report.remote_id : NULL),
                DB_STR(text)));
}

static void drop_stray(Db *db, const char *digest)
{
    db_exec(db, "DELETE FROM notify_strays WHERE digest = ?", DB_ARGS(DB_STR(digest)));
}

static void write_batch(Batch *batch)
{
    g_autoptr(GPtrArray) intents = match(batch, ledger_lock);
    for (guint i = 0; i < intents->len; i++)
        ledger_save(batch->ledger, intents->pdata[i]);
    for (const Item *item = batch->items; item < batch->items + batch->count; item++) {
        if (!item->placed)
            keep_stray(batch->ledger->db, item);
        else if (item->stray)
            drop_stray(batch->ledger->db, item->digest.text);
    }
}

/* One pass over the reports: within a write transaction, or only reading. */
static void file_reports(Ledger *ledger, const Key *key, const Report *reports, Filing *filings,
                         size_t count, bool writing)
{
    Item *items = g_new(Item, count);
    for (size_t i = 0; i < count; i++)
        items[i] = item_of(&reports[i], key);
    Batch batch = {ledger, key, items, count};
    if (writing)
        write_batch(&batch);
    else
        g_ptr_array_unref(match(&batch, ledger_read));
    for (size_t i = 0; i < count; i++)
        filings[i] = items[i].filing;
    g_free(items);
}

bool ledger_try_reports(Ledger *ledger, const Key *key, const Report *reports, Filing *filings,
                        size_t count, GError **error)
{
    if (count)
        file_reports(ledger, key, reports, filings, count, false);
    return db_check(ledger->db, error);
}

bool ledger_file_reports(Ledger *ledger, const Key *key, const Report *reports, Filing *filings,
                         size_t count, GError **error)
{
    if (!ledger_try_reports(ledger, key, reports, filings, count, error))
        return false;
    size_t known = 0;
    while (known < count && filings[known].result == FILED_KNOWN)
        known++;
    if (known == count)
        return true;
    do {
        db_begin(ledger->db);
        file_reports(ledger, key, reports, filings, count, true);
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}

/* The digest of each stray to see to, and its report unless it is too old. */
static Rows *strays_due(Db *db)
{
    return db_query(db,
                    "SELECT s.digest, s.report FROM notify_strays s"
                    " WHERE s.intent_id IS NOT NULL AND s.revision <>"
                    " (SELECT w.revision FROM notify_work w WHERE w.id = s.intent_id)"
                    " UNION ALL SELECT s.digest, s.report FROM notify_strays s"
                    " WHERE s.remote_id IS NOT NULL AND 1 ="
                    " (SELECT count(*) FROM notify_receipts r WHERE r.remote_id = s.remote_id)"
                    " UNION ALL SELECT digest, NULL FROM notify_strays WHERE received_at < ?"
                    " LIMIT ?",
                    DB_ARGS(DB_INT(db_now(db) - STRAY_LIFETIME), DB_INT(STRAY_STEP)));
}

static void see_to_strays(Ledger *ledger, const Key *key)
{
    g_autoptr(Rows) rows = strays_due(ledger->db);
    Item items[STRAY_STEP];
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    Batch batch = {ledger, key, items, 0};
    while (rows_next(rows)) {
        Item item = {.revision = -1};
        g_strlcpy(item.digest.text, rows_text(rows, 0), sizeof item.digest.text);
        if (rows_text(rows, 1) && report_parse(rows_text(rows, 1), &item.report))
            items[batch.count++] = item;
        else
            g_ptr_array_add(old, (char *)rows_text(rows, 0));
    }
    if (batch.count)
        write_batch(&batch);
    for (guint i = 0; i < old->len; i++)
        drop_stray(ledger->db, old->pdata[i]);
}

bool ledger_match_strays(Ledger *ledger, const Key *key, GError **error)
{
    for (;;) {
        g_autoptr(Rows) due = strays_due(ledger->db);
        if (rows_count(due) == 0)
            return db_check(ledger->db, error);
        do {
            db_begin(ledger->db);
            see_to_strays(ledger, key);
        } while (db_commit_or_retry(ledger->db));
    }
}
