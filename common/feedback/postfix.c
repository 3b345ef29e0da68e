#include "feedback/postfix.h"

#include "base/text.h"
#include "net/diagnosis.h"
#include "net/phrases.h"

#include <time.h>

/* One line of a system log, in any of the forms that syslog daemons and journalctl write. */
typedef struct {
    Millis at;            /* 0 if it has no time that can be read */
    char *host, *program; /* empty in a bare message; the program is without its process id */
    char *message;
} LogEntry;

static void log_entry_clear(LogEntry *entry)
{
    g_free(entry->host);
    g_free(entry->program);
    g_free(entry->message);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogEntry, log_entry_clear)

/* "Dec 31 06:48:02": the year is the one that puts it at most a month ahead. */
static Millis yearless_time(const char *text, Millis now)
{
    time_t latest = (time_t)((now + 31 * DAY) / SECOND);
    struct tm limit, fields = {0};
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    g_autofree char *name = g_strndup(text, 3);
    const char *month = strlen(name) == 3 ? strstr(months, name) : NULL;
    if (!month || !strptime(text + 3, " %d %H:%M:%S", &fields) || !localtime_r(&latest, &limit))
        return 0;
    fields.tm_mon = (int)(month - months) / 3;
    bool ahead = fields.tm_mon * 32 + fields.tm_mday > limit.tm_mon * 32 + limit.tm_mday;
    fields.tm_year = limit.tm_year - ahead;
    fields.tm_isdst = -1;
    return mktime(&fields) * SECOND;
}

/* Whole seconds, so that the same line has the same time in every form. */
static Millis stamp_time(const char *stamp, Millis now)
{
    Millis at = yearless_time(stamp, now);
    g_auto(GStrv) words = at ? NULL : g_strsplit(stamp, " ", 4);
    if (!words || !words[0])
        return MAX(at, 0);
    bool weekday = g_strv_length(words) == 4; /* "Thu 2026-12-31 06:48:02 UTC" */
    g_autofree char *iso =
        weekday ? g_strconcat(words[1], "T", words[2], NULL) : g_strdup(words[0]);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso, local);
    if (time)
        return MAX(g_date_time_to_unix(time), 0) * SECOND;
    return CLAMP(g_ascii_strtoll(iso, NULL, 10), 0, NEVER / SECOND) * SECOND;
}

static LogEntry entry_new(Millis at, const char *host, const char *program, const char *message)
{
    program = program ? program : "";
    return (LogEntry){at, g_strdup(host ? host : ""), g_strndup(program, strcspn(program, "[")),
                      g_strdup(message ? message : "")};
}

static LogEntry from_journal(const char *line)
{
    g_autoptr(json_t) fields = json_parse(line, strlen(line), NULL);
    const char *micros = json_member_text(fields, "__REALTIME_TIMESTAMP");
    int64_t seconds = micros ? g_ascii_strtoll(micros, NULL, 10) / G_USEC_PER_SEC : 0;
    return entry_new(MAX(seconds, 0) * SECOND, json_member_text(fields, "_HOSTNAME"),
                     json_member_text(fields, "SYSLOG_IDENTIFIER"),
                     json_member_text(fields, "MESSAGE"));
}

/* RFC 5424, after "<22>1 ": TIME HOST PROGRAM PID ID DATA MESSAGE. */
static LogEntry from_protocol(const char *line, Millis now)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (g_strv_length(fields) < 6)
        return entry_new(0, NULL, NULL, NULL);
    const char *gap = strstr(fields[5], *fields[5] == '[' ? "] " : " ");
    const char *message = gap ? gap + strspn(gap, "] ") : NULL;
    return entry_new(stamp_time(fields[0], now), fields[1], fields[2], message);
}

static const char *cut_last_word(char *text)
{
    char *space = strrchr(text, ' ');
    if (!space)
        return NULL;
    *space = '\0';
    return space + 1;
}

/* TIME HOST PROGRAM[PID]: MESSAGE, or the message alone. */
static LogEntry from_text(const char *line, Millis now)
{
    const char *colon = strstr(line, ": ");
    g_autofree char *head = g_strndup(line, colon ? (size_t)(colon - line) : 0);
    const char *program = cut_last_word(head);
    if (!colon || (!program && !strchr(head, '/')))
        return entry_new(0, NULL, NULL, line);
    if (!program)
        return entry_new(0, NULL, head, colon + 2);

    const char *host = cut_last_word(head);
    return entry_new(stamp_time(head, now), host, program, colon + 2);
}

/* A time without a zone is local, and one without a year lies near `now`. */
static LogEntry log_entry_parse(const char *line, Millis now)
{
    g_autofree char *valid = g_utf8_make_valid(line, -1);
    if (*valid == '{')
        return from_journal(valid);
    const char *priority_end = *valid == '<' ? strchr(valid, '>') : NULL;
    if (!priority_end)
        return from_text(valid, now);
    const char *text = priority_end + 1;
    return g_str_has_prefix(text, "1 ") ? from_protocol(text + 2, now) : from_text(text, now);
}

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

/* Whether "sent" means a mailbox. Not for a filter, a forward, the next hop or a discard. */
static bool reached_mailbox(const char *program, const char *relay, const char *words)
{
    /* Statuses 2.5 to 2.7 speak of protocol, content and policy, as only a filter does. */
    static Phrases handover =
        PHRASES("\\b250[ -]2\\.[5-7]\\.\\d", "\\bfrom MTA\\b", "/dev/null",
                "(?i)(?<![\\w.<+-])(?:forwarded|queued|discard(?:ed|ing)?|quarantined?|"
                "dropped|deleted|bounced?|blackholed?)(?![\\w.+-]*@)\\b");
    static Phrases mailbox_agent = PHRASES("/(?:local|virtual|lmtp)$");
    static Phrases mailbox_relay = PHRASES("^(?:local|virtual)$", "\\[[^]]*lmtp[^]]*\\]$",
                                           "^(?:dovecot|maildrop|cyrus|procmail)[\\w-]*$");
    return (phrases_occur(&mailbox_agent, program) || phrases_occur(&mailbox_relay, relay)) &&
           !phrases_occur(&handover, words);
}

static bool bounced_dead(const char *status, const char *words)
{
    if (strstr(words, "(in reply to MAIL FROM") || strstr(words, " refused to talk to me"))
        return false;
    /* The server's own words, without its name. */
    const char *said = strstr(words, " said: ");
    return diagnosis_dead(status, said ? said + strlen(" said: ") : words);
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
        token_parse(id, &evidence->token);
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
