#include "base/key.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

enum { KEY_BYTES = crypto_kdf_KEYBYTES, KEY_DIGITS = 2 * KEY_BYTES, KEY_FILE_LIMIT = 1024 };
enum { NONCE_BYTES = crypto_secretbox_NONCEBYTES };
enum { SEAL_OVERHEAD = NONCE_BYTES + crypto_secretbox_MACBYTES };

/* Both are derived from the file's key, so that neither use can weaken the other. */
typedef struct {
    unsigned char digest[crypto_generichash_KEYBYTES];
    unsigned char seal[crypto_secretbox_KEYBYTES];
} Subkeys;

typedef struct {
    Subkeys keys;
    Millis replaced_at;
} Generation;

struct Key {
    Generation *generations; /* the former keys, oldest first, and then its own */
    size_t own;
    GHashTable *spared;   /* plain hashes of sealed texts; may be NULL */
    _Atomic(Key *) newer; /* if set, it stands in for all of the above */
};

static const Key *latest(const Key *key)
{
    for (const Key *newer; (newer = key->newer);)
        key = newer;
    return key;
}

static const Subkeys *own_keys(const Key *key)
{
    key = latest(key);
    return &key->generations[key->own].keys;
}

static bool start_sodium(GError **error)
{
    return sodium_init() >= 0 || fail(error, EX_CONFIG, "libsodium cannot start");
}

static Key *key_from_hex(const char *hex)
{
    unsigned char master[KEY_BYTES];
    if (strlen(hex) != KEY_DIGITS ||
        sodium_hex2bin(master, sizeof master, hex, KEY_DIGITS, NULL, NULL, NULL) != 0)
        return NULL;
    Key *key = g_new0(Key, 1);
    key->generations = g_new0(Generation, 1);
    Subkeys *keys = &key->generations->keys;
    crypto_kdf_derive_from_key(keys->digest, sizeof keys->digest, 1, "notify-1", master);
    crypto_kdf_derive_from_key(keys->seal, sizeof keys->seal, 2, "notify-1", master);
    sodium_memzero(master, sizeof master);
    return key;
}

static Key *key_from_variable(const char *name, GError **error)
{
    g_autofree char *text = g_strdup(g_getenv(name));
    Key *key = text ? key_from_hex(g_strstrip(text)) : NULL;
    if (!key)
        fail(error, EX_CONFIG, "the environment variable %s %s the key, which is %d hex digits",
             name, text ? "does not hold" : "is not set; give it", KEY_DIGITS);
    if (text)
        sodium_memzero(text, strlen(text));
    return key;
}

Key *key_load(const char *path, GError **error)
{
    if (!start_sodium(error))
        return NULL;
    if (g_str_has_prefix(path, KEY_VARIABLE))
        return key_from_variable(path + strlen(KEY_VARIABLE), error);
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = text_file_read(path, KEY_FILE_LIMIT, &cause);
    if (!text) {
        fail(error, EX_CONFIG, "cannot read the key file: %s%s", cause->message,
             cause->code == EX_NOINPUT
                 ? "; restore it, or for a new ledger run \"notify-admin init\""
                 : "");
        return NULL;
    }
    Key *key = key_from_hex(g_strstrip(text));
    sodium_memzero(text, strlen(text));
    if (!key)
        fail(error, EX_CONFIG, "%s: not a key file, which holds %d hex digits; restore it", path,
             KEY_DIGITS);
    return key;
}

/* The file appears whole or not at all, and link(2) never replaces another. Returns an errno. */
static int publish(const char *path, const char *line)
{
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    bool linked = dprintf(fd, "%s\n", line) > 0 && fsync(fd) == 0 && link(temporary, path) == 0;
    int cause = linked ? 0 : errno;
    close(fd);
    unlink(temporary);
    return linked && !file_sync_folder(path) ? errno : cause;
}

Key *key_create(const char *path, GError **error)
{
    if (!start_sodium(error))
        return NULL;
    unsigned char master[KEY_BYTES];
    char hex[KEY_DIGITS + 1];
    crypto_kdf_keygen(master);
    sodium_bin2hex(hex, sizeof hex, master, sizeof master);
    int cause = publish(path, hex);
    if (cause != 0)
        fail(error, EX_CONFIG, "cannot create the key file: %s: %s", path, g_strerror(cause));
    Key *key = cause == 0 ? key_from_hex(hex) : NULL;
    sodium_memzero(master, sizeof master);
    sodium_memzero(hex, sizeof hex);
    return key;
}

static void forget_generations(Key *key)
{
    sodium_memzero(key->generations, (key->own + 1) * sizeof(Generation));
    g_free(key->generations);
    g_clear_pointer(&key->spared, g_hash_table_unref);
}

void key_free(Key *key)
{
    for (Key *newer; key; key = newer) {
        newer = key->newer;
        forget_generations(key);
        g_free(key);
    }
}

static Digest digest_with(const Subkeys *key, const char *const *parts)
{
    Digest digest;
    unsigned char hash[sizeof digest.text / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, key ? key->digest : NULL, key ? sizeof key->digest : 0,
                            sizeof hash);
    for (; *parts; parts++)
        crypto_generichash_update(&state, (const unsigned char *)*parts, strlen(*parts) + 1);
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(digest.text, sizeof digest.text, hash, sizeof hash);
    return digest;
}

Digest key_digest(const Key *key, const char *const *parts)
{
    return key_digest_by(key, 0, parts);
}

