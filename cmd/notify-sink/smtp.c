/* The SMTP conversation. It is strict, so that a client's sloppiness shows in its tests. */
#include "mail.h"

#include <inttypes.h>

enum { EXTENSIONS = 5, MOST_RECIPIENTS = 1000 };
enum { LONGEST_LINE = 1000 };     /* of a mail, with its CRLF, by RFC 5321 */
enum { LONGEST_COMMAND = 12288 }; /* as RFC 4954 allows for a login */

/* The extensions, then the login mechanisms. */
const char *const smtp_features[] = {
    "PIPELINING", "SIZE", "SMTPUTF8", "8BITMIME", "DSN", "PLAIN", "LOGIN", "XOAUTH2", NULL,
};

const Service smtp_service = {.name = "smtp", .channel = "mail"};

typedef struct {
    Peer *peer;
    char input[16384];
    size_t start, end; /* of what is unread */
    bool greeted;
    char *sender; /* NULL between messages */
    char *envid;
    bool utf8;
    GPtrArray *recipients;
} Session;

static bool smtp_offers(const char *feature)
{
    return !g_strv_contains((const char *const *)sink.withheld, feature);
}

/* Reads a line with its LF, but keeps no more than `limit` + 1 bytes. False at the end. */
static bool session_read(Session *session, GString *line, size_t limit)
{
    g_string_truncate(line, 0);
    while (!session->peer->ended) {
        const char *unread = session->input + session->start;
        const char *newline = memchr(unread, '\n', session->end - session->start);
        size_t length = newline ? (size_t)(newline + 1 - unread) : session->end - session->start;
        g_string_append_len(line, unread, (gssize)length);
        g_string_truncate(line, limit + 1);
        session->start += length;
        if (newline)
            return true;
        session->start = 0;
        session->end = peer_read(session->peer, session->input, sizeof session->input);
    }
    return false;
}

/* Each line of the text gets a CRLF. Returns true, as session_refuse returns false. */
static bool session_reply(Session *session, const char *text)
{
    GString *output = session->peer->output;
    for (; *text; text++) {
        if (*text == '\n')
            g_string_append_c(output, '\r');
        g_string_append_c(output, *text);
    }
    g_string_append(output, "\r\n");
    return true;
}

static bool session_refuse(Session *session, const char *text)
{
    peer_trace(session->peer, "refusal", json_pack("{so}", "reply", json_text_or_null(text)));
    session_reply(session, text);
    return false;
}

/* One line without its end, for g_free; NULL once the connection has ended. */
static char *read_command(Session *session)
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

/* Whether the conversation gets past the faults of this stage. If not, they have answered. */
static bool session_passes(Session *session, Stage stage)
{
    const Fault *fault = peer_strike(session->peer, stage);
    if (!fault)
        return !session->peer->ended;

    const char *reply = fault->reply ? fault->reply : usual_reply(fault);
    session_refuse(session, reply);
    if (g_str_has_prefix(reply, "421") || stage == AT_CONNECT || stage == AT_BODY)
        peer_close(session->peer);
    return false;
}

static bool wants_login(void)
{
    return account_find(&smtp_service, NULL) != NULL;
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

static bool do_helo(Session *session, const char *argument G_GNUC_UNUSED)
{
    return greet(session) && session_reply(session, "250 sink.test");
}

static bool do_ehlo(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (!greet(session))
        return false;
    g_autoptr(GString) reply = g_string_new("250-sink.test");
    for (int i = 0; smtp_features[i] && (i < EXTENSIONS || wants_login()); i++) {
        const char *feature = smtp_features[i];
        if (i == EXTENSIONS)
            g_string_append(reply, "\n250-AUTH");
        if (!smtp_offers(feature))
            continue;
        g_string_append_printf(reply, "%s%s", i < EXTENSIONS ? "\n250-" : " ", feature);
        if (g_str_equal(feature, "SIZE"))
            g_string_append_printf(reply, " %" PRId64, sink.size_limit);
    }
    g_string_append(reply, "\n250 ENHANCEDSTATUSCODES");
    return session_reply(session, reply->str);
}

/* The decoded answer, in which PLAIN's NULs have become XOAUTH2's separator. "" if none came. */
static char *ask(Session *session, const char *given, const char *prompt)
{
    g_autofree char *line = NULL;
    if (!given) {
        session_reply(session, prompt);
        line = read_command(session);
        given = line ? line : "";
    }
    size_t length = 0;
    g_autofree guchar *bytes = g_base64_decode(given, &length);
    GString *answer = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++)
        g_string_append_c(answer, (char)(bytes[i] ? bytes[i] : '\1'));
    return g_string_free(answer, false);
}

