/*
 * MAIL, RCPT, DATA and the message itself. We speak these, rather than libcurl, so as to know
 * whether the final dot left: before it nothing can have been accepted, and after it anything can.
 */
#include "net/smtp_session.h"

#include "base/address.h"
#include "net/diagnosis.h"
#include "net/smtp_login.h"
#include "net/smtp_reply.h"

#include <sys/epoll.h>
#include <sys/socket.h>

/* Postfix delays every reply to a client that has made ten errors, and a refusal can be two. */
enum { MOST_REFUSALS = 4, READ_SIZE = 4096, WRITE_SIZE = 64 * 1024 };

/* A mail goes from IDLE down to FINAL and back. From any state the connection may be CLOSED. */
typedef enum {
    SMTP_CONNECTING, /* libcurl has it: the greeting, EHLO, TLS and the login */
    SMTP_IDLE,
    SMTP_RSET, /* this and the next three await the reply to their command */
    SMTP_MAIL,
    SMTP_RCPT,
    SMTP_DATA,
    SMTP_BODY,
    SMTP_FINAL, /* the dot may have left */
    SMTP_CLOSED,
    SMTP_DROPPED, /* closed between two mails; the next mail connects again */
} SmtpState;

struct SmtpSession {
    const Route *route;
    SmtpReport *report;
    void *owner;
    Watch watch;
    Transport *transport; /* NULL once closed */
    int socket;
    SmtpLogin login;
    Bearer *bearer;    /* NULL unless the route has "oauth2" */
    BearerWait wait;   /* for it, while connecting without a transport */
    char *token;       /* its token, as of this login */
    bool second_token; /* one has been refused since the last login */
    SmtpOffer offer;
    SmtpState state;
    Millis deadline;
    GString *input, *output;
    size_t written; /* of the output */
    SmtpReply reply;
    int refusals; /* in a row; after one, the server needs RSET */
    bool used;    /* an earlier message went over this connection */

    const Message *message;
    bool announced;     /* its envelope has gone ahead, and the replies wait in the input */
    size_t body_queued; /* of its body, put into the output so far */
    Verdict verdict;    /* open until decided; replies that are still due may delay its report */
};

static void on_connected(void *data);

static const Stage STAGE_OF[SMTP_CLOSED + 1] = {
    [SMTP_RSET] = STAGE_MAIL, [SMTP_MAIL] = STAGE_MAIL, [SMTP_RCPT] = STAGE_RCPT,
    [SMTP_DATA] = STAGE_DATA, [SMTP_BODY] = STAGE_BODY, [SMTP_FINAL] = STAGE_FINAL,
};

static void enter(SmtpSession *session, SmtpState state)
{
    const Route *route = session->route;
    session->state = state;
    session->deadline =
        clock_steady() + (state == SMTP_FINAL ? route->final_timeout : route->timeout);
}

static bool decided(const SmtpSession *session)
{
    return session->verdict.outcome != OUTCOME_OPEN;
}

static bool writing(const SmtpSession *session)
{
    return session->written < session->output->len;
}

/* Lets out no further byte, not even one that the TLS layer still holds. */
static void hang_up(SmtpSession *session)
{
    watch_socket(&session->watch, session->socket, 0);
    watch_deadline(&session->watch, 0);
    if (session->socket >= 0)
        shutdown(session->socket, SHUT_RDWR);
    g_clear_pointer(&session->transport, transport_free);
    session->socket = -1;
    session->state = SMTP_CLOSED;
}

static void drop(SmtpSession *session)
{
    hang_up(session);
    session->state = SMTP_DROPPED;
    session->announced = false;
}

static void start_login(SmtpSession *session, const char *token)
{
    g_free(session->token);
    session->login.token = session->token = g_strdup(token);
    session->transport = smtp_transport(session->watch.loop, session->route, &session->login);
    transport_start(session->transport, on_connected, session);
}

static void reconnect(SmtpSession *session)
{
    hang_up(session);
    g_string_truncate(session->input, 0);
    g_string_truncate(session->output, 0);
    session->written = 0;
    session->reply = (SmtpReply){0};
    session->refusals = 0;
    session->used = false;
    session->state = SMTP_CONNECTING;
    const char *token = session->bearer ? bearer_token(session->bearer)
                                        : route_setting(session->route, "oauth2_token");
    if (session->bearer && !token)
        bearer_wait(session->bearer, &session->wait);
    else
        start_login(session, token);
}

