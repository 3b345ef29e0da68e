/* What keeps messages from a person who has an address: unsubscribing, and suppression. */
#pragma once

#include "directory/entries.h"
#include "policy/contact.h"
#include "policy/intent.h"

/* Marks the contacts that are unsubscribed, and their suppressed addresses. Errors stick. */
void consent_apply(Db *db, const IntentKey *const *keys, Contact *contacts, size_t count);

/*
 * `event` NULL means every event, and outweighs earlier choices for single ones. It is a
 * transaction of its own, or none if there is nothing to change.
 */
bool consent_subscribe(Db *db, const Person *person, const char *event, bool subscribed,
                       bool *changed, GError **error);

/* Lifts any suppression, and disarms the bounces still to come for attempts up to now. */
bool consent_unsuppress(Db *db, const Digest *fingerprint, GError **error);

typedef struct {
    bool from_all;
    char **unsubscribed; /* single events, sorted */
    char **resubscribed; /* the exceptions to from_all */
} Subscriptions;

/* Errors stick, here and below. */
Subscriptions consent_subscriptions(Db *db, const Person *person);
void subscriptions_clear(Subscriptions *subscriptions);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subscriptions, subscriptions_clear)

typedef struct {
    char cause[16]; /* "dead" or "complained"; "" if the address is not suppressed */
    int64_t intent;
    Millis attempt_at;
} Suppression;

Suppression consent_suppression(Db *db, const Digest *fingerprint);
