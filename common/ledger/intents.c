/* Loads intents from their rows, and saves them. */
#include "ledger/internal.h"

#include "base/text.h"
#include "ledger/queues.h"
#include "policy/digest.h"
#include "policy/words.h"

/*
 * The rows of an intent, each described once for loading and saving: X(FORM, column, member).
 *
 *     INT    an integer or a flag          TEXT   an owned string, or NULL
 *     OPT    likewise, but 0 is NULL       CHARS  an array of char; "" is NULL
 *     WORD   an enum, by COLUMN_word() and COLUMN_parse() in policy/words.h
 */

#define kind_word fact_word
#define kind_parse fact_parse

// clang-format off
#define KEY_ROW(X) \
    X(TEXT, tenant, key.tenant) X(TEXT, event, key.event) X(TEXT, object, key.object) \
    X(TEXT, version, key.version) X(TEXT, recipient, key.recipient)

/* notify_work, in three parts. A save leaves the first alone. */
#define WORK_FIXED(X) \
    X(TEXT, site, site) X(TEXT, data, data) X(TEXT, defect, defect) X(INT, priority, priority) \
    X(OPT, template_version, template_version) X(INT, created_at, created_at) \
    X(OPT, not_before, not_before) X(OPT, expires_at, expires_at) X(INT, pruned, pruned) \
    X(INT, members, members) X(INT, zero_priority, zero_priority)

/* All that opening an attempt changes. None of it is indexed. */
#define WORK_OPENED(X) \
    X(INT, revision, revision) X(OPT, deadline, deadline) X(INT, attempts, attempt_count) \
    X(INT, copies_max, copies_max)

#define WORK_STATE(X) \
    X(WORD, state, state) X(WORD, reason, reason) \
    X(WORD, delivery, delivery) X(OPT, next_at, next_at) X(OPT, changed_at, changed_at) \
    X(TEXT, held_for, held_for) X(INT, cancelling, cancelling) X(INT, claim, claim) \
    X(OPT, claimed_at, claimed_at) X(OPT, lease, lease) X(INT, retried_after, retried_after) \
    X(OPT, retried_at, retried_at) X(INT, copies_min, copies_min) \
    X(OPT, merged_into, merged_into)

/* notify_attempt_log: what is written as an attempt opens, and as it ends. */
#define ATTEMPT_OPENING(X) \
    X(INT, claim, claim) X(OPT, claimed_at, claimed_at) X(INT, started_at, started_at) \
    X(TEXT, worker, worker) X(TEXT, route, route) X(TEXT, site, site) X(TEXT, why_main, why_main) \
    X(TEXT, provider, provider) X(TEXT, template, template) X(TEXT, sign_name, sign_name) \
    X(TEXT, directory_version, directory_version) X(TEXT, address, address) \
    X(TEXT, fingerprint, fingerprint) X(TEXT, message_id, message_id) \
    X(INT, retry_after, retry.retry_after) X(INT, resend_after, retry.resend_after) \
    X(INT, next_step, retry.next_step) X(OPT, price, price)

#define ATTEMPT_ENDING(X) \
    X(INT, n, n) X(OPT, ended_at, ended_at) X(WORD, outcome, verdict.outcome) \
    X(WORD, stage, verdict.stage) X(WORD, blame, verdict.blame) \
    X(CHARS, code, verdict.code) X(CHARS, reply, verdict.reply) \
    X(CHARS, remote_id, verdict.remote_id) X(INT, lapsed, lapsed) X(OPT, parts, verdict.parts)

#define FACT_ROW(X) \
    X(WORD, kind, kind) X(INT, at, at) X(OPT, attempt, attempt) X(OPT, claim, claim) \
    X(OPT, claimed_at, claimed_at) X(WORD, reason, reason) \
    X(WORD, outcome, outcome) X(WORD, blame, blame) \
    X(WORD, evidence, evidence) X(TEXT, source, source) X(TEXT, code, code) \
    X(TEXT, remote_id, remote_id) X(TEXT, note, note) X(OPT, parts, parts)
// clang-format on

#define OF_K(form, column, member) ", k." #column
#define OF_W(form, column, member) ", w." #column

// clang-format off
#define SELECT_INTENTS \
    "SELECT w.id" KEY_ROW(OF_K) WORK_FIXED(OF_W) WORK_OPENED(OF_W) WORK_STATE(OF_W) \
    ", w.queue, w.due_at, w.claimer, w.wake_at, w.facts" \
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

