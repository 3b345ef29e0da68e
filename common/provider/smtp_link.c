/*
 * MAIL, RCPT, DATA and the message itself. We speak these, rather than libcurl, so as to know
 * whether the final dot left: before it nothing can have been accepted, and after it anything can.
 */
#include "net/quote.h"
#include "net/smtp_login.h"
#include "net/smtp_reply.h"
#include "provider/driver.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* Postfix delays every reply to a client that has made ten errors, and a refusal can be two. */
enum { MOST_REFUSALS = 4, READ_SIZE = 4096, WRITE_SIZE = 64 * 1024 };

typedef enum {
    SMTP_CONNECTING,
    SMTP_IDLE,
    SMTP_RSET, /* this and the next three await the reply to their command */
    SMTP_MAIL,
    SMTP_RCPT,
    SMTP_DATA,
    SMTP_BODY,
    SMTP_FINAL, /* the dot may have left */
    SMTP_CLOSED,
} SmtpState;

typedef struct {
    Link link;
    const Route *route;
    Transport *transport; /* NULL once closed */
    int socket;
    SmtpOffer offer;
    SmtpState state;
    Millis deadline;
    GString *input, *output;
    size_t written; /* of the output */
    SmtpReply reply;
    int refusals; /* in a row; after one, the server needs RSET */
    bool used;    /* an earlier message went over this connection */

    const Message *message;
    Verdict verdict; /* open until decided; replies that are still due may delay its report */
} SmtpLink;

static Stage stage_of(SmtpState state)
{
    static const Stage stages[SMTP_CLOSED + 1] = {
        [SMTP_RSET] = STAGE_MAIL, [SMTP_MAIL] = STAGE_MAIL, [SMTP_RCPT] = STAGE_RCPT,
        [SMTP_DATA] = STAGE_DATA, [SMTP_BODY] = STAGE_BODY, [SMTP_FINAL] = STAGE_FINAL,
    };
    return stages[state];
}

static void enter(SmtpLink *link, SmtpState state)
{
    const Route *route = link->route;
    link->state = state;
    link->deadline = clock_steady() + (state == SMTP_FINAL ? route->final_timeout : route->timeout);
}

static bool decided(const SmtpLink *link)
{
    return link->verdict.outcome != OUTCOME_OPEN;
}

static bool writing(const SmtpLink *link)
{
    return link->written < link->output->len;
}

/* Lets out no further byte, not even one that the TLS layer still holds. */
static void hang_up(SmtpLink *link)
{
    if (link->socket >= 0)
        shutdown(link->socket, SHUT_RDWR);
    g_clear_pointer(&link->transport, transport_free);
    link->socket = -1;
    link->state = SMTP_CLOSED;
}

static void connect_afresh(SmtpLink *link)
{
    hang_up(link);
    g_string_truncate(link->input, 0);
    g_string_truncate(link->output, 0);
    link->written = 0;
    link->reply = (SmtpReply){0};
    link->refusals = 0;
    link->used = false;
    link->transport = smtp_transport(link->route);
    link->state = SMTP_CONNECTING;
    transport_start(link->transport);
}

static void queue_mail(SmtpLink *link)
{
    const Message *message = link->message;
    GString *output = link->output;
    g_string_append(g_string_append(output, "MAIL FROM:<"), message->sender);
    g_string_append_c(output, '>');
    if (link->offer.size)
        g_string_append_printf(output, " SIZE=%zu", message->body->len);
    if (!g_str_is_ascii(message->sender) || !g_str_is_ascii(message->address))
        g_string_append(output, " SMTPUTF8");
    if (link->offer.dsn)
        g_string_append(g_string_append(output, " ENVID="), message->attempt_token);
}

static void queue_command(SmtpLink *link, SmtpState state)
{
    GString *output = link->output;
    if (state == SMTP_MAIL) {
        queue_mail(link);
    } else if (state == SMTP_RCPT) {
        g_string_append(g_string_append(output, "RCPT TO:<"), link->message->address);
        g_string_append_c(output, '>');
    } else {
        g_string_append(output, state == SMTP_RSET ? "RSET" : "DATA");
    }
    g_string_append(output, "\r\n");
}

/* The body starts with a header and ends with CRLF. */
static void queue_body(SmtpLink *link)
{
    const char *rest = link->message->body->str;
    for (const char *dot; (dot = strstr(rest, "\n.")); rest = dot + 1) {
        g_string_append_len(link->output, rest, dot + 1 - rest);
        g_string_append_c(link->output, '.');
    }
    g_string_append(g_string_append(link->output, rest), ".\r\n");
    enter(link, SMTP_BODY);
}

static void refuse_locally(SmtpLink *link, Blame blame, const char *why)
{
    Outcome outcome = blame == BLAME_ROUTE ? OUTCOME_DEFERRED : OUTCOME_REJECTED;
    link->verdict = (Verdict){outcome, STAGE_MAIL, .blame = blame};
    g_strlcpy(link->verdict.reply, why, sizeof link->verdict.reply);
}

