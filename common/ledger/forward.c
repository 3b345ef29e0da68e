/*
 * What the application writes to the source during and after a move. The target may have given the
 * same ids to intents of its own by then, so an intent is enqueued anew, and its key keeps it from
 * being made twice. A request is marked in the source once the target has it; made twice, it does
 * no more than once.
 */
#include "ledger/mirror.h"

#include "ledger/enqueue.h"

enum { STEP = 200, STRETCH = 2000, KEY_COLUMNS = 5 };

static const char *const KEY_NAMES[] = {"id",      "tenant",    "event", "object",
                                        "version", "recipient", NULL};
static const char *const WORK_TEXTS[] = {"site", "data", NULL};

typedef struct {
    Move *move;
    char *key_readers, *work_readers;
    GPtrArray *texts; /* owns what `text` returns */
} Forwarding;

static const char *text(Forwarding *self, Rows *rows, int column)
{
    char *copy = mirror_text(self->move, rows_text(rows, column), &(bool){false});
    g_ptr_array_add(self->texts, copy);
    return copy;
}

#define TENANT "coalesce(nullif(tenant, ''), 'default')"
#define OF_PERSON " recipient = ?1 AND " TENANT " = ?2"
#define INSERT_REQUEST                                                                             \
    "INSERT INTO notify_requests (verb, tenant, event, object, version, recipient, subscribed,"    \
    " through, asked_at, stage, due_at, forwarded) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)"

typedef struct {
    const char *verb, *tenant, *event, *object, *version, *recipient;
    int64_t subscribed, through, stage;
    Millis asked_at, due_at;
} Request;

static void insert_request(Db *db, const Request *r)
{
    db_exec(db, INSERT_REQUEST,
            DB_ARGS(DB_STR(r->verb), DB_STR(r->tenant), DB_STR(r->event), DB_STR(r->object),
                    DB_STR(r->version), DB_STR(r->recipient), DB_INT(r->subscribed),
                    DB_INT(r->through), DB_INT(r->asked_at), DB_INT(r->stage), DB_INT(r->due_at)));
}

/* Choices apply in the order of their rows, so those that the person made later are made again. */
static void insert_choice(const Move *move, Request choice)
{
    Db *db = move->to;
    /* One that the target could never record would hold up all the requests after it. */
    g_autoptr(GError) error = NULL;
    if (!ledger_check_person(move->target, &(Person){choice.tenant, choice.recipient}, choice.event,
                             &error))
        db_fail(db, error->code,
                "cannot take the source's choice of recipient \"%s\", tenant \"%s\": %s",
                choice.recipient, choice.tenant, error->message);
    g_autoptr(Rows) later = db_query(
        db,
        "SELECT event, subscribed, changed_at, 0 AS seq FROM notify_subscriptions WHERE" OF_PERSON
        " AND changed_at > ?3 UNION ALL SELECT coalesce(event, ''), subscribed, asked_at, seq"
        " FROM notify_requests WHERE" OF_PERSON " AND verb = 'subscribe' AND stage = 0"
        " AND asked_at > ?3 ORDER BY 3, 4, 1",
        DB_ARGS(DB_STR(choice.recipient), DB_STR(choice.tenant), DB_INT(choice.asked_at)));
    insert_request(db, &choice);
    while (!choice.stage && rows_next(later)) {
        choice.event = rows_text(later, 0);
        choice.subscribed = rows_integer(later, 1);
        choice.asked_at = rows_integer(later, 2);
        insert_request(db, &choice);
    }
}

/* The last id before which the target has only intents that are older than `time`. */
static int64_t last_id_before(const Move *move, Millis time)
{
    int64_t newer = db_query_integer(
        move->to, "SELECT id FROM notify_work WHERE id > ? AND created_at >= ? ORDER BY id LIMIT 1",
        DB_ARGS(DB_INT(move->through), DB_INT(time)));
    return newer ? newer - 1
                 : db_query_integer(move->to, "SELECT max(id) FROM notify_keys", DB_NO_ARGS);
}

