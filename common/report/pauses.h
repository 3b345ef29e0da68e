/* A pause in an operator's words. */
#pragma once

#include "ledger/routes.h"

/* What a scope_key covers. A NULL route or event means every one. */
typedef struct {
    char *route, *event;
    bool sites; /* also every site's route of that name */
} PauseScope;

PauseScope pause_scope(const char *key);
void pause_scope_clear(PauseScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PauseScope, pause_scope_clear)

/* "route sms", "event order_paid on route mail", "everything". */
char *pause_subject(const PauseScope *scope);

/* The command that lifts it, and no site's pause besides. `pauses` is from ledger_read_pauses. */
char *pause_remedy(GHashTable *pauses, const char *key);
