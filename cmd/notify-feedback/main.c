#include "feedback.h"

int main(int argc, char **argv)
{
    static const Command *const commands[] = {
        &mail_command,
        &postfix_log_command,
        &aliyun_command,
        &twilio_command,
        &json_command,
        &poll_command,
        NULL,
    };
    static const Program program = {
        .name = "notify-feedback",
        .summary = "Add later evidence to the ledger: bounces, receipts and the relay's log.",
        .commands = commands,
    };
    return program_main(&program, argc, argv);
}
