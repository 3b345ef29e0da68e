/* Asks an SMS provider what became of one message. */
#pragma once

#include "net/http_client.h"
#include "policy/report.h"

typedef struct {
    const char *number;        /* E.164; Aliyun needs it */
    const char *remote_id;     /* NULL if the reply was lost; Twilio needs it */
    const char *attempt_token; /* the OutId */
    Millis started_at, ended_at, now;
} Inquiry;

/* Each waits for the answer. The report's kind is EVIDENCE_NONE if the provider has no record. */
bool aliyun_inquire(Http *http, const Inquiry *inquiry, Report *report, GError **error);
bool twilio_inquire(Http *http, const Inquiry *inquiry, Report *report, GError **error);