static void begin_message(SmtpLink *link)
{
    const Message *message = link->message;
    const SmtpOffer *offer = &link->offer;
    if (!offer->smtputf8 && !g_str_is_ascii(message->sender))
        refuse_locally(link, BLAME_ROUTE, "the sender is not ASCII; the server lacks SMTPUTF8");
    else if (!offer->smtputf8 && !g_str_is_ascii(message->address))
        refuse_locally(link, BLAME_ADDRESS, "the address is not ASCII; the server lacks SMTPUTF8");
    else if (offer->size_limit > 0 && message->body->len > offer->size_limit)
        refuse_locally(link, BLAME_ADDRESS, "the mail is larger than the server's SIZE limit");
    if (decided(link))
        return;
    enter(link, link->refusals > 0 ? SMTP_RSET : SMTP_MAIL);
    SmtpState last = offer->pipelining ? SMTP_DATA : link->state;
    for (SmtpState state = link->state; state <= last; state++)
        queue_command(link, state);
}

/* A server may end a used connection whenever it likes, and no part of the message has left. */
static bool may_start_over(const SmtpLink *link)
{
    return link->used && !decided(link) && link->state <= SMTP_DATA;
}

static void give_up(SmtpLink *link, const char *why)
{
    if (!decided(link)) {
        bool lost = link->state == SMTP_FINAL;
        link->verdict = (Verdict){lost ? OUTCOME_UNKNOWN : OUTCOME_DEFERRED, stage_of(link->state),
                                  .blame = lost ? BLAME_NONE : BLAME_MESSAGE};
        g_strlcpy(link->verdict.reply, why, sizeof link->verdict.reply);
    }
    hang_up(link);
}

static void lose_connection(SmtpLink *link, const char *why)
{
    if (may_start_over(link))
        connect_afresh(link);
    else
        give_up(link, why);
}

static void decide(SmtpLink *link, const SmtpReply *reply)
{
    Verdict *verdict = &link->verdict;
    *verdict = (Verdict){.outcome = reply->code < 400 ? OUTCOME_ACCEPTED : OUTCOME_DEFERRED,
                         .stage = stage_of(link->state)};
    g_snprintf(verdict->code, sizeof verdict->code, "%d", reply->code);
    /* Once the server has seen the message it may echo it, and an echo must not sway the blame. */
    bool seen = link->state >= SMTP_BODY;
    verdict_quote(verdict, reply->text, link->route, seen ? link->message : NULL);
    if (reply->code >= 400)
        smtp_sort(reply->code, seen ? verdict->reply : reply->text, verdict);
    else
        smtp_queue_id(reply, verdict->remote_id, sizeof verdict->remote_id);
    link->refusals = reply->code >= 400 ? link->refusals + 1 : 0;
}

/* A reply that nothing asked for leaves no later one to be trusted. */
static void end_message(SmtpLink *link, const SmtpReply *reply)
{
    link->used = true;
    link->state = SMTP_IDLE;
    if (link->input->len > 0 || writing(link) || reply->code == 421 ||
        link->verdict.blame == BLAME_ROUTE)
        hang_up(link);
}

static void read_refusal(SmtpLink *link, const SmtpReply *reply)
{
    if (link->state == SMTP_RSET || (reply->code == 421 && may_start_over(link))) {
        connect_afresh(link);
        return;
    }
    if (!decided(link))
        decide(link, reply);
    bool more_due = link->offer.pipelining && link->state < SMTP_DATA;
    if (more_due && reply->code != 421 && link->verdict.blame != BLAME_ROUTE)
        enter(link, link->state + 1);
    else if (link->state == SMTP_BODY)
        hang_up(link);
    else
        end_message(link, reply);
}

static void read_consent(SmtpLink *link, const SmtpReply *reply)
{
    if (link->state == SMTP_FINAL) {
        decide(link, reply);
        end_message(link, reply);
    } else if (link->state < SMTP_DATA) {
        enter(link, link->state + 1);
        if (!link->offer.pipelining)
            queue_command(link, link->state);
    } else if (decided(link) || link->input->len > 0) {
        /* A 354 in spite of a refusal, or with more behind it. Only closing sends no message. */
        lose_connection(link, "the server spoke out of turn");
    } else {
        queue_body(link);
    }
}

static void read_reply(SmtpLink *link, const SmtpReply *reply)
{
    bool consent = link->state == SMTP_DATA ? reply->code == 354 : reply->code < 300;
    if (reply->code >= 400)
        read_refusal(link, reply);
    else if (consent && link->state != SMTP_BODY)
        read_consent(link, reply);
    else
        lose_connection(link, "the server spoke out of turn");
}

static bool in_dialogue(const SmtpLink *link)
{
    return link->state >= SMTP_RSET && link->state <= SMTP_FINAL;
}

