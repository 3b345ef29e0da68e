/*
 * Each step is durable before the next, and a second run finds by the ledger how far the first got:
 *
 *     1. the new key is made, as KEY.new
 *     2. the ledger takes it; from now on it refuses the old one
 *     3. the secrets are sealed anew, in the file and on stdout
 *     4. KEY.new becomes KEY
 */
#include "ledger/rekey.h"
#include "app/context.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/redact.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static gboolean lost_option, reseal_option;
static char *new_key_option;

/* Adds the sealed texts in a JSON value to `found`, each with where it stands. */
static void find_sealed(json_t *value, const char *path, int64_t row, json_t *found)
{
    const char *sealed = json_member_text(value, "sealed"), *name;
    if (sealed)
        json_array_append_new(
            found, json_pack("{sI ss ss}", "row", (json_int_t)row, "path", path, "old", sealed));
    json_t *member;
    json_object_foreach(value, name, member) {
        g_autofree char *inner = g_strconcat(path, *path ? "." : "", name, NULL);
        find_sealed(member, inner, row, found);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *inner = g_strdup_printf("%s[%zu]", path, i);
        find_sealed(json_array_get(value, i), inner, row, found);
    }
}

/* Those of the file, whose row is 0, and then those of the settings query. */
static json_t *list_sealed(const Context *context, GError **error)
{
    g_autoptr(json_t) rows = app_settings(context->app, context->config, error);
    if (!rows)
        return NULL;
    json_t *found = json_array();
    find_sealed(context->config->source, "", 0, found);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *text = json_string_value(json_array_get(rows, i));
        g_autoptr(json_t) row = text ? json_parse(text, strlen(text), NULL) : NULL;
        find_sealed(row, "", (int64_t)i + 1, found);
    }
    return found;
}

static int64_t row_of(const json_t *secret)
{
    return json_integer_value(json_object_get(secret, "row"));
}

/*
 * The rows are the application's to change, and until it has, its sites must go on paying for their
 * own messages. So their texts still open; but not one that was copied from the file.
 */
static char **spared_texts(const json_t *secrets, const Key *key)
{
    g_autoptr(GStrvBuilder) spared = g_strv_builder_new();
    g_autoptr(GHashTable) in_file = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *text = json_member_text(secret, "old");
        g_autofree char *opened = key_unseal(key, text, NULL);
        if (!row_of(secret))
            g_hash_table_add(in_file, (char *)text);
        else if (opened && !g_hash_table_contains(in_file, text))
            g_strv_builder_add(spared, text);
    }
    return g_strv_builder_end(spared);
}

/* Gives `path` the owner and the mode of `model`, so that whoever could read that can read this. */
static bool make_like(const char *path, const char *model)
{
    struct stat old, fresh;
    return stat(model, &old) == 0 && stat(path, &fresh) == 0 &&
           ((old.st_uid == fresh.st_uid && old.st_gid == fresh.st_gid) ||
            chown(path, old.st_uid, old.st_gid) == 0) &&
           chmod(path, old.st_mode & 0777) == 0;
}

/* Everything else in the file stays as it was typed. False if it cannot be changed. */
static bool rewrite_file(const char *name, const json_t *secrets)
{
    g_autofree char *path = realpath(name, NULL);
    g_autoptr(GString) text = path ? file_read(path, LIMIT_CONFIG, NULL) : NULL;
    if (!text || access(path, W_OK) != 0)
        return false;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        const json_t *secret = json_array_get(secrets, i);
        const char *old = json_member_text(secret, "old"),
                   *fresh = json_member_text(secret, "sealed");
        if (row_of(secret) || !fresh)
            continue;
        g_autoptr(GString) escaped = g_string_new(old);
        g_string_replace(escaped, "/", "\\/", 0);
        if (!g_string_replace(text, old, fresh, 1) &&
            !g_string_replace(text, escaped->str, fresh, 1))
            return false;
    }
    g_autofree char *temporary = g_strconcat(path, ".rekey", NULL);
    unlink(temporary);
    bool written = g_file_set_contents_full(temporary, text->str, (gssize)text->len,
                                            G_FILE_SET_CONTENTS_DURABLE, 0600, NULL) &&
                   make_like(temporary, path) && file_replace(temporary, path);
    if (!written)
        unlink(temporary);
    return written;
}