/* Only the addresses in a mail's header can be other than ASCII. */
static bool needs_utf8(const Message *message)
{
    const char *end = strstr(message->body->str, "\r\n\r\n");
    for (const char *at = message->body->str; end && at < end; at++)
        if (*at & 0x80)
            return true;
    return !g_str_is_ascii(message->sender);
}

static void queue_mail(SmtpSession *session)
{
    const Message *message = session->message;
    GString *output = session->output;
    email_append(g_string_append(output, "MAIL FROM:<"), message->sender);
    g_string_append_c(output, '>');
    if (session->offer.size)
        g_string_append_printf(output, " SIZE=%zu", message->body->len);
    if (needs_utf8(message))
        g_string_append(output, " SMTPUTF8");
    if (session->offer.dsn)
        g_string_append(g_string_append(output, " ENVID="), message->attempt_token);
}

static void queue_command(SmtpSession *session, SmtpState state)
{
    GString *output = session->output;
    if (state == SMTP_MAIL) {
        queue_mail(session);
    } else if (state == SMTP_RCPT) {
        email_append(g_string_append(output, "RCPT TO:<"), session->message->address);
        g_string_append_c(output, '>');
    } else {
        g_string_append(output, state == SMTP_RSET ? "RSET" : "DATA");
    }
    g_string_append(output, "\r\n");
}

static bool body_left(const SmtpSession *session)
{
    return session->state == SMTP_BODY && session->body_queued < session->message->body->len;
}

/* The body is dot-stuffed a piece at a time. It starts with a header and ends with CRLF. */
static void queue_body_piece(SmtpSession *session)
{
    const GString *body = session->message->body;
    const char *rest = body->str + session->body_queued;
    session->body_queued = MIN(body->len, session->body_queued + WRITE_SIZE);
    const char *end = body->str + session->body_queued;
    for (const char *dot = rest; (dot = memchr(dot, '.', end - dot)); dot++) {
        if (dot[-1] != '\n')
            continue;
        g_string_append_c(g_string_append_len(session->output, rest, dot - rest), '.');
        rest = dot;
    }
    g_string_append_len(session->output, rest, end - rest);
    if (!body_left(session))
        g_string_append(session->output, ".\r\n");
}

static void queue_body(SmtpSession *session)
{
    enter(session, SMTP_BODY);
    session->body_queued = 0;
    queue_body_piece(session);
}

static void refuse_locally(SmtpSession *session, Blame blame, const char *why)
{
    Outcome outcome = blame == BLAME_ROUTE ? OUTCOME_DEFERRED : OUTCOME_REJECTED;
    session->verdict = (Verdict){outcome, STAGE_MAIL, .blame = blame};
    g_strlcpy(session->verdict.reply, why, sizeof session->verdict.reply);
}

static void begin_message(SmtpSession *session)
{
    const Message *message = session->message;
    const SmtpOffer *offer = &session->offer;
    if (!offer->smtputf8 && !g_str_is_ascii(message->address))
        refuse_locally(session, BLAME_ADDRESS,
                       "the address is not ASCII; the server lacks SMTPUTF8");
    else if (!offer->smtputf8 && message->reply_to && !g_str_is_ascii(message->reply_to))
        refuse_locally(session, BLAME_ADDRESS,
                       "the template's Reply-To is not ASCII; the server lacks SMTPUTF8");
    else if (!offer->smtputf8 && needs_utf8(message))
        refuse_locally(session, BLAME_ROUTE,
                       "an address in \"from\", \"reply_to\" or \"return_path\" is not ASCII; the "
                       "server lacks SMTPUTF8");
    else if (offer->size_limit > 0 && message->body->len > offer->size_limit)
        refuse_locally(session, BLAME_ADDRESS, "the mail is larger than the server's SIZE limit");
    if (decided(session))
        return;
    enter(session, session->refusals > 0 ? SMTP_RSET : SMTP_MAIL);
    SmtpState last = offer->pipelining ? SMTP_DATA : session->state;
    for (SmtpState state = session->state; state <= last; state++)
        queue_command(session, state);
}

