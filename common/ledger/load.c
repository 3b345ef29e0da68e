/* Rows into intents. */
#include "ledger/internal.h"

#include "base/text.h"
#include "ledger/lanes.h"
#include "policy/words.h"

#define SELECT_INTENTS                                                                             \
    "SELECT w.id, k.tenant, k.event, k.object, k.version, k.recipient, w.site, w.data, w.defect,"  \
    " w.priority, w.template_version, w.created_at, w.not_before, w.expires_at, w.state,"          \
    " w.reason, w.delivery, w.cancelling, w.pruned, w.changed_at, w.next_at, w.deadline,"          \
    " w.held_for, w.claim, w.claimed_at, w.lease, w.retried_after, w.retried_at, w.attempts,"      \
    " w.copies_min, w.copies_max, w.revision, w.queue, w.due_at, w.facts"                          \
    " FROM notify_work w JOIN notify_keys k ON k.id = w.id WHERE w.id"

/* Reads a row's columns from left to right. */
typedef struct {
    Rows *rows;
    int column;
} Cursor;

static const char *word(Cursor *cursor)
{
    return rows_text(cursor->rows, cursor->column++);
}

static char *text(Cursor *cursor)
{
    return g_strdup(word(cursor));
}

static int64_t integer(Cursor *cursor)
{
    return rows_integer(cursor->rows, cursor->column++);
}

static Intent *read_intent(Rows *rows, bool *has_facts)
{
    Cursor row = {rows, 0};
    Intent *intent = intent_new();
    intent->id = integer(&row);
    intent->key.tenant = text(&row);
    intent->key.event = text(&row);
    intent->key.object = text(&row);
    intent->key.version = text(&row);
    intent->key.recipient = text(&row);
    intent->site = text(&row);
    intent->data = text(&row);
    intent->defect = text(&row);
    intent->priority = integer(&row);
    intent->template_version = integer(&row);
    intent->created_at = integer(&row);
    intent->not_before = integer(&row);
    intent->expires_at = integer(&row);
    if (!state_parse(word(&row), &intent->state))
        intent->state = STATE_REVIEW; /* edited by hand: anything but sending is safe */
    reason_parse(word(&row), &intent->reason);
    delivery_parse(word(&row), &intent->delivery);
    intent->cancelling = integer(&row);
    intent->pruned = integer(&row);
    intent->changed_at = integer(&row);
    intent->next_at = integer(&row);
    intent->deadline = integer(&row);
    intent->held_for = text(&row);
    intent->claim = integer(&row);
    intent->claimed_at = integer(&row);
    intent->lease = integer(&row);
    intent->retried_after = integer(&row);
    intent->retried_at = integer(&row);
    intent->attempt_count = integer(&row);
    intent->copies_min = integer(&row);
    intent->copies_max = integer(&row);
    intent->revision = integer(&row);

    const char *lane = word(&row);
    Millis due_at = integer(&row);
    intent->troubled = g_strcmp0(lane, LANE_TROUBLED) == 0;
    intent->confirm_by = g_strcmp0(lane, LANE_WATCHED) == 0 ? due_at : 0;
    intent->lease_until = g_strcmp0(lane, LANE_LEASED) == 0 ? due_at : 0;
    *has_facts = integer(&row) > 0;

    intent->saved.state = intent->state;
    intent->saved.claim = intent->claim;
    intent->saved.lease_until = intent->lease_until;
    intent->saved.data = intent->data != NULL;
    return intent;
}

static int by_id(const void *a, const void *b)
{
    int64_t left = (*(Intent *const *)a)->id;
    int64_t right = (*(Intent *const *)b)->id;
    return (left > right) - (left < right);
}

Intent *intents_find(const GPtrArray *intents, int64_t id)
{
    const Intent *wanted = &(Intent){.id = id};
    Intent **found = intents->len
                         ? bsearch(&wanted, intents->pdata, intents->len, sizeof(Intent *), by_id)
                         : NULL;
    return found ? *found : NULL;
}

static void load_attempts(Db *db, const GPtrArray *intents, const GArray *ids)
{
    g_autoptr(Rows) rows = db_query_in(
        db,
        "SELECT intent_id, n, claim, claimed_at, started_at, ended_at, worker, route, site,"
        " why_main, provider, template, sign_name, directory_version, address, fingerprint,"
        " message_id, retry_after, resend_after, next_step, paced, lapsed, outcome, stage, blame,"
        " code, reply, remote_id"
        " FROM notify_attempt_log WHERE intent_id",
        (DbArgs){(DbValue *)ids->data, ids->len}, "ORDER BY intent_id, n");
    while (rows_next(rows)) {
        Cursor row = {rows, 0};
        Attempt *attempt = g_new0(Attempt, 1);
        g_ptr_array_add(intents_find(intents, integer(&row))->attempts, attempt);
        attempt->n = integer(&row);
        attempt->claim = integer(&row);
        attempt->claimed_at = integer(&row);
        attempt->started_at = integer(&row);
        attempt->ended_at = integer(&row);
        attempt->worker = text(&row);
        attempt->route = text(&row);
        attempt->site = text(&row);
        attempt->why_main = text(&row);
        attempt->provider = text(&row);
        attempt->template = text(&row);
        attempt->sign_name = text(&row);
        attempt->directory_version = text(&row);
        attempt->address = text(&row);
        attempt->fingerprint = text(&row);
        attempt->message_id = text(&row);
        attempt->retry.retry_after = integer(&row);
        attempt->retry.resend_after = integer(&row);
        attempt->retry.next_step = integer(&row);
        attempt->paced = integer(&row);
        attempt->lapsed = integer(&row);

        Verdict *verdict = &attempt->verdict;
        outcome_parse(word(&row), &verdict->outcome);
        stage_parse(word(&row), &verdict->stage);
        blame_parse(word(&row), &verdict->blame);
        text_copy(verdict->code, sizeof verdict->code, word(&row));
        text_copy(verdict->reply, sizeof verdict->reply, word(&row));
        text_copy(verdict->remote_id, sizeof verdict->remote_id, word(&row));
        attempt->saved = verdict->outcome == OUTCOME_OPEN ? SAVED_OPEN : SAVED_ENDED;
    }
}

