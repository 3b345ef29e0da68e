/* libcurl's part of SMTP: the greeting, EHLO, TLS and the login. */
#pragma once

#include "net/transport.h"
#include "policy/verdict.h"

typedef struct {
    bool pipelining, smtputf8, dsn, size;
    uint64_t size_limit; /* 0: none is stated */
} SmtpOffer;

/* A transport whose one transfer ends just before MAIL. */
Transport *smtp_transport(Loop *loop, const Route *route);

/* After that transfer: what the server offers, or else the verdict on the route. */
bool smtp_logged_in(const Transport *transport, const Route *route, SmtpOffer *offer,
                    Verdict *verdict);
