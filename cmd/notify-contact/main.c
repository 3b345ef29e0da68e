#include "commands.h"

int main(int argc, char **argv)
{
    static const Command *const commands[] = {&set_command,         &import_command,
                                              &show_command,        &disable_command,
                                              &enable_command,      &unsubscribe_command,
                                              &resubscribe_command, &unsuppress_command,
                                              &erase_command,       NULL};
    static const Program program = {
        .name = "notify-contact",
        .summary = "Keep the directory: who has which address, and who must not be written to.",
        .commands = commands,
    };
    return program_main(&program, argc, argv);
}
