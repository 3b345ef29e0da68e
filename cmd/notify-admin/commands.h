#pragma once

#include "base/program.h"

extern const Command INIT_COMMAND, CHECK_COMMAND, PREVIEW_COMMAND, SEAL_COMMAND, PAUSE_COMMAND,
    RESUME_COMMAND, PRUNE_COMMAND;
