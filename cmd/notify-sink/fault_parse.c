#include "fault.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static const char *const actions[] = {
    [ACTION_DELAY] = "delay",
    [ACTION_HOLD] = "hold",
    [ACTION_REFUSE] = "refuse",
    [ACTION_DEFER] = "defer",
    [ACTION_REDIRECT] = "redirect",
    [ACTION_CLOSE] = "close",
    [ACTION_RESET] = "reset",
    [ACTION_LOSE] = "lose",
    [ACTION_HANG] = "hang",
    [ACTION_DRIP] = "drip",
    [ACTION_UNDELIVERED] = "undelivered",
    [ACTION_PENDING] = "pending",
    [ACTION_UNLISTED] = "unlisted",
    NULL,
};

static const char *const moments[] = {
    [AT_CONNECT] = "connect", [AT_HELLO] = "hello",
    [AT_AUTH] = "auth",       [AT_MAIL] = "mail",
    [AT_RCPT] = "rcpt",       [AT_DATA] = "data",
    [AT_BODY] = "body",       [AT_FINAL] = "final",
    [AT_REPLY] = "reply",     [AT_IDLE] = "idle",
    [AT_QUIT] = "quit",       [AT_DELIVERY] = "delivery",
    [AT_QUERY] = "query",     NULL,
};

typedef enum {
    KEY_AT,
    KEY_VIA,
    KEY_ACCOUNT,
    KEY_TO,
    KEY_CHANCE,
    KEY_AFTER,
    KEY_TIMES,
    KEY_REPLY,
    KEY_CODE,
    KEY_BODY,
    KEY_RETRY_AFTER,
    KEY_STATUS,
    KEY_FOR,
} FaultKey;

static const char *const keys[] = {
    [KEY_AT] = "at",
    [KEY_VIA] = "via",
    [KEY_ACCOUNT] = "account",
    [KEY_TO] = "to",
    [KEY_CHANCE] = "chance",
    [KEY_AFTER] = "after",
    [KEY_TIMES] = "times",
    [KEY_REPLY] = "reply",
    [KEY_CODE] = "code",
    [KEY_BODY] = "body",
    [KEY_RETRY_AFTER] = "retry-after",
    [KEY_STATUS] = "status",
    [KEY_FOR] = "for",
    NULL,
};

const char *action_name(Action action)
{
    return actions[action];
}

const char *moment_name(Moment moment)
{
    return moments[moment];
}

/* The word's place among the NULL-terminated choices, or -1 and an error that lists them. */
static int choose(const char *what, const char *const *choices, const char *word, GError **error)
{
    int index = word_index(choices, g_strv_length((char **)choices), word);
    if (index < 0) {
        g_autofree char *list = g_strjoinv(", ", (char **)choices);
        fail(error, EX_USAGE, "\"%s\" is no %s; use one of: %s", word, what, list);
    }
    return index;
}

static bool set_text(char **target, const char *value)
{
    g_free(*target);
    *target = g_strdup(value);
    return true;
}

static bool set_number(int64_t *target, FaultKey key, const char *value, int64_t least,
                       int64_t most, GError **error)
{
    return g_ascii_string_to_signed(value, 10, least, most, target, NULL) ||
           fail(error, EX_USAGE, "%s= takes a number from %" PRId64 " to %" PRId64, keys[key],
                least, most);
}

static bool set_chance(Fault *fault, const char *value, GError **error)
{
    char *end = NULL;
    fault->chance = g_ascii_strtod(value, &end);
    return (end != value && !*end && fault->chance >= 0 && fault->chance <= 1) ||
           fail(error, EX_USAGE, "chance= takes a number from 0 to 1, such as 0.05");
}

static bool set_moment(Fault *fault, const char *value, GError **error)
{
    int moment = choose("stage", moments, value, error);
    if (moment < 0)
        return false;
    fault->at = (Moment)moment;
    return true;
}

