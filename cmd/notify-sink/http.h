/* The HTTP side: one port, on which the services are told apart by their requests. */
#pragma once

#include "sink.h"

#include <microhttpd.h>

/* Takes the listening socket, unless it fails. MHD_stop_daemon ends it. */
struct MHD_Daemon *http_start(int listener, GError **error);

struct Request {
    Peer *peer; /* its target says whose request it is, to the faults and the log */
    struct MHD_Connection *connection;
    const char *method, *path;
    GHashTable *query, *headers; /* decoded values by name; a header's name is in lower case */
    GString *body;

    bool taken;
    unsigned status;
    char *answer;
    const Fault *fault; /* the one that answered, or NULL */
};

const char *request_header(const Request *request, const char *name);
const char *request_parameter(const Request *request, const char *name);

/* Sets the target, and traces the login. Returns `ok`. */
bool request_login(Request *request, const char *account, const char *recipient, bool ok);

/* Whether the request gets past the faults of this stage. If not, they have answered. */
bool request_passes(Request *request, Stage stage);

/* Logs a copy, with `details`. The faults of AT_REPLY may then replace the answer. */
void request_take(Request *request, const char *message_id, json_t *details);

/* The first takes the value, sends a string bare, and returns true; the second returns false. */
bool request_answer(Request *request, unsigned status, json_t *answer);
bool request_refuse(Request *request, unsigned status, const char *code, const char *message);

/* False if this account has used the name before: a nonce, or a webhook's id. */
bool request_first_use(const Request *request, const char *name);

/* The query with its names in order, escaped as in RFC 3986. */
char *request_sorted_query(const Request *request);

/* What the SMS services share (sms.c). */

typedef struct {
    const char *sender, *template, *variables, *out_id, *remote_id;
    /* sms_take sets the rest. */
    Target target;
    Millis time;
    const Fault *fate; /* NULL: delivered */
} Sms;

typedef enum { SMS_DELIVERED, SMS_UNDELIVERED, SMS_PENDING, SMS_UNLISTED } SmsStatus;

/* Takes the request as this SMS, and remembers it for later questions. */
void sms_take(Request *request, Sms *sms, const char *message_id);

/* Those that the target's account may look up, oldest first: to its recipient, if it has one. */
GPtrArray *sms_listed(const Target *target);
SmsStatus sms_status(const Sms *sms);

/* Whether a template's variables are absent, or a JSON object of strings. */
bool sms_variables_valid(const char *variables);

/* JSON strings: when it was sent, and a stand-in for its text, since the sink has no templates. */
json_t *sms_time(const Sms *sms, int hours_east, const char *format);
json_t *sms_content(const Sms *sms);
int sms_parts(const Sms *sms); /* that it is billed as */
