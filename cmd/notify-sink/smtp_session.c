/* An SMTP session's lines, in and out. */
#include "smtp.h"

#include <string.h>

enum { LONGEST_COMMAND = 12288 }; /* as RFC 4954 allows for a login */

bool session_offers(const Session *session, const char *feature)
{
    return !g_strv_contains((const char *const *)session->peer->sink->withheld, feature);
}

bool session_read(Session *session, GString *text, size_t limit)
{
    while (!session->peer->ended) {
        const char *unread = session->input + session->start;
        const char *newline = memchr(unread, '\n', session->end - session->start);
        size_t length = newline ? (size_t)(newline + 1 - unread) : session->end - session->start;
        g_string_append_len(text, unread, (gssize)length);
        g_string_truncate(text, limit + 1);
        session->start += length;
        if (newline)
            return true;
        session->start = 0;
        session->end = peer_read(session->peer, session->input, sizeof session->input);
    }
    return false;
}

char *session_read_line(Session *session)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (!session_read(session, line, LONGEST_COMMAND))
        return NULL;
    if (line->len > LONGEST_COMMAND || !g_str_has_suffix(line->str, "\r\n")) {
        session_refuse(session, "500 5.5.2 A command is one short line that ends in CRLF");
        peer_close(session->peer);
        return NULL;
    }
    return g_strndup(line->str, line->len - 2);
}

void session_reply(Session *session, const char *text)
{
    GString *output = session->peer->output;
    for (; *text; text++) {
        if (*text == '\n')
            g_string_append_c(output, '\r');
        g_string_append_c(output, *text);
    }
    g_string_append(output, "\r\n");
}

bool session_refuse(Session *session, const char *text)
{
    peer_trace(session->peer, "refusal", json_pack("{so}", "reply", json_text_or_null(text)));
    session_reply(session, text);
    return false;
}

static const char *usual_reply(const Fault *fault)
{
    bool defer = fault->action == ACTION_DEFER;
    switch (fault->at) {
    case AT_CONNECT:
        return defer ? "421 4.3.2 Service not available" : "554 5.3.2 No service here";
    case AT_HELLO:
        return defer ? "421 4.3.2 Service not available" : "550 5.7.1 Client refused";
    case AT_AUTH:
        return defer ? "454 4.7.0 Temporary authentication failure" : "535 5.7.8 Login refused";
    case AT_MAIL:
        return defer ? "451 4.3.0 Try again later" : "550 5.7.1 Sender refused";
    case AT_RCPT:
        return defer ? "450 4.2.0 Mailbox busy" : "550 5.1.1 No such user";
    case AT_IDLE:
        return "421 4.4.2 Closing an idle connection";
    default:
        return defer ? "451 4.3.0 Try again later" : "554 5.6.0 Message refused";
    }
}

bool session_passes(Session *session, Moment moment)
{
    const Fault *fault = peer_strike(session->peer, moment);
    if (!fault)
        return !session->peer->ended;

    const char *reply = fault->reply ? fault->reply : usual_reply(fault);
    session_refuse(session, reply);
    if (g_str_has_prefix(reply, "421") || moment == AT_CONNECT || moment == AT_BODY)
        peer_close(session->peer);
    return false;
}
