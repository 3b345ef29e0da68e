/* retry, cancel and settle. The rules are intent_decide's. */
#include "reconcile.h"

#include "base/progress.h"
#include "base/redact.h"
#include "policy/words.h"
#include "report/prose.h"

#include <inttypes.h>

enum { LONGEST_NOTE = 1000 };

static char *note_option;
static gboolean dry_run, force, allow_duplicate, accepted, not_accepted;

/* `done` is the word for a decision that took effect, here and below. */
static json_t *result_record(const DecisionResult *result, const char *done)
{
    const Intent *intent = result->intent;
    return json_pack("{sI so so so ss ss ss ss? sb}", "id", (json_int_t)intent->id, "event",
                     json_text_or_null(intent->key.event), "object",
                     json_text_or_null(intent->key.object), "recipient",
                     json_text_or_null(intent->key.recipient), "result", done, "was",
                     state_word(result->was), "state", state_word(intent->state), "reason",
                     reason_word(intent->reason), "dry_run", dry_run);
}

static void print_total(int64_t decided, int64_t refused, const char *done)
{
    printf("%s %s%s", prose_count(decided, "intent").text, dry_run ? "would be " : "", done);
    if (refused)
        printf(", %" PRId64 " refused", refused);
    printf("%s\n", dry_run ? "; nothing was changed." : ".");
}

static bool decide_all(Selection *selection, Decision decision, const char *done, GError **error)
{
    static const char *const columns[] = {"id",  "event", "object", "recipient",
                                          "was", "state", NULL};
    Format format = selection->context->invocation->format;
    g_autoptr(Output) output = output_new(format, columns);
    int64_t total = 0;
    int64_t refused = 0;
    for (GPtrArray *page; (page = selection_next(selection));) {
        g_autoptr(GArray) results = ledger_decide(selection->context->ledger, &selection->filter,
                                                  page, decision, dry_run, error);
        if (!results)
            return false;
        for (guint i = 0; i < results->len; i++) {
            const DecisionResult *result = &g_array_index(results, DecisionResult, i);
            refused += result->refusal != NULL;
            if (result->refusal)
                complain("intent %" PRId64 ": %s", result->intent->id, result->refusal);
            else
                output_record(output, result_record(result, done));
        }
        /* The lines of a table wait to be measured together. */
        if (format != FORMAT_TABLE && !output_flush(output, error))
            return false;
        progress_show("intents", total += results->len);
    }
    progress_clear();
    if (!output_flush(output, error))
        return false;
    if (format == FORMAT_TABLE)
        print_total(total - refused, refused, done);
    return selection_finish(selection, error) && (!refused || fail_quietly(error, EX_DATAERR));
}

static bool decide(const Invocation *invocation, FactKind kind, const char *done, GError **error)
{
    char note[2 * LONGEST_NOTE];
    if (note_option && strlen(note_option) > LONGEST_NOTE)
        return fail(error, EX_USAGE, "--note is longer than the limit of %d bytes", LONGEST_NOTE);
    redact(note, sizeof note, note_option ? note_option : "", NULL);
    if (!*note && !dry_run)
        return fail(error, EX_USAGE, "say why with --note TEXT; it is kept in the history");

    g_autofree char *who = operator_name();
    bool named = invocation->argument_count > 0;
    Decision decision = {.kind = kind,
                         .who = who,
                         .note = note,
                         .allow_duplicate = allow_duplicate,
                         .force = force,
                         .keep_expiry = !named && !force};
    g_autoptr(Selection) selection =
        selection_open_named(invocation, kind == FACT_CANCEL ? OPEN_ANYWAY : OPEN_SOUND, error);
    if (!selection)
        return false;
    /* A list of states has "cancelled" in it, or leaves those intents out by itself. */
    selection->filter.uncancelled = kind == FACT_RETRY && !named && !selection->filter.states;
    return decide_all(selection, decision, done, error);
}

static bool run_retry(const Invocation *invocation, GError **error)
{
    return decide(invocation, FACT_RETRY, "retried", error);
}

static bool run_cancel(const Invocation *invocation, GError **error)
{
    return decide(invocation, FACT_CANCEL, "cancelled", error);
}

static bool run_settle(const Invocation *invocation, GError **error)
{
    if (accepted == not_accepted)
        return fail(error, EX_USAGE, "say which: either --accepted or --not-accepted");
    return decide(invocation, accepted ? FACT_SETTLE_ACCEPTED : FACT_SETTLE_NOT_ACCEPTED, "settled",
                  error);
}

#define NOTE_OPTION TEXT_OPTION("note", &note_option, "TEXT", "Why, for the history (required)")
#define DRY_RUN_OPTION FLAG_OPTION("dry-run", &dry_run, "Say what would change, and change nothing")

static const GOptionEntry retry_options[] = {
    NOTE_OPTION,
    DRY_RUN_OPTION,
    FLAG_OPTION("allow-duplicate", &allow_duplicate, "Even though a copy may exist"),
    FLAG_OPTION("force", &force, "Even past its expires_at, or while its worker lives"),
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry settle_options[] = {
    FLAG_OPTION("accepted", &accepted, "A server did take it"),
    FLAG_OPTION("not-accepted", &not_accepted, "No server took it"),
    NOTE_OPTION,
    DRY_RUN_OPTION,
    FLAG_OPTION("force", &force, "Even though its worker is still alive"),
    G_OPTION_ENTRY_NULL,
};

const Command retry_command = {
    .name = "retry",
    .arguments = "[ID...|-]",
    .summary = "Queue intents again, with fresh attempts and expiry.",
    .example = "notify-reconcile retry --troubled --state expired --note 'relay is back'",
    .options = {retry_options, scope_options, detail_options},
    .run = run_retry,
};

const Command cancel_command = {
    .name = "cancel",
    .arguments = "[ID...|-]",
    .summary = "Withdraw intents, or give up on those that went wrong.",
    .example = "notify-reconcile cancel --object order:1001 --note 'order withdrawn'",
    .options = {OPTIONS(NOTE_OPTION, DRY_RUN_OPTION), scope_options, detail_options},
    .run = run_cancel,
};

const Command settle_command = {
    .name = "settle",
    .arguments = "[ID...|-]",
    .summary = "Record whether a server took a message that is in doubt.",
    .example = "notify-reconcile settle 17 --accepted --note \"in the relay's log\"",
    .options = {settle_options, scope_options, detail_options},
    .run = run_settle,
};