/* A server may end a used connection whenever it likes, and no part of the message has left. */
static bool may_start_over(const SmtpSession *session)
{
    return session->used && !decided(session) && session->state <= SMTP_DATA;
}

static void give_up(SmtpSession *session, const char *why)
{
    if (!decided(session)) {
        bool lost = session->state == SMTP_FINAL;
        session->verdict =
            (Verdict){lost ? OUTCOME_UNKNOWN : OUTCOME_DEFERRED, STAGE_OF[session->state],
                      .blame = lost ? BLAME_NONE : BLAME_MESSAGE};
        g_strlcpy(session->verdict.reply, why, sizeof session->verdict.reply);
    }
    hang_up(session);
}

static void lose_connection(SmtpSession *session, const char *why)
{
    if (may_start_over(session))
        reconnect(session);
    else
        give_up(session, why);
}

/* The server's own words: those before it quotes the subject as such. */
static char *own_words(const char *text, const Message *message)
{
    const char *label = strcasestr(text, "subject");
    const char *echo = label && *message->subject ? strcasestr(label, message->subject) : NULL;
    return echo ? g_strndup(text, echo - text) : g_strdup(text);
}

static void decide(SmtpSession *session, const SmtpReply *reply)
{
    Verdict *verdict = &session->verdict;
    *verdict = (Verdict){.outcome = OUTCOME_ACCEPTED, .stage = STAGE_OF[session->state]};
    g_snprintf(verdict->code, sizeof verdict->code, "%d", reply->code);
    bool seen = session->state >= SMTP_BODY;
    if (reply->code >= 400) {
        g_autofree char *words =
            seen ? own_words(reply->text, session->message) : g_strdup(reply->text);
        smtp_sort(reply->code, words, verdict);
    } else {
        smtp_queue_id(reply, verdict->remote_id, sizeof verdict->remote_id);
        if (strcasestr(session->message->address, verdict->remote_id) == session->message->address)
            *verdict->remote_id = '\0';
    }
    verdict_quote(verdict, reply->text, session->route, seen ? session->message : NULL);
    /* No address is suppressed for words that may only be an echo of the message. */
    if (seen && verdict->blame == BLAME_DEAD_ADDRESS &&
        diagnose(NULL, verdict->reply) != DIAGNOSIS_DEAD)
        verdict->blame = BLAME_ADDRESS;
    session->refusals = reply->code >= 400 ? session->refusals + 1 : 0;
}

/* A reply that nothing asked for leaves no later one to be trusted. */
static void end_message(SmtpSession *session, const SmtpReply *reply)
{
    session->used = true;
    session->state = SMTP_IDLE;
    if (session->input->len > 0 || writing(session) || reply->code == 421 ||
        session->verdict.blame == BLAME_ROUTE)
        hang_up(session);
}

/* Whether it may only mean that the connection or its login is too old, or has done enough. */
static bool ends_connection(const SmtpSession *session, const SmtpReply *reply)
{
    return reply->code == 421 || g_str_has_prefix(reply->text, "4.4.2") ||
           session->state == SMTP_MAIL;
}

static void read_refusal(SmtpSession *session, const SmtpReply *reply)
{
    if (session->state == SMTP_RSET ||
        (may_start_over(session) && ends_connection(session, reply))) {
        reconnect(session);
        return;
    }
    if (!decided(session))
        decide(session, reply);
    bool more_due = session->offer.pipelining && session->state < SMTP_DATA;
    if (more_due && reply->code != 421 && session->verdict.blame != BLAME_ROUTE)
        enter(session, session->state + 1);
    else if (session->state == SMTP_BODY)
        hang_up(session);
    else
        end_message(session, reply);
}

static void read_success(SmtpSession *session, const SmtpReply *reply)
{
    if (session->state == SMTP_FINAL) {
        decide(session, reply);
        end_message(session, reply);
    } else if (session->state < SMTP_DATA) {
        enter(session, session->state + 1);
        if (!session->offer.pipelining)
            queue_command(session, session->state);
    } else if (decided(session) || session->input->len > 0) {
        /* A 354 in spite of a refusal, or with more behind it. Only closing sends no message. */
        lose_connection(session, "the server spoke out of turn");
    } else {
        queue_body(session);
    }
}

