#include "ledger/evidence.h"

#include "base/text.h"
#include "ledger/internal.h"
#include "policy/words.h"

#include <inttypes.h>
#include <string.h>

enum { UNMATCHED_STEP = 100, GUESSABLE_ID = 10, UNIQUE_ID = 20 };

/* Unmatched evidence is stored in this form, under its digest: the same evidence, the same text. */
char *evidence_to_json(const Evidence *e)
{
    TokenText token = e->token.id ? token_text(&e->token) : (TokenText){""};
    const char *kind = evidence_word(e->kind);
    g_autoptr(json_t) object = json_pack(
        "{ss sI ss sI ss sb ss ss ss ss ss sb sb ss}", "token", token.text, "id",
        (json_int_t)e->intent_id, "remote_id", e->remote_id, "attempt", (json_int_t)e->attempt,
        "kind", kind ? kind : "", "dead", e->dead, "source", e->source, "code", e->code, "note",
        e->note, "to", e->recipient.text, "orig_to", e->original_recipient.text, "needs_to",
        e->needs_recipient, "others", e->others_too, "origin", e->origin.text);
    if (*e->site.text)
        json_object_set_new(object, "site", json_string(e->site.text));
    if (e->parts)
        json_object_set_new(object, "parts", json_integer(e->parts));
    return json_text(object);
}

static const char *member(const json_t *object, const char *name)
{
    const char *text = json_member_text(object, name);
    return text ? text : "";
}

#define COPY_MEMBER(target, name) text_copy(target, sizeof(target), member(object, name))

bool evidence_from_json(const char *text, Evidence *evidence)
{
    g_autoptr(json_t) object = json_parse(text, strlen(text), NULL);
    *evidence = (Evidence){
        .intent_id = json_integer_value(json_object_get(object, "id")),
        .attempt = json_integer_value(json_object_get(object, "attempt")),
        .parts = json_integer_value(json_object_get(object, "parts")),
        .dead = json_is_true(json_object_get(object, "dead")),
        .needs_recipient = json_is_true(json_object_get(object, "needs_to")),
        .others_too = json_is_true(json_object_get(object, "others")),
    };
    COPY_MEMBER(evidence->remote_id, "remote_id");
    COPY_MEMBER(evidence->source, "source");
    COPY_MEMBER(evidence->code, "code");
    COPY_MEMBER(evidence->note, "note");
    COPY_MEMBER(evidence->recipient.text, "to");
    COPY_MEMBER(evidence->site.text, "site");
    COPY_MEMBER(evidence->original_recipient.text, "orig_to");
    COPY_MEMBER(evidence->origin.text, "origin");
    const char *token = member(object, "token"), *kind = member(object, "kind");
    return object && (!*token || token_parse(token, &evidence->token)) &&
           evidence_parse(*kind ? kind : NULL, &evidence->kind);
}

/* One piece of evidence on its way to an intent. */
typedef struct {
    Evidence evidence;
    Digest digest;
    Match match;
    int64_t intent_id; /* the one that it names, truly or not; 0 if none */
    int64_t revision;  /* of that intent, or -1; unmatched evidence is tried again as it changes */
    bool stored;       /* it is in notify_strays */
    bool unmatched;    /* it belongs there */
} Item;

static bool named_by_provider(const Evidence *evidence)
{
    return !evidence->token.id && !evidence->intent_id && *evidence->remote_id;
}

GHashTable *ledger_remote_owners(Ledger *ledger, const char *const *remote_ids, size_t count)
{
    /* An attempt keeps the id in its reply, and a receipt also one that was learnt later. */
    static const char *const queries[] = {
        "SELECT remote_id, intent_id, n FROM notify_attempt_log WHERE remote_id IS NOT NULL"
        " AND remote_id",
        "SELECT remote_id, intent_id, n FROM notify_receipts WHERE remote_id",
    };
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = DB_STR(remote_ids[i]);
    GHashTable *owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
        g_autoptr(Rows) rows = db_query_in(ledger->db, queries[i], (DbArgs){keys, count}, NULL);
        while (rows_next(rows)) {
            RemoteOwner owner = {rows_integer(rows, 1), rows_integer(rows, 2)};
            RemoteOwner *other = g_hash_table_lookup(owners, rows_text(rows, 0));
            if (!other)
                g_hash_table_insert(owners, g_strdup(rows_text(rows, 0)),
                                    g_memdup2(&owner, sizeof owner));
            else if (other->intent_id != owner.intent_id || other->attempt != owner.attempt)
                *other = (RemoteOwner){0};
        }
    }
    return owners;
}

