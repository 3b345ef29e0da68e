#include "ledger/contacts.h"

#include "ledger/internal.h"

/* The event of a subscription that covers them all. */
#define ALL_EVENTS ""
/* With a fingerprint, it stands for the recipient of an intent that has none. */
#define BY_ADDRESS "address:"
#define SUBSCRIBED "CASE WHEN subscribed THEN 1 ELSE 0 END"

const char *const FIELD_NAMES[FIELD_COUNT] = {"email", "phone", "locale", "timezone"};

/* The length tells "a/b" + "c" from "a" + "b/c". */
static char *person_name(const char *tenant, const char *recipient)
{
    return g_strdup_printf("%zu/%s/%s", strlen(tenant), tenant, recipient);
}

bool contacts_check_id(const Db *db, const char *what, const char *id, GError **error)
{
    int longest = db_dialect(db)->longest_id;
    if (longest && g_utf8_strlen(id, (gssize)strlen(id)) > longest)
        return fail(error, EX_DATAERR,
                    "the %s is longer than the database's limit of %d characters", what, longest);
    return db_can_hold(db, id) || fail(error, EX_DATAERR, "the %s " NOT_IN_ENCODING, what);
}

bool ledger_check_person(const Ledger *ledger, const Person *person, const char *event,
                         GError **error)
{
    return contacts_check_id(ledger->db, "recipient", person->recipient, error) &&
           contacts_check_id(ledger->db, "tenant", person->tenant, error) &&
           (!event || contacts_check_id(ledger->db, "event", event, error));
}

void contact_row_clear(ContactRow *row)
{
    for (int field = 0; field < FIELD_COUNT; field++)
        g_free(row->fields[field]);
}

static void stored_free(gpointer row)
{
    contact_row_clear(row);
    g_free(row);
}

/* From columns for the fields, disabled and version. */
static ContactRow read_contact(Rows *rows)
{
    ContactRow row = {.disabled = rows_integer(rows, FIELD_COUNT) != 0,
                      .version = rows_integer(rows, FIELD_COUNT + 1)};
    for (int field = 0; field < FIELD_COUNT; field++)
        row.fields[field] = g_strdup(rows_text(rows, field));
    return row;
}

/* person_name -> ContactRow, for each of the people who has one, and perhaps for others. */
static GHashTable *read_stored(Db *db, const Person *people, size_t count)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(512);
    g_autofree DbValue *names = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strconcat(people[i].tenant, "/", people[i].recipient, NULL);
        names[i] = DB_STR(g_string_chunk_insert(texts, name));
    }
    const char *sql = schema_query(db_dialect(db), "find_contacts");
    if (!sql)
        sql = "SELECT email, phone, locale, timezone, disabled, version, tenant, recipient"
              " FROM notify_contacts WHERE tenant || '/' || recipient";
    g_autoptr(Rows) rows = db_query_in(db, sql, (DbArgs){names, count}, NULL);
    GHashTable *stored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stored_free);
    while (rows_next(rows)) {
        ContactRow *row = g_new(ContactRow, 1);
        *row = read_contact(rows);
        g_hash_table_insert(
            stored, person_name(rows_text(rows, FIELD_COUNT + 2), rows_text(rows, FIELD_COUNT + 3)),
            row);
    }
    return stored;
}

/* Adds an empty row for a person who has none. */
static ContactRow *find_stored(GHashTable *stored, const Person *person)
{
    g_autofree char *name = person_name(person->tenant, person->recipient);
    ContactRow *row = g_hash_table_lookup(stored, name);
    if (!row) {
        row = g_new0(ContactRow, 1);
        g_hash_table_insert(stored, g_steal_pointer(&name), row);
    }
    return row;
}

void ledger_read_contacts(Ledger *ledger, const Person *people, ContactRow *rows, size_t count)
{
    g_autoptr(GHashTable) stored = read_stored(ledger->db, people, count);
    for (size_t i = 0; i < count; i++) {
        rows[i] = *find_stored(stored, &people[i]);
        for (int field = 0; field < FIELD_COUNT; field++)
            rows[i].fields[field] = g_strdup(rows[i].fields[field]);
    }
}

