/* libcurl's part of SMTP: the greeting, EHLO, TLS and the login. */
#pragma once

#include "net/transport.h"
#include "policy/verdict.h"

typedef struct {
    bool pipelining, smtputf8, dsn, size;
    uint64_t size_limit; /* 0: none is stated */
    unsigned mechanisms; /* of login */
} SmtpOffer;

typedef struct {
    const char *token; /* to log in with, or NULL for the route's password */
    unsigned failed;   /* the mechanisms not to try again; at first none */
} SmtpLogin;

/* A transport whose one transfer ends just before MAIL. */
Transport *smtp_transport(Loop *loop, const Route *route, const SmtpLogin *login);

typedef enum {
    LOGIN_DONE,    /* and the offer is filled in */
    LOGIN_AGAIN,   /* another mechanism may work, and the login is set for it */
    LOGIN_REFUSED, /* the credentials were; this and the next give the verdict on the route */
    LOGIN_FAILED,
} LoginResult;

/* After that transfer. */
LoginResult smtp_login_result(const Transport *transport, const Route *route, SmtpLogin *login,
                              SmtpOffer *offer, Verdict *verdict);