static void forward_request(Forwarding *self, Rows *row)
{
    const Move *move = self->move;
    Request request = {
        rows_text(row, 1),    text(self, row, 2),   text(self, row, 3),
        text(self, row, 4),   text(self, row, 5),   text(self, row, 6),
        rows_integer(row, 7), rows_integer(row, 8), .asked_at = rows_integer(row, 9)};
    if (request.asked_at <= move->began) { /* what it has done so far is in the mirror */
        request.stage = rows_integer(row, 10);
        request.due_at = rows_integer(row, 11);
    }
    if (g_str_equal(request.verb, "subscribe")) {
        insert_choice(move, request);
        return;
    }
    if (!rows_text(row, 8)) /* where there is an inbox, a request has no id to go by */
        request.through =
            db_query_integer(move->from, "SELECT max(id) FROM notify_withdrawn WHERE seq = ?",
                             DB_ARGS(DB_INT(rows_integer(row, 0))));
    /* It must spare a mirrored intent that came after it, and reach the target's own older ones. */
    bool spares = request.through < move->through &&
                  (rows_text(row, 8) ||
                   db_query_integer(move->from, "SELECT created_at FROM notify_work WHERE id = ?",
                                    DB_ARGS(DB_INT(move->through))) >= request.asked_at);
    if (!spares)
        request.through = last_id_before(move, request.asked_at);
    insert_request(move->to, &request);
}

static size_t forward_some_requests(Forwarding *self)
{
    Move *move = self->move;
    g_autofree DbValue *seqs = g_new(DbValue, STEP);
    size_t count;
    do {
        g_autoptr(Rows) rows = db_query(
            move->from,
            "SELECT seq, verb, " TENANT ", coalesce(event, ''), object, nullif(version, ''),"
            " nullif(recipient, ''), subscribed, through, asked_at, stage, due_at"
            " FROM notify_requests WHERE coalesce(forwarded, 0) <> ? ORDER BY seq LIMIT ?",
            DB_ARGS(DB_INT(move->began), DB_INT(STEP)));
        db_begin(move->to);
        for (count = 0; rows_next(rows); count++) {
            seqs[count] = DB_INT(rows_integer(rows, 0));
            forward_request(self, rows);
        }
        if (db_failed(move->from))
            db_fail(move->to, EX_IOERR, "the source could not be read");
        g_ptr_array_set_size(self->texts, 0);
    } while (db_commit_or_retry(move->to));
    for (bool again = count && !move_failed(move); again; again = db_commit_or_retry(move->from)) {
        db_begin(move->from);
        for (size_t i = 0; i < count; i++)
            db_exec(move->from, "UPDATE notify_requests SET forwarded = ? WHERE seq = ?",
                    DB_ARGS(DB_INT(move->began), seqs[i]));
    }
    move->copying->requests += move_failed(move) ? 0 : (int64_t)count;
    return count;
}

/* Those that a program has recorded in the source, as for a click on an unsubscribe link. */
static void forward_choices(Forwarding *self)
{
    Move *move = self->move;
    g_autoptr(Rows) rows = db_query(move->from,
                                    "SELECT tenant, recipient, event, subscribed, changed_at FROM"
                                    " notify_subscriptions WHERE changed_at > ? ORDER BY 5, 3",
                                    DB_ARGS(DB_INT(move->began)));
    while (!move_failed(move) && rows_next(rows)) {
        Request choice = {"subscribe",
                          text(self, rows, 0),
                          text(self, rows, 2),
                          .recipient = text(self, rows, 1),
                          .subscribed = rows_integer(rows, 3),
                          .asked_at = rows_integer(rows, 4)};
        bool known = db_query_integer(
            move->to,
            "SELECT 1 FROM notify_subscriptions WHERE" OF_PERSON " AND changed_at >= ?3"
            " AND event IN ('', ?4) UNION ALL SELECT 1 FROM notify_requests WHERE" OF_PERSON
            " AND verb = 'subscribe' AND asked_at >= ?3 AND coalesce(event, '') IN ('', ?4)",
            DB_ARGS(DB_STR(choice.recipient), DB_STR(choice.tenant), DB_INT(choice.asked_at),
                    DB_STR(choice.event)));
        for (bool again = !known && !move_failed(move); again;
             again = db_commit_or_retry(move->to)) {
            db_begin(move->to);
            insert_choice(move, choice);
        }
        move->copying->requests += !known;
        g_ptr_array_set_size(self->texts, 0);
    }
}

