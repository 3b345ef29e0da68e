/* The ways to misbehave, and the list of those in force. Any thread may use the list. */
#pragma once

#include "base/json.h"
#include "base/text.h"

typedef enum { PROVIDER_SMTP, PROVIDER_ALIYUN, PROVIDER_TWILIO, PROVIDER_WEBHOOK } ProviderKind;
#define PROVIDER_WORDS ((const char *const[]){"smtp", "aliyun", "twilio", "webhook"})
#define provider_name(kind) PROVIDER_WORDS[kind]
#define provider_parse(name, kind) ((int)(*(kind) = word_index(PROVIDER_WORDS, 4, name)) >= 0)

typedef enum {
    ACTION_DELAY,
    ACTION_HOLD,
    ACTION_REFUSE,
    ACTION_DEFER,
    ACTION_REDIRECT,
    ACTION_CLOSE,
    ACTION_RESET,
    ACTION_LOSE,
    ACTION_HANG,
    ACTION_DRIP,
    ACTION_UNDELIVERED,
    ACTION_PENDING,
    ACTION_UNLISTED,
} Action;

/* In the order of a conversation. A message is taken between AT_FINAL and AT_REPLY. */
typedef enum {
    AT_CONNECT,
    AT_HELLO,
    AT_AUTH,
    AT_MAIL,
    AT_RCPT,
    AT_DATA,
    AT_BODY,
    AT_FINAL,
    AT_REPLY,
    AT_IDLE,
    AT_QUIT,
    AT_DELIVERY,
    AT_QUERY,
} Moment;

const char *action_name(Action action);
const char *moment_name(Moment moment);

typedef struct {
    Action action;
    Moment at;

    /* Whom it strikes. NULL means anyone. */
    char *via, *account, *to;
    double chance;
    int64_t after, times; /* counted down under the list's lock */
    bool cleared;         /* likewise */

    /* How. NULL and 0 mean the provider's usual. */
    char *reply, *code, *body, *retry_after;
    int64_t status;
    Millis pause;
} Fault;

/* Reads ACTION KEY=VALUE... from a NULL-terminated list. Fails with EX_USAGE. */
Fault *fault_parse(char *const *words, GError **error);
void fault_free(Fault *fault);

/* Who is being served, as far as is known yet. */
typedef struct {
    ProviderKind provider;
    const char *account, *recipient;
} Target;

typedef struct Faults Faults;

Faults *faults_new(uint32_t seed);
void faults_free(Faults *faults);

/* Takes the fault, which lives as long as the list. */
void faults_add(Faults *faults, Fault *fault);

/* The first fault from *position on that strikes now, or NULL. Moves *position past it. */
const Fault *faults_next(Faults *faults, const Target *target, Moment moment, unsigned *position);

/* Clears the holds alone, or everything. Either lets go whatever is held. */
void faults_release(Faults *faults);
void faults_clear(Faults *faults);

bool faults_cleared(Faults *faults, const Fault *fault);
void faults_await_release(Faults *faults, const Fault *hold);
