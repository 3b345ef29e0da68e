/* Evidence, and the results that notify-send could not record, as JSON Lines. */
#include "feedback/intake.h"

#include "base/lines.h"
#include "base/redact.h"
#include "base/text.h"
#include "net/diagnosis.h"
#include "policy/words.h"

/* Absent or null reads as 0. */
static bool read_number(const json_t *line, const char *name, int64_t *number, GError **error)
{
    const json_t *value = json_object_get(line, name);
    *number = 0;
    if (!value || json_is_null(value))
        return true;
    g_autofree char *text = json_id_text(value);
    return (text && g_ascii_string_to_signed(text, 10, 1, INT64_MAX, number, NULL)) ||
           fail(error, EX_DATAERR, "\"%s\" must be a whole number, from 1", name);
}

static bool read_result(const json_t *line, LostResult *result, GError **error)
{
    *result = (LostResult){.message_id = json_member_text(line, "message_id")};
    Verdict *verdict = &result->verdict;
    if (!read_number(line, "id", &result->intent_id, error) ||
        !read_number(line, "attempt", &result->attempt, error) ||
        !read_number(line, "parts", &verdict->parts, error))
        return false;
    if (!outcome_parse(json_member_text(line, "outcome"), &verdict->outcome) ||
        verdict->outcome == OUTCOME_OPEN ||
        !stage_parse(json_member_text(line, "stage"), &verdict->stage) ||
        !blame_parse(json_member_text(line, "blame"), &verdict->blame))
        return fail(error, EX_DATAERR,
                    "\"outcome\", \"stage\" or \"blame\" is not as notify-send prints it");
    json_int_t retry_after = json_integer_value(json_object_get(line, "retry_after"));
    verdict->retry_after = CLAMP(retry_after, 0, 365 * DAY);
    text_copy(verdict->code, sizeof verdict->code, json_member_text(line, "code"));
    text_copy(verdict->remote_id, sizeof verdict->remote_id, json_member_text(line, "remote_id"));
    redact(verdict->reply, sizeof verdict->reply, json_member_text(line, "reply"), NULL);
    return true;
}

static bool take_result(Intake *intake, const json_t *line, GError **error)
{
    LostResult result;
    Match match;
    if (!read_result(line, &result, error) ||
        !ledger_add_result(intake->context->ledger, &result, &match, intake->dry_run, error))
        return false;
    Evidence shown = {.dead = result.verdict.blame == BLAME_DEAD_ADDRESS};
    evidence_describe(&shown, result.verdict.code, NULL);
    intake_print(intake, outcome_word(result.verdict.outcome), &shown, &match, NULL);
    return true;
}

static bool name_message(const json_t *line, const Key *key, Evidence *evidence, GError **error)
{
    const char *message_id = json_member_text(line, "message_id");
    text_copy(evidence->remote_id, sizeof evidence->remote_id, json_member_text(line, "remote_id"));
    if (message_id && !token_parse(message_id, &evidence->token))
        evidence->origin = KEY_DIGEST(key, "message id", message_id);
    if (!message_id && !read_number(line, "id", &evidence->intent_id, error))
        return false;
    return message_id || evidence->intent_id || *evidence->remote_id ||
           fail(error, EX_DATAERR, "name the message by \"message_id\", \"id\" or \"remote_id\"");
}

static bool take_evidence(Intake *intake, const json_t *line, GError **error)
{
    Evidence evidence = {.source = "json"};
    if (!evidence_parse(json_member_text(line, "kind"), &evidence.kind) ||
        evidence.kind == EVIDENCE_NONE)
        return fail(
            error, EX_DATAERR,
            "\"kind\" must be accepted, delayed, delivered, bounced, complained or confirmed");
    const json_t *dead = json_object_get(line, "dead");
    if (dead && !json_is_boolean(dead))
        return fail(error, EX_DATAERR, "\"dead\" must be true or false");
    if (!name_message(line, intake->context->key, &evidence, error) ||
        !read_number(line, "attempt", &evidence.attempt, error))
        return false;

    g_autofree char *status = json_id_text(json_object_get(line, "status"));
    const char *note = json_member_text(line, "note");
    evidence_describe(&evidence, status, note);
    evidence.dead =
        evidence.kind == EVIDENCE_BOUNCED &&
        (dead ? json_is_true(dead) : status && diagnosis_dead(status, note ? note : ""));
    return intake_add(intake, &evidence, NULL, error);
}

static bool take_line(Intake *intake, const json_t *line, GError **error)
{
    if (json_is_false(json_object_get(line, "recorded")))
        return take_result(intake, line, error);
    bool recorded_result = json_object_get(line, "outcome") && !json_object_get(line, "kind");
    return recorded_result || take_evidence(intake, line, error);
}

bool intake_read_json(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    while (!lines_ended(lines)) {
        lines_fill(lines);
        for (json_t *next = lines_take_object(lines); next; next = lines_take_object(lines)) {
            g_autoptr(json_t) line = next;
            g_autoptr(GError) cause = NULL;
            if (take_line(intake, line, &cause))
                continue;
            if (cause->code != EX_DATAERR)
                return fail(error, cause->code, "%s", cause->message);
            lines_reject(lines, "%s", cause->message);
        }
        if (!lines_waiting(lines) && !intake_flush(intake, error))
            return false;
    }
    return lines_finish(lines, error);
}
