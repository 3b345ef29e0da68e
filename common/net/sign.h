/* What signed requests are made of. Pure. Every result is the caller's to free. */
#pragma once

#include "net/http.h"

enum { SHA256_BYTES = 32 };

/* "a=1&b=x%20y", sorted by name, without the pairs whose value is NULL. Also suits a form. */
char *canonical_query(const Pair *parameters);

char *sha256_hex(const char *bytes, size_t length);

/* The digest may overwrite the key. */
void hmac_sha256(const void *key, size_t key_size, const char *text,
                 guint8 digest[static SHA256_BYTES]);

typedef struct {
    const char *method, *path;
    const Pair *query;
    const Pair *headers; /* those to sign, named in lower case; a NULL value leaves one out */
    const char *body_hash;
} CanonicalRequest;

/* The SHA-256 of the request in the form of AWS's Signature 4. Appends "a;b" to `header_names`. */
char *canonical_request_hash(const CanonicalRequest *request, GString *header_names);

/* The key in a Standard Webhooks secret, base64 after an optional "whsec_"; NULL if it has none. */
GBytes *webhook_key(const char *secret);

/* "v1,BASE64" for each secret (NULL-terminated), between spaces; NULL if one has no key. */
char *webhook_signature(const char *const *secrets, const char *id, int64_t seconds,
                        const char *body, size_t length);