void contact_change_clear(ContactChange *change)
{
    g_free(change->tenant);
    g_free(change->recipient);
    for (int field = 0; field < FIELD_COUNT; field++)
        g_free(change->fields[field]);
}

static const char *stored_form(const char *text)
{
    return text && *text ? text : NULL;
}

static ChangeResult apply(ContactRow *row, const ContactChange *change)
{
    bool changed = false;
    for (int field = 0; field < FIELD_COUNT; field++)
        if (change->fields[field]) {
            const char *text = stored_form(change->fields[field]);
            changed |= g_strcmp0(row->fields[field], text) != 0;
            g_free(row->fields[field]);
            row->fields[field] = g_strdup(text);
        }
    if (change->state != SWITCH_KEEP) {
        changed |= row->disabled != (change->state == SWITCH_DISABLE);
        row->disabled = change->state == SWITCH_DISABLE;
    }
    if (!changed && row->version > 0)
        return CHANGE_NONE;
    return row->version++ == 0 ? CHANGE_CREATED : CHANGE_UPDATED;
}

/* Sets each result from what is stored now. Returns whether anything is to be written. */
static bool plan(Db *db, ContactChange *changes, size_t count)
{
    g_autofree Person *people = g_new(Person, count);
    for (size_t i = 0; i < count; i++)
        people[i] = (Person){changes[i].tenant, changes[i].recipient};
    g_autoptr(GHashTable) stored = read_stored(db, people, count);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        changes[i].result = apply(find_stored(stored, &people[i]), &changes[i]);
        any |= changes[i].result != CHANGE_NONE;
    }
    return any;
}

#define TAKE(column, n)                                                                            \
#column " = CASE WHEN ? = 1 THEN ?" #n " ELSE notify_contacts." #column " END, "

/* It writes only the given fields, so it undoes nothing that came after the plan's read. */
static void write_change(Db *db, const ContactChange *change)
{
    char *const *fields = change->fields;
    db_upsert(
        db,
        "INSERT INTO notify_contacts"
        " (tenant, recipient, email, phone, locale, timezone, disabled)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        "recipient, tenant",
        /* clang-format off */
            TAKE(email, 3) TAKE(phone, 4) TAKE(locale, 5) TAKE(timezone, 6) TAKE(disabled, 7)
            "version = notify_contacts.version + 1",
        /* clang-format on */
        DB_ARGS(DB_STR(change->tenant), DB_STR(change->recipient),
                DB_STR(stored_form(fields[FIELD_EMAIL])), DB_STR(stored_form(fields[FIELD_PHONE])),
                DB_STR(stored_form(fields[FIELD_LOCALE])),
                DB_STR(stored_form(fields[FIELD_TIMEZONE])),
                DB_INT(change->state == SWITCH_DISABLE), DB_INT(fields[FIELD_EMAIL] != NULL),
                DB_INT(fields[FIELD_PHONE] != NULL), DB_INT(fields[FIELD_LOCALE] != NULL),
                DB_INT(fields[FIELD_TIMEZONE] != NULL), DB_INT(change->state != SWITCH_KEEP)));
}

