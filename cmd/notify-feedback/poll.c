#include "feedback.h"

#include "base/progress.h"
#include "feedback/poll.h"

enum { STEP = 20 };

static gboolean all;

static const GOptionEntry poll_options[] = {
    FLAG_OPTION("all", &all, "Ask about every message without a receipt, due or not"),
    G_OPTION_ENTRY_NULL,
};

/* The evidence is recorded before the schedule, so a crash between them only asks again. */
static bool poll_some(Intake *intake, Poller *poller, const Poll *polls, size_t count,
                      GError **error)
{
    Poll changed[STEP];
    size_t changes = 0;
    for (size_t i = 0; i < count; i++) {
        Poll poll = polls[i];
        Evidence evidence;
        if (!poller_ask(poller, &poll, &evidence, error) ||
            (evidence.kind != EVIDENCE_NONE && !intake_add(intake, &evidence, NULL, error)))
            return false;
        if (poll.poll_at != polls[i].poll_at)
            changed[changes++] = poll;
    }
    return intake_flush(intake, error) &&
           (intake->dry_run || changes == 0 ||
            ledger_save_polls(intake->context->ledger, changed, changes, error));
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_SETTINGS, error);
    if (!intake || !intake_flush(intake, error))
        return false;
    Ledger *ledger = intake->context->ledger;
    g_autoptr(GArray) polls = ledger_polls_due(ledger, all ? NEVER : ledger_now(ledger), error);
    if (!polls)
        return false;
    g_autoptr(Poller) poller = poller_new(intake->context);
    for (guint done = 0; done < polls->len; done += STEP) {
        progress_show("messages asked about", done);
        if (!poll_some(intake, poller, &g_array_index(polls, Poll, done),
                       MIN(STEP, polls->len - done), error))
            return false;
    }
    return poller_finish(poller, error);
}

const Command poll_command = {
    .name = "poll",
    .summary = "Ask the SMS providers about messages that have no receipt.",
    .example = "notify-feedback poll -q",
    .options = {poll_options, intake_options},
    .run = run,
};