/* Takes the first of the item's ids that names an attempt. */
static void choose_owner(Item *item, char **ids, GHashTable *owners)
{
    Evidence *evidence = &item->evidence;
    for (; *ids && !item->intent_id; ids++) {
        const RemoteOwner *owner = g_hash_table_lookup(owners, *ids);
        /* Anyone can write a bounce, and guess a short id; and a relay gives one out again. */
        bool doubtful = g_str_equal(evidence->source, "mail") && strlen(*ids) < UNIQUE_ID;
        bool addressed = *evidence->recipient.text;
        if (!owner || !owner->intent_id || (doubtful && !addressed && strlen(*ids) < GUESSABLE_ID))
            continue;
        item->intent_id = owner->intent_id;
        evidence->attempt = owner->attempt;
        text_copy(evidence->remote_id, sizeof evidence->remote_id, *ids);
        evidence->needs_recipient |= doubtful;
        evidence->dead &= !doubtful || addressed;
    }
}

static void find_intent_ids(Ledger *ledger, Item *items, size_t count)
{
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (Item *item = items; item < items + count; item++) {
        const Evidence *evidence = &item->evidence;
        item->intent_id = evidence->token.id ? evidence->token.id : evidence->intent_id;
        g_autoptr(GStrvBuilder) list = g_strv_builder_new();
        if (named_by_provider(evidence)) {
            g_auto(GStrv) others = g_strsplit(evidence->other_ids, " ", -1);
            g_strv_builder_add(list, evidence->remote_id);
            g_strv_builder_addv(list, (const char **)others);
        }
        char **ids = g_strv_builder_end(list);
        g_ptr_array_add(lists, ids);
        for (; *ids; ids++)
            g_ptr_array_add(wanted, *ids);
    }
    g_autoptr(GHashTable) owners =
        ledger_remote_owners(ledger, (const char *const *)wanted->pdata, wanted->len);
    for (size_t i = 0; i < count; i++)
        choose_owner(&items[i], lists->pdata[i], owners);
}

static void find_stored(Db *db, Item *items, size_t count)
{
    g_autofree DbValue *digests = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        digests[i] = DB_STR(items[i].digest.text);
    g_autoptr(Rows) rows = db_query_in(db, "SELECT digest FROM notify_strays WHERE digest",
                                       (DbArgs){digests, count}, NULL);
    while (rows_next(rows))
        for (Item *item = items; item < items + count; item++)
            item->stored |= g_str_equal(item->digest.text, rows_text(rows, 0));
}

/* Adds the evidence to the intent that it names, in memory. `intent` may be NULL. */
static void apply(Item *item, const Key *key, Intent *intent, Millis now)
{
    Evidence *evidence = &item->evidence;
    item->revision = -1;
    item->unmatched = evidence->kind != EVIDENCE_NONE;
    if (intent &&
        (!evidence->token.id || token_verify(key, TOKEN_MESSAGE, intent, &evidence->token))) {
        Fact fact = evidence_fact(evidence, key, intent);
        EvidenceResult result = fact.evidence == EVIDENCE_NONE
                                    ? EVIDENCE_REPEATED
                                    : intent_add_evidence(intent, &fact, now);
        item->revision = intent->revision;
        item->unmatched = result == EVIDENCE_UNFOUNDED;
        item->match = (Match){result == EVIDENCE_ADDED ? MATCH_ADDED : MATCH_KNOWN, intent->id,
                              intent->state, intent->delivery};
    } else if (intent || evidence->intent_id) {
        /* A forged token, or a bare id that no intent has yet, must not hit a later intent. */
        item->intent_id = 0;
    }
    if (item->unmatched)
        item->match.result = item->stored ? MATCH_KNOWN : MATCH_KEPT;
}

