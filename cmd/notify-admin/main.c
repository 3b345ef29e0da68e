#include "commands.h"

static const Command *const commands[] = {
    &INIT_COMMAND,  &CHECK_COMMAND,  &PREVIEW_COMMAND, &SEAL_COMMAND,
    &PAUSE_COMMAND, &RESUME_COMMAND, &PRUNE_COMMAND,   NULL,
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
