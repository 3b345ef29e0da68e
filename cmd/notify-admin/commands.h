#pragma once

#include "base/program.h"

extern const Command init_command, check_command, preview_command, seal_command, pause_command,
    resume_command, prune_command;