bool ledger_change_contacts(Ledger *ledger, ContactChange *changes, size_t count, GError **error)
{
    Db *db = ledger->db;
    requests_accept(ledger);
    if (plan(db, changes, count) && !db_failed(db)) {
        do {
            db_begin(db);
            for (size_t i = 0; i < count; i++)
                if (changes[i].result != CHANGE_NONE)
                    write_change(db, &changes[i]);
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}

char *ledger_subscriber(Ledger *ledger, const Intent *intent)
{
    if (*intent->key.recipient)
        return g_strdup(intent->key.recipient);
    for (guint n = intent->attempts->len; n >= 1; n--)
        if (intent_attempt(intent, n)->fingerprint)
            return g_strconcat(BY_ADDRESS, intent_attempt(intent, n)->fingerprint, NULL);
    g_autoptr(Rows) pruned =
        db_query(ledger->db,
                 "SELECT fingerprint FROM notify_pruned_sends WHERE intent_id = ?"
                 " AND fingerprint IS NOT NULL ORDER BY n DESC LIMIT 1",
                 DB_ARGS(DB_INT(intent->id)));
    return rows_next(pruned) ? g_strconcat(BY_ADDRESS, rows_text(pruned, 0), NULL) : g_strdup("");
}

static char *subscriber_at(const IntentKey *key, const Address *address, const Address *other)
{
    address = address->text ? address : other;
    return *key->recipient || !address->text
               ? g_strdup(key->recipient)
               : g_strconcat(BY_ADDRESS, address->fingerprint.text, NULL);
}

void subscriptions_apply(Db *db, const IntentKey *const *keys, Contact *contacts, size_t count)
{
    /* Two names for each, which differ only for two addresses and no recipient. */
    g_auto(GStrv) names = g_new0(char *, 2 * count + 1);
    g_autofree DbValue *recipients = g_new(DbValue, 2 * count);
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        names[2 * i] = subscriber_at(keys[i], &contacts[i].email, &contacts[i].phone);
        names[2 * i + 1] = subscriber_at(keys[i], &contacts[i].phone, &contacts[i].email);
        recipients[asked++] = DB_STR(names[2 * i]);
        if (!g_str_equal(names[2 * i], names[2 * i + 1]))
            recipients[asked++] = DB_STR(names[2 * i + 1]);
    }
    /* The row for all events sorts first, so that an event's own row overrides it. */
    g_autoptr(Rows) rows = db_query_in(db,
                                       "SELECT recipient, tenant, event, " SUBSCRIBED
                                       " FROM notify_preferences WHERE recipient",
                                       (DbArgs){recipients, asked}, "ORDER BY length(event)");
    while (rows_next(rows)) {
        const char *recipient = rows_text(rows, 0);
        const char *event = rows_text(rows, 2);
        for (size_t i = 0; i < count; i++)
            if ((g_str_equal(names[2 * i], recipient) ||
                 g_str_equal(names[2 * i + 1], recipient)) &&
                g_str_equal(keys[i]->tenant, rows_text(rows, 1)) &&
                (g_str_equal(event, ALL_EVENTS) || g_str_equal(event, keys[i]->event)))
                contacts[i].unsubscribed = rows_integer(rows, 3) == 0;
    }
}

static void apply_suppressions(Ledger *ledger, const IntentKey *const *keys, Contact *contacts,
                               size_t count)
{
    g_autofree DbValue *fingerprints = g_new(DbValue, 2 * count);
    size_t usable = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        const Address *address = i % 2 ? &contacts[i / 2].email : &contacts[i / 2].phone;
        if (address->status == ADDRESS_USABLE)
            fingerprints[usable++] = DB_STR(address->fingerprint.text);
    }
    g_autoptr(Rows) rows = db_query_in(
        ledger->db, "SELECT fingerprint, cause FROM notify_suppressions WHERE fingerprint",
        (DbArgs){fingerprints, usable}, "AND attempt_at > lifted_at");
    g_autoptr(GHashTable) causes = g_hash_table_new(g_str_hash, g_str_equal);
    while (rows_next(rows))
        g_hash_table_insert(causes, (char *)rows_text(rows, 0), (char *)rows_text(rows, 1));
    for (size_t i = 0; i < 2 * count; i++) {
        Address *address = i % 2 ? &contacts[i / 2].email : &contacts[i / 2].phone;
        const char *cause = g_hash_table_lookup(causes, address->fingerprint.text);
        const Event *event = cause ? config_event(ledger->config, keys[i / 2]->event) : NULL;
        if (cause && !(event && event->essential && g_str_equal(cause, "complained")))
            address->status = ADDRESS_SUPPRESSED;
    }
}

