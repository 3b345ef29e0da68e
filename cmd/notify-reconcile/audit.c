#include "reconcile.h"

#include "policy/words.h"
#include "report/audit.h"
#include "report/prose.h"

#include <inttypes.h>

enum { PROBLEM_WIDTH = 12 };

static void print_discrepancy(const Discrepancy *discrepancy, G_GNUC_UNUSED Output *output)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Intent *intent = discrepancy->intent;
    if (intent) {
        g_string_printf(text, "intent %" PRId64 " (%s): %" PRId64 " in the log, %" PRId64,
                        intent->id, intent->key.object, discrepancy->copies,
                        discrepancy->bounds.least);
        if (discrepancy->bounds.most != discrepancy->bounds.least)
            g_string_append_printf(text, " to %" PRId64, discrepancy->bounds.most);
        g_string_append(text, " in the ledger");
    } else {
        g_string_printf(text, "line %" PRId64 ": %s", discrepancy->line, discrepancy->message_id);
    }
    prose_print(TONE_BAD, discrepancy->problem, PROBLEM_WIDTH, text->str);
}

static void output_discrepancy(const Discrepancy *discrepancy, Output *output)
{
    const Intent *intent = discrepancy->intent;
    json_t *record =
        json_pack("{ss sn sn sn sn sn sn sn so? so}", "problem", discrepancy->problem, "id",
                  "event", "object", "state", "copies", "copies_min", "copies_max", "line",
                  intent ? NULL : json_integer(discrepancy->line), "message_id",
                  json_text_or_null(discrepancy->message_id));
    if (intent)
        json_object_update_new(
            record, json_pack("{sI so so ss sI sI sI}", "id", (json_int_t)intent->id, "event",
                              json_text_or_null(intent->key.event), "object",
                              json_text_or_null(intent->key.object), "state",
                              state_word(intent->state), "copies", (json_int_t)discrepancy->copies,
                              "copies_min", (json_int_t)discrepancy->bounds.least, "copies_max",
                              (json_int_t)discrepancy->bounds.most));
    output_record(output, record);
}

static bool run_audit(const Invocation *invocation, GError **error)
{
    if (invocation->argument_count != 1)
        return fail(error, EX_USAGE, "name the receiver's log, or - for stdin");
    g_autoptr(Selection) selection = selection_open(invocation, NEED_KEY, error);
    if (!selection || !(selection->lines = lines_open(invocation->arguments[0], error)))
        return false;

    bool table = invocation->format == FORMAT_TABLE;
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    AuditTotals totals = {0};
    if (!audit_run(selection->context, &selection->filter, selection->lines,
                   table ? print_discrepancy : output_discrepancy, output, &totals, error) ||
        !output_flush(output, error))
        return false;
    if (table) {
        Phrase problems = prose_count(totals.discrepancies, "problem");
        g_autofree char *text = g_strdup_printf(
            "%s in the log, %s in the ledger: %s.", prose_count(totals.messages, "message").text,
            prose_count(totals.intents, "intent").text,
            totals.discrepancies ? problems.text : "they agree");
        prose_print(TONE_PLAIN, "", 0, text);
    }
    selection->matched = totals.matched;
    return selection_finish(selection, error) &&
           (!totals.discrepancies || fail_quietly(error, EX_DISCREPANCY));
}

const Command audit_command = {
    .name = "audit",
    .arguments = "FILE|-",
    .summary = "Hold the ledger against a receiver's own log.",
    .example = "notify-reconcile audit received.jsonl --route mail --since 2026-12-01",
    .options = {scope_options, detail_options},
    .run = run_audit,
};