static void read_reply(SmtpSession *session, const SmtpReply *reply)
{
    bool success = session->state == SMTP_DATA ? reply->code == 354 : reply->code < 300;
    if (reply->code >= 400)
        read_refusal(session, reply);
    else if (success && session->state != SMTP_BODY)
        read_success(session, reply);
    else
        lose_connection(session, "the server spoke out of turn");
}

static bool in_dialogue(const SmtpSession *session)
{
    return session->state >= SMTP_RSET && session->state <= SMTP_FINAL;
}

/* Adds to the input what the socket has. */
static CURLcode read_more(SmtpSession *session)
{
    char bytes[READ_SIZE];
    size_t count = 0;
    CURLcode result = curl_easy_recv(session->transport->curl, bytes, sizeof bytes, &count);
    g_string_append_len(session->input, bytes, (gssize)count);
    return result == CURLE_OK && count == 0 ? CURLE_RECV_ERROR : result;
}

/* Handles one reply, if the socket yields it. Only CURLE_AGAIN shows that TLS holds no more. */
static bool receive(SmtpSession *session)
{
    ReplyStatus status;
    while ((status = smtp_reply_take(&session->reply, session->input)) == REPLY_PARTIAL) {
        CURLcode result = read_more(session);
        if (result == CURLE_AGAIN)
            return false;
        if (result != CURLE_OK) {
            lose_connection(session, "the connection closed without a reply");
            return false;
        }
    }
    SmtpReply reply = session->reply;
    session->reply = (SmtpReply){0};
    if (status == REPLY_COMPLETE)
        read_reply(session, &reply);
    else
        give_up(session,
                status == REPLY_TOO_LONG ? "the reply is too long" : "the reply is not SMTP");
    return true;
}

static void transmit(SmtpSession *session)
{
    GString *output = session->output;
    CURLcode result = CURLE_OK;
    while (writing(session) && result == CURLE_OK) {
        size_t count = 0;
        result = curl_easy_send(session->transport->curl, output->str + session->written,
                                MIN(output->len - session->written, (size_t)WRITE_SIZE), &count);
        session->written += count;
    }
    if (session->state == SMTP_BODY && !body_left(session) &&
        output->len - session->written < strlen(".\r\n"))
        enter(session, SMTP_FINAL);
    if (!writing(session)) {
        g_string_truncate(output, 0);
        session->written = 0;
        /* The next piece waits for the loop's next turn, and for the timeout to begin anew. */
        if (body_left(session)) {
            enter(session, SMTP_BODY);
            queue_body_piece(session);
        }
        return;
    }
    /* A server that stops reading may have said why. */
    SmtpState before = session->state;
    if (!receive(session) && result != CURLE_AGAIN && session->state == before)
        lose_connection(session, "the connection closed while we were writing");
}

static void converse(SmtpSession *session)
{
    while (in_dialogue(session) && !writing(session) && receive(session))
        continue;
    if (in_dialogue(session) && writing(session))
        transmit(session);
    if (in_dialogue(session) && clock_steady() >= session->deadline)
        give_up(session,
                writing(session) ? "the server stopped reading" : "no reply within the timeout");
}

/* After any step: waits for the next, or reports that the opening or the mail has ended. */
static void wait_or_report(SmtpSession *session)
{
    if (session->state == SMTP_CONNECTING)
        return;
    if (session->state != SMTP_CLOSED)
        watch_socket(&session->watch, session->socket,
                     writing(session) ? EPOLLIN | EPOLLOUT : EPOLLIN);
    watch_deadline(&session->watch, in_dialogue(session) ? session->deadline : 0);
    if (in_dialogue(session))
        return;
    session->report(session->owner, decided(session) ? &session->verdict : NULL);
    session->verdict = (Verdict){0};
    session->message = NULL;
}

