/* What the chat robots share. They have no probe: any request could post a message. */
#pragma once

#include "provider/common.h"

/* The members of a RouteType that are the same for each. */
#define ROBOT_TYPE                                                                                 \
    .channel = &chat_channel, .example_url = EXAMPLE_SECRET, .url_kind = SETTING_SECRET

/* Takes the body. */
void robot_post(HttpRequest *request, const char *url, json_t *body);

/* For a service whose tags have no escape: makes < and > full-width. */
void robot_escape_tags(GString *output, const char *value);

/* The base64 of an HMAC-SHA256. */
char *robot_signature(const char *key, const char *text);

/* How a service answers in JSON. Code 0 is an acceptance, and one with no rule a rejection. */
typedef struct {
    const char *code_member, *words_member;
    const CodeRule *rules;
} RobotAnswers;

void robot_verdict(const RobotAnswers *answers, const Route *route, const Message *message,
                   const HttpReply *reply, Verdict *verdict);
