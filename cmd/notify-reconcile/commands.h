#pragma once

#include "base/program.h"

extern const Command status_command, list_command, show_command;
extern const Command retry_command, cancel_command, settle_command;
extern const Command books_command, missing_command, unexpected_command, audit_command;
