/*
 * What the parts of the sink share. Each connection has a thread of its own, so that a fault may
 * simply block. It shares no code with the providers, so that it checks them independently.
 */
#pragma once

#include "base/program.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LOCK_UNTIL_RETURN(mutex)                                                                   \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(mutex)

typedef struct Request Request;

/* Why a request is not served. Each service has its own way to put it. */
typedef struct {
    unsigned status;
    const char *code, *message;
} Refusal;

/* A service that the sink plays. All but the first two members are for those on HTTP. */
typedef struct {
    const char *name, *channel;
    const char *header, *path;       /* its requests have this header, or a path that starts so */
    bool (*serve)(Request *request); /* ends in request_answer or request_refuse */
    json_t *(*error_body)(const Refusal *refusal);
    Refusal refused, deferred, broken; /* what faults say unless told otherwise */
    const char *retry_header;          /* if not Retry-After */
    bool bare_numbers;                 /* it is given them without the + or the +86 */
    bool (*check_secret)(const char *secret, GError **error); /* of an account; may be NULL */
} Service;

extern const Service smtp_service, aliyun_service, tencent_service, twilio_service, webhook_service;
extern const Service dingtalk_service, wecom_service, feishu_service, slack_service;
extern const Service *const services[]; /* NULL-terminated */

/* Fails with EX_USAGE. */
const Service *service_find(const char *name, GError **error);

/* Who is being served, as far as is known yet. */
typedef struct {
    const Service *service;
    const char *account, *recipient;
} Target;

/* The settings (sink.c). They do not change once connections are taken. */

typedef struct Account {
    const Service *service;
    const char *name, *secret;
    const struct Account *next;
} Account;

typedef struct {
    const char *name;
    int fd; /* -1: not kept */
} Journal;

typedef struct {
    const Account *accounts; /* the last given comes first, and so prevails */
    char **withheld;         /* SMTP extensions and login mechanisms, in upper case */
    int64_t size_limit;      /* of a mail or a request's body */
    Millis skew;             /* how far a signature's time may be from ours */
    const char *maildir;     /* or NULL */
    Journal log, trace;
    int stop_fd; /* readable once it is time to end */
} Sink;

extern Sink sink;

/* Reads PROVIDER:NAME:SECRET. */
bool account_add(const char *text, GError **error);

/* `name` may be NULL, for any. A service without accounts admits anyone. */
const Account *account_find(const Service *service, const char *name);
bool account_admits(const Service *service, const char *name, const char *secret);

bool signature_timely(Millis signed_at);
char *hmac_base64(GChecksumType type, const void *key, size_t key_size, const char *text);

/*
 * Takes the record, and appends it as one line. If writing fails the sink exits before it
 * replies, so that no accepted message is missing from the log.
 */
void journal_write(const Journal *journal, json_t *record);

/* A copy that lasts until the sink ends; NULL for NULL. */
const char *keep(const char *text);

/* The word's place among the NULL-terminated choices, or -1 and an EX_USAGE that lists them. */
int choose(const char *what, const char *const *choices, const char *word, GError **error);

/* Faults (fault.c). One that was added lasts until the sink ends. */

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
} Stage;

extern const char *const action_names[], *const stage_names[];

typedef struct Fault {
    Action action;
    Stage at;

    /* Whom it strikes. NULL means anyone. */
    const Service *via;
    const char *account, *to;
    double chance;
    int64_t after, times; /* counted down under the list's lock */

    /* How. NULL and 0 mean the service's usual. */
    const char *reply, *code, *body, *retry_after;
    int64_t status;
    Millis pause;

    _Atomic bool cleared;
    struct Fault *next;
} Fault;

void faults_seed(uint32_t seed);

/* Reads ACTION KEY=VALUE... from a NULL-terminated list. Fails with EX_USAGE. */
bool fault_add(char *const *words, GError **error);

/* The first fault after `previous` (NULL: of all) that strikes now, or NULL. */
const Fault *fault_next(const Fault *previous, const Target *target, Stage stage);

/* Clears the holds alone, or everything. Either lets go whatever is held. */
void faults_clear(bool holds_only);
void fault_await_clearing(const Fault *fault);

/* The token endpoint (oauth2.c), and whether it issued this access token and it has not expired. */
extern const Service oauth2_service;
bool oauth2_token_valid(const char *token);

/* Holds a whole SMTP conversation on the socket, and closes it. */
void smtp_serve(int fd);
extern const char *const smtp_features[]; /* the words that --without takes, NULL-terminated */

/* The Unix socket through which a running sink's faults are changed (control.c). */

/* Returns the listening socket, or -1. Replaces one that a dead sink left. */
int control_listen(const char *path, GError **error);

/* Carries out the one request of an accepted connection, and closes it. */
void control_serve(int fd);

/* Returns once the sink has done it. `verb` is fault (with its words), release or clear. */
bool control_request(const char *path, const char *verb, char *const *words, GError **error);

/* One client's connection: what is logged about it, and the faults done to it (peer.c). */

typedef struct {
    int fd; /* borrowed */
    int64_t number;
    const char *protocol;
    Target target;
    GString *output; /* not yet sent */
    bool ended;      /* nothing more is read or sent */
} Peer;

Peer *peer_new(int fd, const char *protocol);
void peer_free(Peer *peer);

/* Sends the output, then waits for input. Returns 0 once the connection has ended. */
size_t peer_read(Peer *peer, char *buffer, size_t size);

/* Once a stop was requested: ends every peer_read that is waiting. */
void peers_wake(void);

/* Sends the output and ends in good order, so that no reset overtakes the last reply. */
void peer_close(Peer *peer);

/*
 * Does whatever faults strike at this stage: waits, or ends the connection. Returns a fault that
 * the protocol must put into words, or NULL. The caller goes on only if `ended` is still false.
 */
const Fault *peer_strike(Peer *peer, Stage stage);

/* Each takes `details`, an object. A copy is logged as the target's. */
void peer_log_copy(Peer *peer, const char *message_id, json_t *details);
void peer_trace(Peer *peer, const char *event, json_t *details);
void peer_trace_login(Peer *peer, const char *account, bool ok);
