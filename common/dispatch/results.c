#include "dispatch/results.h"

#include "base/progress.h"
#include "policy/words.h"

#include <inttypes.h>

#define SUMMARY_EVERY MINUTE /* in a run that lasts */
#define REPEAT_AFTER (15 * MINUTE)

enum { MOST_REMEMBERED = 32 };

struct Results {
    Output *output;
    bool quiet, table, lost;
    Millis flush_at, summary_at;
    int64_t ended[STATE_CANCELLED + 1][REASON_NO_LONGER_DUE + 1]; /* since the last summary */
    int64_t done;
    GHashTable *said;
    Millis said_since;
    int status[TROUBLE_KINDS];
};

Results *results_new(Format format, bool quiet)
{
    static const char *const columns[] = {"id",   "event", "attempt", "outcome", "stage",
                                          "code", "state", "reason",  NULL};
    Results *results = g_new0(Results, 1);
    results->output = output_new(format, columns);
    results->quiet = quiet;
    results->table = format == FORMAT_TABLE;
    results->flush_at = results->summary_at = NEVER;
    results->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return results;
}

void results_free(Results *results)
{
    output_free(results->output);
    g_hash_table_unref(results->said);
    g_free(results);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static json_t *result_line(const Job *job, bool attempted, const char *state, const char *reason)
{
    const Verdict *verdict = attempted ? &job->verdict : &(const Verdict){0};
    return json_pack("{sI so so ss? ss? so ss? ss?}", "id", (json_int_t)job->id, "event",
                     json_text_or_null(job->intent->key.event), "attempt",
                     attempted ? json_integer(job->attempt) : json_null(), "outcome",
                     outcome_word(verdict->outcome), "stage", stage_word(verdict->stage), "code",
                     json_text_or_null(unless_empty(verdict->code)), "state", state, "reason",
                     reason);
}

static void print(Results *results, json_t *line)
{
    output_record(results->output, line);
    /* A table gathers a moment's rows, so that they line up. */
    results->flush_at = MIN(results->flush_at, clock_steady() + (results->table ? SECOND / 2 : 0));
}

void results_add(Results *results, const Job *job, State state, Reason reason)
{
    if (state == STATE_REVIEW || state == STATE_FAILED || state == STATE_EXPIRED ||
        (state == STATE_SKIPPED && job->ruling.defect)) {
        results->ended[state][reason]++;
        results->summary_at = MIN(results->summary_at, clock_steady() + SUMMARY_EVERY);
    }
    if (results->quiet)
        progress_show("handled", ++results->done);
    else
        print(results, result_line(job, job->attempt, state_word(state), reason_word(reason)));
}

void results_stale(Results *results, const Job *job)
{
    if (!results->quiet)
        print(results, result_line(job, false, state_word(job->intent->state), "stale_claim"));
}

bool results_lost(const Results *results)
{
    return results->lost;
}

void results_unrecorded(Results *results, const Job *job)
{
    results->lost = true;
    const Verdict *verdict = &job->verdict;
    g_autoptr(json_t) line = result_line(job, true, NULL, NULL);
    json_object_update_new(line,
                           json_pack("{sb sI ss ss? so so sI}", "recorded", false, "claim",
                                     (json_int_t)job->claim, "message_id", job->message->message_id,
                                     "blame", blame_word(verdict->blame), "reply",
                                     json_text_or_null(unless_empty(verdict->reply)), "remote_id",
                                     json_text_or_null(unless_empty(verdict->remote_id)),
                                     "retry_after", (json_int_t)verdict->retry_after));
    /* Always JSON, whatever the format, since notify-feedback has to read it back. */
    output_flush(results->output, NULL);
    g_autoptr(Output) json = output_new(FORMAT_JSON, NULL);
    output_record(json, json_incref(line));
    if (!output_flush(json, NULL)) {
        g_autofree char *text = json_text(line);
        complain("for notify-feedback json: %s", text);
    }
}

static int gravity(int status)
{
    static const int rising[] = {EX_DATAERR, EX_TEMPFAIL, EX_UNAVAILABLE, EX_IOERR, EX_CONFIG};
    for (size_t i = 0; i < G_N_ELEMENTS(rising); i++)
        if (rising[i] == status)
            return (int)i + 1;
    return status != EX_OK;
}

void results_trouble(Results *results, Trouble kind, int status, const char *format, ...)
{
    if (gravity(status) > gravity(results->status[kind]))
        results->status[kind] = status;
    if (clock_steady() - results->said_since > REPEAT_AFTER) {
        g_hash_table_remove_all(results->said);
        results->said_since = clock_steady();
    }
    if (g_hash_table_size(results->said) >= MOST_REMEMBERED)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (*text && !g_hash_table_contains(results->said, text))
        complain("%s", text);
    g_hash_table_add(results->said, text);
}

bool results_troubled(const Results *results, Trouble kind)
{
    return results->status[kind] != EX_OK;
}

void results_mended(Results *results, Trouble kind)
{
    results->status[kind] = EX_OK;
}

static void summarise(Results *results)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (State state = 0; state <= STATE_CANCELLED; state++) {
        for (Reason reason = 0; reason <= REASON_NO_LONGER_DUE; reason++) {
            if (!results->ended[state][reason])
                continue;
            g_string_append_printf(line, "%s%" PRId64 " %s%s", line->len ? ", " : "",
                                   results->ended[state][reason],
                                   state == STATE_REVIEW ? "in " : "", state_word(state));
            if (state != STATE_EXPIRED)
                g_string_append_printf(line, " (%s)", reason_word(reason));
        }
    }
    if (line->len)
        complain("%s; see notify-reconcile status", line->str);
    memset(results->ended, 0, sizeof results->ended);
    results->summary_at = NEVER;
}

Millis results_due(const Results *results)
{
    return MIN(results->flush_at, results->summary_at);
}

bool results_flush(Results *results)
{
    Millis now = clock_steady();
    if (results->summary_at <= now)
        summarise(results);
    if (results->flush_at > now)
        return true;
    results->flush_at = NEVER;
    return output_flush(results->output, NULL);
}

bool results_finish(Results *results, GError **error)
{
    bool written = output_flush(results->output, error);
    summarise(results);
    int status = EX_OK;
    for (Trouble kind = 0; kind < TROUBLE_KINDS; kind++)
        if (gravity(results->status[kind]) > gravity(status))
            status = results->status[kind];
    return written && (status == EX_OK || fail_quietly(error, status));
}
