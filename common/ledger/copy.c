/*
 * A move commits in this order, so that at no moment can both ledgers send:
 *
 *     1. the target is marked unfinished, with the time that names the move (copied_at)
 *     2. the source is retired, with the same time (retired_at); its senders finish
 *     3. the tables are mirrored, until a whole pass finds no difference
 *     4. the source's requests are forwarded, and the target loses its mark
 *     5. whatever else the application has written meanwhile is forwarded
 *
 * Run again, it goes on from what the two marks say. After 4 it only repeats 5. The target keeps
 * the source's location (copied_from), and the source how many of its keys step 5 has covered, so
 * that `status` can tell when that step is due again.
 */
#include "ledger/mirror.h"

#include "ledger/claims.h"
#include "ledger/home.h"
#include "ledger/install.h"

enum { MOST_PASSES = 10, SENDER_POLL = 100 };

/* A source that has been switched off must not slow `status` by much, or for ever. */
#define SOURCE_TIMEOUT (2 * SECOND)
#define SOURCE_WATCHED (30 * DAY)

typedef struct {
    bool unfinished, retired;
    Millis retired_at, copied_at;
    int64_t through;
    Digest key_check;
} Marks;

static Marks read_marks(Db *db)
{
    g_autoptr(Rows) rows = db_query(
        db, "SELECT home, retired_at, copied_at, copied_through, key_check FROM notify_ledger",
        DB_NO_ARGS);
    if (!rows_next(rows))
        return (Marks){0};
    const char *home = rows_text(rows, 0);
    Marks marks = {.unfinished = g_strcmp0(home, HOME_UNFINISHED) == 0,
                   .retired = g_strcmp0(home, HOME_RETIRED) == 0,
                   .retired_at = rows_integer(rows, 1),
                   .copied_at = rows_integer(rows, 2),
                   .through = rows_integer(rows, 3)};
    text_copy(marks.key_check.text, sizeof marks.key_check.text, rows_text(rows, 4));
    return marks;
}

static bool check_both(Move *move, GError **error)
{
    bool source_sound = db_check(move->from, error);
    return db_check(move->to, error) && source_sound;
}

static bool prepare_empty(Move *move, GError **error)
{
    g_autofree char *used = mirror_first_used(move->to);
    if (!db_check(move->to, error))
        return false;
    if (used)
        return fail(error, EX_CONFIG,
                    "%s is in use: %s has rows. Copy to a database with no ledger, or an empty one",
                    db_name(move->to), used);
    SchemaChange change;
    return ledger_install(move->target, &change, error);
}

static bool begin(Move *move, GError **error)
{
    move->began = db_now(move->from);
    if (!check_both(move, error))
        return false;
    do {
        db_begin(move->to);
        db_exec(move->to, "UPDATE notify_ledger SET home = '" HOME_UNFINISHED "', copied_at = ?",
                DB_ARGS(DB_INT(move->began)));
        mirror_ledger_row(move);
    } while (db_commit_or_retry(move->to));
    bool itself = read_marks(move->from).unfinished;
    if (!check_both(move, error))
        return false;
    if (itself)
        return home_set(move->source, HOME_MOVED, error) &&
               fail(error, EX_USAGE, "--to names the ledger itself");
    do {
        db_begin(move->from);
        db_exec(move->from,
                "UPDATE notify_ledger SET home = '" HOME_RETIRED "', retired_at = ?,"
                " forwarded_keys = 0",
                DB_ARGS(DB_INT(move->began)));
    } while (db_commit_or_retry(move->from));
    return check_both(move, error);
}

/* A claim that is left standing could still be sent from, so lapsed ones are ended here. */
static bool any_claimed(Move *move)
{
    int64_t to_review = 0;
    while (!move_failed(move) && ledger_recover(move->source, NEVER, &to_review) > 0)
        continue;
    return db_query_integer(move->from,
                            "SELECT 1 FROM notify_work WHERE queue = '" QUEUE_LEASED "' LIMIT 1",
                            DB_NO_ARGS);
}

static void await_senders(Move *move)
{
    Millis deadline = clock_steady() + move->source->config->db_timeout;
    while (!move_failed(move) && any_claimed(move)) {
        if (clock_steady() > deadline)
            db_fail(move->from, EX_TEMPFAIL,
                    "a sender still holds claims. Let it finish, or if it has died, its leases "
                    "lapse; then run this again");
        g_usleep(SENDER_POLL * 1000UL);
    }
}

static void mirror_until_same(Move *move)
{
    inbox_drain(move->source);
    move->through = db_query_integer(move->from, "SELECT max(id) FROM notify_keys", DB_NO_ARGS);
    for (int pass = 1; !move_failed(move); pass++) {
        await_senders(move);
        if (mirror_tables(move) == 0 && !any_claimed(move))
            break;
        if (pass == MOST_PASSES)
            db_fail(move->from, EX_TEMPFAIL,
                    "it keeps changing. Stop notify-listen, notify-feedback and the scans, and "
                    "run this again");
    }
}