static void store_unmatched(Db *db, const Item *item)
{
    g_autofree char *text = evidence_to_json(&item->evidence);
    bool awaits_receipt = !item->intent_id && named_by_provider(&item->evidence);
    db_upsert(
        db,
        "INSERT INTO notify_strays (digest, received_at, intent_id, revision, remote_id, report)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        "digest", "intent_id = ?3, revision = ?4, remote_id = ?5",
        DB_ARGS(DB_STR(item->digest.text), DB_INT(db_now(db)), db_optional(item->intent_id),
                DB_INT(item->revision), DB_STR(awaits_receipt ? item->evidence.remote_id : NULL),
                DB_STR(text)));
}

/* Unless `writing`, which needs a transaction, it only finds out what would come of each item. */
static void match_items(Ledger *ledger, const Key *key, Item *items, size_t count, bool writing)
{
    Db *db = ledger->db;
    find_intent_ids(ledger, items, count);
    g_autofree int64_t *ids = g_new(int64_t, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = items[i].intent_id;
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, count, writing ? DB_LOCK : DB_UNLOCKED);
    find_stored(db, items, count);
    Millis now = db_now(db);
    for (Item *item = items; item < items + count; item++)
        apply(item, key, intents_find(intents, item->intent_id), now);
    if (!writing)
        return;
    for (guint i = 0; i < intents->len; i++)
        ledger_save(ledger, intents->pdata[i]);
    for (const Item *item = items; item < items + count; item++) {
        if (item->unmatched)
            store_unmatched(db, item);
        else if (item->stored)
            db_exec(db, "DELETE FROM notify_strays WHERE digest = ?",
                    DB_ARGS(DB_STR(item->digest.text)));
    }
}

/* Returns whether any of the evidence is new. */
static bool match_evidence(Ledger *ledger, const Key *key, const Evidence *evidence, Match *matches,
                           size_t count, bool writing)
{
    g_autofree Item *items = g_new(Item, count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *text = evidence_to_json(&evidence[i]);
        items[i] = (Item){.evidence = evidence[i], .digest = KEY_DIGEST(key, "stray", text)};
    }
    match_items(ledger, key, items, count, writing);
    bool any_new = false;
    for (size_t i = 0; i < count; i++) {
        matches[i] = items[i].match;
        any_new |= matches[i].result != MATCH_KNOWN;
    }
    return any_new;
}

bool ledger_add_evidence(Ledger *ledger, const Key *key, const Evidence *evidence, Match *matches,
                         size_t count, bool dry_run, GError **error)
{
    bool any_new = count && match_evidence(ledger, key, evidence, matches, count, false);
    if (any_new && !dry_run && !db_failed(ledger->db)) {
        do {
            db_begin(ledger->db);
            match_evidence(ledger, key, evidence, matches, count, true);
        } while (db_commit_or_retry(ledger->db));
    }
    return db_check(ledger->db, error);
}

/*
 * The digest and text of unmatched evidence whose intent has changed, or whose provider's id is
 * known by now; and the digest alone of what is too old.
 */
static Rows *unmatched_due(Db *db)
{
    return db_query(
        db,
        "SELECT s.digest, s.report FROM notify_strays s"
        " WHERE s.intent_id IS NOT NULL AND s.revision <>"
        " (SELECT w.revision FROM notify_work w WHERE w.id = s.intent_id)"
        " UNION ALL SELECT s.digest, s.report FROM notify_strays s"
        " WHERE s.remote_id IS NOT NULL AND 1 ="
        " (SELECT count(*) FROM notify_receipts r WHERE r.remote_id = s.remote_id)"
        " + (SELECT count(*) FROM notify_attempt_log a WHERE a.remote_id = s.remote_id"
        " AND NOT EXISTS (SELECT 1 FROM notify_receipts r WHERE r.intent_id = a.intent_id"
        " AND r.n = a.n AND r.remote_id = a.remote_id))"
        " UNION ALL SELECT digest, NULL FROM notify_strays WHERE received_at < ?"
        " LIMIT ?",
        DB_ARGS(DB_INT(db_now(db) - EVIDENCE_LIFETIME), DB_INT(UNMATCHED_STEP)));
}

