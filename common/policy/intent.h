/*
 * The state machine of an intent. It does no I/O: the ledger locks and loads an Intent, calls one
 * of these, and saves what changed. notify-ledger(5) describes the states.
 */
#pragma once

#include "config/config.h"
#include "policy/verdict.h"

typedef enum {
    STATE_PENDING,
    STATE_CLAIMED,
    STATE_ACCEPTED,
    STATE_FAILED,
    STATE_REVIEW,
    STATE_SKIPPED,
    STATE_EXPIRED,
    STATE_CANCELLED,
    STATE_MERGED,
    STATE_COUNT,
} State;

typedef enum {
    REASON_NONE,
    /* Why it is pending. */
    REASON_NOT_BEFORE,
    REASON_DEFERRED,
    REASON_NEXT_STEP,
    REASON_ROUTE_PAUSED,
    REASON_RATE,
    REASON_PER_RECIPIENT,
    REASON_QUIET_HOURS,
    REASON_QUERY_FAILED,
    REASON_NO_ATTACHMENT,
    REASON_NO_MEMORY,
    REASON_BAD_SWITCH,
    REASON_RETRIED,
    REASON_DIGEST,
    /* Why it failed, is in review, or waits for a resend. */
    REASON_REJECTED,
    REASON_OUT_OF_ATTEMPTS,
    REASON_NOT_ACCEPTED,
    REASON_UNKNOWN,
    REASON_WORKER_ALIVE,
    REASON_ADOPTED,
    REASON_EXPIRED,
    REASON_CANCELLED,
    /* Why it was skipped. An unknown event or a faulty template only holds it. */
    REASON_DISABLED,
    REASON_EVENT_DISABLED,
    REASON_UNKNOWN_EVENT,
    REASON_NO_TEMPLATE,
    REASON_NO_ROUTE,
    REASON_NO_CONTACT,
    REASON_CONTACT_DISABLED,
    REASON_NO_ADDRESS,
    REASON_BAD_ADDRESS,
    REASON_UNSUBSCRIBED,
    REASON_SUPPRESSED,
    REASON_NOT_ALLOWED,
    REASON_BAD_DATA,
    REASON_NO_LONGER_DUE,
    REASON_COUNT,
} Reason;

/* In rising rank: the highest that any evidence reports stands, so their order cannot matter. */
typedef enum {
    DELIVERY_NONE,
    DELIVERY_DELIVERED,
    DELIVERY_BOUNCED,
    DELIVERY_CONFIRMED,
    DELIVERY_COMPLAINED,
    DELIVERY_COUNT,
} Delivery;

typedef struct {
    char *tenant, *event, *object, *version, *recipient;
} IntentKey;

/* What follows an attempt, fixed as it opens, so that whoever ends it needs no configuration. */
typedef struct {
    Millis retry_after;  /* if it is deferred; negative when out of attempts */
    Millis resend_after; /* if it is unknown; negative for review */
    bool next_step;      /* whether another route can follow this one */
} RetryPlan;

typedef struct {
    int64_t n, claim;
    Millis claimed_at, started_at, ended_at;
    char *worker;
    char *route;    /* the step's name, without the site */
    char *site;     /* NULL when the main route served */
    char *why_main; /* why the intent's site did not serve, or NULL */
    char *provider;
    char *template, *sign_name, *directory_version;
    char *address; /* masked */
    char *fingerprint;
    char *message_id;
    Money price; /* its route's, at the time; 0 if that had none */
    RetryPlan retry;
    Verdict verdict;
    bool lapsed; /* ended as unknown by recovery, not by its worker */
    enum { UNSAVED, SAVED_OPEN, SAVED_ENDED } saved; /* the ledger's own bookkeeping */
} Attempt;

