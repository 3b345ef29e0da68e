/* What a provider pushes to us later: how to believe it, read it and answer it. No I/O. */
#pragma once

#include "net/http.h"
#include "policy/evidence.h"

/* Whether `key`, a public key, made the signature of the text's SHA-256. Both are base64 of DER. */
typedef bool Verifier(const char *key, const char *signature, const char *text, size_t length);

/* One request to /callback/ROUTE. Everything is borrowed, and nothing is to be trusted. */
typedef struct {
    const Route *route;
    const char *target; /* the path and the query, as they came */
    const Pair *headers;
    const GString *body;
    Millis now;
    Verifier *verify; /* lent, so that only notify-listen links libcrypto */
} Call;

/* NULL if there is none. The name's case does not matter. */
const char *call_header(const Call *call, const char *name);

/* For a signature that leaves the event out: its nonce is good for that one event alone. */
typedef struct {
    Digest nonce, event; /* empty for any other signature */
} Pledge;

/* The longest that such a signature is good for, and so that its nonce must be remembered. */
#define PLEDGE_LIFETIME (3 * DAY)

/* One entry of a push. It starts as all zeros, and stays so for one that says nothing of use. */
typedef struct {
    Evidence evidence;
    char address[320]; /* whom it speaks of, if it says */
    bool unsubscribed; /* at the provider, by that person */
    char notice[1024]; /* something that the operator must do */
} Report;

typedef struct {
    const char *name;              /* of its subcommand of notify-feedback, */
    const char *summary, *example; /* and that one's help */

    /* It has one of the two readers, which fail with EX_DATAERR. */
    bool (*read_json)(const json_t *entry, Report *report, GError **error);
    /* `query` is that of the callback's URL, or the whole URL, or NULL. */
    bool (*read_form)(const char *form, const char *query, Report *report, GError **error);

    /* Whether the provider signed the call. If NULL, only "callback_secret" admits one. */
    bool (*is_signed)(const Call *call, Pledge *pledge);

    const char *answer; /* the JSON that acknowledges a push; NULL for an empty body */
    unsigned refusal;   /* the status that ends the retries of an unreadable one; 0 for 400 */
} Callback;

/* The row that a provider with a callback adds to its settings. */
#define CALLBACK_SECRET_SETTING                                                                    \
    {                                                                                              \
        "callback_secret", .kind = SETTING_SECRETS, .inbound = true                                \
    }

/* That of the route's provider or mail service, or NULL. */
const Callback *callback_of(const Route *route);

/* Every one that there is. The array holds static values. */
GPtrArray *callbacks_all(void);

/* Takes a time that depends on the lengths alone. NULL equals nothing. */
bool secret_equal(const char *ours, const char *theirs);
