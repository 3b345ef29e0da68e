/*
 * A request binds from its commit: the views show it, and each exchange heeds it. Carrying it out
 * only writes that down, so every step here may be repeated, by any number of processes.
 */
#include "ledger/requests.h"

#include "ledger/internal.h"

/* In these stages a request's due_at is 0, then 1, and then a time. */
typedef enum {
    REQUEST_NEW,      /* a choice is still to be recorded, or a contact removed */
    REQUEST_SWEEPING, /* its intents are being withdrawn */
    REQUEST_STANDING, /* until due_at; then it is swept once more, and deleted */
} RequestStage;

/* A transaction that enqueued before the request may commit after it. */
#define WITHDRAWAL_STANDS DAY
/* A sender may have planned a message before the choice. */
#define CHOICE_STANDS (10 * MINUTE)

enum { STEP = 200 };

typedef struct {
    int64_t id;
    bool erase;
    Millis asked_at;
} Withdrawal;

#define SELECT_WITHDRAWALS "SELECT x.id, x.verb, x.asked_at FROM notify_withdrawn x"

static GArray *read_withdrawals(Rows *result)
{
    g_autoptr(Rows) rows = result;
    GArray *found = g_array_new(false, false, sizeof(Withdrawal));
    while (rows_next(rows)) {
        Withdrawal one = {rows_integer(rows, 0), g_str_equal(rows_text(rows, 1), "erase"),
                          rows_integer(rows, 2)};
        g_array_append_val(found, one);
    }
    return found;
}

/* `digest` is the one that the intent is in, if any. An operator's later retry overrules. */
static void withdraw(Intent *intent, Intent *digest, const Withdrawal *asked, Millis now)
{
    if (intent->retried_at <= asked->asked_at)
        intent_withdraw(intent, digest, asked->erase ? "notify_erase" : "notify_cancel", now);
    if (asked->erase && intent->data) {
        g_clear_pointer(&intent->data, g_free);
        intent->changed = true;
    }
}

static void save_all(Ledger *ledger, const GPtrArray *intents)
{
    for (guint i = 0; i < intents->len; i++)
        ledger_save(ledger, intents->pdata[i]);
}

/* False if one of them was folded just now, into a digest that is not locked. */
static bool withdraw_step(Ledger *ledger, const Withdrawal *asked, size_t count)
{
    int64_t ids[STEP];
    for (size_t i = 0; i < count; i++)
        ids[i] = asked[i].id;
    g_autoptr(GPtrArray) digests = digests_of(ledger, ids, count, DB_LOCK);
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count, DB_LOCK);
    Millis now = db_now(ledger->db);
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        /* An erase names a digest beside its members, and only one copy of it may be saved. */
        Intent *intent = intents_find(digests, ids[i]);
        if (!intent && !(intent = intents_find(intents, ids[i])))
            continue;
        Intent *digest = intents_find(digests, intent->merged_into);
        if (intent->merged_into && !digest)
            whole = false;
        else
            withdraw(intent, digest, &asked[i], now);
    }
    save_all(ledger, intents);
    save_all(ledger, digests);
    return whole;
}

static void withdraw_all(Ledger *ledger, const GArray *asked)
{
    for (guint first = 0; first < asked->len && !db_failed(ledger->db);) {
        bool whole;
        do {
            db_begin(ledger->db);
            whole = withdraw_step(ledger, &g_array_index(asked, Withdrawal, first),
                                  MIN(asked->len - first, STEP));
        } while (db_commit_or_retry(ledger->db));
        first += whole ? STEP : 0;
    }
}

