/* One whole HTTP request and its answer, as plain values. It knows nothing of libmicrohttpd. */
#pragma once

#include "config/config.h"
#include "net/http.h"

typedef struct {
    unsigned status;
    const char *type; /* of the body */
    char *body;       /* may be NULL */
} Answer;

/* Shared by reference, since the ledger's thread may outlast the connection. */
typedef struct {
    char *target;         /* the path and the query, as they came */
    char *method, *path;  /* the path is decoded */
    char *password, *key; /* HTTP Basic's, and the query's; each may be NULL */
    GArray *headers;      /* of Pair, up to a NULL name */
    GString *body;
    Answer answer;
} Request;

Request *request_new(const char *target);
Request *request_ref(Request *request);
void request_unref(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_unref)

void request_add_header(Request *request, const char *name, const char *value);

/* Adds to the body. Returns 0, or the status to refuse with: it is too big, or all together are. */
unsigned request_append(Request *request, const char *bytes, size_t length);

/* The answer that an errand left, with its body. */
Answer request_take_answer(Request *request);

Answer answer_text(unsigned status, const char *text);

/* As complain, for what a stranger can cause: a few lines a minute. From any thread. */
void complain_seldom(const char *format, ...) G_GNUC_PRINTF(1, 2);