/* Parts of which the second is the name and the third the secret; fewer if malformed. */
static char **ask_credentials(Session *session, const char *mechanism, const char *given)
{
    bool login = g_str_equal(mechanism, "LOGIN");
    g_autofree char *answer = ask(session, given, login ? "334 VXNlcm5hbWU6" : "334 ");
    if (login) {
        g_autofree char *password = ask(session, NULL, "334 UGFzc3dvcmQ6");
        return g_strdupv((char *[]){"", answer, password, NULL});
    }
    if (g_str_equal(mechanism, "PLAIN"))
        return g_strsplit(answer, "\1", 3);
    return g_regex_split_simple("^user=([^\1]*)\1auth=Bearer ([^\1]*)\1", answer, G_REGEX_RAW, 0);
}

/* An OAuth token is one that the sink issued, or else the password. */
static bool do_auth(Session *session, const char *argument)
{
    Target *target = &session->peer->target;
    if (!session->greeted || !wants_login() || target->account || session->sender)
        return session_refuse(session, "503 5.5.1 No login is expected now");
    const char *space = strchr(argument, ' ');
    g_autofree char *mechanism = g_ascii_strup(argument, space ? space - argument : -1);
    if (!g_strv_contains(smtp_features + EXTENSIONS, mechanism) || !smtp_offers(mechanism))
        return session_refuse(session, "504 5.5.4 That mechanism was not offered");
    g_auto(GStrv) parts = ask_credentials(session, mechanism, space ? space + 1 : NULL);
    if (session->peer->ended)
        return false;

    target->account = g_strv_length(parts) >= 3 ? keep(parts[1]) : NULL;
    bool issued = target->account && g_str_equal(mechanism, "XOAUTH2") &&
                  account_find(&smtp_service, target->account) && oauth2_token_valid(parts[2]);
    bool ok =
        session_passes(session, AT_AUTH) &&
        (issued || (target->account && account_admits(&smtp_service, target->account, parts[2])) ||
         session_refuse(session, "535 5.7.8 Authentication credentials invalid"));
    peer_trace_login(session->peer, target->account, ok);
    if (!ok)
        target->account = NULL;
    return ok && session_reply(session, "235 2.7.0 Authentication successful");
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
static const char *offered(const char *parameter, const char *name, const char *extension)
{
    size_t length = strlen(name);
    if (g_ascii_strncasecmp(parameter, name, length) != 0 || !smtp_offers(extension))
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
    const char *size = offered(parameter, "SIZE=", "SIZE");
    const char *envid = offered(parameter, "ENVID=", "DSN");
    if (size)
        return g_ascii_strtoll(size, NULL, 10) <= sink.size_limit ||
               session_refuse(session, "552 5.3.4 Message too big");
    if (envid && !session->envid) {
        session->envid = xtext_decode(envid);
        return session->envid || session_refuse(session, "501 5.5.4 ENVID is not xtext");
    }
    if (offered(parameter, "SMTPUTF8", "SMTPUTF8")) {
        session->utf8 = true;
        return true;
    }
    return offered(parameter, "BODY=", "8BITMIME") || offered(parameter, "RET=", "DSN") ||
           session_refuse(session, "555 5.5.4 That parameter was not offered");
}

static bool check_utf8(Session *session, const char *address)
{
    return session->utf8 || g_str_is_ascii(address) ||
           session_refuse(session, "553 5.6.7 That address needs SMTPUTF8");
}

static bool do_mail(Session *session, const char *argument)
{
    if (!session->greeted || session->sender)
        return session_refuse(session, "503 5.5.1 MAIL is not expected now");
    g_auto(GStrv) words = split_path(argument, "FROM:<");
    if (!words)
        return session_refuse(session, "501 5.5.4 Say MAIL FROM:<address>");
    if (wants_login() && !session->peer->target.account)
        return session_refuse(session, "530 5.7.0 Authentication required");
    forget_message(session); /* the parameters of a MAIL that was refused */
    for (char **parameter = words + 1; *parameter; parameter++)
        if (!take_mail_parameter(session, *parameter))
            return false;
    if (!check_utf8(session, words[0]) || !session_passes(session, AT_MAIL))
        return false;
    session->sender = g_strdup(words[0]);
    return session_reply(session, "250 2.1.0 Ok");
}

static bool do_rcpt(Session *session, const char *argument)
{
    g_auto(GStrv) words = split_path(argument, "TO:<");
    if (!session->sender)
        return session_refuse(session, "503 5.5.1 Send MAIL first");
    if (!words || !words[0][0])
        return session_refuse(session, "501 5.5.4 Say RCPT TO:<address>");
    if (session->recipients->len == MOST_RECIPIENTS)
        return session_refuse(session, "452 4.5.3 Too many recipients");
    for (char *const *parameter = words + 1; *parameter; parameter++) {
        if (!offered(*parameter, "NOTIFY=", "DSN") && !offered(*parameter, "ORCPT=", "DSN"))
            return session_refuse(session, "555 5.5.4 That parameter was not offered");
    }
    Target *target = &session->peer->target;
    target->recipient = words[0];
    bool ok = check_utf8(session, words[0]) && session_passes(session, AT_RCPT);
    if (ok)
        g_ptr_array_add(session->recipients, g_strdup(words[0]));
    target->recipient = session->recipients->len ? session->recipients->pdata[0] : NULL;
    return ok && session_reply(session, "250 2.1.5 Ok");
}

/* The reply that a line, as it came, earns for the whole mail; NULL if it is in order. */
static const char *judge_line(const Session *session, const GString *line, bool in_header)
{
    if (in_header && !session->utf8 && !g_str_is_ascii(line->str))
        return "554 5.6.9 That header needs SMTPUTF8";
    if (line->len - (line->str[0] == '.') > LONGEST_LINE)
        return "554 5.6.0 A line is longer than 998 characters";
    if (line->len < 2 || strcspn(line->str, "\r\n") != line->len - 2 ||
        line->str[line->len - 2] != '\r')
        return "554 5.6.0 A line holds a NUL, or a bare CR or LF";
    if (!session->utf8 && !smtp_offers("8BITMIME") && !g_str_is_ascii(line->str))
        return "554 5.6.0 8BITMIME was not offered";
    return NULL;
}

/* Whether a whole, proper mail came. It is kept with plain newlines, as in a Maildir. */
static bool read_mail(Session *session, GString *mail, int64_t *size)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const char *defect = NULL;
    for (bool first = true, in_header = true;; first = false) {
        if (!session_read(session, line, LONGEST_LINE + 1) ||
            (first && !session_passes(session, AT_BODY)))
            return false;
        if (g_str_equal(line->str, ".\r\n"))
            return !defect || session_refuse(session, defect);

        int64_t dot = line->str[0] == '.';
        *size += (int64_t)line->len - dot;
        if (*size > sink.size_limit)
            defect = "552 5.3.4 Message too big";
        if (!defect)
            defect = judge_line(session, line, in_header);
        in_header &= !g_str_equal(line->str, "\r\n");
        if (!defect) {
            g_string_append_len(mail, line->str + dot, (gssize)line->len - dot - 2);
            g_string_append_c(mail, '\n');
        }
    }
}