static void mark_saved(Intent *intent)
{
    intent->changed = false;
    intent->saved.state = intent->state;
    intent->saved.claim = intent->claim;
    intent->saved.lease_until = intent->lease_until;
    intent->saved.facts = intent->facts->len;
    intent->saved.data = intent->data != NULL;
}

/* What an enqueue cannot be asked to check. */
static const char *key_defect(const IntentKey *key)
{
    enum { LONGEST_NAMES = 64 * 1024 }; /* a claim's line repeats them */
    if (strlen(key->event) + strlen(key->tenant) > LONGEST_NAMES)
        return "the event and the tenant are larger than 64 KiB";
    const char *const parts[] = {key->tenant, key->event, key->object, key->version,
                                 key->recipient};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (!g_utf8_validate(parts[i], -1, NULL))
            return "the key is not UTF-8 text";
    return NULL;
}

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
    if (!intent->defect)
        intent->defect = g_strdup(key_defect(&intent->key));

    const char *queue = rows_text(rows, at++);
    Millis due_at = rows_integer(rows, at++);
    intent->due = queue && g_str_has_prefix(queue, QUEUE_DUE);
    intent->hold = queue && g_str_has_prefix(queue, QUEUE_HOLD) ? g_strdup(queue) : NULL;
    intent->claimer = g_strdup(rows_text(rows, at++));
    Millis wake_at = rows_integer(rows, at++);
    intent->erase_at = intent->state == STATE_PENDING ? 0 : wake_at;
    intent->troubled = g_strcmp0(queue, QUEUE_TROUBLED) == 0;
    intent->confirm_by = g_strcmp0(queue, QUEUE_WATCHED) == 0 ? due_at : 0;
    intent->lease_until = g_strcmp0(queue, QUEUE_LEASED) == 0 ? due_at : 0;
    *has_facts = rows_integer(rows, at) > 0;

    mark_saved(intent);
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

static void load_attempts(Db *db, const GPtrArray *intents, DbArgs ids)
{
    g_autoptr(Rows) rows = db_query_in(db, SELECT_ATTEMPTS, ids, "ORDER BY intent_id, n");
    while (rows_next(rows)) {
        Attempt *into = g_new0(Attempt, 1);
        g_ptr_array_add(intents_find(intents, rows_integer(rows, 0))->attempts, into);
        int at = 1;
        ATTEMPT_OPENING(READ)
        ATTEMPT_ENDING(READ)
        into->saved = into->verdict.outcome == OUTCOME_OPEN ? SAVED_OPEN : SAVED_ENDED;
    }
}

static void load_facts(Db *db, const GPtrArray *intents, DbArgs ids)
{
    g_autoptr(Rows) rows = db_query_in(db, SELECT_FACTS, ids, "ORDER BY intent_id, n");
    while (rows_next(rows)) {
        Intent *intent = intents_find(intents, rows_integer(rows, 0));
        Fact *into = g_new0(Fact, 1);
        g_ptr_array_add(intent->facts, into);
        intent->saved.facts++;
        int at = 1;
        FACT_ROW(READ)
    }
}

GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count, DbLock lock)
{
    Db *db = ledger->db;
    GPtrArray *intents = g_ptr_array_new_full((guint)count, (GDestroyNotify)intent_free);
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_INT(ids[i]);
    g_autofree DbValue *with_attempts = g_new(DbValue, count);
    g_autofree DbValue *with_facts = g_new(DbValue, count);
    size_t attempted = 0, noted = 0;
    DbArgs in = {keys, count};
    g_autoptr(Rows) rows =
        db_select(db, &(DbSelect){SELECT_INTENTS, .in = &in, .rest = "ORDER BY w.id", .lock = lock,
                                  .of = "w"});
    while (rows_next(rows)) {
        bool has_facts;
        Intent *intent = read_intent(rows, &has_facts);
        const Event *event = config_event(ledger->config, intent->key.event);
        if (event && !intent->priority && !intent->zero_priority)
            intent->priority = event->priority;
        g_ptr_array_add(intents, intent);
        if (intent->attempt_count > 0)
            with_attempts[attempted++] = DB_INT(intent->id);
        if (has_facts)
            with_facts[noted++] = DB_INT(intent->id);
    }
    if (attempted)
        load_attempts(db, intents, (DbArgs){with_attempts, attempted});
    if (noted)
        load_facts(db, intents, (DbArgs){with_facts, noted});
    /* The policy must never see an intent with half its history. */
    if (db_failed(db))
        g_ptr_array_set_size(intents, 0);
    return intents;
}

