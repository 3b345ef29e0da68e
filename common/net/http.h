/* An HTTP request and its reply, as plain values. No I/O, and no libcurl. */
#pragma once

#include "policy/verdict.h"

/* A list of these ends with a NULL name. Values are not encoded. */
typedef struct {
    const char *name, *value;
} Pair;

/* Starts as all zeros, and owns its members. */
typedef struct {
    char *url;
    GPtrArray *headers; /* of "Name: value" */
    char *body;         /* to POST; NULL makes it a GET */
} HttpRequest;

/* Fills an empty request with copies. A header whose value is NULL is left out. */
void http_request_set(HttpRequest *request, const char *url, const Pair *headers, const char *body);

/* Adds HTTP Basic authentication to a request that has been set. */
void http_request_login(HttpRequest *request, const char *user, const char *password);

void http_request_clear(HttpRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpRequest, http_request_clear)

/* Borrowed from the connection, until its next request. */
typedef struct {
    long status;         /* 0 if no final status came */
    const GString *body; /* it may have been cut short */
    Millis retry_after;
    const char *headers; /* as they came */
} HttpReply;

/* What a status means by itself, when the provider's own answer says nothing more. */
void http_sort(long status, Verdict *verdict);
