/* Gathers evidence, records it a batch at a time, and prints what came of it once that is safe. */
#pragma once

#include "app/context.h"
#include "ledger/evidence.h"

typedef struct {
    Context *context; /* NULL only in a dry run that has no configuration */
    bool dry_run, quiet;
    Output *output;
    GArray *batch;    /* of Evidence */
    GPtrArray *files; /* for each in the batch, where it was read, or NULL */
} Intake;

/* Takes the context. */
Intake *intake_new(Context *context, Format format, bool dry_run, bool quiet);
void intake_free(Intake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intake, intake_free)

bool intake_add(Intake *intake, const Evidence *evidence, const char *file, GError **error);

/* Records what has been gathered, and any earlier evidence that matches by now. */
bool intake_record(Intake *intake, GError **error);

/* And then writes the output. */
bool intake_flush(Intake *intake, GError **error);

/* Prints one line of output, unless it is not wanted. */
void intake_print(Intake *intake, const char *kind, const Evidence *evidence, const Match *match,
                  const char *file);

/* Each adds the evidence in one input; "-" is standard input. The caller flushes at the end. */
typedef bool InputReader(Intake *intake, const char *path, GError **error);
InputReader intake_read_mail, intake_read_json, intake_read_postfix_log;