static void load_facts(Db *db, const GPtrArray *intents, const GArray *ids)
{
    g_autoptr(Rows) rows = db_query_in(
        db,
        "SELECT intent_id, kind, at, attempt, claim, claimed_at, reason, outcome, blame, evidence,"
        " source, code, remote_id, note"
        " FROM notify_facts WHERE intent_id",
        (DbArgs){(DbValue *)ids->data, ids->len}, "ORDER BY intent_id, n");
    while (rows_next(rows)) {
        Cursor row = {rows, 0};
        Intent *intent = intents_find(intents, integer(&row));
        Fact *fact = g_new0(Fact, 1);
        g_ptr_array_add(intent->facts, fact);
        intent->saved.facts++;
        fact_parse(word(&row), &fact->kind);
        fact->at = integer(&row);
        fact->attempt = integer(&row);
        fact->claim = integer(&row);
        fact->claimed_at = integer(&row);
        reason_parse(word(&row), &fact->reason);
        outcome_parse(word(&row), &fact->outcome);
        blame_parse(word(&row), &fact->blame);
        evidence_parse(word(&row), &fact->evidence);
        fact->source = text(&row);
        fact->code = text(&row);
        fact->remote_id = text(&row);
        fact->note = text(&row);
    }
}

static int by_integer(const void *a, const void *b)
{
    int64_t left = ((const DbValue *)a)->integer;
    int64_t right = ((const DbValue *)b)->integer;
    return (left > right) - (left < right);
}

static GArray *keys_new(size_t room)
{
    return g_array_sized_new(false, false, sizeof(DbValue), (guint)room);
}

static void keys_add(GArray *keys, int64_t id)
{
    g_array_append_vals(keys, &DB_INT(id), 1);
}

/* Sorted, and each once. */
static DbArgs keys_finish(GArray *keys)
{
    g_array_sort(keys, by_integer);
    DbValue *values = (DbValue *)keys->data;
    size_t count = 0;
    for (guint i = 0; i < keys->len; i++)
        if (count == 0 || values[count - 1].integer != values[i].integer)
            values[count++] = values[i];
    return (DbArgs){values, count};
}

static GPtrArray *load(Db *db, DbLock lock, const int64_t *ids, size_t count)
{
    GPtrArray *intents = g_ptr_array_new_full((guint)count, (GDestroyNotify)intent_free);
    if (count == 0)
        return intents;
    g_autoptr(GArray) keys = keys_new(count);
    for (size_t i = 0; i < count; i++)
        keys_add(keys, ids[i]);
    g_autoptr(GArray) with_attempts = keys_new(0);
    g_autoptr(GArray) with_facts = keys_new(0);
    DbArgs in = keys_finish(keys);
    g_autoptr(Rows) rows =
        db_select(db, &(DbSelect){SELECT_INTENTS, .in = &in, .rest = "ORDER BY w.id", .lock = lock,
                                  .of = "w"});
    while (rows_next(rows)) {
        bool has_facts;
        Intent *intent = read_intent(rows, &has_facts);
        g_ptr_array_add(intents, intent);
        if (intent->attempt_count > 0)
            keys_add(with_attempts, intent->id);
        if (has_facts)
            keys_add(with_facts, intent->id);
    }
    if (with_attempts->len)
        load_attempts(db, intents, with_attempts);
    if (with_facts->len)
        load_facts(db, intents, with_facts);
    /* The policy must never see an intent with half its history. */
    if (db_failed(db))
        g_ptr_array_set_size(intents, 0);
    return intents;
}

GPtrArray *ledger_read(Ledger *ledger, const int64_t *ids, size_t count)
{
    return load(ledger->db, DB_UNLOCKED, ids, count);
}

GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count)
{
    return load(ledger->db, DB_LOCK, ids, count);
}

GPtrArray *ledger_relock(Ledger *ledger, Intent *const *intents, size_t count)
{
    g_autoptr(GArray) stale = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) keys = keys_new(count);
    g_autoptr(GPtrArray) known = g_ptr_array_sized_new((guint)count);
    for (size_t i = 0; i < count; i++) {
        keys_add(keys, intents[i]->id);
        g_ptr_array_add(known, intents[i]);
    }
    g_ptr_array_sort(known, by_id);
    DbArgs in = keys_finish(keys);
    g_autoptr(Rows) rows =
        db_select(ledger->db, &(DbSelect){"SELECT id, revision FROM notify_work WHERE id",
                                          .in = &in, .rest = "ORDER BY id", .lock = DB_LOCK});
    while (rows_next(rows)) {
        const Intent *intent = intents_find(known, rows_integer(rows, 0));
        if (intent->revision != rows_integer(rows, 1))
            g_array_append_val(stale, intent->id);
    }
    if (rows_count(rows) != count)
        db_fail(ledger->db, EX_IOERR, "a claimed intent is gone; was the ledger replaced?");
    return ledger_read(ledger, (int64_t *)stale->data, stale->len);
}
