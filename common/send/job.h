/*
 * One claim in a sender's hands, and the parts of the sender that it passes through. Each part
 * keeps its own state to itself, and hands a job on by changing its state with job_enter.
 */
#pragma once

#include "provider/connection.h"
#include "send/prepare.h"
#include "send/results.h"

typedef enum {
    JOB_NEW,
    JOB_PREPARING, /* preparers.c: its intent is read and planned, or its message made */
    JOB_QUEUED,    /* routes.c: it waits for a connection */
    JOB_OPENING,   /* recorder.c: it has one, and its attempt is being committed */
    JOB_SENDING,   /* routes.c */
    JOB_RECORDING, /* recorder.c: its verdict, or the end of its claim, is being committed */
    JOB_DONE,
} JobState;

typedef struct Streams Streams;
typedef struct Stream Stream;
typedef struct Preparers Preparers;
typedef struct Routes Routes;
typedef struct Slot Slot;
typedef struct Recorder Recorder;

typedef struct {
    JobState state;
    GList link; /* in the queue of the part that has it */
    int64_t id, claim;
    GArray *followers; /* of int64_t: other claims of its intent, which wait until it is done */

    /* Set once its intent has been read. */
    Stream *stream;
    bool aside; /* it waits for a slow endpoint, and so is no part of its stream's stock */
    char *tenant;
    int64_t priority;
    Millis lease, renew_at; /* on clock_steady */

    /* Set by routes.c. */
    int64_t turn; /* its place among those of its priority */
    bool faulted; /* its verdict stops the route until it is on record */
    Slot *slot;   /* the connection that is its own, while it is opening or sending */

    Preparation work; /* another thread's while it is preparing, opening or recording */
} Job;

typedef struct {
    guint most_busy;  /* --jobs */
    int wake_fd;      /* an eventfd, by which threads wake the loop */
    GHashTable *jobs; /* id -> Job */
    Streams *streams;
    Preparers *preparers;
    Routes *routes;
    Recorder *recorder;
    Results *results;

    bool fed;        /* more claims may come */
    bool stopping;   /* start nothing more, and hand the rest back */
    GError *failure; /* the ledger's: start and record nothing more */
} Sender;

/* Starts a job for the claim, unless there is one. */
void job_admit(Sender *sender, Claim claim);

/* The only place where a job's state changes. The job is in no queue, and JOB_DONE frees it. */
void job_enter(Sender *sender, Job *job, JobState state);

/* Forgets its plan, and has it prepared again or handed back. */
void job_replan(Sender *sender, Job *job);
void job_hand_back(Sender *sender, Job *job);

void job_free(Job *job);

/* Whether the sender can wait out this failure of the ledger. If not, it is the sender's. */
bool sender_outlasts(Sender *sender, const GError *error);

/* streams.c: counts the jobs of each stream, and tells notify-claim when there are enough. */
Streams *streams_new(guint most_busy);
void streams_free(Streams *streams);
void streams_join(Streams *streams, Job *job);
void streams_leave(Job *job);
/* Makes room in its stream for others. False if too many are aside for it to stay as well. */
bool stream_set_aside(Job *job);
void stream_limit(Stream *stream, FeedLimit limit, int64_t burst);
/* Whether, with so many queued for a rate, one more of the stream belongs in that rate's hold. */
bool stream_overflows(const Stream *stream, guint queued);
void streams_tick(Streams *streams, bool fed);
/* Whether notify-claim knows all that it needs to know, and heeds it. */
bool streams_can_take_more(const Streams *streams);
bool streams_have_news(const Streams *streams);
void streams_take_news(Streams *streams, GArray *feeds);
void streams_news_recorded(Streams *streams);
bool streams_idle(const Streams *streams);

/* preparers.c: threads that read intents and prepare them, the events taking turns. */
Preparers *preparers_new(Context *context);
void preparers_free(Preparers *preparers);
void preparers_add(Preparers *preparers, Job *job);
void preparers_start(Sender *sender);
void preparers_collect(Sender *sender);
bool preparers_reading(const Preparers *preparers);
bool preparers_busy(const Preparers *preparers); /* a thread is */
bool preparers_idle(const Preparers *preparers); /* they have no job */
/* The configuration that the latest jobs were planned under. */
Config *preparers_config(const Preparers *preparers);

/* routes.c: each route's queue and connections. */
Routes *routes_new(const Key *key, guint most_busy);
void routes_free(Routes *routes);
void routes_add(Sender *sender, Job *job);
/* Gives queued jobs connections. Says when a limit will next allow more, on clock_steady. */
Millis routes_assign(Sender *sender);
/* Uses the time in which its attempt is being committed. */
void routes_announce(const Job *job);
void routes_send(Sender *sender, Job *job);
/* Does network I/O until something happens there or in `others`, and takes in the verdicts. */
void routes_wait(Sender *sender, struct pollfd *others, size_t count, int64_t micros);
/* Learns from the ledger's answer to a job's change, before the job moves on. */
void routes_answered(Sender *sender, Job *job);
void routes_tick(Sender *sender);
void routes_take_presences(Routes *routes, GPtrArray *presences);
void routes_presences_recorded(Routes *routes, const GPtrArray *presences);
bool routes_have_presences(const Routes *routes);
guint routes_sending(const Routes *routes);
bool routes_idle(const Routes *routes);

/* recorder.c: the thread that commits, one exchange at a time. */
Recorder *recorder_new(const Context *context);
void recorder_free(Recorder *recorder);
void recorder_add(Recorder *recorder, Job *job);
void recorder_renew_by(Recorder *recorder, Millis at);
/* Commits what has gathered, or says for how many microseconds it waits for more. */
int64_t recorder_start(Sender *sender);
void recorder_collect(Sender *sender);
bool recorder_busy(const Recorder *recorder);
bool recorder_has_verdicts(const Recorder *recorder);
