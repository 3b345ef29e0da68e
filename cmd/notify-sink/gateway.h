/* What the three gateways have to work with. */
#pragma once

#include "peer.h"

#include <microhttpd.h>

/* What the gateways remember. Any thread may use it. */
typedef struct {
    GMutex lock;
    GHashTable *used_names;
    GPtrArray *texts;      /* of Sms */
    GStringChunk *strings; /* of those */
} Memory;

void memory_init(Memory *memory);
void memory_clear(Memory *memory);

/* An SMS that was taken. It never changes, and lives as long as the Memory. */
typedef struct {
    ProviderKind provider;
    const char *account, *recipient, *sender, *template, *variables, *out_id, *remote_id;
    Millis time;
    const Fault *fate; /* NULL: delivered */
} Sms;

typedef enum { SMS_DELIVERED, SMS_UNDELIVERED, SMS_PENDING, SMS_UNLISTED } SmsStatus;

/* Why a request is not served. Each gateway has its own way to put it. */
typedef struct {
    unsigned status;
    const char *code, *message;
} Refusal;

typedef struct Gateway Gateway;

typedef struct {
    Memory *memory;
    Peer *peer;
    struct MHD_Connection *connection;
    const Gateway *gateway;
    const char *method, *path;
    GHashTable *query; /* decoded: name -> value */
    GString *body;
    char *account, *recipient; /* kept for the peer's target */

    unsigned status;
    char *answer;
    const Fault *fault; /* the one that answered, or NULL */
} Request;

struct Gateway {
    ProviderKind provider;
    void (*serve)(Request *request);
    json_t *(*word_refusal)(const Refusal *refusal);
    Refusal refused, deferred, broken; /* what faults say unless told otherwise */
};

extern const Gateway aliyun_gateway, twilio_gateway, webhook_gateway;

const char *request_header(const Request *request, const char *name);

/* Says whose request it is, to the faults and the log. */
void request_identify(Request *request, const char *account, const char *recipient);

/* Takes the value. */
void request_answer(Request *request, unsigned status, json_t *answer);

/* Returns false. */
bool request_refuse(Request *request, unsigned status, const char *code, const char *message);

/* Whether the request gets past the faults of this moment. If not, they have answered. */
bool request_passes(Request *request, Moment moment);

/* False if this account has used the name before: a nonce, or a webhook's id. */
bool request_first_use(Request *request, const char *name);

/* Logs the SMS as the request's, and keeps a copy for later questions. */
void sms_take(Request *request, const Sms *sms, const char *message_id);

/* Those that the request's account may look up, oldest first. The array only borrows them. */
GPtrArray *sms_listed(const Request *request);
SmsStatus sms_status(const Request *request, const Sms *sms);

/* Whether a template's variables are absent, or a JSON object of strings. */
bool sms_variables_valid(const char *variables);

/* JSON strings: when it was sent, and a stand-in for its text, since the sink has no templates. */
json_t *sms_time(const Sms *sms, int hours_east, const char *format);
json_t *sms_content(const Sms *sms);
