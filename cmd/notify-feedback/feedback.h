/* What the commands of notify-feedback share. */
#pragma once

#include "app/context.h"
#include "ledger/evidence.h"

extern const Command mail_command, postfix_log_command, json_command, poll_command;

/* Adds a Command, for g_free, for each provider that has a callback. */
void callback_commands_add(GPtrArray *commands);

/* --dry-run and --quiet. */
extern const GOptionEntry intake_options[];
bool intake_dry_run(void);

/* Gathers reports, files them a batch at a time, and prints what came of them once that is safe. */
typedef struct {
    Context *context; /* NULL only in a dry run that has no configuration */
    Output *output;
    GArray *reports;
    GPtrArray *files; /* for each report, where it was read, or NULL */
} Intake;

Intake *intake_open(const Invocation *invocation, ContextNeeds needs, GError **error);

/* As intake_open, but a dry run does without a ledger if none is configured. */
Intake *intake_open_or_try(const Invocation *invocation, GError **error);

void intake_free(Intake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intake, intake_free)

bool intake_add(Intake *intake, const Report *report, const char *file, GError **error);

/* Files what has been gathered, and the strays that match by now. */
bool intake_flush(Intake *intake, GError **error);

/* Prints one line, unless it is not wanted. */
void intake_print(Intake *intake, const char *kind, const Report *report, const Filing *filing,
                  const char *file);

/* Calls `reader` for each argument, or for "-" if there is none. A bad one does not stop the rest.
 */
typedef bool InputReader(Intake *intake, const char *path, GError **error);
bool intake_read_all(Intake *intake, const Invocation *invocation, InputReader *reader,
                     GError **error);
