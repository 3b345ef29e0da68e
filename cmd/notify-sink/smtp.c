/* The SMTP commands. The sink is strict, so that a client's sloppiness shows in its tests. */
#include "smtp.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { EXTENSIONS = 5, MOST_RECIPIENTS = 1000 };

const char *const smtp_features[] = {
    "PIPELINING", "SIZE", "SMTPUTF8", "8BITMIME", "DSN", "PLAIN", "LOGIN", "XOAUTH2", NULL,
};

static bool wants_login(const Session *session)
{
    return sink_account(session->peer->sink, PROVIDER_SMTP, NULL) != NULL;
}

static void forget_message(Session *session)
{
    session->peer->target.recipient = NULL;
    g_ptr_array_set_size(session->recipients, 0);
    g_clear_pointer(&session->sender, g_free);
    g_clear_pointer(&session->envid, g_free);
    session->utf8 = false;
}

static bool greet(Session *session)
{
    forget_message(session);
    session->greeted = session_passes(session, AT_HELLO);
    return session->greeted;
}

static void do_helo(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (greet(session))
        session_reply(session, "250 sink.test");
}

static void do_ehlo(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (!greet(session))
        return;
    g_autoptr(GString) reply = g_string_new("250-sink.test");
    for (int i = 0; smtp_features[i] && (i < EXTENSIONS || wants_login(session)); i++) {
        const char *feature = smtp_features[i];
        if (i == EXTENSIONS)
            g_string_append(reply, "\n250-AUTH");
        if (!session_offers(session, feature))
            continue;
        g_string_append_printf(reply, "%s%s", i < EXTENSIONS ? "\n250-" : " ", feature);
        if (g_str_equal(feature, "SIZE"))
            g_string_append_printf(reply, " %" PRId64, session->peer->sink->size_limit);
    }
    g_string_append(reply, "\n250 ENHANCEDSTATUSCODES");
    session_reply(session, reply->str);
}

static void do_auth(Session *session, const char *argument)
{
    if (!session->greeted || !wants_login(session) || session->account || session->sender)
        session_refuse(session, "503 5.5.1 No login is expected now");
    else
        smtp_login(session, argument);
}

/* Splits "FROM:<address> A=1 B" into the address and then the parameters; NULL if malformed. */
static char **split_path(const char *argument, const char *lead)
{
    const char *end = strchr(argument, '>');
    if (g_ascii_strncasecmp(argument, lead, strlen(lead)) != 0 || !end || (end[1] && end[1] != ' '))
        return NULL;
    char **words = g_strsplit(end, " ", -1);
    const char *address = argument + strlen(lead);
    g_free(words[0]);
    words[0] = g_strndup(address, end - address);
    return words;
}

/* What follows `name` in the parameter, provided that its extension is on offer; else NULL. */
static const char *offered(const Session *session, const char *parameter, const char *name,
                           const char *extension)
{
    size_t length = strlen(name);
    if (g_ascii_strncasecmp(parameter, name, length) != 0 || !session_offers(session, extension))
        return NULL;
    return parameter + length;
}

/* RFC 3461's xtext is percent-encoding with a plus. NULL if it is malformed. */
static char *xtext_decode(const char *xtext)
{
    g_autoptr(GString) escaped = g_string_new(xtext);
    g_string_replace(escaped, "%", "%25", 0);
    return g_uri_unescape_string(g_strdelimit(escaped->str, "+", '%'), NULL);
}

static bool take_mail_parameter(Session *session, const char *parameter)
{
    const char *size = offered(session, parameter, "SIZE=", "SIZE");
    const char *envid = offered(session, parameter, "ENVID=", "DSN");
    if (size)
        return g_ascii_strtoll(size, NULL, 10) <= session->peer->sink->size_limit ||
               session_refuse(session, "552 5.3.4 Message too big");
    if (envid && !session->envid) {
        session->envid = xtext_decode(envid);
        return session->envid || session_refuse(session, "501 5.5.4 ENVID is not xtext");
    }
    if (offered(session, parameter, "SMTPUTF8", "SMTPUTF8")) {
        session->utf8 = true;
        return true;
    }
    return offered(session, parameter, "BODY=", "8BITMIME") ||
           offered(session, parameter, "RET=", "DSN") ||
           session_refuse(session, "555 5.5.4 That parameter was not offered");
}

static bool check_script(Session *session, const char *address)
{
    return session->utf8 || g_str_is_ascii(address) ||
           session_refuse(session, "553 5.6.7 That address needs SMTPUTF8");
}

