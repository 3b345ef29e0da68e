#include "directory/consent.h"

#include "base/text.h"

#define ALL_EVENTS ""

static Rows *select_any(Db *db, const char *sql, GHashTable *set)
{
    guint count = 0;
    g_autofree gpointer *texts = g_hash_table_get_keys_as_array(set, &count);
    g_autofree DbValue *keys = g_new(DbValue, count);
    for (guint i = 0; i < count; i++)
        keys[i] = DB_STR(texts[i]);
    return db_query_any(db, sql, (DbArgs){keys, count});
}

static void apply_subscriptions(Db *db, const IntentKey *const *keys, Contact *contacts,
                                size_t count)
{
    g_autoptr(GHashTable) recipients = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(recipients, keys[i]->recipient);
    /* The row for all events sorts first, so that an event's own row overrides it. */
    g_autoptr(Rows) rows = select_any(db,
                                      "SELECT recipient, tenant, event, subscribed"
                                      " FROM notify_subscriptions WHERE recipient = ANY(?)"
                                      " ORDER BY length(event)",
                                      recipients);
    while (rows_next(rows)) {
        const char *recipient = rows_text(rows, 0);
        const char *event = rows_text(rows, 2);
        for (size_t i = 0; i < count; i++)
            if (g_str_equal(keys[i]->recipient, recipient) &&
                g_str_equal(keys[i]->tenant, rows_text(rows, 1)) &&
                (g_str_equal(event, ALL_EVENTS) || g_str_equal(event, keys[i]->event)))
                contacts[i].unsubscribed = rows_integer(rows, 3) == 0;
    }
}

static void apply_suppressions(Db *db, Contact *contacts, size_t count)
{
    g_autoptr(GPtrArray) addresses = g_ptr_array_new();
    g_autoptr(GHashTable) fingerprints = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < 2 * count; i++) {
        Address *address = i < count ? &contacts[i].email : &contacts[i - count].phone;
        if (address->status == ADDRESS_USABLE) {
            g_ptr_array_add(addresses, address);
            g_hash_table_add(fingerprints, address->fingerprint.text);
        }
    }
    g_autoptr(Rows) rows = select_any(db,
                                      "SELECT fingerprint FROM notify_suppressions"
                                      " WHERE fingerprint = ANY(?) AND attempt_at > lifted_at",
                                      fingerprints);
    while (rows_next(rows))
        g_hash_table_remove(fingerprints, rows_text(rows, 0));
    for (guint i = 0; i < addresses->len; i++) {
        Address *address = addresses->pdata[i];
        if (!g_hash_table_contains(fingerprints, address->fingerprint.text))
            address->status = ADDRESS_SUPPRESSED;
    }
}

void consent_apply(Db *db, const IntentKey *const *keys, Contact *contacts, size_t count)
{
    /* Both tables are often empty, and one glance then spares a search of each. */
    g_autoptr(Rows) used = db_query(db,
                                    "SELECT (SELECT 1 FROM notify_subscriptions LIMIT 1),"
                                    " (SELECT 1 FROM notify_suppressions LIMIT 1)",
                                    DB_NO_ARGS);
    if (!rows_next(used))
        return;
    if (rows_integer(used, 0))
        apply_subscriptions(db, keys, contacts, count);
    if (rows_integer(used, 1))
        apply_suppressions(db, contacts, count);
}

Subscriptions consent_subscriptions(Db *db, const Person *person)
{
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT event, subscribed FROM notify_subscriptions"
                                    " WHERE recipient = ? AND tenant = ? ORDER BY event",
                                    DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
    g_autoptr(GStrvBuilder) unsubscribed = g_strv_builder_new();
    g_autoptr(GStrvBuilder) resubscribed = g_strv_builder_new();
    bool from_all = false;
    while (rows_next(rows)) {
        if (g_str_equal(rows_text(rows, 0), ALL_EVENTS))
            from_all = true;
        else
            g_strv_builder_add(rows_integer(rows, 1) ? resubscribed : unsubscribed,
                               rows_text(rows, 0));
    }
    return (Subscriptions){from_all, g_strv_builder_end(unsubscribed),
                           g_strv_builder_end(resubscribed)};
}

void subscriptions_clear(Subscriptions *subscriptions)
{
    g_strfreev(subscriptions->unsubscribed);
    g_strfreev(subscriptions->resubscribed);
}

static bool already_so(const Subscriptions *now, const char *event, bool subscribed)
{
    if (!event)
        return subscribed ? !now->from_all && !*now->unsubscribed
                          : now->from_all && !*now->resubscribed;
    if (now->from_all)
        return subscribed == (bool)g_strv_contains((const char *const *)now->resubscribed, event);
    return subscribed != (bool)g_strv_contains((const char *const *)now->unsubscribed, event);
}

static void write_choice(Db *db, const Person *person, const char *event, bool subscribed)
{
    if (!event)
        db_exec(db, "DELETE FROM notify_subscriptions WHERE recipient = ? AND tenant = ?",
                DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
    if (event || !subscribed)
        db_exec(
            db,
            "INSERT INTO notify_subscriptions (recipient, tenant, event, subscribed, changed_at)"
            " VALUES (?, ?, ?, ?, ?) ON CONFLICT (recipient, tenant, event)"
            " DO UPDATE SET subscribed = excluded.subscribed, changed_at = excluded.changed_at",
            DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant),
                    DB_STR(event ? event : ALL_EVENTS), DB_INT(subscribed), DB_INT(db_now(db))));
}

bool consent_subscribe(Db *db, const Person *person, const char *event, bool subscribed,
                       bool *changed, GError **error)
{
    g_auto(Subscriptions) now = consent_subscriptions(db, person);
    *changed = !db_failed(db) && !already_so(&now, event, subscribed);
    if (*changed) {
        do {
            db_begin(db);
            write_choice(db, person, event, subscribed);
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}

Suppression consent_suppression(Db *db, const Digest *fingerprint)
{
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT cause, intent_id, attempt_at FROM notify_suppressions"
                                    " WHERE fingerprint = ? AND attempt_at > lifted_at",
                                    DB_ARGS(DB_STR(fingerprint->text)));
    Suppression suppression = {0};
    if (rows_next(rows)) {
        text_copy(suppression.cause, sizeof suppression.cause, rows_text(rows, 0));
        suppression.intent = rows_integer(rows, 1);
        suppression.attempt_at = rows_integer(rows, 2);
    }
    return suppression;
}

bool consent_unsuppress(Db *db, const Digest *fingerprint, GError **error)
{
    do {
        db_begin(db);
        /* A clock that was set back must not leave the address suppressed. */
        db_exec(db,
                "INSERT INTO notify_suppressions AS s (fingerprint, lifted_at) VALUES (?, ?)"
                " ON CONFLICT (fingerprint) DO UPDATE SET lifted_at = CASE"
                " WHEN s.attempt_at > excluded.lifted_at THEN s.attempt_at"
                " ELSE excluded.lifted_at END",
                DB_ARGS(DB_STR(fingerprint->text), DB_INT(db_now(db))));
    } while (db_commit_or_retry(db));
    return db_check(db, error);
}
