#include "feedback/postfix.h"

#include "base/text.h"
#include "feedback/syslog.h"
#include "net/diagnosis.h"
#include "net/phrases.h"

#include <string.h>

/* Steps over `start`, the value and `end`, and returns the value; or NULL, and stays put. */
static char *take(const char **rest, const char *start, const char *end)
{
    const char *stop = g_str_has_prefix(*rest, start) ? strstr(*rest + strlen(start), end) : NULL;
    if (!stop)
        return NULL;
    const char *value = *rest + strlen(start);
    *rest = stop + strlen(end);
    return g_strndup(value, (size_t)(stop - value));
}

/* Whether "sent" means a mailbox. A filter, a forward and the next hop are only handovers. */
static bool reached_mailbox(const char *program, const char *relay, const char *words)
{
    static Phrases handover = PHRASES("\\b(?:forwarded|queued) as\\b");
    static Phrases mailbox_agent = PHRASES("/(?:local|virtual|lmtp)$");
    static Phrases mailbox_relay = PHRASES("^(?:local|virtual)$", "\\[[^]]*lmtp[^]]*\\]$",
                                           "^(?:dovecot|maildrop|cyrus|procmail)[\\w-]*$");
    return (phrases_occur(&mailbox_agent, program) || phrases_occur(&mailbox_relay, relay)) &&
           !phrases_occur(&handover, words);
}

static bool bounced_dead(const char *status, const char *words)
{
    static Phrases stage = PHRASES("\\(in reply to [A-Za-z ]+ command\\)");
    if (strstr(words, "(in reply to MAIL FROM") || strstr(words, " refused to talk to me"))
        return false;
    /* The server's own words, without its name. */
    const char *said = strstr(words, " said: ");
    g_autofree char *reply = phrases_replace(&stage, g_strdup(said ? said + 7 : words), "");
    return diagnosis_dead(status, reply);
}

static bool read_result(const char *program, const char *relay, const char *status,
                        const char *result, Evidence *evidence)
{
    const char *words = result + strcspn(result, " ");
    if (g_str_has_prefix(result, "sent ")) {
        bool delivered = reached_mailbox(program, relay, words);
        evidence->kind = delivered ? EVIDENCE_DELIVERED : EVIDENCE_ACCEPTED;
        return true;
    }
    if (g_str_has_prefix(result, "bounced "))
        evidence->kind = EVIDENCE_BOUNCED;
    else if (g_str_has_prefix(result, "deferred ") || g_str_has_prefix(result, "SOFTBOUNCE "))
        evidence->kind = EVIDENCE_DELAYED;
    else
        return false;
    evidence->dead = evidence->kind == EVIDENCE_BOUNCED && bounced_dead(status, words);
    size_t length = strlen(words);
    bool bracketed = g_str_has_prefix(words, " (") && words[length - 1] == ')';
    g_autofree char *note = bracketed ? g_strndup(words + 2, length - 3) : g_strdup(words);
    evidence_describe(evidence, status, note);
    return true;
}

/* to=<A>, [orig_to=<B>, ]relay=R, ..., dsn=D, status=WORD (WORDS) */
static bool read_delivery(const char *rest, const char *program, const Key *key, Evidence *evidence)
{
    g_autofree char *to = take(&rest, "to=<", ">, ");
    g_autofree char *original = take(&rest, "orig_to=<", ">, ");
    g_autofree char *relay = take(&rest, "relay=", ", ");
    const char *result = strstr(rest, "status=");
    if (!to || !relay || !result)
        return false;
    const char *dsn = g_strstr_len(rest, result - rest, "dsn=");
    g_autofree char *status = dsn ? take(&dsn, "dsn=", ",") : NULL;
    evidence->recipient = evidence_address(key, to);
    evidence->original_recipient = evidence_address(key, original);
    return read_result(program, relay, status, result + strlen("status="), evidence);
}

static bool read_step(const char *rest, const char *program, const Key *key, QueueLine *line)
{
    Evidence *evidence = &line->evidence;
    if (g_str_has_prefix(rest, "message-id=")) {
        g_autofree char *id = g_strchomp(g_strdup(rest + strlen("message-id=")));
        line->step = QUEUE_OPENED;
        if (!token_parse(id, &evidence->token))
            evidence->token = (Token){0};
    } else if (g_str_has_prefix(rest, "to=<")) {
        line->step = QUEUE_DELIVERY;
        return read_delivery(rest, program, key, evidence);
    } else if (g_str_has_prefix(rest, "from=<") && g_str_has_suffix(rest, " (queue active)")) {
        line->step = QUEUE_ACTIVE;
        evidence->kind = EVIDENCE_ACCEPTED;
    } else if (g_str_has_prefix(rest, "from=<") &&
               g_str_has_suffix(rest, "expired, returned to sender")) {
        line->step = QUEUE_EXPIRED;
        evidence->kind = EVIDENCE_BOUNCED;
        evidence_describe(evidence, "4.4.7", "expired in the relay's queue");
    } else {
        line->step = QUEUE_REMOVED;
        return strcmp(rest, "removed") == 0;
    }
    return true;
}

bool postfix_parse(const char *text, const Key *key, Millis now, QueueLine *line)
{
    g_auto(LogEntry) entry = log_entry_parse(text, now);
    const char *rest = g_strchomp(entry.message);
    g_autofree char *id = take(&rest, "", ": ");
    if (!id || !*id || id[strspn(id, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS)])
        return false;

    *line = (QueueLine){.at = entry.at, .evidence = {.source = "postfix-log", .others_too = true}};
    g_autofree char *queue = g_strconcat(id, "@", entry.host, NULL);
    g_autofree char *instance = g_strndup(entry.program, strcspn(entry.program, "/"));
    text_copy(line->queue, sizeof line->queue, queue);
    text_copy(line->instance, sizeof line->instance, instance);
    return read_step(rest, entry.program, key, line);
}
