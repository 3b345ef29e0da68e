/* A request to record an intent, from a JSON object or from the command line. */
#pragma once

#include "policy/intent.h"

typedef struct {
    IntentKey key;     /* whole: the defaults are filled in, and no recipient is "" */
    char *site, *data; /* may be NULL */
    int64_t priority, template_version;
    bool zero_priority; /* as against none */
    Millis not_before, expires_at;
    bool adopted; /* the ledger that this one was restored from may have sent it */

    /* Only of one that has waited in an inbox. */
    int64_t seq;
    Millis asked_at;
    const char *defect; /* static */

    /* Set by recording it. */
    int64_t id;
    bool created;
    bool data_differs; /* from that of the intent that it repeats */
} EnqueueRequest;

/*
 * Reads the fields of notify_enqueue from a JSON object; null and "" count as absent. Refuses, with
 * EX_DATAERR, an unknown key, a bad value, and an event that a configuration file does not have.
 */
EnqueueRequest *enqueue_request_parse(const json_t *object, const Config *config, GError **error);
void enqueue_request_free(EnqueueRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EnqueueRequest, enqueue_request_free)

/* The bytes of text that it holds. */
size_t enqueue_request_size(const EnqueueRequest *request);

/* An empty array that owns the requests added to it. */
GPtrArray *enqueue_requests_new(void);

/* The same fields as options. */
extern const GOptionEntry enqueue_flags[];

/* Those given, as a line would have them: --not-before is the member not_before. May be empty. */
json_t *enqueue_flags_object(GError **error);
