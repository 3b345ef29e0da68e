#include "base/file.h"
#include "base/limits.h"
#include "base/lines.h"
#include "base/progress.h"
#include "feedback/intake.h"
#include "feedback/poll.h"
#include "feedback/push.h"

#include <unistd.h>

static gboolean dry_run, quiet;

static const GOptionEntry intake_options[] = {
    FLAG_OPTION("dry-run", &dry_run, "Print all that is read, and record nothing"),
    QUIET_OPTION(&quiet, "Do not print what was recorded"),
    G_OPTION_ENTRY_NULL,
};

static Intake *intake_open(const Invocation *invocation, ContextNeeds needs, GError **error)
{
    Context *context = context_open(invocation, needs, error);
    return context ? intake_new(context, invocation->format, dry_run, quiet) : NULL;
}

/* Reads each argument, or "-" if there is none, and flushes. A bad one does not stop the rest. */
static bool intake_read_all(Intake *intake, const Invocation *invocation, InputReader *reader,
                            GError **error)
{
    int status = EX_OK;
    for (int i = 0; i < MAX(invocation->argument_count, 1); i++) {
        g_autoptr(GError) cause = NULL;
        if (reader(intake, invocation->argument_count ? invocation->arguments[i] : "-", &cause))
            continue;
        if (*cause->message)
            complain("%s", cause->message);
        status = cause->code;
        if (status == EX_TEMPFAIL)
            return fail_quietly(error, status);
    }
    return intake_flush(intake, error) && (status == EX_OK || fail_quietly(error, status));
}

/* A dry run says what each mail is, even where no ledger is configured. */
static bool run_mail(const Invocation *invocation, GError **error)
{
    bool needs_ledger = !dry_run || invocation->config || invocation->db;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, needs_ledger ? error : &cause);
    if (cause) {
        complain("going on without a ledger, so nothing will match: %s", cause->message);
        intake = intake_new(NULL, invocation->format, dry_run, quiet);
    }
    return intake && intake_read_all(intake, invocation, intake_read_mail, error);
}

static bool run_postfix_log(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, intake_read_postfix_log, error);
}

static bool run_json(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, intake_read_json, error);
}

/* The commands that take what a provider pushes to the user's web server. */

static const Callback *callback; /* of the command that runs */
static char *query;

static const GOptionEntry form_options[] = {
    TEXT_OPTION("query", &query, "QUERY", "The callback's URL or its query (or $QUERY_STRING)"),
    G_OPTION_ENTRY_NULL,
};

static bool read_json(Intake *intake, const char *path, GError **error)
{
    bool standard = g_str_equal(path, "-");
    Push push = {intake, callback, .name = standard ? "stdin" : path};
    g_autoptr(GString) text = standard ? fd_read(STDIN_FILENO, push.name, LIMIT_PUSH, error)
                                       : file_read(path, LIMIT_PUSH, error);
    if (!text)
        return false;
    return push_take_json(&push, text->str, text->len, error) &&
           (!push.rejected || fail_quietly(error, EX_DATAERR));
}

static bool read_forms(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    for (const char *form = lines_next(lines); form; form = lines_next(lines)) {
        g_autoptr(GError) defect = NULL;
        Report report = {0};
        if (!callback->read_form(form, query ? query : g_getenv("QUERY_STRING"), &report, &defect))
            lines_reject(lines, "%s", defect->message);
        else if (!push_take(&(Push){intake, callback, .name = path}, &report, error))
            return false;
        if (!lines_waiting(lines) && !intake_flush(intake, error))
            return false;
    }
    return lines_finish(lines, error);
}

static bool run_callback(const Invocation *invocation, GError **error)
{
    g_autoptr(GPtrArray) callbacks = callbacks_all();
    for (guint i = 0; !callback || !g_str_equal(callback->name, invocation->command); i++)
        callback = callbacks->pdata[i];
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake &&
           intake_read_all(intake, invocation, callback->read_json ? read_json : read_forms, error);
}

enum { POLL_BATCH = 20 };

static gboolean all;

/* The evidence is recorded before the schedule, so a crash between them only asks again. */
static bool poll_some(Intake *intake, Poller *poller, const Poll *polls, size_t count,
                      GError **error)
{
    Poll changed[POLL_BATCH];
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

static bool run_poll(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_SETTINGS, error);
    if (!intake || !intake_flush(intake, error))
        return false;
    Ledger *ledger = intake->context->ledger;
    g_autoptr(GArray) polls = ledger_polls_due(ledger, all ? NEVER : ledger_now(ledger), error);
    if (!polls)
        return false;
    g_autoptr(Poller) poller = poller_new(intake->context);
    for (guint done = 0; done < polls->len; done += POLL_BATCH) {
        progress_show("messages asked about", done);
        if (!poll_some(intake, poller, &g_array_index(polls, Poll, done),
                       MIN(POLL_BATCH, polls->len - done), error))
            return false;
    }
    return poller_finish(poller, error);
}

static const Command fixed_commands[] = {
    {
        .name = "mail",
        .arguments = "[FILE|MBOX|MAILDIR...]",
        .summary = "Read bounces and complaints.",
        .example = "notify-feedback mail /var/mail/bounces",
        .options = {intake_options},
        .run = run_mail,
    },
    {
        .name = "postfix-log",
        .arguments = "[FILE...]",
        .summary = "Follow our messages through Postfix's log.",
        .example = "tail -F /var/log/mail.log | notify-feedback postfix-log -q",
        .options = {intake_options},
        .run = run_postfix_log,
    },
    {
        .name = "json",
        .arguments = "[FILE...]",
        .summary = "Read evidence, or notify-send's unrecorded results, as JSON Lines.",
        .example = "echo '{\"id\":1,\"kind\":\"confirmed\"}' | notify-feedback json",
        .options = {intake_options},
        .run = run_json,
    },
    {
        .name = "poll",
        .summary = "Ask the SMS providers about messages that have no receipt.",
        .example = "notify-feedback poll -q",
        .options = {OPTIONS(FLAG_OPTION("all", &all,
                                        "Ask about every message without a receipt, due or not")),
                    intake_options},
        .run = run_poll,
    },
};

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_commands); i++)
        g_ptr_array_add(commands, g_memdup2(&fixed_commands[i], sizeof(Command)));
    g_autoptr(GPtrArray) callbacks = callbacks_all();
    for (guint i = 0; i < callbacks->len; i++) {
        const Callback *its = callbacks->pdata[i];
        Command command = {its->name,
                           "[FILE...]",
                           its->summary,
                           its->example,
                           {its->read_form ? form_options : NULL, intake_options},
                           .run = run_callback};
        g_ptr_array_add(commands, g_memdup2(&command, sizeof command));
    }
    g_ptr_array_add(commands, NULL);
    const Program program = {
        .name = "notify-feedback",
        .summary = "Add later evidence to the ledger: bounces, receipts and the relay's log.",
        .commands = (const Command *const *)commands->pdata,
    };
    return program_main(&program, argc, argv);
}
