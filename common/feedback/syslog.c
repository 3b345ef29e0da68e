#include "feedback/syslog.h"

#include "base/json.h"

#include <string.h>
#include <time.h>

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

LogEntry log_entry_parse(const char *line, Millis now)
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

void log_entry_clear(LogEntry *entry)
{
    g_free(entry->host);
    g_free(entry->program);
    g_free(entry->message);
}
