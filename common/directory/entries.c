#include "directory/entries.h"

const char *const FIELD_NAMES[FIELD_COUNT] = {"email", "phone", "locale", "timezone"};

static guint person_hash(gconstpointer data)
{
    const Person *person = data;
    return g_str_hash(person->recipient) * 31 + g_str_hash(person->tenant);
}

static gboolean person_equal(gconstpointer one, gconstpointer other)
{
    const Person *a = one;
    const Person *b = other;
    return g_str_equal(a->recipient, b->recipient) && g_str_equal(a->tenant, b->tenant);
}

/* The joined name only narrows the search: "a/b" + "c" is told from "a" + "b/c" by the caller. */
static Rows *select_entries(Db *db, GHashTable *people)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree DbValue *keys = g_new(DbValue, g_hash_table_size(people));
    GHashTableIter each;
    gpointer key = NULL;
    for (g_hash_table_iter_init(&each, people); g_hash_table_iter_next(&each, &key, NULL);) {
        const Person *person = key;
        char *name = g_strconcat(person->tenant, "/", person->recipient, NULL);
        keys[names->len] = DB_STR(name);
        g_ptr_array_add(names, name);
    }
    return db_query_any(
        db,
        "SELECT email, phone, locale, timezone, disabled, version, tenant, recipient"
        " FROM notify_contacts WHERE tenant || '/' || recipient = ANY(?)",
        (DbArgs){keys, names->len});
}

Rows *entries_read(Db *db, const Person *people, Entry *entries, size_t count)
{
    g_autoptr(GHashTable) places = g_hash_table_new(person_hash, person_equal);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (Entry){0};
        g_hash_table_insert(places, (gpointer)&people[i], &entries[i]);
    }
    Rows *rows = select_entries(db, places);
    while (rows_next(rows)) {
        Person person = {rows_text(rows, FIELD_COUNT + 2), rows_text(rows, FIELD_COUNT + 3)};
        Entry *entry = g_hash_table_lookup(places, &person);
        if (!entry)
            continue;
        for (int field = 0; field < FIELD_COUNT; field++)
            entry->fields[field] = rows_text(rows, field);
        entry->disabled = rows_integer(rows, FIELD_COUNT) != 0;
        entry->version = rows_integer(rows, FIELD_COUNT + 1);
    }
    for (size_t i = 0; g_hash_table_size(places) < count && i < count; i++)
        entries[i] = *(Entry *)g_hash_table_lookup(places, &people[i]);
    return rows;
}

void entry_change_clear(EntryChange *change)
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

static ChangeResult apply(Entry *entry, const EntryChange *change)
{
    bool changed = false;
    for (int field = 0; field < FIELD_COUNT; field++)
        if (change->fields[field]) {
            const char *text = stored_form(change->fields[field]);
            changed |= g_strcmp0(entry->fields[field], text) != 0;
            entry->fields[field] = text;
        }
    if (change->state != SWITCH_KEEP) {
        changed |= entry->disabled != (change->state == SWITCH_DISABLE);
        entry->disabled = change->state == SWITCH_DISABLE;
    }
    if (!changed && entry->version > 0)
        return CHANGE_NONE;
    return entry->version++ == 0 ? CHANGE_CREATED : CHANGE_UPDATED;
}

/* Sets each result from what is stored now. Returns whether anything is to be written. */
static bool plan(Db *db, EntryChange *changes, size_t count)
{
    g_autofree Person *people = g_new(Person, count);
    g_autofree Entry *entries = g_new(Entry, count);
    for (size_t i = 0; i < count; i++)
        people[i] = (Person){changes[i].tenant, changes[i].recipient};
    G_GNUC_UNUSED g_autoptr(Rows) text = entries_read(db, people, entries, count);
    g_autoptr(GHashTable) latest = g_hash_table_new(person_hash, person_equal);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const Entry *earlier = g_hash_table_lookup(latest, &people[i]);
        if (earlier)
            entries[i] = *earlier;
        g_hash_table_insert(latest, &people[i], &entries[i]);
        changes[i].result = apply(&entries[i], &changes[i]);
        any |= changes[i].result != CHANGE_NONE;
    }
    return any;
}

#define TAKE(column) #column " = CASE WHEN ? = 1 THEN excluded." #column " ELSE c." #column " END, "

/* It writes only the given fields, so it undoes nothing that came after the plan's read. */
static void write_change(Db *db, const EntryChange *change)
{
    char *const *fields = change->fields;
    db_exec(db,
            "INSERT INTO notify_contacts AS c"
            " (tenant, recipient, email, phone, locale, timezone, disabled)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (recipient, tenant) DO UPDATE SET "
            /* clang-format off */
            TAKE(email) TAKE(phone) TAKE(locale) TAKE(timezone) TAKE(disabled)
            "version = c.version + 1",
            /* clang-format on */
            DB_ARGS(DB_STR(change->tenant), DB_STR(change->recipient),
                    DB_STR(stored_form(fields[FIELD_EMAIL])),
                    DB_STR(stored_form(fields[FIELD_PHONE])),
                    DB_STR(stored_form(fields[FIELD_LOCALE])),
                    DB_STR(stored_form(fields[FIELD_TIMEZONE])),
                    DB_INT(change->state == SWITCH_DISABLE), DB_INT(fields[FIELD_EMAIL] != NULL),
                    DB_INT(fields[FIELD_PHONE] != NULL), DB_INT(fields[FIELD_LOCALE] != NULL),
                    DB_INT(fields[FIELD_TIMEZONE] != NULL), DB_INT(change->state != SWITCH_KEEP)));
}

bool entries_change(Db *db, EntryChange *changes, size_t count, GError **error)
{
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

bool entries_remove(Db *db, const Person *person, bool *removed, GError **error)
{
    Entry entry;
    rows_free(entries_read(db, person, &entry, 1));
    *removed = entry.version > 0;
    if (*removed) {
        do {
            db_begin(db);
            db_exec(db, "DELETE FROM notify_contacts WHERE recipient = ? AND tenant = ?",
                    DB_ARGS(DB_STR(person->recipient), DB_STR(person->tenant)));
        } while (db_commit_or_retry(db));
    }
    return db_check(db, error);
}
