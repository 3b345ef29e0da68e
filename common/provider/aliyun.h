/* Calls to Aliyun's Dysmsapi, other than to send. */
#pragma once

#include "net/http_client.h"

/* An E.164 number as Aliyun writes it. */
char *aliyun_number(const char *phone);

/* Signs, calls and waits. Fails with EX_UNAVAILABLE unless the answer's Code is OK. */
json_t *aliyun_call(Http *http, const char *action, const Pair *parameters, GError **error);