static void on_token(void *data, const char *token, const char *problem)
{
    SmtpSession *session = data;
    if (token) {
        start_login(session, token);
        return;
    }
    session->verdict = (Verdict){OUTCOME_DEFERRED, STAGE_AUTH, .blame = BLAME_ROUTE};
    verdict_quote(&session->verdict, problem, session->route, NULL);
    hang_up(session);
    wait_or_report(session);
}

/* A token may be revoked before its time, which a new one mends. */
static bool try_new_token(SmtpSession *session)
{
    if (!session->bearer || !bearer_refused(session->bearer, session->token) ||
        session->second_token)
        return false;
    session->second_token = true;
    return true;
}

static void on_connected(void *data)
{
    SmtpSession *session = data;
    LoginResult result = smtp_login_result(session->transport, session->route, &session->login,
                                           &session->offer, &session->verdict);
    if (result == LOGIN_AGAIN || (result == LOGIN_REFUSED && try_new_token(session))) {
        session->verdict = (Verdict){0};
        reconnect(session);
    } else if (result == LOGIN_DONE) {
        if (session->bearer)
            bearer_accepted(session->bearer);
        session->second_token = false;
        session->socket = transport_socket(session->transport);
        session->state = SMTP_IDLE;
        if (session->message)
            begin_message(session);
        converse(session);
    } else {
        hang_up(session);
    }
    wait_or_report(session);
}

static void on_wake(void *data, CURLcode result G_GNUC_UNUSED)
{
    SmtpSession *session = data;
    if (session->announced) {
        CURLcode read = read_more(session);
        if ((read != CURLE_OK && read != CURLE_AGAIN) || session->input->len >= READ_SIZE)
            drop(session);
    } else if (in_dialogue(session)) {
        converse(session);
        wait_or_report(session);
    } else if (transport_disturbed(session->transport)) {
        drop(session);
    }
}

SmtpSession *smtp_open(Loop *loop, const Route *route, Bearer *bearer, SmtpReport *report,
                       void *owner)
{
    SmtpSession *session = g_new(SmtpSession, 1);
    *session = (SmtpSession){
        .route = route,
        .report = report,
        .owner = owner,
        .watch = {.loop = loop, .wake = on_wake, .owner = session},
        .socket = -1,
        .bearer = bearer,
        .wait = {on_token, session},
        .input = g_string_new(NULL),
        .output = g_string_new(NULL),
    };
    reconnect(session);
    return session;
}

bool smtp_usable(const SmtpSession *session)
{
    return (session->state == SMTP_IDLE || session->state == SMTP_DROPPED || session->announced) &&
           session->refusals < MOST_REFUSALS;
}

void smtp_announce(SmtpSession *session, const Message *message)
{
    if (session->state != SMTP_IDLE || !session->used || session->refusals ||
        transport_disturbed(session->transport))
        return;
    session->message = message;
    begin_message(session);
    session->verdict = (Verdict){0}; /* smtp_send comes to a refusal of our own again */
    if (session->state == SMTP_IDLE)
        return;
    CURLcode result = curl_easy_send(session->transport->curl, session->output->str,
                                     session->output->len, &session->written);
    session->announced = true;
    if (result != CURLE_OK && result != CURLE_AGAIN)
        drop(session);
}

void smtp_withdraw(SmtpSession *session)
{
    if (session->announced)
        drop(session);
}

void smtp_send(SmtpSession *session, const Message *message)
{
    session->message = message;
    if (session->bearer)
        bearer_token(session->bearer); /* so that the next login finds one ready */
    if (session->announced)
        enter(session, session->state);
    else if (session->state == SMTP_DROPPED || transport_disturbed(session->transport))
        reconnect(session);
    else
        begin_message(session);
    session->announced = false;
    converse(session);
    wait_or_report(session);
}

void smtp_close(SmtpSession *session)
{
    if (session->state == SMTP_IDLE) /* no answer is awaited */
        curl_easy_send(session->transport->curl, "QUIT\r\n", strlen("QUIT\r\n"), &(size_t){0});
    else
        hang_up(session);
    watch_socket(&session->watch, session->socket, 0);
    transport_free(session->transport);
    if (session->bearer)
        bearer_forget(session->bearer, &session->wait);
    g_free(session->token);
    g_string_free(session->input, true);
    g_string_free(session->output, true);
    g_free(session);
}
