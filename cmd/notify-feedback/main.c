#include "feedback.h"

static gboolean dry_run, quiet;

const GOptionEntry intake_options[] = {
    FLAG_OPTION("dry-run", &dry_run, "Print all that is read, and record nothing"),
    QUIET_OPTION(&quiet, "Do not print what was recorded"),
    G_OPTION_ENTRY_NULL,
};

Intake *intake_open(const Invocation *invocation, ContextNeeds needs, GError **error)
{
    Context *context = context_open(invocation, needs, error);
    return context ? intake_new(context, invocation->format, dry_run, quiet) : NULL;
}

bool intake_read_all(Intake *intake, const Invocation *invocation, InputReader *reader,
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

static const Command mail_command = {
    .name = "mail",
    .arguments = "[FILE|MBOX|MAILDIR...]",
    .summary = "Read bounces and complaints.",
    .example = "notify-feedback mail /var/mail/bounces",
    .options = {intake_options},
    .run = run_mail,
};

static bool run_postfix_log(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, intake_read_postfix_log, error);
}

static const Command postfix_log_command = {
    .name = "postfix-log",
    .arguments = "[FILE...]",
    .summary = "Follow our messages through Postfix's log.",
    .example = "tail -F /var/log/mail.log | notify-feedback postfix-log -q",
    .options = {intake_options},
    .run = run_postfix_log,
};

static bool run_json(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, intake_read_json, error);
}

static const Command json_command = {
    .name = "json",
    .arguments = "[FILE...]",
    .summary = "Read evidence, or notify-send's unrecorded results, as JSON Lines.",
    .example = "echo '{\"id\":1,\"kind\":\"confirmed\"}' | notify-feedback json",
    .options = {intake_options},
    .run = run_json,
};

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(commands, g_memdup2(&mail_command, sizeof(Command)));
    g_ptr_array_add(commands, g_memdup2(&postfix_log_command, sizeof(Command)));
    callback_commands_add(commands);
    g_ptr_array_add(commands, g_memdup2(&json_command, sizeof(Command)));
    g_ptr_array_add(commands, g_memdup2(&poll_command, sizeof(Command)));
    g_ptr_array_add(commands, NULL);
    const Program program = {
        .name = "notify-feedback",
        .summary = "Add later evidence to the ledger: bounces, receipts and the relay's log.",
        .commands = (const Command *const *)commands->pdata,
    };
    return program_main(&program, argc, argv);
}
