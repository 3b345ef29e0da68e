/* The services, their accounts, and the journals. */
#include "sink.h"

#include "base/text.h"

Sink sink = {
    .size_limit = INT64_C(64) * 1024 * 1024,
    .skew = 5 * MINUTE,
    .log = {"standard output", STDOUT_FILENO},
    .trace.fd = -1,
};

/* A request goes to the first that claims it, and the webhook claims all. */
const Service *const services[] = {
    &smtp_service,
    &oauth2_service,
    &aliyun_service,
    &tencent_service,
    &twilio_service,
    &dingtalk_service,
    &wecom_service,
    &feishu_service,
    &slack_service,
    &webhook_service,
    NULL,
};

int choose(const char *what, const char *const *choices, const char *word, GError **error)
{
    int index = word_index(choices, g_strv_length((char **)choices), word);
    if (index < 0) {
        g_autofree char *list = g_strjoinv(", ", (char **)choices);
        fail(error, EX_USAGE, "\"%s\" is no %s; use one of: %s", word, what, list);
    }
    return index;
}

const Service *service_find(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(services)] = {0};
    for (size_t i = 0; services[i]; i++)
        names[i] = services[i]->name;
    int index = choose("provider", names, name, error);
    return index < 0 ? NULL : services[index];
}

const char *keep(const char *text)
{
    static GMutex lock;
    static GStringChunk *kept;
    LOCK_UNTIL_RETURN(&lock);
    if (!kept)
        kept = g_string_chunk_new(4096);
    return text ? g_string_chunk_insert_const(kept, text) : NULL;
}

bool account_add(const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);
    if (g_strv_length(parts) != 3)
        return fail(error, EX_USAGE, "--account takes PROVIDER:NAME:SECRET");
    const Service *service = service_find(parts[0], error);
    if (!service || (service->check_secret && !service->check_secret(parts[2], error)))
        return false;
    const Account account = {service, keep(parts[1]), keep(parts[2]), sink.accounts};
    sink.accounts = g_memdup2(&account, sizeof account);
    return true;
}

const Account *account_find(const Service *service, const char *name)
{
    for (const Account *account = sink.accounts; account; account = account->next)
        if (account->service == service && (!name || g_str_equal(account->name, name)))
            return account;
    return NULL;
}

bool account_admits(const Service *service, const char *name, const char *secret)
{
    if (!name || !secret)
        return false;
    const Account *account = account_find(service, name);
    return account ? g_str_equal(account->secret, secret) : !account_find(service, NULL);
}

char *hmac_base64(GChecksumType type, const void *key, size_t key_size, const char *text)
{
    g_autoptr(GHmac) hmac = g_hmac_new(type, key, key_size);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_hmac_update(hmac, (const guchar *)text, -1);
    g_hmac_get_digest(hmac, digest, &size);
    return g_base64_encode(digest, size);
}

bool signature_timely(Millis signed_at)
{
    Millis now = clock_wall();
    return signed_at >= now - sink.skew && signed_at <= now + sink.skew;
}

void journal_write(const Journal *journal, json_t *record)
{
    static GMutex lock;
    g_autofree char *line = json_text(record);
    json_decref(record);
    size_t length = strlen(line);
    line[length++] = '\n';

    LOCK_UNTIL_RETURN(&lock);
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(journal->fd, line + done, length - done));
        if (written < 0) {
            complain("%s: %s", journal->name, g_strerror(errno));
            _exit(EX_IOERR);
        }
        done += written;
    }
}
