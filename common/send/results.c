#include "send/results.h"

#include "base/progress.h"
#include "config/endpoint.h"
#include "policy/words.h"

#include <inttypes.h>

#define SUMMARY_EVERY MINUTE /* in a run that lasts */
#define REPEAT_AFTER (15 * MINUTE)

enum { MOST_REMEMBERED = 32 };

struct Results {
    Output *output;
    bool quiet, table;
    Millis flush_at, summary_at;
    int64_t ended[STATE_COUNT][REASON_COUNT]; /* since the last summary */
    int64_t done;
    GHashTable *said;
    Millis said_since;
    GHashTable *troubles; /* key -> exit status */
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
    results->troubles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return results;
}

void results_free(Results *results)
{
    output_free(results->output);
    g_hash_table_unref(results->said);
    g_hash_table_unref(results->troubles);
    g_free(results);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

static json_t *result_line(const Change *change, const char *state, const char *reason)
{
    int64_t attempt = change->answer.kind == ANSWER_STALE ? 0 : change->answer.attempt;
    const Verdict *verdict = attempt ? &change->verdict : &(const Verdict){0};
    return json_pack("{sI so so ss? ss? so ss? ss? so so so}", "id", (json_int_t)change->intent->id,
                     "event", json_text_or_null(change->intent->key.event), "attempt",
                     attempt ? json_integer(attempt) : json_null(), "outcome",
                     outcome_word(verdict->outcome), "stage", stage_word(verdict->stage), "code",
                     json_text_or_null(unless_empty(verdict->code)), "state", state, "reason",
                     reason, "at", json_time_or_null(g_get_real_time() / 1000), "tenant",
                     json_text_or_null(change->intent->key.tenant), "object",
                     json_text_or_null(change->intent->key.object));
}

static void print(Results *results, json_t *line)
{
    output_record(results->output, line);
    /* A table gathers a moment's rows, so that they line up. */
    results->flush_at = MIN(results->flush_at, clock_steady() + (results->table ? SECOND / 2 : 0));
}

void results_add(Results *results, const Change *change)
{
    const Answer *answer = &change->answer;
    State state = answer->state;
    if (answer->pause && !change->route->unusable_because) {
        results_trouble(results, change->route->id, EX_UNAVAILABLE, "%s", answer->pause);
    } else if (change->verdict.outcome == OUTCOME_ACCEPTED &&
               g_hash_table_size(results->troubles)) {
        g_hash_table_remove(results->troubles, change->route->id);
        g_hash_table_remove(results->troubles, change->intent->key.event);
    }
    if (answer->kind == ANSWER_OPENED && change->main_by_defect)
        results_trouble(results, NULL, EX_OK, "main sends, and pays, for site %.100s: %s",
                        change->intent->site, change->attempt->why_main);
    int64_t *rejected = &results->ended[STATE_FAILED][REASON_REJECTED];
    int64_t *spent = &results->ended[STATE_FAILED][REASON_OUT_OF_ATTEMPTS];
    *spent -= CLAMP(answer->revived - *rejected, 0, *spent);
    *rejected -= MIN(*rejected, answer->revived);
    if (answer->kind == ANSWER_STALE && !results->quiet)
        print(results, result_line(change, state_word(state), "stale_claim"));
    if (!answer_ends_claim(answer->kind))
        return;
    if (state == STATE_REVIEW || state == STATE_FAILED || state == STATE_EXPIRED ||
        (state == STATE_SKIPPED && change->defect)) {
        results->ended[state][answer->reason]++;
        results->summary_at = MIN(results->summary_at, clock_steady() + SUMMARY_EVERY);
    }
    if (results->quiet)
        progress_show("handled", ++results->done);
    else
        print(results, result_line(change, state_word(state), reason_word(answer->reason)));
}

void results_unrecorded(Results *results, const Change *change)
{
    const Verdict *verdict = &change->verdict;
    g_autoptr(json_t) line = result_line(change, NULL, NULL);
    json_object_update_new(
        line,
        json_pack("{sb sI ss ss? so so sI}", "recorded", false, "claim", (json_int_t)change->claim,
                  "message_id", change->attempt->message_id, "blame", blame_word(verdict->blame),
                  "reply", json_text_or_null(unless_empty(verdict->reply)), "remote_id",
                  json_text_or_null(unless_empty(verdict->remote_id)), "retry_after",
                  (json_int_t)verdict->retry_after));
    if (verdict->parts)
        json_object_set_new(line, "parts", json_integer(verdict->parts));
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

void results_trouble(Results *results, const char *key, int status, const char *format, ...)
{
    /* A customer's outage is no trouble of ours, and not worth a mail from cron. */
    if (is_endpoint_id(key) && results->quiet)
        return;
    status = is_endpoint_id(key) ? EX_OK : status;
    key = key ? key : "";
    if (gravity(status) > gravity(GPOINTER_TO_INT(g_hash_table_lookup(results->troubles, key))))
        g_hash_table_insert(results->troubles, g_strdup(key), GINT_TO_POINTER(status));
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

static void summarise(Results *results)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (State state = 0; state < STATE_COUNT; state++) {
        for (Reason reason = 0; reason < REASON_COUNT; reason++) {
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
    g_autoptr(GList) troubles = g_hash_table_get_values(results->troubles);
    for (const GList *at = troubles; at; at = at->next)
        if (gravity(GPOINTER_TO_INT(at->data)) > gravity(status))
            status = GPOINTER_TO_INT(at->data);
    return written && (status == EX_OK || fail_quietly(error, status));
}
