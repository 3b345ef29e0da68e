/* Follows our messages through Postfix's log, which is read in order but perhaps in many runs. */
#include "base/lines.h"
#include "feedback/intake.h"
#include "feedback/postfix.h"
#include "ledger/evidence.h"

/* A message that Postfix refuses is never removed, so an endless log needs bounds. */
enum { STEP = 500, MAX_QUEUE_IDS = 100000, MAX_INSTANCES = 16, MAX_DEFERRED = 16 };

static void open_message(json_t *messages, const QueueLine *line)
{
    const Token *token = &line->evidence.token;
    if (json_object_size(messages) >= MAX_INSTANCES)
        json_object_clear(messages);
    json_object_set_new(messages, line->instance,
                        json_pack("{ss sI}", "token", token->id ? token_text(token).text : "", "at",
                                  (json_int_t)line->at));
}

static void note_deferral(json_t *message, const Evidence *evidence)
{
    if (!json_object_get(message, "deferred"))
        json_object_set_new(message, "deferred", json_array());
    json_t *deferred = json_object_get(message, "deferred");
    g_autofree char *text = evidence_to_json(evidence);
    if (json_array_size(deferred) < MAX_DEFERRED)
        json_array_append_new(deferred, json_string(text));
}

/* The line of expiry names no recipient. It is a bounce for those that were deferred last. */
static void expire(const json_t *deferred, GArray *found)
{
    for (size_t i = 0; i < json_array_size(deferred); i++) {
        const char *text = json_string_value(json_array_get(deferred, i));
        Evidence evidence;
        if (text && evidence_from_json(text, &evidence)) {
            evidence.kind = EVIDENCE_BOUNCED;
            g_array_append_val(found, evidence);
        }
    }
}

void postfix_follow(json_t *messages, const QueueLine *line, GArray *found)
{
    if (line->step == QUEUE_OPENED) {
        open_message(messages, line);
        return;
    }
    json_t *own = json_object_get(messages, line->instance), *message = own;
    /* A transport may log under a name of its own. */
    if (!own && line->step == QUEUE_DELIVERY)
        message = json_object_iter_value(json_object_iter(messages));
    Millis age = line->at - json_integer_value(json_object_get(message, "at"));
    if (!message || age < 0)
        return;
    if (line->step == QUEUE_REMOVED)
        json_object_del(messages, line->instance);
    Evidence evidence = line->evidence;
    const char *token = line->step == QUEUE_REMOVED ? NULL : json_member_text(message, "token");
    if (!token || !token_parse(token, &evidence.token))
        return;

    /* Much later, the id may have passed to a message whose opening line was not seen. */
    evidence.needs_recipient = line->step != QUEUE_EXPIRED && (!own || age > HOUR);
    if (line->step == QUEUE_ACTIVE)
        json_object_del(message, "deferred");
    if (evidence.kind == EVIDENCE_DELAYED)
        note_deferral(message, &evidence);
    if (line->step == QUEUE_EXPIRED && json_object_get(message, "deferred"))
        expire(json_object_get(message, "deferred"), found);
    else if (line->step != QUEUE_ACTIVE || !evidence.needs_recipient)
        g_array_append_val(found, evidence);
}

static bool any_ours(json_t *messages)
{
    const char *instance;
    json_t *message;
    json_object_foreach(messages, instance, message)
        if (json_string_length(json_object_get(message, "token")))
            return true;
    return false;
}

/*
 * Follows some lines, and empties the array. The ledger has the queue ids of our messages.
 * `unsaved` has those of other people's mail, and in a dry run also ours.
 */
static bool follow_lines(Intake *intake, GArray *lines, json_t *unsaved, GError **error)
{
    if (lines->len == 0)
        return true;
    const QueueLine *first = (const QueueLine *)lines->data, *end = first + lines->len;
    g_autoptr(json_t) queues = json_object();
    for (const QueueLine *line = first; line < end; line++)
        json_object_set_new(queues, line->queue, json_object());
    g_autoptr(json_t) saved = ledger_read_queue_ids(intake->context->ledger, queues, error);
    if (!saved)
        return false;
    const char *queue;
    json_t *messages;
    json_object_foreach(queues, queue, messages) {
        json_t *known = json_object_get(unsaved, queue);
        json_object_update_new(messages,
                               json_deep_copy(known ? known : json_object_get(saved, queue)));
    }

    g_autoptr(GArray) found = g_array_new(false, false, sizeof(Evidence));
    for (const QueueLine *line = first; line < end; line++)
        postfix_follow(json_object_get(queues, line->queue), line, found);
    g_array_set_size(lines, 0);
    for (guint i = 0; i < found->len; i++)
        if (!intake_add(intake, &g_array_index(found, Evidence, i), NULL, error))
            return false;

    if (json_object_size(unsaved) > MAX_QUEUE_IDS)
        json_object_clear(unsaved);
    g_autoptr(json_t) changes = json_object();
    json_object_foreach(queues, queue, messages) {
        json_t *before = json_object_get(saved, queue);
        bool saving = !intake->dry_run && any_ours(messages);
        if (saving ? !json_equal(messages, before) : before && !intake->dry_run)
            json_object_set(changes, queue, saving ? messages : json_null());
        if (!saving && (json_object_size(messages) || (before && intake->dry_run)))
            json_object_set(unsaved, queue, messages);
        else
            json_object_del(unsaved, queue);
    }
    /* The evidence commits first: after a crash, the same lines still find their queue ids. */
    return intake_flush(intake, error) &&
           (!json_object_size(changes) ||
            ledger_save_queue_ids(intake->context->ledger, changes, error));
}

bool intake_read_postfix_log(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) input = lines_open(path, error);
    if (!input)
        return false;
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(QueueLine));
    g_autoptr(json_t) unsaved = json_object();
    for (const char *text = lines_next(input); text; text = lines_next(input)) {
        if (lines_number(input) == 1 && g_str_has_prefix(text, "\x1f\x8b"))
            return fail(error, EX_DATAERR, "%s is compressed; pipe it through zcat", path);
        QueueLine line;
        if (postfix_parse(text, intake->context->key, clock_wall(), &line))
            g_array_append_val(lines, line);
        if ((lines->len >= STEP || !lines_waiting(input)) &&
            !follow_lines(intake, lines, unsaved, error))
            return false;
    }
    return follow_lines(intake, lines, unsaved, error) && lines_finish(input, error);
}