GPtrArray *ledger_read(Ledger *ledger, const int64_t *ids, size_t count)
{
    return ledger_lock(ledger, ids, count, DB_UNLOCKED);
}

GPtrArray *ledger_relock(Ledger *ledger, Intent *const *intents, size_t count)
{
    g_autoptr(GArray) stale = g_array_new(false, false, sizeof(int64_t));
    g_autofree DbValue *keys = g_new(DbValue, count);
    g_autoptr(GPtrArray) known = g_ptr_array_sized_new((guint)count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = DB_INT(intents[i]->id);
        g_ptr_array_add(known, intents[i]);
    }
    g_ptr_array_sort(known, by_id);
    DbArgs in = {keys, count};
    Millis began = clock_steady();
    g_autoptr(Rows) rows = db_select(
        ledger->db, &(DbSelect){"SELECT id, revision, (SELECT 1 FROM notify_requests LIMIT 1)"
                                " FROM notify_work WHERE id",
                                .in = &in, .rest = "ORDER BY id", .lock = DB_LOCK});
    while (rows_next(rows)) {
        const Intent *intent = intents_find(known, rows_integer(rows, 0));
        ledger->no_requests_at = rows_integer(rows, 2) ? 0 : began;
        if (intent->revision != rows_integer(rows, 1))
            g_array_append_val(stale, intent->id);
    }
    if (rows_count(rows) != count)
        db_fail(ledger->db, EX_IOERR, "a claimed intent is gone; was the ledger replaced?");
    return ledger_read(ledger, (int64_t *)stale->data, stale->len);
}

/* Intents into rows, and what must be written in the same commit. */

#define FIRST_POLL MINUTE

#define DB_TABLE(name, key_count, ...)                                                             \
    {                                                                                              \
        name, (const DbColumn[]){__VA_ARGS__},                                                     \
            sizeof((DbColumn[]){__VA_ARGS__}) / sizeof(DbColumn), key_count                        \
    }

// clang-format off
/* Each adds an item to a list: a DbColumn, or a DbValue from a member of `from`. */
#define COLUMN(form, column, member) , {#column, (DbType)TYPE_##form}
enum { TYPE_INT = DB_INTEGER, TYPE_OPT = DB_INTEGER };
enum { TYPE_TEXT = DB_TEXT, TYPE_CHARS = DB_TEXT, TYPE_WORD = DB_TEXT };
#define VALUE(form, column, member) , VALUE_##form(column, from->member)
#define VALUE_INT(column, field) DB_INT(field)
#define VALUE_OPT(column, field) db_optional(field)
#define VALUE_TEXT(column, field) DB_STR(field)
#define VALUE_CHARS(column, field) unless_empty(field)
#define VALUE_WORD(column, field) DB_STR(column##_word(field))

static const DbTable work_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER}, {"queue", DB_TEXT}, {"sort_key", DB_INTEGER}, {"due_at", DB_INTEGER},
    {"wake_at", DB_INTEGER}, {"turn", DB_TEXT}, {"claimer", DB_TEXT}, {"gathering", DB_TEXT},
    {"facts", DB_INTEGER} WORK_OPENED(COLUMN) WORK_STATE(COLUMN));
static const DbTable opened_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER} WORK_OPENED(COLUMN));
static const DbTable erased_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER}, {"data", DB_TEXT}, {"defect", DB_TEXT});
static const DbTable ending_table = DB_TABLE("notify_attempt_log", 2,
    {"intent_id", DB_INTEGER} ATTEMPT_ENDING(COLUMN));
static const DbTable attempt_table = DB_TABLE("notify_attempt_log", 2,
    {"intent_id", DB_INTEGER} ATTEMPT_ENDING(COLUMN) ATTEMPT_OPENING(COLUMN));
static const DbTable fact_table = DB_TABLE("notify_facts", 2,
    {"intent_id", DB_INTEGER}, {"n", DB_INTEGER} FACT_ROW(COLUMN));
// clang-format on

static DbValue unless_empty(const char *text)
{
    return DB_STR(*text ? text : NULL);
}

