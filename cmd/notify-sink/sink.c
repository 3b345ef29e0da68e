#include "sink.h"

#include "net/sign.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool sink_add_account(Sink *sink, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);
    Account account;
    if (g_strv_length(parts) != 3 || !provider_parse(parts[0], &account.provider))
        return fail(error, EX_USAGE,
                    "--account takes PROVIDER:NAME:SECRET, where PROVIDER is smtp, aliyun, twilio "
                    "or webhook");
    if (account.provider == PROVIDER_WEBHOOK) {
        g_autoptr(GBytes) key = webhook_key(parts[2]);
        if (!key)
            return fail(error, EX_USAGE, "--account: a webhook's secret is whsec_ and then base64");
    }
    account.name = g_strdup(parts[1]);
    account.secret = g_strdup(parts[2]);
    /* The later of two with one name wins. */
    g_array_prepend_val(sink->accounts, account);
    return true;
}

const Account *sink_account(const Sink *sink, ProviderKind provider, const char *name)
{
    for (unsigned i = 0; i < sink->accounts->len; i++) {
        const Account *account = &g_array_index(sink->accounts, Account, i);
        if (account->provider == provider && (!name || g_str_equal(account->name, name)))
            return account;
    }
    return NULL;
}

bool sink_admits(const Sink *sink, ProviderKind provider, const char *name, const char *secret)
{
    if (!name || !secret)
        return false;
    const Account *account = sink_account(sink, provider, name);
    return account ? g_str_equal(account->secret, secret) : !sink_account(sink, provider, NULL);
}

bool sink_timely(const Sink *sink, Millis signed_at)
{
    Millis now = clock_wall();
    return signed_at >= now - sink->skew && signed_at <= now + sink->skew;
}

void sink_write(Sink *sink, const Journal *journal, json_t *record)
{
    g_autofree char *line = json_text(record);
    json_decref(record);
    size_t length = strlen(line);
    line[length++] = '\n';

    g_mutex_lock(&sink->lock);
    for (size_t done = 0; done < length;) {
        ssize_t written = write(journal->fd, line + done, length - done);
        if (written < 0 && errno != EINTR) {
            complain("%s: %s", journal->name, g_strerror(errno));
            _exit(EX_IOERR);
        }
        done += MAX(written, 0);
    }
    g_mutex_unlock(&sink->lock);
}

char *random_hex(size_t digits)
{
    char *text = g_malloc0(digits + 1);
    for (size_t i = 0; i < digits; i++)
        text[i] = "0123456789abcdef"[g_random_int_range(0, 16)];
    return text;
}