Digest key_digest_by(const Key *key, size_t generation, const char *const *parts)
{
    if (!key)
        return digest_with(NULL, parts);
    key = latest(key);
    return digest_with(&key->generations[MIN(generation, key->own)].keys, parts);
}

Digest key_check(const Key *key)
{
    return digest_with(own_keys(key), (const char *const[]){"ledger", NULL});
}

Digest key_address(const Key *key, const char *address)
{
    return KEY_DIGEST(key, "address", address);
}

Digest key_fingerprint_of(const Key *key, const char *tenant, const Digest *address)
{
    return KEY_DIGEST(key, "fingerprint", tenant, address->text);
}

Digest key_fingerprint(const Key *key, const char *tenant, const char *address)
{
    Digest digest = key_address(key, address);
    return key_fingerprint_of(key, tenant, &digest);
}

char *key_seal(const Key *key, const char *secret)
{
    size_t length = strlen(secret);
    g_autofree unsigned char *box = g_malloc(SEAL_OVERHEAD + length);
    randombytes_buf(box, NONCE_BYTES);
    crypto_secretbox_easy(box + NONCE_BYTES, (const unsigned char *)secret, length, box,
                          own_keys(key)->seal);
    return g_base64_encode(box, SEAL_OVERHEAD + length);
}

static char *unseal_with(const Subkeys *key, const char *sealed, GError **error)
{
    size_t size = strlen(sealed) + 1;
    g_autofree unsigned char *box = g_malloc(size);
    /* This decoder is strict, so each box has only one spelling. */
    if (sodium_base642bin(box, size, sealed, size - 1, NULL, &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) != 0 ||
        size < SEAL_OVERHEAD) {
        fail(error, EX_CONFIG, "the sealed text is not one that \"notify-admin seal\" printed");
        return NULL;
    }
    g_autofree char *secret = g_malloc0(size - SEAL_OVERHEAD + 1);
    if (crypto_secretbox_open_easy((unsigned char *)secret, box + NONCE_BYTES, size - NONCE_BYTES,
                                   box, key->seal) != 0) {
        fail(error, EX_CONFIG,
             "the sealed text is damaged or was sealed with another key; seal the secret again");
        return NULL;
    }
    return g_steal_pointer(&secret);
}

bool key_spares(const Key *key, const char *sealed)
{
    key = latest(key);
    return key->spared && g_hash_table_contains(key->spared, KEY_DIGEST(NULL, sealed).text);
}

char *key_unseal_former(const Key *key, const char *sealed)
{
    key = latest(key);
    char *secret = NULL;
    for (size_t i = 0; !secret && i < key->own; i++)
        secret = unseal_with(&key->generations[i].keys, sealed, NULL);
    return secret;
}

char *key_unseal(const Key *key, const char *sealed, GError **error)
{
    char *secret = key_spares(key, sealed) ? key_unseal_former(key, sealed) : NULL;
    return secret ? secret : unseal_with(own_keys(key), sealed, error);
}

size_t key_generation(const Key *key)
{
    return key ? latest(key)->own : 0;
}

Millis key_replaced_at(const Key *key, size_t generation)
{
    key = latest(key);
    return generation < key->own ? key->generations[generation].replaced_at : NEVER;
}

bool key_is_former(const Key *key, const Key *other)
{
    key = latest(key);
    for (size_t i = 0; i < key->own; i++)
        if (sodium_memcmp(&key->generations[i].keys, own_keys(other), sizeof(Subkeys)) == 0)
            return true;
    return false;
}

/*
 * A line "TIME HEX" for each former key, and then one with a hash for each spared text. No route
 * takes a secret that has a line end, so no settings row can have this sent anywhere.
 */
char *key_bequest(const Key *old, const Key *heir, Millis now, const char *const *spared)
{
    old = latest(old);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i <= old->own; i++) {
        const Generation *each = &old->generations[i];
        char hex[2 * sizeof each->keys + 1];
        sodium_bin2hex(hex, sizeof hex, (const void *)&each->keys, sizeof each->keys);
        g_string_append_printf(text, "%" PRId64 " %s\n", i < old->own ? each->replaced_at : now,
                               hex);
    }
    for (; *spared; spared++)
        g_string_append_printf(text, "%s\n", KEY_DIGEST(NULL, *spared).text);
    return key_seal(heir, text->str);
}

bool key_inherit(Key *key, const char *bequest, GError **error)
{
    g_autofree char *text = key_unseal(key, bequest, NULL);
    if (!text)
        return fail(error, EX_CONFIG, "notify_ledger.former_keys is damaged; restore it");
    GArray *all = g_array_new(false, false, sizeof(Generation));
    GHashTable *spared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *hex = strchr(line, ' ');
        Generation former = {.replaced_at = g_ascii_strtoll(line, NULL, 10)};
        if (!hex)
            g_hash_table_add(spared, g_strdup(line));
        else if (sodium_hex2bin((void *)&former.keys, sizeof former.keys, hex + 1, strlen(hex + 1),
                                NULL, NULL, NULL) == 0)
            g_array_append_val(all, former);
    }
    g_array_append_val(all, key->generations[key->own]);
    forget_generations(key);
    key->own = all->len - 1;
    key->generations = (void *)g_array_free(all, false);
    key->spared = spared;
    return true;
}

void key_become(Key *key, Key *newer)
{
    while (key->newer)
        key = key->newer;
    key->newer = newer;
}