typedef enum {
    /* How a claim ended without an attempt. */
    FACT_LAPSED,
    FACT_RETURNED,
    FACT_HELD,
    FACT_CLOSED,
    /* What became known later. */
    FACT_LATE_RESULT,
    FACT_EVIDENCE,
    FACT_EXCUSED, /* a refusal, or a skip that followed from one, was the route's fault */
    /* What an operator decided. */
    FACT_RETRY,
    FACT_CANCEL,
    FACT_SETTLE_ACCEPTED,
    FACT_SETTLE_NOT_ACCEPTED,
    FACT_ADOPT,
} FactKind;

/* One line of the history beside the attempts. */
typedef struct {
    FactKind kind;
    Millis at;
    int64_t attempt; /* the one it concerns; for a decision, the last so far; else 0 */
    int64_t claim;   /* the claim that it ended, and when that began */
    Millis claimed_at;
    Reason reason;         /* FACT_HELD, FACT_CLOSED */
    Outcome outcome;       /* FACT_LATE_RESULT */
    Blame blame;           /* FACT_LATE_RESULT; BLAME_DEAD_ADDRESS also in FACT_EVIDENCE */
    EvidenceKind evidence; /* FACT_EVIDENCE */
    char *source;          /* the operator, the worker, or where the evidence came from */
    int64_t parts;         /* as in a Verdict */
    char *code, *remote_id;
    char *note;
} Fact;

typedef struct {
    int64_t id;
    IntentKey key;
    char *site, *data;
    char *defect; /* what was wrong with its INSERT, or NULL */
    int64_t priority, template_version;
    bool zero_priority;  /* it was given as 0, so the event's does not apply */
    int64_t members;     /* how many were folded into it, if it is a digest */
    int64_t merged_into; /* the digest that it is in, or 0 */
    Millis created_at, not_before, expires_at;

    State state;
    Reason reason;
    Delivery delivery;
    bool troubled;   /* it failed, expired or was skipped for a defect, and nobody has seen to it */
    bool cancelling; /* cancelled while an attempt was open */
    bool pruned;     /* its data and history are gone, and nothing changes it any more */
    Millis changed_at, next_at;
    Millis deadline;   /* when it expires, once a sender has worked that out */
    Millis confirm_by; /* when it turns overdue, while that is being watched */
    Millis erase_at;   /* when its sensitive data goes, if it has ended unsent before that */
    bool due;          /* it is pending, and waits for nothing but a worker */
    char *hold;        /* the name of the hold that it waits in, or NULL */
    char *held_for;    /* the id of the route whose pause or rate that is about */

    int64_t claim;
    char *claimer; /* the notify-claim that made it, while it stands */
    Millis claimed_at, lease, lease_until;

    int64_t retried_after; /* attempts up to this one precede the last retry */
    Millis retried_at;

    int64_t attempt_count, copies_min, copies_max;
    GPtrArray *attempts; /* of Attempt, by n */
    GPtrArray *facts;    /* of Fact, oldest first */

    /* The ledger's own bookkeeping. */
    int64_t revision;
    bool changed;
    struct {
        State state;
        int64_t claim;
        Millis lease_until;
        guint facts;
        bool data;
    } saved;
} Intent;

Intent *intent_new(void);
void intent_free(Intent *intent);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Intent, intent_free)

Attempt *attempt_copy(const Attempt *attempt);
void attempt_free(Attempt *attempt);

/* "ROUTE" or "SITE/ROUTE". */
char *attempt_route_id(const Attempt *attempt);

/* Attempt n, counted from 1, or NULL. */
Attempt *intent_attempt(const Intent *intent, int64_t n);
Attempt *intent_open_attempt(const Intent *intent);

/* What is known of an attempt once late results, evidence and settlements are counted in. */
Outcome intent_outcome(const Intent *intent, const Attempt *attempt);

/* Whether a server took, or may have taken, this attempt, whatever an operator settled. */
bool intent_may_have_sent(const Intent *intent, const Attempt *attempt);

/* The late result of an attempt, or NULL. */
const Fact *intent_late_result(const Intent *intent, const Attempt *attempt);

