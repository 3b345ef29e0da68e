/* The built-in contacts. */
#pragma once

#include "db/db.h"

typedef enum { FIELD_EMAIL, FIELD_PHONE, FIELD_LOCALE, FIELD_TIMEZONE } Field;
enum { FIELD_COUNT = FIELD_TIMEZONE + 1 };

/* The names of the fields, as columns, keys and options. */
extern const char *const FIELD_NAMES[FIELD_COUNT];

typedef struct {
    const char *tenant, *recipient;
} Person;

typedef struct {
    const char *fields[FIELD_COUNT];
    bool disabled;
    int64_t version; /* 0 if there is no entry */
} Entry;

/* Fills entries[i] for people[i] in one query. Their text lives in the result. Errors stick. */
Rows *entries_read(Db *db, const Person *people, Entry *entries, size_t count);

typedef enum { SWITCH_KEEP, SWITCH_ENABLE, SWITCH_DISABLE } Switch;
typedef enum { CHANGE_NONE, CHANGE_CREATED, CHANGE_UPDATED } ChangeResult;

typedef struct {
    char *tenant, *recipient;
    char *fields[FIELD_COUNT]; /* NULL keeps the field, and "" empties it */
    Switch state;
    ChangeResult result; /* set by entries_change */
} EntryChange;

void entry_change_clear(EntryChange *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EntryChange, entry_change_clear)

/* Applies them in order, in one transaction; in none if nothing would change. */
bool entries_change(Db *db, EntryChange *changes, size_t count, GError **error);

/* A transaction of its own. */
bool entries_remove(Db *db, const Person *person, bool *removed, GError **error);
