/* HTTP requests to one route, over a kept connection. None is repeated or redirected. */
#pragma once

#include "policy/verdict.h"
#include "provider/signature.h"
#include "provider/transport.h"

typedef struct {
    const Route *route; /* borrowed */
    Transport *transport;
} Http;

Http *http_new(const Route *route);
void http_free(Http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Sets up the next request: a POST, or a GET if `body` is NULL. All is copied. */
void http_prepare(Http *http, const char *url, const Pair *headers, const char *body);

typedef struct {
    long status;         /* 0 if no final status came */
    const GString *body; /* until the next request; it may have been cut short */
    Millis retry_after;
    const char *headers; /* as they came */
} HttpReply;

/* Of the request that has just finished. */
HttpReply http_reply(const Http *http);

/* Makes the prepared request and waits. Fails with EX_UNAVAILABLE if no status came. */
bool http_call(Http *http, HttpReply *reply, GError **error);

/* What a status means by itself, when the provider's own answer says nothing more. */
void http_sort(long status, Verdict *verdict);

/* Fails with EX_UNAVAILABLE, in the verdict's words. */
bool verdict_fail(const Verdict *verdict, GError **error);
