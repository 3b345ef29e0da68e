/* Which intents are folded together, when, and into what. No I/O. */
#pragma once

#include "policy/plan.h"
#include "policy/request.h"

enum { MOST_MEMBERS = 2000, MOST_ITEMS = 100 };

/* What a digest's template sees, up to a NULL. */
extern const char *const DIGEST_FIELDS[];

/* Whether it may leave only within a digest. */
bool digest_wants(const Event *event, const Intent *intent);

/* Whether it waits to be folded. */
bool digest_awaited(const Intent *intent);

/* The same for all intents of one tenant, event, site and recipient; NULL unless it so waits. */
char *digest_gathering(const Intent *intent);

/* The digest for these members. Each `try` gives another key. */
EnqueueRequest *digest_request(const GPtrArray *members, int try);

/* What leaves a member out before its data and its query are looked at. */
Obstacle digest_gate(const Event *event, const Intent *digest, const Intent *member, Millis now);

/* `count` and `items`, from an array of each member's data, or from that of a lone intent. */
json_t *digest_values(json_t *data, const char *const *fields);
