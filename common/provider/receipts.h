/*
 * Reads what the SMS providers say of a message after taking it. A failed delivery is a bounce,
 * but never of a dead address: carriers' codes do not tell a dead number from a phone that is off.
 */
#pragma once

#include "policy/report.h"

/* One entry of an SmsReport push. Fails with EX_DATAERR, as does the next. */
bool aliyun_read_receipt(const json_t *entry, Report *report, GError **error);

/* A status callback's form. `query` is that of the callback's URL, or the whole URL, or NULL. */
bool twilio_read_callback(const char *form, const char *query, Report *report, GError **error);

/* One record of QuerySendDetails, and a Message resource. Neither report names its message. */
Report aliyun_read_detail(const json_t *record);
Report twilio_read_message(const json_t *message);