/* In the order in which they were asked, so whoever else is at it is waited for. */
static size_t accept_step(Db *db)
{
    /* Found without a lock: on MySQL a search that locks waits for rows yet to be committed. */
    g_autoptr(Rows) found =
        db_query(db, "SELECT seq FROM notify_requests WHERE due_at = 0 ORDER BY seq LIMIT ?",
                 DB_ARGS(DB_INT(STEP)));
    DbValue seqs[STEP];
    size_t count = 0;
    while (count < STEP && rows_next(found))
        seqs[count++] = DB_INT(rows_integer(found, 0));
    g_autoptr(Rows) rows = db_select(
        db, &(DbSelect){"SELECT seq, verb, coalesce(nullif(tenant, ''), 'default'), recipient,"
                        " nullif(event, ''), subscribed, asked_at FROM notify_requests WHERE seq",
                        .in = &(DbArgs){seqs, count}, .rest = "AND due_at = 0 ORDER BY seq",
                        .lock = DB_LOCK});
    while (rows_next(rows)) {
        Person person = {rows_text(rows, 2), rows_text(rows, 3)};
        bool choice = g_str_equal(rows_text(rows, 1), "subscribe");
        if (choice)
            subscriptions_write(db, &person, rows_text(rows, 4), rows_integer(rows, 5),
                                rows_integer(rows, 6));
        else if (g_str_equal(rows_text(rows, 1), "erase"))
            db_exec(db, "DELETE FROM notify_contacts WHERE recipient = ? AND tenant = ?",
                    DB_ARGS(DB_STR(person.recipient), DB_STR(person.tenant)));
        db_exec(db, "UPDATE notify_requests SET stage = ?, due_at = ? WHERE seq = ?",
                DB_ARGS(DB_INT(choice ? REQUEST_STANDING : REQUEST_SWEEPING),
                        DB_INT(choice ? db_now(db) + CHOICE_STANDS : 1),
                        DB_INT(rows_integer(rows, 0))));
    }
    return count;
}

static Millis first_due(Db *db)
{
    g_autoptr(Rows) rows =
        db_query(db, "SELECT due_at FROM notify_requests ORDER BY due_at LIMIT 1", DB_NO_ARGS);
    return rows_next(rows) ? rows_integer(rows, 0) : NEVER;
}

void requests_accept(Ledger *ledger)
{
    Db *db = ledger->db;
    for (bool more = first_due(db) == 0; more && !db_failed(db);) {
        do {
            db_begin(db);
            more = accept_step(db) == STEP;
        } while (db_commit_or_retry(db));
    }
}

typedef struct {
    int64_t seq, stage;
    Millis asked_at; /* tells it from a later request that has been given its number */
} Request;

/* After its first sweep a request stands, and after its second it goes. */
static void advance(Db *db, const Request *request)
{
#define THIS_REQUEST " WHERE seq = ?1 AND stage = ?2 AND asked_at = ?3"
    DbArgs args = DB_ARGS(DB_INT(request->seq), DB_INT(request->stage), DB_INT(request->asked_at),
                          DB_INT(db_now(db) + WITHDRAWAL_STANDS), DB_INT(REQUEST_STANDING));
    if (request->stage == REQUEST_SWEEPING)
        db_exec(db, "UPDATE notify_requests SET due_at = ?4, stage = ?5" THIS_REQUEST, args);
    else
        db_exec(db, "DELETE FROM notify_requests" THIS_REQUEST, (DbArgs){args.values, 3});
}

static void sweep(Ledger *ledger, Millis now)
{
    Db *db = ledger->db;
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT seq, stage, asked_at FROM notify_requests"
                                    " WHERE due_at BETWEEN 1 AND ? ORDER BY due_at, seq LIMIT ?",
                                    DB_ARGS(DB_INT(now), DB_INT(STEP)));
    Request requests[STEP];
    DbValue seqs[STEP];
    size_t count = 0;
    for (; count < STEP && rows_next(rows); count++) {
        requests[count] =
            (Request){rows_integer(rows, 0), rows_integer(rows, 1), rows_integer(rows, 2)};
        seqs[count] = DB_INT(requests[count].seq);
    }
    g_autoptr(GArray) asked = read_withdrawals(db_query_in(
        db,
        SELECT_WITHDRAWALS " JOIN notify_work w ON w.id = x.id"
                           " WHERE (w.state IN ('pending', 'claimed', 'review', 'merged')"
                           " OR (x.verb = 'erase' AND w.data IS NOT NULL)) AND x.seq",
        (DbArgs){seqs, count}, NULL));
    withdraw_all(ledger, asked);
    for (bool again = count && !db_failed(db); again; again = db_commit_or_retry(db)) {
        db_begin(db);
        for (size_t i = 0; i < count; i++)
            advance(db, &requests[i]);
    }
}

Millis ledger_carry_out(Ledger *ledger, Millis now)
{
    Millis due = first_due(ledger->db);
    if (due > now)
        return due;
    if (home_is(ledger->db, HOME_RETIRED)) /* they must stay until they have been forwarded */
        return NEVER;
    requests_accept(ledger);
    inbox_drain(ledger);
    sweep(ledger, now);
    due = first_due(ledger->db);
    return due > now ? due : 0;
}

