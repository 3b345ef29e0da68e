/* Recording intents from C, with the same result as an INSERT into notify_enqueue. */
#pragma once

#include "db/db.h"
#include "policy/intent.h"

/* As many requests as one transaction should hold. */
enum { ENQUEUE_BATCH = 500 };

typedef struct {
    IntentKey key;     /* whole: the defaults are filled in, and no recipient is "" */
    char *site, *data; /* may be NULL */
    int64_t priority, template_version;
    Millis not_before, expires_at;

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

/* Records the requests, in order, within the caller's transaction. Errors stick. */
void enqueue_write(Db *db, const GPtrArray *requests);

/* As enqueue_write, in a transaction of its own. */
bool enqueue_commit(Db *db, const GPtrArray *requests, GError **error);