/* Prints each secret that `key` did not seal, and what became of it. */
static bool reseal(const Context *context, const Key *key, json_t *secrets, GError **error)
{
    bool in_file = false;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        json_t *secret = json_array_get(secrets, i);
        const char *text = json_member_text(secret, "old");
        g_autofree char *opened = key_unseal(key, text, NULL);
        if (opened && !key_spares(key, text)) {
            json_array_remove(secrets, i--);
            continue;
        }
        /* A row that was not spared may have been written by whoever has the old key. */
        if (!opened && !row_of(secret))
            opened = key_unseal_former(key, text);
        g_autofree char *sealed = opened ? key_seal(key, opened) : NULL;
        json_object_set_new(secret, "sealed", json_text_or_null(sealed));
        in_file |= sealed && !row_of(secret);
    }
    bool rewritten = in_file && rewrite_file(context->config->path, secrets);
    g_autoptr(Output) output = output_new(FORMAT_JSON, NULL);
    int to_replace = 0, unreadable = 0;
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        json_t *secret = json_array_get(secrets, i);
        bool sealed = json_member_text(secret, "sealed"), done = rewritten && !row_of(secret);
        to_replace += sealed && !done;
        unreadable += !sealed;
        json_object_set_new(secret, "result",
                            json_string(!sealed ? "unreadable"
                                        : done  ? "replaced"
                                                : "to_replace"));
        if (!row_of(secret))
            json_object_set_new(secret, "row", json_null());
        output_record(output, json_incref(secret));
    }
    if (to_replace)
        complain("where the result is to_replace (%d), put \"sealed\" in the place of \"old\"",
                 to_replace);
    if (unreadable)
        complain("where the result is unreadable (%d), seal the secret again: notify-admin seal",
                 unreadable);
    return output_flush(output, error);
}

/* The directory still has most of the addresses, and the mask tells whether it is the same one. */
static bool refile(const Context *context, const ListedAddress *listed, bool *found, GError **error)
{
    IntentKey person = {.tenant = listed->tenant,
                        .event = (char *)"",
                        .object = (char *)"",
                        .version = (char *)"",
                        .recipient = listed->recipient};
    Contact contact = {0};
    if (!listed->tenant || !listed->recipient || !listed->address)
        return true;
    bool sound = context_lookup(context, (const IntentKey *[]){&person}, &contact, 1, error) &&
                 (contact.lookup != LOOKUP_FAILED ||
                  fail(error, contact.error->code, "%s", contact.error->message));
    const Address *both[] = {&contact.email, &contact.phone};
    for (size_t i = 0; sound && i < G_N_ELEMENTS(both); i++) {
        g_autofree char *masked = both[i]->text ? mask_address(both[i]->text) : NULL;
        if (g_strcmp0(masked, listed->address) != 0)
            continue;
        *found = true;
        sound = ledger_refile_suppression(context->ledger, &listed->fingerprint,
                                          &both[i]->fingerprint, error);
    }
    contact_clear(&contact);
    return sound;
}

static bool refile_suppressions(const Context *context, GError **error)
{
    int64_t forgotten = 0;
    for (Digest after = {""};;) {
        g_autoptr(GArray) page = ledger_list_suppressed(context->ledger, 0, &after);
        if (!ledger_check(context->ledger, error))
            return false;
        if (!page->len)
            break;
        for (guint i = 0; i < page->len; i++) {
            const ListedAddress *listed = &g_array_index(page, ListedAddress, i);
            bool found = false;
            if (!refile(context, listed, &found, error))
                return false;
            forgotten += !found;
            after = listed->fingerprint;
        }
    }
    if (forgotten)
        complain("%" PRId64 " of the suppressed addresses could not be found in the directory, and "
                 "are no longer recognised",
                 forgotten);
    return true;
}