typedef struct {
    EnqueueRequest *request;
    Millis withdrawn_at; /* 0 if it is not */
    bool erased;
} Late;

/* Reads the rest of the intent whose key is in `row`. */
static Late read_late(Forwarding *self, Rows *row)
{
    Move *move = self->move;
    bool escaped = false, bad_data = false;
    Late late = {.request = g_new0(EnqueueRequest, 1)};
    EnqueueRequest *request = late.request;
    char **key[] = {&request->key.tenant, &request->key.event, &request->key.object,
                    &request->key.version, &request->key.recipient};
    for (int i = 0; i < KEY_COLUMNS; i++)
        *key[i] = mirror_text(move, rows_text(row, i + 1), &escaped);
    g_autofree char *sql = g_strdup_printf(
        "SELECT %s, defect, priority, zero_priority, template_version, not_before, expires_at,"
        " created_at, CASE WHEN state = 'cancelled' THEN changed_at END FROM notify_work"
        " WHERE id = ?",
        self->work_readers);
    DbArgs id = DB_ARGS(DB_INT(rows_integer(row, 0)));
    g_autoptr(Rows) work = db_query(move->from, sql, id);
    if (!rows_next(work)) {
        db_fail(move->from, EX_CONFIG, "intent %s has a key and nothing else", rows_text(row, 0));
        return late;
    }
    request->site = mirror_text(move, rows_text(work, 0), &escaped);
    request->data = mirror_text(move, rows_text(work, 1), &bad_data);
    request->defect = bad_data ? NOT_TEXT : g_intern_string(rows_text(work, 2));
    request->priority = rows_integer(work, 3);
    request->zero_priority = rows_integer(work, 4);
    request->template_version = rows_integer(work, 5);
    request->not_before = rows_integer(work, 6);
    request->expires_at = rows_integer(work, 7);
    request->asked_at = rows_integer(work, 8);
    late.withdrawn_at = rows_integer(work, 9);
    g_autoptr(Rows) asked =
        db_query(move->from, "SELECT verb, asked_at FROM notify_withdrawn WHERE id = ?", id);
    while (rows_next(asked)) {
        late.erased |= g_str_equal(rows_text(asked, 0), "erase");
        late.withdrawn_at = MAX(late.withdrawn_at, rows_integer(asked, 1));
    }
    if (late.erased)
        g_clear_pointer(&request->data, g_free);
    return late;
}

/* Under its new id, the forwarded request does not reach it. So it gets one of its own. */
static void withdraw_late(Db *db, const Late *late)
{
    const EnqueueRequest *request = late->request;
    const IntentKey *key = &request->key;
    DbArgs id = DB_ARGS(DB_INT(request->id));
    if (!db_query_integer(db,
                          "SELECT 1 FROM notify_work WHERE id = ?"
                          " AND state IN ('pending', 'claimed', 'review', 'merged')",
                          id) ||
        db_query_integer(db, "SELECT 1 FROM notify_withdrawn WHERE id = ?", id))
        return;
    insert_request(db, &(Request){"cancel", key->tenant, key->event, key->object, key->version,
                                  key->recipient, .through = request->id,
                                  .asked_at = late->withdrawn_at});
}

