/* Intents into rows, and what must be written in the same commit. */
#include "ledger/internal.h"

#include "ledger/lanes.h"
#include "ledger/pace.h"
#include "policy/words.h"

#define FIRST_POLL MINUTE

#define DB_TABLE(name, key_count, ...)                                                             \
    {                                                                                              \
        name, (const DbColumn[]){__VA_ARGS__},                                                     \
            sizeof((DbColumn[]){__VA_ARGS__}) / sizeof(DbColumn), key_count                        \
    }

// clang-format off
static const DbTable work_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER}, {"revision", DB_INTEGER}, {"queue", DB_TEXT}, {"sort_key", DB_INTEGER},
    {"due_at", DB_INTEGER}, {"wake_at", DB_INTEGER}, {"state", DB_TEXT}, {"reason", DB_TEXT},
    {"delivery", DB_TEXT}, {"next_at", DB_INTEGER}, {"changed_at", DB_INTEGER},
    {"deadline", DB_INTEGER}, {"held_for", DB_TEXT}, {"cancelling", DB_INTEGER},
    {"claim", DB_INTEGER}, {"claimed_at", DB_INTEGER}, {"lease", DB_INTEGER},
    {"retried_after", DB_INTEGER}, {"retried_at", DB_INTEGER}, {"attempts", DB_INTEGER},
    {"facts", DB_INTEGER}, {"copies_min", DB_INTEGER}, {"copies_max", DB_INTEGER});

/* All that opening an attempt changes. None of it is indexed. */
static const DbTable opened_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER}, {"revision", DB_INTEGER}, {"deadline", DB_INTEGER},
    {"attempts", DB_INTEGER}, {"copies_max", DB_INTEGER});

static const DbTable erased_table = DB_TABLE("notify_work", 1,
    {"id", DB_INTEGER}, {"data", DB_TEXT}, {"defect", DB_TEXT});

#define ENDING_COLUMNS                                                                             \
    {"intent_id", DB_INTEGER}, {"n", DB_INTEGER}, {"ended_at", DB_INTEGER}, {"outcome", DB_TEXT},  \
    {"stage", DB_TEXT}, {"blame", DB_TEXT}, {"code", DB_TEXT}, {"reply", DB_TEXT},                 \
    {"remote_id", DB_TEXT}, {"lapsed", DB_INTEGER}

static const DbTable ending_table = DB_TABLE("notify_attempt_log", 2, ENDING_COLUMNS);

static const DbTable attempt_table = DB_TABLE("notify_attempt_log", 2, ENDING_COLUMNS,
    {"claim", DB_INTEGER}, {"claimed_at", DB_INTEGER}, {"started_at", DB_INTEGER},
    {"worker", DB_TEXT}, {"route", DB_TEXT}, {"site", DB_TEXT}, {"why_main", DB_TEXT},
    {"provider", DB_TEXT}, {"template", DB_TEXT}, {"sign_name", DB_TEXT},
    {"directory_version", DB_TEXT}, {"address", DB_TEXT}, {"fingerprint", DB_TEXT},
    {"message_id", DB_TEXT}, {"retry_after", DB_INTEGER}, {"resend_after", DB_INTEGER},
    {"next_step", DB_INTEGER}, {"paced", DB_INTEGER});

