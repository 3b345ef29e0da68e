#include "net/sign.h"

static int by_name(const void *left, const void *right)
{
    return strcmp(((const Pair *)left)->name, ((const Pair *)right)->name);
}

static GArray *sorted(const Pair *pairs)
{
    GArray *list = g_array_new(false, false, sizeof(Pair));
    for (; pairs->name; pairs++)
        if (pairs->value)
            g_array_append_vals(list, pairs, 1);
    g_array_sort(list, by_name);
    return list;
}

char *canonical_query(const Pair *parameters)
{
    g_autoptr(GArray) list = sorted(parameters);
    GString *query = g_string_new(NULL);
    for (guint i = 0; i < list->len; i++) {
        const Pair *pair = &g_array_index(list, Pair, i);
        if (i > 0)
            g_string_append_c(query, '&');
        g_string_append_uri_escaped(query, pair->name, NULL, false);
        g_string_append_c(query, '=');
        g_string_append_uri_escaped(query, pair->value, NULL, false);
    }
    return g_string_free(query, false);
}

char *sha256_hex(const char *bytes, size_t length)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)bytes, length);
}

void hmac_sha256(const void *key, size_t key_size, const char *text,
                 guint8 digest[static SHA256_BYTES])
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key, key_size);
    g_hmac_update(hmac, (const guchar *)text, -1);
    g_hmac_get_digest(hmac, digest, &(gsize){SHA256_BYTES});
}

char *canonical_request_hash(const CanonicalRequest *request, GString *header_names)
{
    g_autoptr(GArray) headers = sorted(request->headers);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < headers->len; i++) {
        const Pair *header = &g_array_index(headers, Pair, i);
        g_autofree char *value = g_strstrip(g_strdup(header->value));
        g_string_append_printf(lines, "%s:%s\n", header->name, value);
        g_string_append_printf(header_names, "%s%s", i > 0 ? ";" : "", header->name);
    }
    g_autofree char *query = canonical_query(request->query);
    g_autofree char *canonical = g_strjoin("\n", request->method, request->path, query, lines->str,
                                           header_names->str, request->body_hash, NULL);
    return sha256_hex(canonical, strlen(canonical));
}

GBytes *webhook_key(const char *secret)
{
    if (g_str_has_prefix(secret, "whsec_"))
        secret += strlen("whsec_");
    size_t length = strspn(secret, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    if (length == 0 || length % 4 == 1 || secret[length + strspn(secret + length, "=")] != '\0')
        return NULL;
    g_autofree char *padded =
        g_strdup_printf("%.*s%.*s", (int)length, secret, (int)(-length % 4), "==");
    gsize size = 0;
    guchar *key = g_base64_decode(padded, &size);
    return g_bytes_new_take(key, size);
}

char *webhook_signature(const char *const *secrets, const char *id, int64_t seconds,
                        const char *body, size_t length)
{
    g_autofree char *prefix = g_strdup_printf("%s.%" PRId64 ".", id, seconds);
    g_autoptr(GString) signatures = g_string_new(NULL);
    for (; *secrets; secrets++) {
        g_autoptr(GBytes) key = webhook_key(*secrets);
        if (!key)
            return NULL;
        g_autoptr(GHmac) hmac =
            g_hmac_new(G_CHECKSUM_SHA256, g_bytes_get_data(key, NULL), g_bytes_get_size(key));
        g_hmac_update(hmac, (const guchar *)prefix, -1);
        g_hmac_update(hmac, (const guchar *)body, (gssize)length);
        guint8 digest[SHA256_BYTES];
        g_hmac_get_digest(hmac, digest, &(gsize){sizeof digest});
        g_autofree char *mac = g_base64_encode(digest, sizeof digest);
        g_string_append_printf(signatures, "%sv1,%s", signatures->len > 0 ? " " : "", mac);
    }
    return g_strdup(signatures->str);
}
