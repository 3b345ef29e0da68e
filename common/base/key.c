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
struct Key {
    unsigned char digest[crypto_generichash_KEYBYTES];
    unsigned char seal[crypto_secretbox_KEYBYTES];
};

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
    Key *key = g_new(Key, 1);
    crypto_kdf_derive_from_key(key->digest, sizeof key->digest, 1, "notify-1", master);
    crypto_kdf_derive_from_key(key->seal, sizeof key->seal, 2, "notify-1", master);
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

static bool sync_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool synced = fsync(fd) == 0;
    close(fd);
    return synced;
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
    return linked && !sync_folder_of(path) ? errno : cause;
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

void key_free(Key *key)
{
    if (key)
        sodium_memzero(key, sizeof *key);
    g_free(key);
}

Digest key_digest(const Key *key, const char *const *parts)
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
    crypto_secretbox_easy(box + NONCE_BYTES, (const unsigned char *)secret, length, box, key->seal);
    return g_base64_encode(box, SEAL_OVERHEAD + length);
}

char *key_unseal(const Key *key, const char *sealed, GError **error)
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
