/* The addresses that must not be written to. One is suppressed while attempt_at > lifted_at. */
#include "ledger/contacts.h"

#include "base/text.h"
#include "ledger/internal.h"

enum { PAGE = 500 };

/* One that an attempt caused has its person in that intent, and its address in that attempt. */
#define SELECT_LISTED                                                                              \
    "SELECT s.fingerprint, s.cause, s.intent_id, s.attempt_at, coalesce(s.since, s.attempt_at),"   \
    " coalesce(k.tenant, s.tenant), coalesce(k.recipient, s.recipient),"                           \
    " coalesce(s.address, (SELECT max(a.address) FROM notify_attempt_log a"                        \
    " WHERE a.intent_id = s.intent_id AND a.fingerprint = s.fingerprint))"                         \
    " FROM notify_suppressions s LEFT JOIN notify_keys k ON k.id = s.intent_id"                    \
    " WHERE s.attempt_at > s.lifted_at"

static void listed_clear(void *data)
{
    ListedAddress *listed = data;
    g_free(listed->tenant);
    g_free(listed->recipient);
    g_free(listed->address);
}

GArray *listed_addresses_new(void)
{
    GArray *addresses = g_array_new(false, false, sizeof(ListedAddress));
    g_array_set_clear_func(addresses, listed_clear);
    return addresses;
}

static GArray *read_listed(Rows *result)
{
    g_autoptr(Rows) rows = result;
    GArray *addresses = listed_addresses_new();
    while (rows_next(rows)) {
        ListedAddress listed = {
            .suppression = {.intent = rows_integer(rows, 2), .attempt_at = rows_integer(rows, 3)},
            .since = rows_integer(rows, 4),
            .tenant = g_strdup(rows_text(rows, 5)),
            .recipient = g_strdup(rows_text(rows, 6)),
            .address = g_strdup(rows_text(rows, 7))};
        text_copy(listed.fingerprint.text, sizeof listed.fingerprint.text, rows_text(rows, 0));
        text_copy(listed.suppression.cause, sizeof listed.suppression.cause, rows_text(rows, 1));
        g_array_append_val(addresses, listed);
    }
    return addresses;
}

GArray *ledger_list_suppressed(Ledger *ledger, Millis since, const Digest *after)
{
    return read_listed(db_query(ledger->db,
                                SELECT_LISTED
                                " AND coalesce(s.since, s.attempt_at) >= ?"
                                " AND s.fingerprint > ? ORDER BY s.fingerprint LIMIT ?",
                                DB_ARGS(DB_INT(since), DB_STR(after->text), DB_INT(PAGE))));
}

Suppression ledger_read_suppression(Ledger *ledger, const Digest *fingerprint)
{
    g_autoptr(GArray) found = read_listed(db_query(
        ledger->db, SELECT_LISTED " AND s.fingerprint = ?", DB_ARGS(DB_STR(fingerprint->text))));
    return found->len ? g_array_index(found, ListedAddress, 0).suppression : (Suppression){0};
}

#define IF_LATER(column, value)                                                                    \
    column " = CASE WHEN ?4 > notify_suppressions.attempt_at THEN " value                          \
           " ELSE notify_suppressions." column " END"

void suppress_address(Db *db, const Intent *intent, const Attempt *attempt, const char *cause)
{
    if (!attempt || !attempt->fingerprint)
        return;
    /* An essential message may go on to be refused; a complaint outlasts that being excused. */
    Millis complained_at = g_str_equal(cause, "complained") ? attempt->started_at : 0;
    db_upsert(db,
              "INSERT INTO notify_suppressions (fingerprint, cause, intent_id, attempt_at, since,"
              " address, complained_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
              "fingerprint",
              // clang-format off
              "complained_at = CASE WHEN ?7 > notify_suppressions.complained_at THEN ?7"
              " ELSE notify_suppressions.complained_at END, address = ?6, "
              IF_LATER("cause", "?2") ", " IF_LATER("intent_id", "?3") ", "
              IF_LATER("since", "?5") ", " IF_LATER("attempt_at", "?4"),
              // clang-format on
              DB_ARGS(DB_STR(attempt->fingerprint), DB_STR(cause), DB_INT(intent->id),
                      DB_INT(attempt->started_at), DB_INT(db_now(db)), DB_STR(attempt->address),
                      DB_INT(complained_at)));
}

