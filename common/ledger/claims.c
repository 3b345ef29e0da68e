#include "ledger/claims.h"

#include "base/worker.h"
#include "ledger/internal.h"
#include "policy/plan.h"
#include "policy/words.h"

enum { MOST_PRIORITIES = 8, WAKE_AT_ONCE = 1024 };

void holds_save(Ledger *ledger, const char *name, const Hold *hold, const char *why, int64_t count,
                Millis now)
{
    db_upsert(ledger->db,
              "INSERT INTO notify_holds (name, reason, cause, wakes_on, opens_at, basis, why,"
              " returns, held_at, since) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?9)",
              "name",
              "wakes_on = ?4, opens_at = ?5, basis = ?6, why = ?7,"
              " returns = notify_holds.returns + ?8, held_at = ?9",
              DB_ARGS(DB_STR(name), DB_STR(reason_word(hold->reason)), DB_STR(hold->cause),
                      DB_STR(hold->wakes_on), DB_INT(hold->until), DB_INT(hold->basis), DB_STR(why),
                      DB_INT(count), DB_INT(now)));
}

void holds_wake(Ledger *ledger, const char *cause, Millis at)
{
    db_exec(ledger->db,
            "UPDATE notify_holds SET opens_at = ?2 WHERE wakes_on = ?1 AND opens_at > ?2",
            DB_ARGS(DB_STR(cause), DB_INT(at)));
}

/* A hold's name goes on from its stream with a tab. */
static char *stream_of_hold(const char *name)
{
    return g_strndup(name + strlen(QUEUE_HOLD), strrchr(name, '\t') - name - strlen(QUEUE_HOLD));
}

void ledger_open_outdated_holds(Ledger *ledger, const Config *config)
{
    Db *db = ledger->db;
    Millis now = db_now(db);
    g_autoptr(Rows) rows =
        db_query(db, "SELECT name, basis, held_at FROM notify_holds WHERE opens_at > ?",
                 DB_ARGS(DB_INT(now)));
    g_autoptr(GPtrArray) outdated = g_ptr_array_new();
    while (rows_next(rows)) {
        g_autofree char *stream = stream_of_hold(rows_text(rows, 0));
        g_auto(GStrv) parts = g_strsplit(stream, "\t", 2);
        if (rows_integer(rows, 1) != plan_basis(config, parts[0], parts[1]) ||
            rows_integer(rows, 2) > now + SECOND)
            g_ptr_array_add(outdated, (char *)rows_text(rows, 0));
    }
    for (guint first = 0; first < outdated->len; first += LARGEST_BATCH) {
        do {
            db_begin(db);
            for (guint i = first; i < MIN(outdated->len, first + LARGEST_BATCH); i++)
                db_exec(db, "UPDATE notify_holds SET opens_at = 0 WHERE name = ?",
                        DB_ARGS(DB_STR(outdated->pdata[i])));
        } while (db_commit_or_retry(db));
    }
}

/* A sender locks the hold's row with each intent that it adds, so none can slip in between. */
static void remove_empty_holds(Db *db, const GPtrArray *names)
{
    for (bool again = names->len > 0; again; again = db_commit_or_retry(db)) {
        db_begin(db);
        for (guint i = 0; i < MIN(names->len, LARGEST_BATCH); i++) {
            DbArgs name = DB_ARGS(DB_STR(names->pdata[i]));
            g_autoptr(Rows) ours =
                db_select(db, &(DbSelect){"SELECT 1 FROM notify_holds WHERE name = ?", name,
                                          .lock = DB_SKIP_LOCKED});
            if (rows_count(ours) &&
                !db_query_integer(db, "SELECT 1 FROM notify_work WHERE queue = ? LIMIT 1", name))
                db_exec(db, "DELETE FROM notify_holds WHERE name = ?", name);
        }
    }
}

static void due_queue_clear(void *queue)
{
    g_free(((DueQueue *)queue)->queue);
    g_free(((DueQueue *)queue)->stream);
}

