#include "ledger/polls.h"

#include "base/text.h"
#include "ledger/internal.h"

GArray *ledger_polls_due(Ledger *ledger, Millis until, GError **error)
{
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT intent_id, n, remote_id, poll_at FROM notify_receipts"
                                    " WHERE poll_at <= ? ORDER BY poll_at",
                                    DB_ARGS(DB_INT(until)));
    if (!db_check(ledger->db, error))
        return NULL;
    GArray *polls = g_array_new(false, false, sizeof(Poll));
    while (rows_next(rows)) {
        Poll poll = {rows_integer(rows, 0), rows_integer(rows, 1), "", rows_integer(rows, 3)};
        if (rows_text(rows, 2))
            text_copy(poll.remote_id, sizeof poll.remote_id, rows_text(rows, 2));
        g_array_append_val(polls, poll);
    }
    return polls;
}

bool ledger_save_polls(Ledger *ledger, const Poll *polls, size_t count, GError **error)
{
    do {
        db_begin(ledger->db);
        for (const Poll *poll = polls; poll < polls + count; poll++)
            db_exec(ledger->db,
                    "UPDATE notify_receipts SET poll_at = ? WHERE intent_id = ? AND n = ?",
                    DB_ARGS(db_optional(poll->poll_at), DB_INT(poll->intent_id),
                            DB_INT(poll->attempt)));
    } while (db_commit_or_retry(ledger->db));
    return db_check(ledger->db, error);
}