/* The rest is a sender's part, within its exchange. */

static GArray *withdrawals_of(Db *db, DbArgs ids)
{
    return read_withdrawals(db_query_in(db, SELECT_WITHDRAWALS " WHERE x.id", ids, NULL));
}

static void end_claim(Change *change)
{
    change->answer.kind = ANSWER_RECORDED;
    change->answer.state = change->intent->state;
    change->answer.reason = change->intent->reason;
    change->answer.attempt = 0;
}

static void heed_for_members(Ledger *ledger, Change *change, Millis now)
{
    /* A join would have the planner begin with the requests, and read them all. */
    g_autoptr(Rows) rows = db_query(ledger->db, "SELECT id FROM notify_work WHERE merged_into = ?",
                                    DB_ARGS(DB_INT(change->intent->id)));
    g_autofree DbValue *ids = g_new(DbValue, rows_count(rows));
    size_t count = 0;
    while (rows_next(rows))
        ids[count++] = DB_INT(rows_integer(rows, 0));
    g_autoptr(GArray) asked = withdrawals_of(ledger->db, (DbArgs){ids, count});
    if (!asked->len)
        return;
    g_autoptr(GPtrArray) members = digest_members(ledger, change->intent->id, DB_LOCK);
    for (guint i = 0; i < asked->len; i++) {
        const Withdrawal *one = &g_array_index(asked, Withdrawal, i);
        Intent *member = intents_find(members, one->id);
        if (member)
            withdraw(member, change->intent, one, now);
    }
    save_all(ledger, members);
    if (change->intent->changed)
        change->revision = STALE_REVISION;
}

static void heed_withdrawals(Ledger *ledger, const GPtrArray *claimed, Millis now)
{
    g_autofree DbValue *ids = g_new(DbValue, claimed->len);
    for (guint i = 0; i < claimed->len; i++)
        ids[i] = DB_INT(((Change *)claimed->pdata[i])->intent->id);
    g_autoptr(GArray) asked = withdrawals_of(ledger->db, (DbArgs){ids, claimed->len});
    for (guint i = 0; i < claimed->len; i++) {
        Change *change = claimed->pdata[i];
        for (guint n = 0; n < asked->len; n++)
            if (g_array_index(asked, Withdrawal, n).id == change->intent->id)
                withdraw(change->intent, NULL, &g_array_index(asked, Withdrawal, n), now);
        if (change->intent->state != STATE_CLAIMED)
            end_claim(change);
        else if (change->intent->members)
            heed_for_members(ledger, change, now);
    }
}

static void heed_choices(Ledger *ledger, const GPtrArray *claimed, Millis now)
{
    g_autofree const IntentKey **keys = g_new(const IntentKey *, claimed->len);
    g_autofree Contact *contacts = g_new0(Contact, claimed->len);
    for (guint i = 0; i < claimed->len; i++)
        keys[i] = &((Change *)claimed->pdata[i])->intent->key;
    subscriptions_apply(ledger->db, keys, contacts, claimed->len);
    for (guint i = 0; i < claimed->len; i++) {
        Change *change = claimed->pdata[i];
        const Event *event = config_event(ledger->config, keys[i]->event);
        if (contacts[i].unsubscribed && event && !event->essential && change->kind == CHANGE_OPEN &&
            change->intent->state == STATE_CLAIMED) {
            intent_close(change->intent, REASON_UNSUBSCRIBED, false, NULL, now);
            end_claim(change);
        }
    }
}

void requests_heed(Ledger *ledger, const GPtrArray *changes, Millis now)
{
    enum { STILL_TRUE = 5 }; /* milliseconds; a longer wait for a lock calls for another look */
    if (clock_steady() - ledger->no_requests_at < STILL_TRUE)
        return;
    g_autoptr(GPtrArray) claimed = g_ptr_array_new();
    for (guint i = 0; i < changes->len; i++) {
        Change *change = changes->pdata[i];
        if (change->kind != CHANGE_FINISH && intent_holds(change->intent, change->claim))
            g_ptr_array_add(claimed, change);
    }
    if (!claimed->len)
        return;
    g_autoptr(Rows) any = db_query(ledger->db, "SELECT 1 FROM notify_requests LIMIT 1", DB_NO_ARGS);
    if (!rows_count(any))
        return;
    heed_withdrawals(ledger, claimed, now);
    heed_choices(ledger, claimed, now);
}
