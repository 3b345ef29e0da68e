/* Intents into rows, and what must be written in the same commit. */
#include "ledger/internal.h"

#include "ledger/queues.h"
#include "ledger/rows.h"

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
    {"wake_at", DB_INTEGER}, {"turn", DB_TEXT}, {"claimer", DB_TEXT},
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
    if (!channel || !channel->receipts || !intent_may_have_sent(intent, attempt))
        return;
    db_upsert(ledger->db,
              "INSERT INTO notify_receipts (intent_id, n, remote_id, poll_at) VALUES (?, ?, ?, ?)",
              "intent_id, n", "remote_id = coalesce(notify_receipts.remote_id, ?3)",
              DB_ARGS(DB_INT(intent->id), DB_INT(attempt->n), DB_STR(remote_id),
                      DB_INT(now + FIRST_POLL)));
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
    if (attempt->saved == UNSAVED)
        db_insert(db, &attempt_table, row);
    else
        db_update(db, &ending_table, (DbArgs){row.values, ending_table.column_count});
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
    db_update(db, &work_table,
              DB_ARGS(DB_INT(intent->id), DB_STR(at.queue), DB_INT(at.sort_key),
                      db_optional(at.due_at), db_optional(at.wake_at), DB_STR(at.turn),
                      DB_STR(intent->state == STATE_CLAIMED ? intent->claimer : NULL),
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
    for (guint i = 0; i < intent->attempts->len; i++)
        save_attempt(ledger, intent, intent->attempts->pdata[i]);
    for (guint i = intent->saved.facts; i < intent->facts->len; i++)
        save_fact(ledger, intent, i);

    intent->changed = false;
    intent->saved.state = intent->state;
    intent->saved.claim = intent->claim;
    intent->saved.lease_until = intent->lease_until;
    intent->saved.facts = intent->facts->len;
    intent->saved.data = intent->data != NULL;
}
