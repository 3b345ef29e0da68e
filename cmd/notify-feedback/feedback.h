/* What the commands of notify-feedback share. */
#pragma once

#include "feedback/intake.h"

extern const Command poll_command;

/* Adds a Command, for g_free, for each provider that has a callback. */
void callback_commands_add(GPtrArray *commands);

/* --dry-run and --quiet, which intake_open applies. */
extern const GOptionEntry intake_options[];
Intake *intake_open(const Invocation *invocation, ContextNeeds needs, GError **error);

/* Reads each argument, or "-" if there is none, and flushes. A bad one does not stop the rest. */
bool intake_read_all(Intake *intake, const Invocation *invocation, InputReader *reader,
                     GError **error);