static bool set(Fault *fault, FaultKey key, const char *value, GError **error)
{
    ProviderKind provider;
    switch (key) {
    case KEY_AT:
        return set_moment(fault, value, error);
    case KEY_VIA:
        if (!provider_parse(value, &provider))
            return fail(error, EX_USAGE, "via= takes smtp, aliyun, twilio or webhook");
        return set_text(&fault->via, value);
    case KEY_ACCOUNT:
        return set_text(&fault->account, value);
    case KEY_TO:
        return set_text(&fault->to, value);
    case KEY_CHANCE:
        return set_chance(fault, value, error);
    case KEY_AFTER:
        return set_number(&fault->after, key, value, 0, INT32_MAX, error);
    case KEY_TIMES:
        return set_number(&fault->times, key, value, 1, INT32_MAX, error);
    case KEY_REPLY:
        return set_text(&fault->reply, value);
    case KEY_CODE:
        return set_text(&fault->code, value);
    case KEY_BODY:
        return set_text(&fault->body, value);
    case KEY_RETRY_AFTER:
        return set_text(&fault->retry_after, value);
    case KEY_STATUS:
        return set_number(&fault->status, key, value, 200, 599, error);
    case KEY_FOR:
        return (duration_parse(value, &fault->pause) && fault->pause >= 0 && fault->pause <= DAY) ||
               fail(error, EX_USAGE, "for= takes a duration up to 24h, such as 20ms");
    }
    return false;
}

static bool set_pair(Fault *fault, const char *word, GError **error)
{
    const char *equals = strchr(word, '=');
    if (!equals)
        return fail(error, EX_USAGE, "\"%s\" is not KEY=VALUE; quote a value that has spaces",
                    word);
    g_autofree char *name = g_strndup(word, equals - word);
    int key = choose("key of a fault", keys, name, error);
    return key >= 0 && set(fault, (FaultKey)key, equals + 1, error);
}

static Moment usual_moment(Action action)
{
    if (action >= ACTION_UNDELIVERED)
        return AT_DELIVERY;
    return action == ACTION_LOSE ? AT_REPLY : AT_FINAL;
}

/* A fault that could never strike would let a test pass for the wrong reason. */
static bool can_strike(const Fault *fault, GError **error)
{
    const char *action = actions[fault->action], *at = moments[fault->at];
    Moment usual = usual_moment(fault->action);
    bool smtp_moment = fault->at < AT_FINAL || fault->at == AT_QUIT;
    bool http_only = fault->action == ACTION_REDIRECT || fault->at >= AT_DELIVERY;
    if (usual == AT_FINAL ? fault->at == AT_DELIVERY : fault->at != usual)
        return fail(error, EX_USAGE, "%s cannot happen at=%s", action, at);
    if (smtp_moment && (http_only || (fault->via && !g_str_equal(fault->via, "smtp"))))
        return fail(error, EX_USAGE, "only SMTP has the stage %s; use final or reply", at);
    if (http_only && g_strcmp0(fault->via, "smtp") == 0)
        return fail(error, EX_USAGE, "SMTP has no %s at=%s", action, at);
    if (fault->to && (fault->at < AT_RCPT || fault->at == AT_QUIT))
        return fail(error, EX_USAGE, "no recipient is known at=%s; leave out to=", at);
    if (fault->account && fault->at < AT_AUTH)
        return fail(error, EX_USAGE, "no account is known at=%s; leave out account=", at);
    return true;
}

Fault *fault_parse(char *const *words, GError **error)
{
    int action = choose("fault", actions, words[0] ? words[0] : "", error);
    if (action < 0)
        return NULL;
    Fault *fault = g_new0(Fault, 1);
    fault->action = (Action)action;
    fault->at = usual_moment(fault->action);
    fault->chance = 1;
    fault->times = INT64_MAX;
    fault->pause = action == ACTION_DRIP ? 100 : SECOND;
    bool ok = true;
    for (char *const *word = words + 1; ok && *word; word++)
        ok = set_pair(fault, *word, error);
    if (ok && can_strike(fault, error))
        return fault;
    fault_free(fault);
    return NULL;
}

void fault_free(Fault *fault)
{
    g_free(fault->via);
    g_free(fault->account);
    g_free(fault->to);
    g_free(fault->reply);
    g_free(fault->code);
    g_free(fault->body);
    g_free(fault->retry_after);
    g_free(fault);
}