/* With its withdrawal in the same commit, so that no sender sees it without. Empties `batch`. */
static void enqueue_late(Move *move, GArray *batch)
{
    g_autoptr(GPtrArray) requests = enqueue_requests_new();
    for (guint i = 0; i < batch->len; i++)
        g_ptr_array_add(requests, g_array_index(batch, Late, i).request);
    for (bool again = batch->len && !move_failed(move); again;
         again = db_commit_or_retry(move->to)) {
        db_begin(move->to);
        enqueue_write(move->target, requests);
        for (guint i = 0; i < batch->len; i++)
            if (g_array_index(batch, Late, i).withdrawn_at)
                withdraw_late(move->to, &g_array_index(batch, Late, i));
    }
    for (guint i = 0; i < batch->len && !move_failed(move); i++)
        move->copying->late += g_array_index(batch, Late, i).request->created;
    g_array_set_size(batch, 0);
}

/*
 * Ids commit out of order, so an intent below `through` may have been too late as well. The target
 * makes no id there: a stretch that has as many keys in both is whole.
 */
static void forward_stretch(Forwarding *self, int64_t after, int64_t until)
{
#define IN_STRETCH " FROM notify_keys WHERE id > ? AND id <= ?"
    Move *move = self->move;
    DbArgs all = DB_ARGS(DB_INT(after), DB_INT(until));
    DbArgs kept = DB_ARGS(DB_INT(after), DB_INT(MIN(until, move->through)));
    if (db_query_integer(move->from, "SELECT count(*)" IN_STRETCH, all) ==
        db_query_integer(move->to, "SELECT count(*)" IN_STRETCH, kept))
        return;
    g_autofree char *sql =
        g_strconcat("SELECT ", self->key_readers, IN_STRETCH " ORDER BY id", NULL);
    g_autoptr(Rows) keys = db_query(move->from, sql, all);
    g_autoptr(Rows) ids = db_query(move->to, "SELECT id" IN_STRETCH " ORDER BY id", kept);
    g_autoptr(GArray) batch = g_array_new(false, false, sizeof(Late));
    bool more = rows_next(ids);
    while (!move_failed(move) && rows_next(keys)) {
        while (more && rows_integer(ids, 0) < rows_integer(keys, 0))
            more = rows_next(ids);
        if (more && rows_integer(ids, 0) == rows_integer(keys, 0))
            continue;
        Late late = read_late(self, keys);
        g_array_append_val(batch, late);
        if (batch->len == STEP)
            enqueue_late(move, batch);
    }
    enqueue_late(move, batch);
}

void forward_requests(Move *move)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    Forwarding self = {move, .texts = texts};
    while (!move_failed(move) && forward_some_requests(&self) == STEP)
        continue;
    forward_choices(&self);
}

/* Requests go first: each then reaches what was there before it, and no intent that followed it. */
void forward_all(Move *move)
{
    g_autofree char *key_readers = mirror_readers(move, "notify_keys", KEY_NAMES);
    g_autofree char *work_readers = mirror_readers(move, "notify_work", WORK_TEXTS);
    Forwarding self = {move, key_readers, work_readers, NULL};
    inbox_drain(move->source);
    inbox_drain(move->target);
    int64_t keys = db_query_integer(move->from, "SELECT count(*) FROM notify_keys", DB_NO_ARGS);
    int64_t last = db_query_integer(move->from, "SELECT max(id) FROM notify_keys", DB_NO_ARGS);
    forward_requests(move);
    for (int64_t after = 0; after < last && !move_failed(move); after += STRETCH)
        forward_stretch(&self, after, MIN(after + STRETCH, last));
    for (bool again = !move_failed(move); again; again = db_commit_or_retry(move->from)) {
        db_begin(move->from);
        db_exec(move->from, "UPDATE notify_ledger SET forwarded_keys = ?", DB_ARGS(DB_INT(keys)));
    }
}
