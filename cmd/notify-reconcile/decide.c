/* retry, cancel and settle. The rules are intent_decide's. */
#include "commands.h"
#include "filters.h"
#include "prose.h"
#include "selection.h"

#include "base/progress.h"
#include "base/redact.h"
#include "base/worker.h"
#include "policy/words.h"

#include <inttypes.h>

enum { LONGEST_NOTE = 1000 };

static char *note_option;
static gboolean dry_run, force, allow_duplicate, accepted, not_accepted;

/* What became of one intent. */
typedef struct {
    State was;
    const char *refusal;
} Effect;

typedef struct {
    Decision decision;
    const char *result; /* the word for one that took effect */
    Selection *selection;
    Output *output;
    int64_t decided, refused;
} Deciding;

static Effect rule(Intent *intent, Decision decision, Millis now)
{
    const Attempt *silent = intent_silent_attempt(intent);
    decision.worker_alive = silent && worker_alive(silent->worker);
    State was = intent->state;
    return (Effect){was, intent_decide(intent, &decision, now)};
}

static void report(Deciding *deciding, const Intent *intent, const Effect *effect)
{
    if (effect->refusal) {
        complain("intent %" PRId64 ": %s", intent->id, effect->refusal);
        deciding->refused++;
        return;
    }
    deciding->decided++;
    output_record(deciding->output,
                  json_pack("{sI so so so ss ss ss so sb}", "id", (json_int_t)intent->id, "event",
                            json_text_or_null(intent->key.event), "object",
                            json_text_or_null(intent->key.object), "recipient",
                            json_text_or_null(intent->key.recipient), "result", deciding->result,
                            "was", state_word(effect->was), "state", state_word(intent->state),
                            "reason", json_text_or_null(reason_word(intent->reason)), "dry_run",
                            dry_run));
}

/* A commit in doubt is not repeated: a second retry could send a second copy. */
static bool decide_batch(Deciding *deciding, GError **error)
{
    Ledger *ledger = selection_ledger(deciding->selection);
    if (!dry_run)
        db_begin(ledger->db);
    g_autoptr(GPtrArray) intents =
        dry_run ? selection_read(deciding->selection) : selection_lock(deciding->selection);
    Effect effects[SELECTION_BATCH] = {0};
    Millis now = db_now(ledger->db);
    bool changed = false;
    for (guint i = 0; i < intents->len; i++) {
        effects[i] = rule(intents->pdata[i], deciding->decision, now);
        if (!dry_run && !effects[i].refusal) {
            ledger_save(ledger, intents->pdata[i]);
            changed = true;
        }
    }
    if (changed && deciding->decision.kind == FACT_RETRY)
        db_announce(ledger->db);
    if (!(dry_run ? db_check(ledger->db, error) : db_commit(ledger->db, error)))
        return false;
    for (guint i = 0; i < intents->len; i++)
        report(deciding, intents->pdata[i], &effects[i]);
    return true;
}

static void print_total(const Deciding *deciding)
{
    g_autofree char *count = prose_count(deciding->decided, "intent");
    printf("%s %s%s", count, dry_run ? "would be " : "", deciding->result);
    if (deciding->refused)
        printf(", %" PRId64 " refused", deciding->refused);
    printf("%s\n", dry_run ? "; nothing was changed." : ".");
}

static bool decide_all(Deciding *deciding, Format format, GError **error)
{
    while (selection_next(deciding->selection)) {
        /* The lines of a table wait to be measured together. */
        if (!decide_batch(deciding, error) ||
            (format != FORMAT_TABLE && !output_flush(deciding->output, error)))
            return false;
        progress_show("intents", deciding->decided + deciding->refused);
    }
    progress_clear();
    if (!output_flush(deciding->output, error))
        return false;
    if (format == FORMAT_TABLE)
        print_total(deciding);
    return selection_finish(deciding->selection, error) &&
           (!deciding->refused || fail_quietly(error, EX_DATAERR));
}

static bool decide(const Invocation *invocation, FactKind kind, const char *result, GError **error)
{
    static const char *const columns[] = {"id",  "event", "object", "recipient",
                                          "was", "state", NULL};
    char note[2 * LONGEST_NOTE];
    if (note_option && strlen(note_option) > LONGEST_NOTE)
        return fail(error, EX_USAGE, "--note is longer than the limit of %d bytes", LONGEST_NOTE);
    redact(note, sizeof note, note_option ? note_option : "", NULL);
    if (!*note && !dry_run)
        return fail(error, EX_USAGE, "say why with --note TEXT; it is kept in the history");

    g_autoptr(Selection) selection = selection_open(invocation, error);
    if (!selection)
        return false;
    g_autofree char *who = operator_name();
    g_autoptr(Output) output = output_new(invocation->format, columns);
    Deciding deciding = {
        .decision = {.kind = kind,
                     .who = who,
                     .note = note,
                     .allow_duplicate = allow_duplicate,
                     .force = force},
        .result = result,
        .selection = selection,
        .output = output,
    };
    return decide_all(&deciding, invocation->format, error);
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
#define FORCE_OPTION FLAG_OPTION("force", &force, "Even though its worker is still alive")

static const GOptionEntry retry_options[] = {
    NOTE_OPTION,
    DRY_RUN_OPTION,
    FLAG_OPTION("allow-duplicate", &allow_duplicate, "Even though a copy may exist"),
    FORCE_OPTION,
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry cancel_options[] = {NOTE_OPTION, DRY_RUN_OPTION, G_OPTION_ENTRY_NULL};

static const GOptionEntry settle_options[] = {
    FLAG_OPTION("accepted", &accepted, "A server did take it"),
    FLAG_OPTION("not-accepted", &not_accepted, "No server took it"),
    NOTE_OPTION,
    DRY_RUN_OPTION,
    FORCE_OPTION,
    G_OPTION_ENTRY_NULL,
};

const Command retry_command = {
    .name = "retry",
    .arguments = "[ID...|-]",
    .summary = "Queue intents again, with fresh attempts and expiry.",
    .example = "notify-reconcile retry --state expired --since 3d --note 'relay is back'",
    .options = {retry_options, scope_options, detail_options},
    .run = run_retry,
};

const Command cancel_command = {
    .name = "cancel",
    .arguments = "[ID...|-]",
    .summary = "Withdraw intents, or give up on those that went wrong.",
    .example = "notify-reconcile cancel --object order:1001 --note 'order withdrawn'",
    .options = {cancel_options, scope_options, detail_options},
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