/* What an earlier try forwarded does not fit the ids that are mirrored now. */
static void take_back_requests(Move *move)
{
    do {
        db_begin(move->from);
        db_exec(move->from, "UPDATE notify_requests SET forwarded = NULL WHERE forwarded > 0",
                DB_NO_ARGS);
    } while (db_commit_or_retry(move->from));
    for (bool again = !move_failed(move); again; again = db_commit_or_retry(move->to)) {
        db_begin(move->to);
        db_exec(move->to, "DELETE FROM notify_requests WHERE forwarded = 0", DB_NO_ARGS);
    }
}

static bool finish(Move *move, GError **error)
{
    take_back_requests(move);
    mirror_until_same(move);
    const char *after_copy = schema_query(db_dialect(move->to), "after_copy");
    g_autofree char *location = key_seal(move->key, move->source->config->db);
    for (bool again = !move_failed(move); again; again = db_commit_or_retry(move->to)) {
        db_begin(move->to);
        mirror_ledger_row(move);
        db_exec(move->to, "UPDATE notify_ledger SET copied_through = ?, copied_from = ?",
                DB_ARGS(DB_INT(move->through), DB_STR(location)));
        if (after_copy)
            rows_free(db_query(move->to, after_copy, DB_NO_ARGS));
    }
    forward_requests(move);
    Marks source = read_marks(move->from);
    if (!source.retired || source.retired_at != move->began)
        db_fail(move->from, EX_TEMPFAIL, "it was put back to work during the copy");
    move->copying->moved = check_both(move, error) && home_set(move->target, HOME_MOVED, error);
    return move->copying->moved;
}

bool ledger_copy(Ledger *source, Ledger *target, const Key *key, Copying *copying, GError **error)
{
    g_autoptr(Catalog) catalog = catalog_read(source->db);
    Move move = {source, target, source->db, target->db, catalog, key, .copying = copying};
    g_autoptr(GError) no_ledger = NULL;
    Marks from = read_marks(move.from);
    Marks to = schema_verify(move.to, &no_ledger) ? read_marks(move.to) : (Marks){0};
    if (!check_both(&move, error))
        return false;
    if (no_ledger && no_ledger->code != EX_NOINPUT && no_ledger->code != EX_CONFIG)
        return fail(error, no_ledger->code, "%s", no_ledger->message);

    if (!from.retired) {
        bool ours = to.unfinished && g_str_equal(to.key_check.text, from.key_check.text);
        if (!ledger_verify_home(source, error) || !(ours || prepare_empty(&move, error)) ||
            !begin(&move, error))
            return false;
    } else if (to.copied_at && to.copied_at == from.retired_at) {
        move.began = to.copied_at;
        move.through = to.through;
    } else {
        return fail(error, EX_CONFIG,
                    "%s has handed its work to another copy than %s. If that one has sent nothing, "
                    "and never will, take the work back with notify-admin init --moved",
                    db_name(move.from), db_name(move.to));
    }
    if (to.unfinished && !key)
        return fail(error, EX_CONFIG,
                    "finishing the copy needs the ledger's key; set \"key_file\"");
    if ((!from.retired || to.unfinished) && !finish(&move, error)) {
        g_prefix_error(error, "the copy is unfinished, and neither ledger sends until it has been "
                              "run again, or the source is given notify-admin init --moved: ");
        return false;
    }
    forward_all(&move);
    return check_both(&move, error);
}

bool ledger_in_move(Ledger *ledger)
{
    Marks marks = read_marks(ledger->db);
    return marks.retired || marks.unfinished;
}

bool ledger_moved_lately(Ledger *ledger)
{
    return db_query_integer(ledger->db,
                            "SELECT 1 FROM notify_ledger WHERE copied_from IS NOT NULL"
                            " AND copied_at > ?",
                            DB_ARGS(DB_INT(db_now(ledger->db) - SOURCE_WATCHED)));
}

/* A source that has been dropped, or put back to work, keeps nothing from us. */
static bool count_left(const char *location, Millis moved_at, LeftBehind *left, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(Db) db = db_open(location, DB_GUEST, SOURCE_TIMEOUT, &problem);
    if (!db || !schema_verify(db, &problem))
        return problem->code == EX_NOINPUT || fail(error, problem->code, "%s", problem->message);
    left->source = g_strdup(db_name(db));
    left->count = db_query_integer(
        db,
        "SELECT (SELECT count(*) FROM notify_keys) - forwarded_keys"
        " + (SELECT count(*) FROM notify_enqueue)"
        " + (SELECT count(*) FROM notify_requests WHERE coalesce(forwarded, 0) <> ?1)"
        " FROM notify_ledger WHERE home = '" HOME_RETIRED "' AND retired_at = ?1",
        DB_ARGS(DB_INT(moved_at)));
    return db_check(db, error);
}

bool ledger_left_behind(Ledger *ledger, const Key *key, LeftBehind *left, GError **error)
{
    g_autoptr(Rows) rows =
        db_query(ledger->db, "SELECT copied_from, copied_at FROM notify_ledger", DB_NO_ARGS);
    if (!rows_next(rows) || !rows_text(rows, 0))
        return true;
    g_autofree char *location = key_unseal(key, rows_text(rows, 0), error);
    return location && count_left(location, rows_integer(rows, 1), left, error);
}