bool ledger_match_evidence(Ledger *ledger, const Key *key, GError **error)
{
    for (;;) {
        g_autoptr(Rows) any = unmatched_due(ledger->db);
        if (rows_count(any) == 0)
            return db_check(ledger->db, error);
        do {
            db_begin(ledger->db);
            g_autoptr(Rows) rows = unmatched_due(ledger->db);
            g_autofree Item *items = g_new0(Item, UNMATCHED_STEP);
            size_t count = 0;
            for (Item *item = items; rows_next(rows); item++, count++) {
                text_copy(item->digest.text, sizeof item->digest.text, rows_text(rows, 0));
                /* What is old or unreadable becomes evidence of nothing, which is not kept. */
                if (!rows_text(rows, 1) || !evidence_from_json(rows_text(rows, 1), &item->evidence))
                    item->evidence = (Evidence){0};
            }
            match_items(ledger, key, items, count, true);
        } while (db_commit_or_retry(ledger->db));
    }
}

/* `intents` holds the result's intent, if there is one. False if that has no such attempt. */
static bool apply_result(const GPtrArray *intents, const LostResult *result, Match *match,
                         Millis now)
{
    Intent *intent = intents_find(intents, result->intent_id);
    const Attempt *attempt = intent ? intent_attempt(intent, result->attempt) : NULL;
    bool same = attempt && g_strcmp0(attempt->message_id, result->message_id) == 0;
    if (!intent || (!same && !intent->pruned))
        return false;
    bool added = attempt && intent_finish(intent, attempt->n, &result->verdict, now);
    *match =
        (Match){added ? MATCH_ADDED : MATCH_KNOWN, intent->id, intent->state, intent->delivery};
    return true;
}

bool ledger_add_result(Ledger *ledger, const LostResult *result, Match *match, bool dry_run,
                       GError **error)
{
    g_autoptr(GPtrArray) trial = ledger_read(ledger, &result->intent_id, 1);
    bool found = apply_result(trial, result, match, db_now(ledger->db));
    if (found && match->result == MATCH_ADDED && !dry_run && !db_failed(ledger->db)) {
        do {
            db_begin(ledger->db);
            g_autoptr(GPtrArray) intents = ledger_lock(ledger, &result->intent_id, 1, DB_LOCK);
            found = apply_result(intents, result, match, db_now(ledger->db));
            if (found)
                ledger_save(ledger, intents->pdata[0]);
        } while (db_commit_or_retry(ledger->db));
    }
    return db_check(ledger->db, error) &&
           (found || fail(error, EX_DATAERR,
                          "intent %" PRId64 " has no attempt %" PRId64
                          " with that message_id; is this the ledger that sent it?",
                          result->intent_id, result->attempt));
}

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

json_t *ledger_read_queue_ids(Ledger *ledger, json_t *wanted, GError **error)
{
    g_autofree DbValue *keys = g_new(DbValue, json_object_size(wanted));
    size_t count = 0;
    for (void *at = json_object_iter(wanted); at; at = json_object_iter_next(wanted, at))
        keys[count++] = DB_STR(json_object_iter_key(at));
    g_autoptr(Rows) rows =
        db_query_in(ledger->db, "SELECT queue, messages FROM notify_queue_ids WHERE queue",
                    (DbArgs){keys, count}, NULL);
    if (!db_check(ledger->db, error))
        return NULL;
    json_t *map = json_object();
    while (rows_next(rows)) {
        const char *text = rows_text(rows, 1);
        json_object_set_new(map, rows_text(rows, 0), json_parse(text, strlen(text), NULL));
    }
    return map;
}

bool ledger_save_queue_ids(Ledger *ledger, json_t *changes, GError **error)
{
    Db *db = ledger->db;
    do {
        db_begin(db);
        Millis now = db_now(db);
        const char *queue;
        json_t *messages;
        json_object_foreach(changes, queue, messages) {
            g_autofree char *text = json_is_null(messages) ? NULL : json_text(messages);
            if (text)
                db_upsert(
                    db,
                    "INSERT INTO notify_queue_ids (queue, changed_at, messages) VALUES (?, ?, ?)",
                    "queue", "changed_at = ?2, messages = ?3",
                    DB_ARGS(DB_STR(queue), DB_INT(now), DB_STR(text)));
            else
                db_exec(db, "DELETE FROM notify_queue_ids WHERE queue = ?", DB_ARGS(DB_STR(queue)));
        }
        db_exec(db, "DELETE FROM notify_queue_ids WHERE changed_at < ?",
                DB_ARGS(DB_INT(now - EVIDENCE_LIFETIME)));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
