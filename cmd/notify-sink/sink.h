/* What all connections share. Each has a thread of its own, so that a fault may simply block. */
#pragma once

#include "fault.h"

typedef struct {
    ProviderKind provider;
    char *name, *secret;
} Account;

typedef struct {
    const char *name;
    int fd; /* -1: not kept */
} Journal;

typedef struct {
    GArray *accounts;    /* of Account */
    char **withheld;     /* SMTP extensions and login mechanisms, in upper case */
    int64_t size_limit;  /* of a mail or a request's body */
    Millis skew;         /* how far a signature's time may be from ours */
    const char *maildir; /* or NULL */
    Faults *faults;
    int stop_fd; /* readable once it is time to end */

    GMutex lock; /* guards what follows */
    Journal log, trace;
    GArray *open;        /* of struct pollfd: the connections */
    int64_t connections; /* so far */
} Sink;

/* Reads PROVIDER:NAME:SECRET. */
bool sink_add_account(Sink *sink, const char *text, GError **error);

/* A provider without accounts lets anyone in. `name` may be NULL, for any. */
const Account *sink_account(const Sink *sink, ProviderKind provider, const char *name);
bool sink_admits(const Sink *sink, ProviderKind provider, const char *name, const char *secret);

/* Whether a signature made at that time is still good. */
bool sink_timely(const Sink *sink, Millis signed_at);

/*
 * Takes the record, and appends it as one line. A sink that cannot keep its log is no witness, so
 * if writing fails it exits at once, before the reply.
 */
void sink_write(Sink *sink, const Journal *journal, json_t *record);

/* `digits` random hex digits, for g_free. */
char *random_hex(size_t digits);
