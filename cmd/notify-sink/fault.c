/* Reads faults, and keeps the list of those in force. */
#include "sink.h"

#include <inttypes.h>

/* In the order of their enums. */
const char *const action_names[] = {
    "delay", "hold", "refuse", "defer",       "redirect", "close",    "reset",
    "lose",  "hang", "drip",   "undelivered", "pending",  "unlisted", NULL,
};
const char *const stage_names[] = {
    "connect", "hello", "auth", "mail", "rcpt",     "data",  "body",
    "final",   "reply", "idle", "quit", "delivery", "query", NULL,
};

typedef enum {
    AT,
    VIA,
    ACCOUNT,
    TO,
    AFTER,
    TIMES,
    CHANCE,
    FOR,
    REPLY,
    STATUS,
    CODE,
    RETRY_AFTER,
    BODY,
    KEYS
} Key;
static const char *const key_names[] = {
    "at",  "via",   "account", "to",   "after",       "times", "chance",
    "for", "reply", "status",  "code", "retry-after", "body",  NULL,
};

static GMutex lock; /* guards what follows */
static GCond clearing;
static Fault *first, **end = &first;
static GRand *generator;

static bool read_number(int64_t *target, const char *key, const char *value, int64_t least,
                        int64_t most, GError **error)
{
    return g_ascii_string_to_signed(value, 10, least, most, target, NULL) ||
           fail(error, EX_USAGE, "%s= takes a number from %" PRId64 " to %" PRId64, key, least,
                most);
}

static bool heeds(Action action, Key key)
{
    bool answers = action == ACTION_REFUSE || action == ACTION_DEFER || action == ACTION_REDIRECT;
    switch (key) {
    case FOR:
        return action == ACTION_DELAY || action == ACTION_DRIP;
    case REPLY:
    case CODE:
        return answers || action == ACTION_UNDELIVERED;
    case STATUS:
    case BODY:
    case RETRY_AFTER:
        return answers;
    default:
        return true;
    }
}

static bool read_pair(Fault *fault, const char *word, bool seen[KEYS], GError **error)
{
    const char **texts[] = {
        [ACCOUNT] = &fault->account, [TO] = &fault->to,     [REPLY] = &fault->reply,
        [CODE] = &fault->code,       [BODY] = &fault->body, [RETRY_AFTER] = &fault->retry_after};

    g_autofree char *key = g_strndup(word, strcspn(word, "="));
    if (!word[strlen(key)])
        return fail(error, EX_USAGE, "\"%s\" is not KEY=VALUE; quote a value that has spaces",
                    word);
    const char *value = word + strlen(key) + 1;
    char *rest;
    int index = choose("key of a fault", key_names, key, error);
    if (index < 0)
        return false;
    if (seen[index])
        return fail(error, EX_USAGE, "%s= is given twice; add a fault for each", key);
    seen[index] = true;
    if (!heeds(fault->action, (Key)index))
        return fail(error, EX_USAGE, "%s= has no effect on %s", key, action_names[fault->action]);

    switch (index) {
    case AT:
        index = choose("stage", stage_names, value, error);
        fault->at = (Stage)MAX(index, 0);
        return index >= 0;
    case VIA:
        fault->via = service_find(value, error);
        return fault->via != NULL;
    case CHANCE:
        fault->chance = g_ascii_strtod(value, &rest);
        return (rest != value && !*rest && fault->chance >= 0 && fault->chance <= 1) ||
               fail(error, EX_USAGE, "chance= takes a number from 0 to 1, such as 0.05");
    case AFTER:
        return read_number(&fault->after, key, value, 0, INT32_MAX, error);
    case TIMES:
        return read_number(&fault->times, key, value, 1, INT32_MAX, error);
    case STATUS:
        return read_number(&fault->status, key, value, 200, 599, error);
    case FOR:
        return (duration_parse(value, &fault->pause) && fault->pause >= 0 && fault->pause <= DAY) ||
               fail(error, EX_USAGE, "for= takes a duration up to 24h, such as 20ms");
    default:
        *texts[index] = keep(value);
        return true;
    }
}

static Stage usual_stage(Action action)
{
    if (action >= ACTION_UNDELIVERED)
        return AT_DELIVERY;
    return action == ACTION_LOSE ? AT_REPLY : AT_FINAL;
}

