/* Rows into intents. */
#include "ledger/internal.h"

#include "base/text.h"
#include "ledger/queues.h"
#include "ledger/rows.h"

#define OF_K(form, column, member) ", k." #column
#define OF_W(form, column, member) ", w." #column

// clang-format off
#define SELECT_INTENTS \
    "SELECT w.id" KEY_ROW(OF_K) WORK_FIXED(OF_W) WORK_OPENED(OF_W) WORK_STATE(OF_W) \
    ", w.queue, w.due_at, w.claimer, w.facts" \
    " FROM notify_work w JOIN notify_keys k ON k.id = w.id WHERE w.id"
#define SELECT_ATTEMPTS \
    "SELECT intent_id" ATTEMPT_OPENING(OF_W) ATTEMPT_ENDING(OF_W) \
    " FROM notify_attempt_log w WHERE intent_id"
#define SELECT_FACTS "SELECT intent_id" FACT_ROW(OF_W) " FROM notify_facts w WHERE intent_id"
// clang-format on

/* Each reads the column `at` of `rows` into a member of `into`, and moves on. */
#define READ(form, column, member) READ_##form(column, into->member);
#define READ_INT(column, field) (field) = rows_integer(rows, at++)
#define READ_OPT READ_INT
#define READ_TEXT(column, field) (field) = g_strdup(rows_text(rows, at++))
#define READ_CHARS(column, field) text_copy(field, sizeof(field), rows_text(rows, at++))
#define READ_WORD(column, field) column##_parse(rows_text(rows, at++), &(field))

static Intent *read_intent(Rows *rows, bool *has_facts)
{
    Intent *intent = intent_new(), *into = intent;
    intent->id = rows_integer(rows, 0);
    intent->state = STATE_REVIEW; /* if its word was edited by hand: anything but sending is safe */
    int at = 1;
    KEY_ROW(READ)
    WORK_FIXED(READ)
    WORK_OPENED(READ)
    WORK_STATE(READ)

    const char *queue = rows_text(rows, at++);
    Millis due_at = rows_integer(rows, at++);
    intent->due = queue && g_str_has_prefix(queue, QUEUE_DUE);
    intent->hold = queue && g_str_has_prefix(queue, QUEUE_HOLD) ? g_strdup(queue) : NULL;
    intent->claimer = g_strdup(rows_text(rows, at++));
    intent->troubled = g_strcmp0(queue, QUEUE_TROUBLED) == 0;
    intent->confirm_by = g_strcmp0(queue, QUEUE_WATCHED) == 0 ? due_at : 0;
    intent->lease_until = g_strcmp0(queue, QUEUE_LEASED) == 0 ? due_at : 0;
    *has_facts = rows_integer(rows, at) > 0;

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

static Rows *history(Db *db, const char *sql, const GArray *ids)
{
    return db_query_in(db, sql, (DbArgs){(DbValue *)ids->data, ids->len}, "ORDER BY intent_id, n");
}

static void load_attempts(Db *db, const GPtrArray *intents, const GArray *ids)
{
    g_autoptr(Rows) rows = history(db, SELECT_ATTEMPTS, ids);
    while (rows_next(rows)) {
        Attempt *into = g_new0(Attempt, 1);
        g_ptr_array_add(intents_find(intents, rows_integer(rows, 0))->attempts, into);
        int at = 1;
        ATTEMPT_OPENING(READ)
        ATTEMPT_ENDING(READ)
        into->saved = into->verdict.outcome == OUTCOME_OPEN ? SAVED_OPEN : SAVED_ENDED;
    }
}

static void load_facts(Db *db, const GPtrArray *intents, const GArray *ids)
{
    g_autoptr(Rows) rows = history(db, SELECT_FACTS, ids);
    while (rows_next(rows)) {
        Intent *intent = intents_find(intents, rows_integer(rows, 0));
        Fact *into = g_new0(Fact, 1);
        g_ptr_array_add(intent->facts, into);
        intent->saved.facts++;
        int at = 1;
        FACT_ROW(READ)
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

GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count, DbLock lock)
{
    return load(ledger->db, lock, ids, count);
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
