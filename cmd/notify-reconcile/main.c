#include "reconcile.h"

int main(int argc, char **argv)
{
    static const Command *const commands[] = {
        &status_command,  &list_command,       &show_command,   &report_command,
        &retry_command,   &cancel_command,     &settle_command, &books_command,
        &missing_command, &unexpected_command, &audit_command,  NULL,
    };
    static const Program program = {
        .name = "notify-reconcile",
        .summary = "See what happened, put it right, and check the books.",
        .commands = commands,
        .default_command = &status_command,
    };
    return program_main(&program, argc, argv);
}
