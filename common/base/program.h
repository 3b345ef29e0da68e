/* What all the programs share: options, subcommands, help, signals and the exit status. */
#pragma once

#include "base/output.h"

typedef struct {
    const char *command; /* the subcommand's name, or NULL */
    const char *config;  /* --config, else $NOTIFY_CONFIG, else NULL */
    const char *db;      /* --db, else $NOTIFY_DB, else NULL */
    Format format;       /* --format, else a table on a terminal and JSON elsewhere */
    bool format_given;
    char **arguments; /* what is left, NULL-terminated */
    int argument_count;
} Invocation;

/* Common options that would have no effect on a command, which therefore refuses them. */
typedef enum {
    UNUSED_LEDGER = 1, /* --config and --db */
    UNUSED_FORMAT = 2,
    UNUSED_TABLES = 4, /* every --format but json */
} Unused;

typedef struct {
    const char *name;      /* NULL in a program without subcommands */
    const char *arguments; /* as in the usage line; NULL if it takes none */
    const char *summary;
    const char *example;
    const GOptionEntry *options[3]; /* tables that end with G_OPTION_ENTRY_NULL */
    Format own_format;              /* one beyond json, table and csv, if it has any */
    Unused unused;
    bool (*run)(const Invocation *invocation, GError **error);
} Command;

typedef struct {
    const char *name;
    const char *summary;            /* of a program with subcommands */
    const Command *const *commands; /* NULL-terminated */
    const Command *default_command; /* when none is named; may be NULL */
} Program;

/* A short table of options, written in the one Command that uses it. */
#define OPTIONS(...) ((const GOptionEntry[]){__VA_ARGS__, G_OPTION_ENTRY_NULL})

#define OPTION(name, letter, kind, target, help, value)                                            \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_##kind, target, help, value                                  \
    }
/* Text is taken as bytes and checked as UTF-8, so that cron's C locale changes nothing. */
#define TEXT_OPTION(name, target, value, help) OPTION(name, 0, FILENAME, target, help, value)
#define LIST_OPTION(name, target, value, help) OPTION(name, 0, FILENAME_ARRAY, target, help, value)
#define QUIET_OPTION(target, help) OPTION("quiet", 'q', NONE, target, help, NULL)
#define FLAG_OPTION(name, target, help) OPTION(name, 0, NONE, target, help, NULL)

/* Parses, runs, reports the error and flushes stdout. Ignores SIGPIPE. Returns the exit status. */
int program_main(const Program *program, int argc, char **argv);

/* Each leaves *value alone if `text` is NULL, and fails with EX_USAGE. `name` has no dashes. */
bool option_integer(const char *name, const char *text, int64_t least, int64_t most, int64_t *value,
                    GError **error);
bool option_duration(const char *name, const char *text, Millis *value, GError **error);
/* RFC 3339, a date (in local_zone), or a duration, which means that long ago. */
bool option_time(const char *name, const char *text, Millis *value, GError **error);

/* From now on SIGTERM and SIGINT only ask to stop. The descriptor turns readable when one came. */
int stop_signals_catch(GError **error);
bool stop_requested(void); /* on any thread */

/* "user@host", for the record of a decision. */
char *operator_name(void);