static void expect_receipt(Ledger *ledger, const Intent *intent, const Attempt *attempt,
                           const char *remote_id, Millis now)
{
    const Channel *channel = attempt ? config_channel(ledger->config, attempt->provider) : NULL;
    if (!channel || !intent_may_have_sent(intent, attempt))
        return;
    /* With nothing to poll, a row serves only to find an id that the attempt itself lacks. */
    if (!channel->receipts && (!remote_id || g_str_equal(remote_id, attempt->verdict.remote_id)))
        return;
    db_upsert(ledger->db,
              "INSERT INTO notify_receipts (intent_id, n, remote_id, poll_at) VALUES (?, ?, ?, ?)",
              "intent_id, n", "remote_id = coalesce(notify_receipts.remote_id, ?3)",
              DB_ARGS(DB_INT(intent->id), DB_INT(attempt->n), DB_STR(remote_id),
                      db_optional(channel->receipts ? now + FIRST_POLL : 0)));
}

static void save_attempt(Ledger *ledger, const Intent *intent, Attempt *attempt)
{
    Db *db = ledger->db;
    const Verdict *verdict = &attempt->verdict;
    bool open = verdict->outcome == OUTCOME_OPEN;
    if (attempt->saved == (open ? SAVED_OPEN : SAVED_ENDED))
        return;
    const Attempt *from = attempt;
    DbArgs row = DB_ARGS(DB_INT(intent->id) ATTEMPT_ENDING(VALUE) ATTEMPT_OPENING(VALUE));
    if (attempt->saved == UNSAVED) {
        home_count_opening(ledger);
        db_insert(db, &attempt_table, row);
    } else {
        db_update(db, &ending_table, (DbArgs){row.values, ending_table.column_count});
    }
    attempt->saved = open ? SAVED_OPEN : SAVED_ENDED;
    if (open)
        return;
    if (verdict->blame == BLAME_DEAD_ADDRESS)
        suppress_address(db, intent, attempt, "dead");
    expect_receipt(ledger, intent, attempt, unless_empty(verdict->remote_id).text,
                   attempt->ended_at);
}

static void save_fact(Ledger *ledger, const Intent *intent, guint index)
{
    Db *db = ledger->db;
    const Fact *fact = intent->facts->pdata[index], *from = fact;
    db_insert(db, &fact_table, DB_ARGS(DB_INT(intent->id), DB_INT(index + 1) FACT_ROW(VALUE)));
    if (fact->blame == BLAME_DEAD_ADDRESS)
        suppress_address(db, intent, intent_attempt_concerned(intent, fact), "dead");
    else if (fact->evidence == EVIDENCE_COMPLAINED)
        suppress_address(db, intent, intent_attempt_concerned(intent, fact), "complained");
    if (fact->kind == FACT_EXCUSED)
        suppression_withdraw(db, intent, intent_attempt(intent, fact->attempt));
    if (fact->remote_id)
        expect_receipt(ledger, intent, intent_attempt(intent, fact->attempt), fact->remote_id,
                       fact->at);
}

static void save_work(Db *db, const Intent *intent)
{
    const Intent *from = intent;
    if (intent->state == STATE_CLAIMED && intent->claim == intent->saved.claim &&
        intent->lease_until == intent->saved.lease_until &&
        intent->facts->len == intent->saved.facts) {
        db_update(db, &opened_table, DB_ARGS(DB_INT(intent->id) WORK_OPENED(VALUE)));
        return;
    }
    g_auto(QueuePosition) at = queue_position(intent);
    g_autofree char *gathering = digest_gathering(intent);
    db_update(db, &work_table,
              DB_ARGS(DB_INT(intent->id), DB_STR(at.queue), DB_INT(at.sort_key),
                      db_optional(at.due_at), db_optional(at.wake_at), DB_STR(at.turn),
                      DB_STR(intent->state == STATE_CLAIMED ? intent->claimer : NULL),
                      DB_STR(gathering),
                      DB_INT(intent->facts->len) WORK_OPENED(VALUE) WORK_STATE(VALUE)));
}

void ledger_save(Ledger *ledger, Intent *intent)
{
    if (!intent->changed)
        return;
    Db *db = ledger->db;
    const Event *event = config_event(ledger->config, intent->key.event);
    if (event)
        intent_apply_event(intent, event);

    intent->revision++;
    save_work(db, intent);
    /* The defect keeps a later retry from sending the message without its data. */
    if (intent->saved.data && !intent->data)
        db_update(db, &erased_table,
                  DB_ARGS(DB_INT(intent->id), DB_STR(NULL), DB_STR("its data has been erased")));
    if (intent->members && event && intent_sheds_data(intent, event))
        digest_erase_members(db, intent);
    for (guint i = 0; i < intent->attempts->len; i++)
        save_attempt(ledger, intent, intent->attempts->pdata[i]);
    for (guint i = intent->saved.facts; i < intent->facts->len; i++)
        save_fact(ledger, intent, i);
    mark_saved(intent);
}
