/* The key file: it seals secrets, and keys fingerprints, message ids and unsubscribe tokens. */
#pragma once

#include "base/error.h"

typedef struct Key Key;

typedef struct {
    char text[33]; /* 128 bits in lower-case hex */
} Digest;

/* In place of a path, key_load takes this and the name of an environment variable. */
#define KEY_VARIABLE "$"

/* Both fail with EX_CONFIG. A new file has mode 0600, is synced, and never replaces another. */
Key *key_load(const char *path, GError **error);
Key *key_create(const char *path, GError **error);
void key_free(Key *key);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Key, key_free)

/*
 * A keyed digest of NULL-terminated parts. The first names the purpose; boundaries count. With a
 * NULL key it is a plain hash, which hides nothing and must not be kept.
 */
Digest key_digest(const Key *key, const char *const *parts);
#define KEY_DIGEST(key, ...) key_digest(key, (const char *const[]){__VA_ARGS__, NULL})

/* Stands for a normalised address within a tenant, wherever the address may not be kept. */
Digest key_fingerprint(const Key *key, const char *tenant, const char *address);

/* The same in two steps, for an address whose tenant is learnt only later. */
Digest key_address(const Key *key, const char *address);
Digest key_fingerprint_of(const Key *key, const char *tenant, const Digest *address);

char *key_seal(const Key *key, const char *secret);
char *key_unseal(const Key *key, const char *sealed, GError **error);