/* The verdict's blame, or that of the late result that replaced it; the route's, if excused. */
Blame intent_blame(const Intent *intent, const Attempt *attempt);

/* The attempt whose address some evidence is about; NULL if that cannot be told. */
const Attempt *intent_attempt_concerned(const Intent *intent, const Fact *evidence);

/* Whether `claim` is the current one and has begun no attempt. */
bool intent_holds(const Intent *intent, int64_t claim);

/* Of a pending intent. intent_wake makes it due, whatever it waited for; any other loses its data.
 */
void intent_wake(Intent *intent);
void intent_claim(Intent *intent, Millis lease, Millis now);

/* Of one whose claim stands, with no attempt open. intent_hold also takes a pending one. */
void intent_hand_back(Intent *intent, Millis now);
void intent_delay(Intent *intent, Reason reason, Millis until, Millis now);
void intent_hold(Intent *intent, Reason reason, const char *hold, const char *route_id, Millis now);
/* Skips, expires or fails it, as the reason says; or moves it to review if a copy may exist. */
void intent_close(Intent *intent, Reason reason, bool defect, const char *note, Millis now);
/* Takes the attempt, and numbers it. */
void intent_begin(Intent *intent, Attempt *attempt, Millis now);

/* Ends attempt n, or keeps the verdict as a late result. False if that is on record already. */
bool intent_finish(Intent *intent, int64_t n, const Verdict *verdict, Millis now);
void intent_lapse(Intent *intent, bool worker_alive, Millis now);

/*
 * Puts the refusals that it has had from this route since that time down to the route. They spend
 * no attempt, and if they had stopped it, it is due again. intent_unskip does so for a skip.
 */
void intent_excuse(Intent *intent, const char *route_id, Millis since, Millis now);

/* Likewise where no pause will hold it, so it waits for a time that grows. */
void intent_excuse_and_defer(Intent *intent, const char *route_id, Millis since, Millis now);
void intent_unskip(Intent *intent, Millis now);

typedef enum { EVIDENCE_ADDED, EVIDENCE_REPEATED, EVIDENCE_UNFOUNDED } EvidenceResult;

/*
 * Copies in a FACT_EVIDENCE, whose `attempt` is 0 if it names only the message. It is unfounded,
 * and changes nothing, while no attempt could have made the copy that it speaks of.
 */
EvidenceResult intent_add_evidence(Intent *intent, const Fact *evidence, Millis now);

typedef struct {
    FactKind kind; /* FACT_RETRY to FACT_ADOPT */
    const char *who, *note;
    bool allow_duplicate;
    bool force;
    bool keep_expiry;  /* no retry once an explicit expires_at has passed */
    bool worker_alive; /* whether the worker of intent_silent_attempt provably lives */
} Decision;

/* The last attempt whose lease lapsed and whose worker has not reported since, or NULL. */
const Attempt *intent_silent_attempt(const Intent *intent);

/* Returns NULL if it took effect; else, with nothing changed, why not and what to do. */
const char *intent_decide(Intent *intent, const Decision *decision, Millis now);

/*
 * An application's cancel or erase: no further attempt begins. `digest` is the one that it is in,
 * if any, and counts as changed if it has to be made anew. What has ended stays as it is.
 */
void intent_withdraw(Intent *intent, Intent *digest, const char *who, Millis now);

/* intent_merge takes a pending one, and intent_leave_out a member that no copy can hold. */
void intent_merge(Intent *intent, int64_t digest, Millis now);
void intent_leave_out(Intent *member, Reason reason, bool defect, const char *note, Millis now);

/* Whether prune may remove its data and history. */
bool intent_settled(const Intent *intent);

/* Whether "sensitive" wants its data erased by now. */
bool intent_sheds_data(const Intent *intent, const Event *event);

/* Applies "sensitive", "essential" and "confirm_within" to a changed intent, before it is saved. */
void intent_apply_event(Intent *intent, const Event *event);