/* Adds the queue once for each priority after that of `model`, and says how many times. */
static int add_priorities(Ledger *ledger, DueQueue model, GArray *queues)
{
    Db *db = ledger->db;
    g_autofree char *name = g_strndup(model.stream, strcspn(model.stream, "\t"));
    const Event *event = config_event(ledger->config, name);
    int count = 0;
    for (; count < MOST_PRIORITIES; count++) {
        g_autoptr(Rows) rows = db_query(db,
                                        "SELECT sort_key FROM notify_work WHERE queue = ?"
                                        " AND sort_key > ? ORDER BY sort_key LIMIT 1",
                                        DB_ARGS(DB_STR(model.queue), DB_INT(model.stored_key)));
        if (!rows_next(rows))
            break;
        model.stored_key = rows_integer(rows, 0);
        model.sort_key = model.stored_key == SORT_KEY_ZERO ? 0 : model.stored_key;
        if (event && !model.stored_key)
            model.sort_key = -event->priority;
        DueQueue copy = model;
        copy.queue = g_strdup(model.queue);
        copy.stream = g_strdup(model.stream);
        g_array_append_val(queues, copy);
    }
    return count;
}

bool due_queue_next(Db *db, char **name)
{
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT queue FROM notify_work WHERE queue > ?"
                                    " AND queue < '" QUEUE_DUE_END "' ORDER BY queue LIMIT 1",
                                    DB_ARGS(DB_STR(*name)));
    /* A name that does not read back as it is stored must not be found for ever. */
    if (!rows_next(rows) || g_str_equal(*name, rows_text(rows, 0)))
        return false;
    g_free(*name);
    *name = g_strdup(rows_text(rows, 0));
    return true;
}

GArray *ledger_due_queues(Ledger *ledger, Millis now)
{
    Db *db = ledger->db;
    GArray *queues = g_array_new(false, false, sizeof(DueQueue));
    g_array_set_clear_func(queues, due_queue_clear);
    for (g_autofree char *name = g_strdup(QUEUE_DUE); due_queue_next(db, &name);)
        add_priorities(ledger, (DueQueue){name, name + strlen(QUEUE_DUE), .stored_key = INT64_MIN},
                       queues);

    g_autoptr(GPtrArray) empty = g_ptr_array_new();
    g_autoptr(Rows) holds = db_query(
        db, "SELECT name, reason, opens_at FROM notify_holds WHERE opens_at <= ? ORDER BY 3",
        DB_ARGS(DB_INT(now)));
    while (rows_next(holds)) {
        g_autofree char *stream = stream_of_hold(rows_text(holds, 0));
        DueQueue model = {(char *)rows_text(holds, 0), stream, INT64_MIN,
                          .polled = rows_integer(holds, 2) == HOLD_POLLED};
        reason_parse(rows_text(holds, 1), &model.held_for);
        if (!add_priorities(ledger, model, queues))
            g_ptr_array_add(empty, model.queue);
    }
    if (!db_failed(db))
        remove_empty_holds(db, empty);
    return queues;
}

int64_t ledger_hold_returns(Ledger *ledger, const DueQueue *hold)
{
    return db_query_integer(ledger->db, "SELECT returns FROM notify_holds WHERE name = ?",
                            DB_ARGS(DB_STR(hold->queue)));
}

NextTimes ledger_next_times(Ledger *ledger, Millis now)
{
    /*
     * An old snapshot keeps every ended lease in the index. So look only a second ahead, and but
     * for now and then, no further back than the last look that found nothing.
     */
    Millis since = now - ledger->no_lapse_at;
    bool recent = since >= 0 && since < 10 * SECOND;
    inbox_drain(ledger);
    g_autoptr(Rows) rows = db_query(
        ledger->db,
        "SELECT (SELECT due_at FROM notify_work WHERE queue = '" QUEUE_LEASED "' AND sort_key = 0"
        "   AND turn = '' AND due_at BETWEEN ?2 AND ?3 ORDER BY due_at LIMIT 1),"
        " (SELECT wake_at FROM notify_work WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1),"
        " (SELECT opens_at FROM notify_holds WHERE opens_at > ?1 ORDER BY opens_at LIMIT 1)",
        DB_ARGS(DB_INT(now), DB_INT(recent ? ledger->no_lapse_at - SECOND : 0),
                DB_INT(now + SECOND)));
    Millis times[3] = {0};
    for (int i = rows_next(rows) ? 0 : 3; i < 3; i++)
        times[i] = rows_integer(rows, i);
    if (!recent && !times[0] && !db_failed(ledger->db))
        ledger->no_lapse_at = now;
    return (NextTimes){times[0] ? times[0] : NEVER, times[1] ? times[1] : NEVER,
                       times[2] ? times[2] : NEVER, times[2] != 0};
}

static void candidate_clear(void *candidate)
{
    g_free(((Candidate *)candidate)->turn);
}

