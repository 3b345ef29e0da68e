/* One line of a system log, in the forms that syslog daemons and journalctl write. */
#pragma once

#include "base/clock.h"

typedef struct {
    Millis at;            /* 0 if it has no time that can be read */
    char *host, *program; /* empty in a bare message; the program is without its process id */
    char *message;
} LogEntry;

/* A time without a zone is local, and one without a year lies near `now`. */
LogEntry log_entry_parse(const char *line, Millis now);
void log_entry_clear(LogEntry *entry);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogEntry, log_entry_clear)