static const DbTable fact_table = DB_TABLE("notify_facts", 2,
    {"intent_id", DB_INTEGER}, {"n", DB_INTEGER}, {"kind", DB_TEXT}, {"at", DB_INTEGER},
    {"attempt", DB_INTEGER}, {"claim", DB_INTEGER}, {"claimed_at", DB_INTEGER},
    {"reason", DB_TEXT}, {"outcome", DB_TEXT}, {"blame", DB_TEXT}, {"evidence", DB_TEXT},
    {"source", DB_TEXT}, {"code", DB_TEXT}, {"remote_id", DB_TEXT}, {"note", DB_TEXT});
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
    DbArgs row = DB_ARGS(
        DB_INT(intent->id), DB_INT(attempt->n), db_optional(attempt->ended_at),
        DB_STR(outcome_word(verdict->outcome)), DB_STR(stage_word(verdict->stage)),
        DB_STR(blame_word(verdict->blame)), unless_empty(verdict->code),
        unless_empty(verdict->reply), unless_empty(verdict->remote_id), DB_INT(attempt->lapsed),
        DB_INT(attempt->claim), db_optional(attempt->claimed_at), DB_INT(attempt->started_at),
        DB_STR(attempt->worker), DB_STR(attempt->route), DB_STR(attempt->site),
        DB_STR(attempt->why_main), DB_STR(attempt->provider), DB_STR(attempt->template),
        DB_STR(attempt->sign_name), DB_STR(attempt->directory_version), DB_STR(attempt->address),
        DB_STR(attempt->fingerprint), DB_STR(attempt->message_id),
        DB_INT(attempt->retry.retry_after), DB_INT(attempt->retry.resend_after),
        DB_INT(attempt->retry.next_step), DB_INT(attempt->paced));
    if (attempt->saved == UNSAVED)
        db_insert(db, &attempt_table, row);
    else
        db_update(db, &ending_table, (DbArgs){row.values, ending_table.column_count});
    attempt->saved = open ? SAVED_OPEN : SAVED_ENDED;
    if (open)
        return;
    if (attempt->paced)
        pace_end(db, intent->id, attempt);
    if (verdict->blame == BLAME_DEAD_ADDRESS)
        suppress_address(db, intent, attempt, "dead");
    expect_receipt(ledger, intent, attempt, unless_empty(verdict->remote_id).text,
                   attempt->ended_at);
}

static void save_fact(Ledger *ledger, const Intent *intent, guint index)
{
    Db *db = ledger->db;
    const Fact *fact = intent->facts->pdata[index];
    db_insert(db, &fact_table,
              DB_ARGS(DB_INT(intent->id), DB_INT(index + 1), DB_STR(fact_word(fact->kind)),
                      DB_INT(fact->at), db_optional(fact->attempt), db_optional(fact->claim),
                      db_optional(fact->claimed_at), DB_STR(reason_word(fact->reason)),
                      DB_STR(outcome_word(fact->outcome)), DB_STR(blame_word(fact->blame)),
                      DB_STR(evidence_word(fact->evidence)), DB_STR(fact->source),
                      DB_STR(fact->code), DB_STR(fact->remote_id), DB_STR(fact->note)));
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
    if (intent->state == STATE_CLAIMED && intent->claim == intent->saved.claim &&
        intent->lease_until == intent->saved.lease_until &&
        intent->facts->len == intent->saved.facts) {
        db_update(db, &opened_table,
                  DB_ARGS(DB_INT(intent->id), DB_INT(intent->revision),
                          db_optional(intent->deadline), DB_INT(intent->attempt_count),
                          DB_INT(intent->copies_max)));
        return;
    }
    Place place = lane_place(intent);
    db_update(db, &work_table,
              DB_ARGS(DB_INT(intent->id), DB_INT(intent->revision), DB_STR(place.lane),
                      DB_INT(place.rank), db_optional(place.due_at), db_optional(place.wake_at),
                      DB_STR(state_word(intent->state)), DB_STR(reason_word(intent->reason)),
                      DB_STR(delivery_word(intent->delivery)), db_optional(intent->next_at),
                      db_optional(intent->changed_at), db_optional(intent->deadline),
                      DB_STR(intent->held_for), DB_INT(intent->cancelling), DB_INT(intent->claim),
                      db_optional(intent->claimed_at), db_optional(intent->lease),
                      DB_INT(intent->retried_after), db_optional(intent->retried_at),
                      DB_INT(intent->attempt_count), DB_INT(intent->facts->len),
                      DB_INT(intent->copies_min), DB_INT(intent->copies_max)));
    g_free(place.lane);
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