GArray *candidates_new(void)
{
    GArray *candidates = g_array_new(false, false, sizeof(Candidate));
    g_array_set_clear_func(candidates, candidate_clear);
    return candidates;
}

int64_t ledger_peek(Ledger *ledger, const DueQueue *queue, const Peek *peek, GArray *candidates)
{
#define PEEK(tenants)                                                                              \
    "SELECT id, revision, due_at, turn FROM notify_work WHERE queue = ? AND sort_key = ?"          \
    " AND turn " tenants " ? AND due_at NOT BETWEEN ? AND ? ORDER BY turn, due_at, id"             \
    " LIMIT ? OFFSET ?"
    g_autoptr(Rows) rows =
        db_query(ledger->db, peek->only ? PEEK("=") : PEEK(">"),
                 DB_ARGS(DB_STR(queue->queue), DB_INT(queue->stored_key),
                         DB_STR(peek->only ? peek->only : peek->after), DB_INT(peek->skip_from),
                         DB_INT(peek->skip_to), DB_INT(peek->limit), DB_INT(peek->offset)));
    while (rows_next(rows)) {
        Candidate candidate = {rows_integer(rows, 0), rows_integer(rows, 1), queue->sort_key,
                               rows_integer(rows, 2), g_strdup(rows_text(rows, 3))};
        g_array_append_val(candidates, candidate);
    }
    return (int64_t)rows_count(rows);
}

static void hand_back(Ledger *ledger, const GPtrArray *claimed)
{
    g_autofree int64_t *ids = g_new(int64_t, claimed->len);
    for (guint i = 0; i < claimed->len; i++)
        ids[i] = ((Intent *)claimed->pdata[i])->id;
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, claimed->len, DB_LOCK);
    for (guint i = 0; i < claimed->len; i++) {
        const Intent *ours = claimed->pdata[i];
        Intent *intent = intents_find(intents, ours->id);
        if (intent && intent_holds(intent, ours->claim) && intent->claimed_at == ours->claimed_at) {
            intent_hand_back(intent, db_now(ledger->db));
            ledger_save(ledger, intent);
        }
    }
}

void ledger_hand_back(Ledger *ledger, const GPtrArray *claimed)
{
    do {
        db_begin(ledger->db);
        hand_back(ledger, claimed);
    } while (db_commit_or_retry(ledger->db));
}

static GPtrArray *claim(Ledger *ledger, const GArray *candidates, const char *claimer, Millis lease)
{
    g_autofree int64_t *ids = g_new(int64_t, candidates->len);
    for (guint i = 0; i < candidates->len; i++)
        ids[i] = g_array_index(candidates, Candidate, i).id;
    GPtrArray *intents = ledger_lock(ledger, ids, candidates->len, DB_SKIP_LOCKED);
    Millis now = db_now(ledger->db);
    for (guint i = 0; i < candidates->len; i++) {
        const Candidate *seen = &g_array_index(candidates, Candidate, i);
        Intent *intent = intents_find(intents, seen->id);
        if (!intent || intent->revision != seen->revision || intent->state != STATE_PENDING)
            continue;
        g_free(intent->claimer);
        intent->claimer = g_strdup(claimer);
        intent_claim(intent, lease, now);
    }
    for (guint i = intents->len; i-- > 0;)
        if (!((Intent *)intents->pdata[i])->changed)
            g_ptr_array_remove_index(intents, i);
    for (guint i = 0; i < intents->len; i++)
        ledger_save(ledger, intents->pdata[i]);
    return intents;
}

GPtrArray *ledger_claim(Ledger *ledger, const GArray *candidates, const char *claimer, Millis lease)
{
    GPtrArray *claimed = g_ptr_array_new();
    do {
        db_begin(ledger->db);
        home_check(ledger->db);
        /* A commit that seemed to fail may have leased them, and nobody has been told. */
        hand_back(ledger, claimed);
        if (!db_failed(ledger->db)) {
            g_ptr_array_unref(claimed);
            claimed = claim(ledger, candidates, claimer, lease);
        }
    } while (db_commit_or_retry(ledger->db));
    return claimed;
}

/* Locks the intents whose ids the query gives, passing over any that another process holds. */
static GPtrArray *lock_found(Ledger *ledger, const char *sql, Millis until, int64_t limit)
{
    g_autoptr(Rows) rows =
        db_select(ledger->db,
                  &(DbSelect){sql, DB_ARGS(DB_INT(until), DB_INT(limit)), .lock = DB_SKIP_LOCKED});
    g_autofree int64_t *ids = g_new(int64_t, rows_count(rows));
    size_t count = 0;
    while (rows_next(rows))
        ids[count++] = rows_integer(rows, 0);
    return ledger_lock(ledger, ids, count, DB_LOCK);
}

