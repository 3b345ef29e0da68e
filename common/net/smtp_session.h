/* One SMTP connection, carrying one mail at a time. Nothing blocks. */
#pragma once

#include "net/bearer.h"
#include "net/quote.h"

typedef struct SmtpSession SmtpSession;

/*
 * Called once for the opening, with no verdict if it has logged in, and once for each mail,
 * perhaps before smtp_send returns. It must not call the session.
 */
typedef void SmtpReport(void *owner, const Verdict *verdict);

/* `bearer` is the route's, if it has one. */
SmtpSession *smtp_open(Loop *loop, const Route *route, Bearer *bearer, SmtpReport *report,
                       void *owner);

/* Whether it is idle and can carry another mail. One in any doubt cannot. */
bool smtp_usable(const SmtpSession *session);
/* As connection_announce and connection_withdraw. Neither reports. */
void smtp_announce(SmtpSession *session, const Message *message);
void smtp_withdraw(SmtpSession *session);
void smtp_send(SmtpSession *session, const Message *message);
void smtp_close(SmtpSession *session);