/* Handles one reply, if the socket yields it. Only CURLE_AGAIN shows that TLS holds no more. */
static bool receive(SmtpLink *link)
{
    ReplyStatus status;
    while ((status = smtp_reply_take(&link->reply, link->input)) == REPLY_PARTIAL) {
        char bytes[READ_SIZE];
        size_t count = 0;
        CURLcode result = curl_easy_recv(link->transport->curl, bytes, sizeof bytes, &count);
        if (result == CURLE_AGAIN)
            return false;
        if (result != CURLE_OK || count == 0) {
            lose_connection(link, "the connection closed without a reply");
            return false;
        }
        g_string_append_len(link->input, bytes, (gssize)count);
    }
    SmtpReply reply = link->reply;
    link->reply = (SmtpReply){0};
    if (status == REPLY_COMPLETE)
        read_reply(link, &reply);
    else
        give_up(link, status == REPLY_TOO_LONG ? "the reply is too long" : "the reply is not SMTP");
    return true;
}

static void transmit(SmtpLink *link)
{
    GString *output = link->output;
    CURLcode result = CURLE_OK;
    while (writing(link) && result == CURLE_OK) {
        size_t count = 0;
        result = curl_easy_send(link->transport->curl, output->str + link->written,
                                MIN(output->len - link->written, (size_t)WRITE_SIZE), &count);
        link->written += count;
    }
    if (link->state == SMTP_BODY && output->len - link->written < strlen(".\r\n"))
        enter(link, SMTP_FINAL);
    if (!writing(link)) {
        g_string_truncate(output, 0);
        link->written = 0;
        return;
    }
    /* A server that stops reading may have said why. */
    SmtpState before = link->state;
    if (!receive(link) && result != CURLE_AGAIN && link->state == before)
        lose_connection(link, "the connection closed while we were writing");
}

static void converse(SmtpLink *link)
{
    while (in_dialogue(link) && !writing(link) && receive(link))
        continue;
    if (in_dialogue(link) && writing(link))
        transmit(link);
    if (in_dialogue(link) && clock_steady() >= link->deadline)
        give_up(link, writing(link) ? "the server stopped reading" : "no reply within the timeout");
}

static void finish_connecting(SmtpLink *link)
{
    if (!smtp_logged_in(link->transport, link->route, &link->offer, &link->verdict)) {
        hang_up(link);
        return;
    }
    link->socket = transport_socket(link->transport);
    link->state = SMTP_IDLE;
    if (link->message) {
        begin_message(link);
        converse(link);
    }
}

static Link *smtp_link_open(const Route *route)
{
    SmtpLink *link = g_new(SmtpLink, 1);
    *link = (SmtpLink){
        .route = route, .socket = -1, .input = g_string_new(NULL), .output = g_string_new(NULL)};
    connect_afresh(link);
    return &link->link;
}

static void smtp_link_send(Link *base, const Message *message)
{
    SmtpLink *link = (SmtpLink *)base;
    link->message = message;
    if (transport_disturbed(link->transport))
        connect_afresh(link);
    else
        begin_message(link);
}

static LinkStatus smtp_link_advance(Link *base, Verdict *verdict)
{
    SmtpLink *link = (SmtpLink *)base;
    converse(link);
    if (link->state == SMTP_CONNECTING && transport_finished(link->transport))
        finish_connecting(link);
    if (link->state == SMTP_CONNECTING || in_dialogue(link))
        return LINK_BUSY;
    if (!decided(link))
        return LINK_READY;
    *verdict = link->verdict;
    link->verdict = (Verdict){0};
    link->message = NULL;
    return LINK_VERDICT;
}

static LinkWait smtp_link_wait(const Link *base)
{
    const SmtpLink *link = (const SmtpLink *)base;
    if (link->state != SMTP_CONNECTING)
        return (LinkWait){link->socket, writing(link) ? POLLIN | POLLOUT : POLLIN, link->deadline};
    /* The transport's thread keeps the timeout, so this deadline only has to lie ahead. */
    return (LinkWait){link->transport->done, POLLIN, clock_steady() + SECOND};
}

static bool smtp_link_usable(const Link *base)
{
    const SmtpLink *link = (const SmtpLink *)base;
    return link->state == SMTP_IDLE && link->refusals < MOST_REFUSALS;
}

static void smtp_link_close(Link *base)
{
    SmtpLink *link = (SmtpLink *)base;
    if (link->state == SMTP_IDLE)
        smtp_quit(link->transport);
    else
        hang_up(link);
    transport_free(link->transport);
    g_string_free(link->input, true);
    g_string_free(link->output, true);
    g_free(link);
}

const LinkType smtp_link = {smtp_link_open, smtp_link_send,   smtp_link_advance,
                            smtp_link_wait, smtp_link_usable, smtp_link_close};
