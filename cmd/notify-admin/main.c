#include "commands.h"

static const Command *const commands[] = {
    &init_command,  &check_command,  &preview_command, &seal_command,
    &pause_command, &resume_command, &prune_command,   NULL,
};

int main(int argc, char **argv)
{
    static const Program program = {
        .name = "notify-admin",
        .summary = "Set up an outbox and look after it.",
        .commands = commands,
    };
    return program_main(&program, argc, argv);
}