static bool has_stage(const Service *service, Stage stage)
{
    if (service == &smtp_service)
        return stage != AT_QUERY;
    if (service == &oauth2_service)
        return stage == AT_QUERY || stage == AT_IDLE;
    if (stage == AT_DELIVERY || stage == AT_QUERY)
        return g_str_equal(service->channel, "sms");
    return stage == AT_FINAL || stage == AT_REPLY || stage == AT_IDLE;
}

/* A fault that could never strike would let a test pass for the wrong reason. */
static bool can_strike(const Fault *fault, GError **error)
{
    const char *action = action_names[fault->action], *at = stage_names[fault->at];
    Stage usual = usual_stage(fault->action);
    bool smtp_only = fault->via == &smtp_service || fault->at < AT_FINAL || fault->at == AT_QUIT;
    if (usual == AT_FINAL ? fault->at == AT_DELIVERY : fault->at != usual)
        return fail(error, EX_USAGE, "%s cannot happen at=%s", action, at);
    if (fault->via && !has_stage(fault->via, fault->at))
        return fail(error, EX_USAGE, "%s has no stage %s; see at= in notify-sink(1)",
                    fault->via->name, at);
    if (smtp_only && fault->action == ACTION_REDIRECT)
        return fail(error, EX_USAGE, "SMTP has no redirect");
    if (smtp_only && (fault->status || fault->code || fault->retry_after || fault->body))
        return fail(error, EX_USAGE,
                    "SMTP has no status=, code=, retry-after= or body=; use reply=");
    if (fault->to && (fault->at < AT_RCPT || fault->at == AT_QUIT))
        return fail(error, EX_USAGE, "no recipient is known at=%s; leave out to=", at);
    if (fault->account && fault->at < AT_AUTH)
        return fail(error, EX_USAGE, "no account is known at=%s; leave out account=", at);
    return true;
}

bool fault_add(char *const *words, GError **error)
{
    int action = choose("fault", action_names, words[0] ? words[0] : "", error);
    if (action < 0)
        return false;
    Fault fault = {
        .action = (Action)action,
        .at = usual_stage((Action)action),
        .chance = 1,
        .times = INT64_MAX,
        .pause = action == ACTION_DRIP ? 100 : SECOND,
    };
    bool seen[KEYS] = {0};
    while (*++words)
        if (!read_pair(&fault, *words, seen, error))
            return false;
    if (!can_strike(&fault, error))
        return false;
    LOCK_UNTIL_RETURN(&lock);
    *end = g_memdup2(&fault, sizeof fault);
    end = &(*end)->next;
    return true;
}

void faults_seed(uint32_t seed)
{
    generator = g_rand_new_with_seed(seed);
}

static bool is_recipient(const char *wanted, const Target *target)
{
    if (!target->recipient)
        return false;
    if (target->service->bare_numbers && wanted[0] == '+' &&
        (g_str_equal(wanted + 1, target->recipient) ||
         (g_str_has_prefix(wanted, "+86") && g_str_equal(wanted + 3, target->recipient))))
        return true;
    return g_ascii_strcasecmp(wanted, target->recipient) == 0;
}

static bool concerns(const Fault *fault, const Target *target, Stage stage)
{
    if (fault->action == ACTION_REDIRECT && target->service == &smtp_service)
        return false;
    return fault->at == stage && !fault->cleared && fault->times > 0 &&
           (!fault->via || fault->via == target->service) &&
           (!fault->account || g_strcmp0(fault->account, target->account) == 0) &&
           (!fault->to || is_recipient(fault->to, target));
}

const Fault *fault_next(const Fault *previous, const Target *target, Stage stage)
{
    LOCK_UNTIL_RETURN(&lock);
    for (Fault *fault = previous ? previous->next : first; fault; fault = fault->next) {
        if (!concerns(fault, target, stage))
            continue;
        if (fault->after > 0) {
            fault->after--;
        } else if (fault->chance >= 1 || g_rand_double(generator) < fault->chance) {
            fault->times--;
            return fault;
        }
    }
    return NULL;
}

void faults_clear(bool holds_only)
{
    LOCK_UNTIL_RETURN(&lock);
    for (Fault *fault = first; fault; fault = fault->next)
        if (!holds_only || fault->action == ACTION_HOLD)
            fault->cleared = true;
    g_cond_broadcast(&clearing);
}

void fault_await_clearing(const Fault *fault)
{
    LOCK_UNTIL_RETURN(&lock);
    while (!fault->cleared)
        g_cond_wait(&clearing, &lock);
}