static bool check_mail(Session *session, char *const *words)
{
    if (!words)
        return session_refuse(session, "501 5.5.4 Say MAIL FROM:<address>");
    if (wants_login(session) && !session->account)
        return session_refuse(session, "530 5.7.0 Authentication required");
    for (char *const *parameter = words + 1; *parameter; parameter++) {
        if (!take_mail_parameter(session, *parameter))
            return false;
    }
    return check_script(session, words[0]);
}

static void do_mail(Session *session, const char *argument)
{
    if (!session->greeted || session->sender) {
        session_refuse(session, "503 5.5.1 MAIL is not expected now");
        return;
    }
    g_auto(GStrv) words = split_path(argument, "FROM:<");
    if (!check_mail(session, words) || !session_passes(session, AT_MAIL)) {
        forget_message(session);
        return;
    }
    session->sender = g_strdup(words[0]);
    session_reply(session, "250 2.1.0 Ok");
}

static bool check_rcpt(Session *session, char *const *words)
{
    if (!session->sender)
        return session_refuse(session, "503 5.5.1 Send MAIL first");
    if (!words || !words[0][0])
        return session_refuse(session, "501 5.5.4 Say RCPT TO:<address>");
    if (session->recipients->len == MOST_RECIPIENTS)
        return session_refuse(session, "452 4.5.3 Too many recipients");
    for (char *const *parameter = words + 1; *parameter; parameter++) {
        if (!offered(session, *parameter, "NOTIFY=", "DSN") &&
            !offered(session, *parameter, "ORCPT=", "DSN"))
            return session_refuse(session, "555 5.5.4 That parameter was not offered");
    }
    return check_script(session, words[0]);
}

static void do_rcpt(Session *session, const char *argument)
{
    g_auto(GStrv) words = split_path(argument, "TO:<");
    if (!check_rcpt(session, words))
        return;
    Target *target = &session->peer->target;
    target->recipient = words[0];
    if (session_passes(session, AT_RCPT)) {
        g_ptr_array_add(session->recipients, g_strdup(words[0]));
        session_reply(session, "250 2.1.5 Ok");
    }
    target->recipient = session->recipients->len ? session->recipients->pdata[0] : NULL;
}

static void do_data(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (!session->recipients->len) {
        session_reply(session, "554 5.5.1 No valid recipients");
    } else if (session_passes(session, AT_DATA)) {
        session_reply(session, "354 End data with <CR><LF>.<CR><LF>");
        smtp_take_message(session);
        session_passes(session, AT_IDLE);
        forget_message(session);
    }
}

static void do_rset(Session *session, const char *argument G_GNUC_UNUSED)
{
    forget_message(session);
    session_reply(session, "250 2.0.0 Ok");
}

static void do_noop(Session *session, const char *argument G_GNUC_UNUSED)
{
    session_reply(session, "250 2.0.0 Ok");
}

static void do_quit(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (session_passes(session, AT_QUIT))
        session_reply(session, "221 2.0.0 Bye");
    peer_close(session->peer);
}

static const struct {
    const char *verb;
    void (*run)(Session *session, const char *argument);
} commands[] = {
    {"MAIL", do_mail}, {"RCPT", do_rcpt}, {"DATA", do_data}, {"EHLO", do_ehlo}, {"HELO", do_helo},
    {"AUTH", do_auth}, {"RSET", do_rset}, {"NOOP", do_noop}, {"QUIT", do_quit},
};

static void run_command(Session *session, const char *line)
{
    if (session->start < session->end && !session_offers(session, "PIPELINING")) {
        session_refuse(session, "554 5.5.0 PIPELINING was not offered");
        peer_close(session->peer);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_ascii_strncasecmp(line, commands[i].verb, 4) == 0 && (!line[4] || line[4] == ' ')) {
            commands[i].run(session, line[4] ? line + 5 : "");
            return;
        }
    }
    session_refuse(session, "502 5.5.2 Command not recognized");
}

void smtp_serve(Sink *sink, int fd)
{
    Session session = {
        .peer = peer_new(sink, fd, "smtp"),
        .recipients = g_ptr_array_new_with_free_func(g_free),
    };
    session.peer->target.provider = PROVIDER_SMTP;
    if (session_passes(&session, AT_CONNECT))
        session_reply(&session, "220 sink.test ESMTP notify-sink");
    for (char *line; (line = session_read_line(&session)); g_free(line))
        run_command(&session, line);

    forget_message(&session);
    peer_free(session.peer);
    g_ptr_array_unref(session.recipients);
    g_free(session.account);
    close(fd);
}