/* Sets *ours if the ledger has this key. Fails only if the ledger cannot be asked. */
static bool try_key(Ledger *ledger, Key *key, bool *ours, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *ours = key && ledger_unlock_key(ledger, key, &cause);
    return !cause || cause->code == EX_CONFIG || fail(error, cause->code, "%s", cause->message);
}

static Key *load_or_make(const char *path, GError **error)
{
    bool missing = !g_str_has_prefix(path, KEY_VARIABLE) && access(path, F_OK) != 0;
    return missing ? key_create(path, error) : key_load(path, error);
}

/* The ledger takes the key last, so until then nothing sends, and a second run starts afresh. */
static bool replace_lost(Context *context, json_t *secrets, GError **error)
{
    const char *path = context->config->key_file;
    bool ours = false;
    context->key = load_or_make(path, error);
    if (!context->key || !try_key(context->ledger, context->key, &ours, error))
        return false;
    if (ours)
        return fail(error, EX_USAGE, "%s is the ledger's key, so it is not lost", path);
    if (!refile_suppressions(context, error) ||
        !ledger_replace_key(context->ledger, NULL, context->key, NULL, error))
        return false;
    complain("the ledger's key is now %s; keep a copy, and give it to each machine", path);
    return reseal(context, context->key, secrets, error);
}

static bool replace_leaked(Context *context, json_t *secrets, GError **error)
{
    const char *configured = context->config->key_file;
    if (g_str_has_prefix(configured, KEY_VARIABLE) && !new_key_option)
        return fail(error, EX_USAGE,
                    "the key is in the environment; name a file for the new one with --new-key");
    g_autofree char *real = realpath(configured, NULL);
    g_autofree char *path = new_key_option ? g_strdup(new_key_option)
                                           : g_strconcat(real ? real : configured, ".new", NULL);
    g_autoptr(Key) key = key_load(path, NULL);
    bool taken = false;
    if (!try_key(context->ledger, key, &taken, error) ||
        (!taken && !context_require(context, NEED_KEY, error)))
        return false;
    if (!taken) {
        if (!key && !(key = load_or_make(path, error)))
            return false;
        if (!new_key_option && !make_like(path, configured))
            return fail_errno(error, path);
        if (key_is_former(context->key, key))
            return fail(error, EX_USAGE, "%s is a key that the ledger has had before", path);
        g_auto(GStrv) spared = spared_texts(secrets, context->key);
        if (!ledger_replace_key(context->ledger, context->key, key, (const char *const *)spared,
                                error) ||
            !ledger_unlock_key(context->ledger, key, error))
            return false;
    }
    if (!reseal(context, key, secrets, error))
        return false;
    if (new_key_option)
        complain("the ledger's key is now the one in %s; nothing starts until that is in %s", path,
                 configured);
    else if (file_replace(path, real ? real : configured))
        complain("%s holds a new key; keep a copy, and give it to each machine", configured);
    else
        return fail_errno(error, path);
    return true;
}

static bool run(const Invocation *invocation, GError **error)
{
    if (lost_option + reseal_option + (new_key_option != NULL) > 1)
        return fail(error, EX_USAGE, "give only one of --lost, --new-key and --reseal");
    g_autoptr(Context) context =
        context_open(invocation, reseal_option ? NEED_KEY : NEED_LEDGER, error);
    g_autoptr(json_t) secrets = context ? list_sealed(context, error) : NULL;
    if (!secrets)
        return false;
    if (reseal_option)
        return reseal(context, context->key, secrets, error);
    return (lost_option ? replace_lost : replace_leaked)(context, secrets, error);
}

const Command rekey_command = {
    .name = "rekey",
    .summary = "Replace a key that has leaked or is lost, and seal the secrets anew.",
    .example = "notify-admin rekey",
    .options = {OPTIONS(
        TEXT_OPTION("new-key", &new_key_option, "FILE", "Keep the new key here, not in its place"),
        FLAG_OPTION("reseal", &reseal_option, "Keep the key; only seal anew what an older sealed"),
        FLAG_OPTION("lost", &lost_option, "The old key is gone for good"))},
    .unused = UNUSED_TABLES,
    .run = run,
};
