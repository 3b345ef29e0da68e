/* What the ledger keeps about people: built-in contacts, subscriptions and suppressed addresses. */
#pragma once

#include "ledger/ledger.h"
#include "policy/contact.h"

typedef enum { FIELD_EMAIL, FIELD_PHONE, FIELD_LOCALE, FIELD_TIMEZONE } Field;
enum { FIELD_COUNT = FIELD_TIMEZONE + 1 };

/* The names of the fields, as columns, keys and options. */
extern const char *const FIELD_NAMES[FIELD_COUNT];

typedef struct {
    const char *tenant, *recipient;
} Person;

/* Refuses, with EX_DATAERR, ids that this database cannot keep. `event` may be NULL. */
bool ledger_check_person(const Ledger *ledger, const Person *person, const char *event,
                         GError **error);

typedef struct {
    char *fields[FIELD_COUNT];
    bool disabled;
    int64_t version; /* 0 if there is no such contact */
} ContactRow;

void contact_row_clear(ContactRow *row);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ContactRow, contact_row_clear)

/* Fills rows[i] for people[i], in one query. */
void ledger_read_contacts(Ledger *ledger, const Person *people, ContactRow *rows, size_t count);

typedef enum { SWITCH_KEEP, SWITCH_ENABLE, SWITCH_DISABLE } Switch;
typedef enum { CHANGE_NONE, CHANGE_CREATED, CHANGE_UPDATED } ChangeResult;

typedef struct {
    char *tenant, *recipient;
    char *fields[FIELD_COUNT]; /* NULL keeps the field, and "" empties it */
    Switch state;
    ChangeResult result; /* set by ledger_change_contacts */
} ContactChange;

void contact_change_clear(ContactChange *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ContactChange, contact_change_clear)

/* Applies them in order, in one transaction; in none if nothing would change. */
bool ledger_change_contacts(Ledger *ledger, ContactChange *changes, size_t count, GError **error);

/*
 * Marks the contacts that are unsubscribed from their key's event, and suppressed addresses. A
 * complaint does not count against an essential event.
 */
void ledger_read_consent(Ledger *ledger, const IntentKey *const *keys, Contact *contacts,
                         size_t count);

typedef struct {
    bool from_all;
    char **unsubscribed; /* single events, sorted */
    char **resubscribed; /* the exceptions to from_all */
} Subscriptions;

Subscriptions ledger_read_subscriptions(Ledger *ledger, const Person *person);
void subscriptions_clear(Subscriptions *subscriptions);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subscriptions, subscriptions_clear)

/*
 * Whose choice it is to unsubscribe by the intent's message: its recipient's, or where it has none,
 * that of the address that it went to. The caller frees the name.
 */
char *ledger_subscriber(Ledger *ledger, const Intent *intent);

/* `event` NULL means every event, and replaces earlier choices for single ones. */
bool ledger_subscribe(Ledger *ledger, const Person *person, const char *event, bool subscribed,
                      bool *changed, GError **error);

typedef struct {
    char cause[16]; /* "dead", "complained" or "manual"; "" if the address is not suppressed */
    int64_t intent;
    Millis attempt_at;
} Suppression;

Suppression ledger_read_suppression(Ledger *ledger, const Digest *fingerprint);

/* An address, as the list of suppressions knows it. */
typedef struct {
    Digest fingerprint;
    char *tenant, *recipient; /* NULL if it is not known */
    char *address;            /* masked; likewise */
    Suppression suppression;  /* the one that stands, or that stood before a change */
    Millis since;
} ListedAddress;

GArray *listed_addresses_new(void);

/* A page of those that were suppressed from `since` on, with fingerprints above `after`. */
GArray *ledger_list_suppressed(Ledger *ledger, Millis since, const Digest *after);

/*
 * Suppresses the addresses by hand, or lifts any suppression of them, in one transaction. A bounce
 * that comes later for an attempt made before the lifting is ignored.
 */
bool ledger_suppress(Ledger *ledger, GArray *addresses, bool suppressed, GError **error);

/* Lends `take` each built-in contact, in order of recipient, until it returns false. */
typedef bool TakeContact(const Person *person, const ContactRow *row, void *data);
void ledger_each_contact(Ledger *ledger, TakeContact *take, void *data);