void ledger_read_consent(Ledger *ledger, const IntentKey *const *keys, Contact *contacts,
                         size_t count)
{
    Db *db = ledger->db;
    /* Both tables are often empty, and one glance then spares a search of each. */
    g_autoptr(Rows) used = db_query(db,
                                    "SELECT coalesce((SELECT 1 FROM notify_subscriptions LIMIT 1),"
                                    " (SELECT 1 FROM notify_requests LIMIT 1)),"
                                    " (SELECT 1 FROM notify_suppressions LIMIT 1)",
                                    DB_NO_ARGS);
    if (!rows_next(used))
        return;
    if (rows_integer(used, 0))
        subscriptions_apply(db, keys, contacts, count);
    if (rows_integer(used, 1))
        apply_suppressions(ledger, keys, contacts, count);
}

Subscriptions ledger_read_subscriptions(Ledger *ledger, const Person *person)
{
    Db *db = ledger->db;
    g_autoptr(Rows) rows = db_query(db,
                                    "SELECT event, " SUBSCRIBED " FROM notify_preferences"
                                    " WHERE recipient = ? AND tenant = ? ORDER BY event",
                                    DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
    g_autoptr(GStrvBuilder) unsubscribed = g_strv_builder_new();
    g_autoptr(GStrvBuilder) resubscribed = g_strv_builder_new();
    bool from_all = false;
    while (rows_next(rows)) {
        if (g_str_equal(rows_text(rows, 0), ALL_EVENTS))
            from_all = !rows_integer(rows, 1);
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

void subscriptions_write(Db *db, const Person *person, const char *event, bool subscribed,
                         Millis at)
{
    if (!event)
        db_exec(db, "DELETE FROM notify_subscriptions WHERE recipient = ? AND tenant = ?",
                DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
    db_upsert(db,
              "INSERT INTO notify_subscriptions (recipient, tenant, event, subscribed, changed_at)"
              " VALUES (?, ?, ?, ?, ?)",
              "recipient, tenant, event", "subscribed = ?4, changed_at = ?5",
              DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant),
                      DB_STR(event ? event : ALL_EVENTS), DB_INT(subscribed), DB_INT(at)));
}

bool ledger_subscribe(Ledger *ledger, const Person *person, const char *event, bool subscribed,
                      bool *changed, GError **error)
{
    Db *db = ledger->db;
    requests_accept(ledger);
    g_auto(Subscriptions) now = ledger_read_subscriptions(ledger, person);
    *changed = !db_failed(db) && !already_so(&now, event, subscribed);
    if (*changed) {
        do {
            db_begin(db);
            subscriptions_write(db, person, event, subscribed, db_now(db));
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}

void ledger_each_contact(Ledger *ledger, TakeContact *take, void *data)
{
    enum { PAGE = 500 };
    Person last = {"", ""};
    g_autoptr(Rows) earlier = NULL; /* keeps the strings of `last` */
    for (bool more = true; more;) {
        Rows *rows = db_query(
            ledger->db,
            "SELECT email, phone, locale, timezone, disabled, version, tenant, recipient"
            " FROM notify_contacts WHERE recipient >= ?1 AND (recipient > ?1 OR tenant > ?2)"
            " ORDER BY recipient, tenant LIMIT ?3",
            DB_ARGS(DB_STR(last.recipient), DB_STR(last.tenant), DB_INT(PAGE)));
        g_clear_pointer(&earlier, rows_free);
        earlier = rows;
        while (more && rows_next(rows)) {
            g_auto(ContactRow) row = read_contact(rows);
            last = (Person){rows_text(rows, FIELD_COUNT + 2), rows_text(rows, FIELD_COUNT + 3)};
            more = take(&last, &row, data);
        }
        more &= rows_count(rows) == PAGE;
    }
}
