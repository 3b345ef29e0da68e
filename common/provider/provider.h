/*
 * The ways out: a request for a message, a verdict for the reply. A provider is one file here and
 * one row in table.c. It never sees the ledger and does no I/O of its own, so that every program
 * can read the configuration without linking libcurl.
 */
#pragma once

#include "message/message.h"
#include "provider/callback.h"

struct Http; /* net/http_client.h */

/* Lent to a provider that must ask questions. `call` waits, and fails if no status came. */
typedef struct {
    const Route *route;
    struct Http *http;
    bool (*call)(struct Http *http, const HttpRequest *request, HttpReply *reply, GError **error);
} Caller;

/* The attempt that a poll asks about. */
typedef struct {
    const char *address;   /* only for a provider with poll_needs_address */
    const char *remote_id; /* NULL if the reply was lost */
    const char *attempt_token;
    Millis started_at, ended_at, now;
} Inquiry;

typedef struct {
    RouteType type; /* first, so that the configuration's pointer to it leads here */

    /* Both are NULL for a provider that speaks SMTP. */
    void (*request)(const Route *route, const Message *message, Millis now, HttpRequest *request);
    /* The verdict starts as unknown, with the status as its code. `message` may be NULL. */
    void (*verdict)(const Route *route, const Message *message, const HttpReply *reply,
                    Verdict *verdict);

    /* The rest may be NULL. `probe` is a request that tests the credentials and has no effect. */
    void (*probe)(const Route *route, Millis now, HttpRequest *request);
    /* Given what `verdict` made of its reply. If NULL, a probe passes when that is "accepted". */
    bool (*probe_passed)(const HttpReply *reply, const Verdict *verdict);
    /* Leaves the evidence alone if the provider has no record. The caller names the attempt. */
    bool (*poll)(const Caller *caller, const Inquiry *inquiry, Evidence *evidence, GError **error);
    bool poll_needs_address;
    const Callback *callback;
} Provider;

/* The table, for config_load. It ends with NULL. */
extern const RouteType *const PROVIDERS[];

const Provider *provider_of(const RouteType *type);