int64_t ledger_recover(Ledger *ledger, Millis until, int64_t *to_review)
{
    Db *db = ledger->db;
    int64_t recovered;
    int64_t doubtful;
    do {
        db_begin(db);
        Millis now = db_now(db);
        g_autoptr(GPtrArray) intents = lock_found(
            ledger,
            "SELECT id FROM notify_work WHERE queue = '" QUEUE_LEASED "' AND sort_key = 0"
            " AND turn = '' AND due_at <= ? ORDER BY due_at LIMIT ?",
            MIN(now, until), LARGEST_BATCH);
        recovered = intents->len;
        doubtful = 0;
        for (guint i = 0; i < intents->len; i++) {
            Intent *intent = intents->pdata[i];
            const Attempt *open = intent_open_attempt(intent);
            intent_lapse(intent, open && worker_alive(open->worker), now);
            doubtful += intent->state == STATE_REVIEW;
            ledger_save(ledger, intent);
        }
        /* Whoever left leases behind has left these too. */
        DbArgs lapsed = DB_ARGS(DB_INT(now - PRESENCE_LEASE));
        db_delete(db, "notify_feeds", "worker, stream", "lease_until < ?", lapsed, WAKE_AT_ONCE);
        db_delete(db, "notify_connections", "route, worker", "lease_until < ?", lapsed,
                  WAKE_AT_ONCE);
    } while (db_commit_or_retry(db));
    *to_review += db_failed(db) ? 0 : doubtful;
    return db_failed(db) ? 0 : recovered;
}

int64_t ledger_wake(Ledger *ledger)
{
    int64_t woken;
    do {
        db_begin(ledger->db);
        g_autoptr(GPtrArray) intents =
            lock_found(ledger,
                       "SELECT id FROM notify_work WHERE wake_at <= ? AND gathering IS NULL"
                       " ORDER BY wake_at LIMIT ?",
                       db_now(ledger->db), WAKE_AT_ONCE);
        woken = intents->len;
        for (guint i = 0; i < intents->len; i++) {
            intent_wake(intents->pdata[i]);
            ledger_save(ledger, intents->pdata[i]);
        }
    } while (db_commit_or_retry(ledger->db));
    return db_failed(ledger->db) ? 0 : woken;
}

void feeds_save(Ledger *ledger, const Feed *feed, Millis now)
{
    DbArgs row = DB_ARGS(DB_STR(worker_self()), DB_STR(feed->stream), DB_STR(feed->claimer),
                         DB_INT(feed->room), DB_INT(feed->priority), DB_INT(feed->limit),
                         DB_INT(now + PRESENCE_LEASE));
    if (!feed->claimer)
        db_exec(ledger->db, "DELETE FROM notify_feeds WHERE worker = ? AND stream = ?",
                (DbArgs){row.values, 2});
    else
        db_upsert(ledger->db,
                  "INSERT INTO notify_feeds (worker, stream, claimer, room, priority, limited,"
                  " lease_until) VALUES (?, ?, ?, ?, ?, ?, ?)",
                  "worker, stream",
                  "claimer = ?3, room = ?4, priority = ?5, limited = ?6, lease_until = ?7", row);
}

GArray *ledger_read_feeds(Ledger *ledger, Millis now)
{
    GArray *feeds = g_array_new(false, false, sizeof(Feed));
    g_array_set_clear_func(feeds, (GDestroyNotify)feed_clear);
    g_autoptr(Rows) rows = db_query(ledger->db,
                                    "SELECT worker, stream, claimer, room, priority, limited,"
                                    " lease_until FROM notify_feeds ORDER BY worker",
                                    DB_NO_ARGS);
    const char *worker = NULL;
    for (bool dead = false; rows_next(rows);) {
        if (g_strcmp0(worker, rows_text(rows, 0)) != 0)
            dead = worker_dead(worker = rows_text(rows, 0));
        if (dead || !presence_current(rows_integer(rows, 6), now))
            continue;
        Feed feed = {g_strdup(rows_text(rows, 1)), g_strdup(rows_text(rows, 2)),
                     rows_integer(rows, 3), rows_integer(rows, 4),
                     (FeedLimit)rows_integer(rows, 5)};
        g_array_append_val(feeds, feed);
    }
    return feeds;
}
