/*
 * The one thread that has the ledger. It does the connections' errands in turn, and between them
 * follows the configuration and matches evidence that came early.
 */
#pragma once

#include "feedback/intake.h"
#include "listen/request.h"

typedef struct Clerk Clerk;

/* Borrows the intake, whose context needs NEED_SETTINGS. */
Clerk *clerk_start(Intake *intake);

/* Once no clerk_run is left. */
void clerk_stop(Clerk *clerk);

/* A reference to the configuration in force. From any thread. */
Config *clerk_config(Clerk *clerk);

/*
 * Sets request->answer, unless the ledger fails. The clerk flushes the intake before that is given.
 * A long one sets *beat to clock_steady as it goes.
 */
typedef bool Errand(Intake *intake, Request *request, const void *detail, _Atomic Millis *beat,
                    GError **error);

/*
 * Waits for the errand, which gets a copy of `detail`. False if the ledger failed, or has stood
 * still for ten seconds: the errand may then be done after all, so each must be safe to repeat.
 */
bool clerk_run(Clerk *clerk, Errand *errand, Request *request, const void *detail, size_t size);