/* Here and in lift, a clock that was set back must not leave the address as it was. */
static void suppress_by_hand(Db *db, const ListedAddress *listed)
{
    db_upsert(db,
              "INSERT INTO notify_suppressions (fingerprint, cause, attempt_at, since, tenant,"
              " recipient, address) VALUES (?1, 'manual', ?2, ?2, ?3, ?4, ?5)",
              "fingerprint",
              "cause = 'manual', intent_id = NULL, since = ?2, tenant = ?3, recipient = ?4,"
              " address = ?5, attempt_at = CASE WHEN notify_suppressions.lifted_at >= ?2"
              " THEN notify_suppressions.lifted_at + 1 ELSE ?2 END",
              DB_ARGS(DB_STR(listed->fingerprint.text), DB_INT(db_now(db)), DB_STR(listed->tenant),
                      DB_STR(listed->recipient), DB_STR(listed->address)));
}

static void lift(Db *db, const ListedAddress *listed)
{
    db_upsert(db, "INSERT INTO notify_suppressions (fingerprint, lifted_at) VALUES (?, ?)",
              "fingerprint",
              "lifted_at = CASE WHEN notify_suppressions.attempt_at > ?2"
              " THEN notify_suppressions.attempt_at ELSE ?2 END",
              DB_ARGS(DB_STR(listed->fingerprint.text), DB_INT(db_now(db))));
}

bool ledger_suppress(Ledger *ledger, GArray *addresses, bool suppressed, GError **error)
{
    Db *db = ledger->db;
    for (guint i = 0; i < addresses->len; i++) {
        ListedAddress *listed = &g_array_index(addresses, ListedAddress, i);
        listed->suppression = ledger_read_suppression(ledger, &listed->fingerprint);
    }
    for (bool again = addresses->len && !db_failed(db); again; again = db_commit_or_retry(db)) {
        db_begin(db);
        for (guint i = 0; i < addresses->len; i++) {
            const ListedAddress *listed = &g_array_index(addresses, ListedAddress, i);
            if (!suppressed)
                lift(db, listed);
            else if (!g_str_equal(listed->suppression.cause, "manual"))
                suppress_by_hand(db, listed);
        }
    }
    return db_check(db, error);
}

/* A complaint that stood before the attempt stands again. */
void suppression_withdraw(Db *db, const Intent *intent, const Attempt *attempt)
{
#define OF_ATTEMPT " WHERE fingerprint = ? AND intent_id = ? AND attempt_at = ? AND cause = 'dead'"
    if (!attempt || !attempt->fingerprint || attempt->verdict.blame != BLAME_DEAD_ADDRESS)
        return;
    DbArgs args =
        DB_ARGS(DB_STR(attempt->fingerprint), DB_INT(intent->id), DB_INT(attempt->started_at));
    db_exec(
        db,
        "UPDATE notify_suppressions SET cause = 'complained', attempt_at = complained_at" OF_ATTEMPT
        " AND complained_at > lifted_at",
        args);
    db_exec(db, "UPDATE notify_suppressions SET lifted_at = attempt_at" OF_ATTEMPT, args);
}

bool suppression_stands(Db *db, const Digest *fingerprint)
{
    return db_query_integer(
        db, "SELECT 1 FROM notify_suppressions WHERE fingerprint = ? AND attempt_at > lifted_at",
        DB_ARGS(DB_STR(fingerprint->text)));
}
