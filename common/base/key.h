/* The key file: it seals secrets, and keys fingerprints, message ids and unsubscribe tokens. */
#pragma once

#include "base/clock.h"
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

/* Names the key itself, as the ledger records it. */
Digest key_check(const Key *key);

/*
 * History holds fingerprints and never changes, and mail that has left holds tokens. So a key that
 * replaces another inherits a sealed text with all the former keys. It goes on making digests with
 * the first of them; but it seals, and makes new tokens, by itself alone. Of what the former keys
 * sealed, only the `spared` texts still open.
 */
char *key_bequest(const Key *old, const Key *heir, Millis now, const char *const *spared);
bool key_inherit(Key *key, const char *bequest, GError **error);

/* Makes `key` as `newer` is, while other threads use it. Takes `newer`. */
void key_become(Key *key, Key *newer);

/* Generation 0 is the first key that the ledger had, and key_generation(key) the key itself. */
size_t key_generation(const Key *key);
Millis key_replaced_at(const Key *key, size_t generation);
Digest key_digest_by(const Key *key, size_t generation, const char *const *parts);
bool key_is_former(const Key *key, const Key *other);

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

/* Whether a former key sealed the text, and it opens all the same. */
bool key_spares(const Key *key, const char *sealed);

/* Opens whatever a former key sealed, in order to seal it anew; NULL if none did. */
char *key_unseal_former(const Key *key, const char *sealed);
