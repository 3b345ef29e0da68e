#include "feedback.h"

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