static void receive_mail(Session *session)
{
    g_autoptr(GString) text = g_string_sized_new(2048);
    int64_t size = 0;
    if (!read_mail(session, text, &size) || !session_passes(session, AT_FINAL))
        return;

    g_autofree char *queue_id = g_strdup_printf("%08X%04X", g_random_int(), g_random_int() >> 16);
    const Mail mail = {session->sender, session->envid, session->recipients, text, size, queue_id};
    if (!mail_take(session->peer, &mail)) {
        session_refuse(session, "452 4.3.1 Cannot store the message");
    } else if (session_passes(session, AT_REPLY)) {
        g_autofree char *reply = g_strconcat("250 2.0.0 Ok: queued as ", queue_id, NULL);
        session_reply(session, reply);
    }
}

static bool do_data(Session *session, const char *argument G_GNUC_UNUSED)
{
    if (!session->recipients->len) {
        session_reply(session, "554 5.5.1 No valid recipients");
        return false;
    }
    if (!session_passes(session, AT_DATA))
        return false;
    session_reply(session, "354 End data with <CR><LF>.<CR><LF>");
    receive_mail(session);
    session_passes(session, AT_IDLE);
    forget_message(session);
    return true;
}

static bool do_rset(Session *session, const char *argument G_GNUC_UNUSED)
{
    forget_message(session);
    return session_reply(session, "250 2.0.0 Ok");
}

static bool do_noop(Session *session, const char *argument G_GNUC_UNUSED)
{
    return session_reply(session, "250 2.0.0 Ok");
}

static bool do_quit(Session *session, const char *argument G_GNUC_UNUSED)
{
    bool ok = session_passes(session, AT_QUIT) && session_reply(session, "221 2.0.0 Bye");
    peer_close(session->peer);
    return ok;
}

static const struct {
    const char *verb;
    bool (*run)(Session *session, const char *argument); /* false if it was refused */
} commands[] = {
    {"MAIL", do_mail}, {"RCPT", do_rcpt}, {"DATA", do_data}, {"EHLO", do_ehlo}, {"HELO", do_helo},
    {"AUTH", do_auth}, {"RSET", do_rset}, {"NOOP", do_noop}, {"QUIT", do_quit},
};

static void run_command(Session *session, const char *line)
{
    if (session->start < session->end && !smtp_offers("PIPELINING")) {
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

void smtp_serve(int fd)
{
    Session session = {
        .peer = peer_new(fd, "smtp"),
        .recipients = g_ptr_array_new_with_free_func(g_free),
    };
    session.peer->target.service = &smtp_service;
    if (session_passes(&session, AT_CONNECT))
        session_reply(&session, "220 sink.test ESMTP notify-sink");
    for (char *line; (line = read_command(&session)); g_free(line))
        run_command(&session, line);

    forget_message(&session);
    peer_free(session.peer);
    g_ptr_array_unref(session.recipients);
    close(fd);
}
