/* What check looks at. Each part goes on past a defect, so that one run shows them all. */
#pragma once

#include "config/config.h"

typedef struct {
    Config *config;     /* resolved, as far as it could be */
    GPtrArray *defects; /* of char *, each once */
    GPtrArray *advice;  /* of char *; no reason to fail */
    int status;         /* the exit status that the defects call for */
} Checkup;

/* Takes the configuration as config_inspect gave it. Writes nothing and uses no route. */
Checkup checkup_run(Config *config);

void checkup_clear(Checkup *checkup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checkup, checkup_clear)
