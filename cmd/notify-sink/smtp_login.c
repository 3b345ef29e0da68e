/* AUTH by PLAIN, LOGIN and XOAUTH2. An OAuth token is checked as if it were the password. */
#include "smtp.h"

#include <string.h>

typedef struct {
    char *name, *secret;
} Credentials;

/* The decoded answer, in which PLAIN's NULs have become XOAUTH2's separator. "" if none came. */
static char *ask(Session *session, const char *given, const char *prompt)
{
    g_autofree char *line = NULL;
    if (!given) {
        session_reply(session, prompt);
        line = session_read_line(session);
        given = line ? line : "";
    }
    size_t length = 0;
    g_autofree guchar *bytes = g_base64_decode(given, &length);
    GString *answer = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++)
        g_string_append_c(answer, (char)(bytes[i] ? bytes[i] : '\1'));
    return g_string_free(answer, false);
}

static Credentials ask_plain(Session *session, const char *given)
{
    g_autofree char *answer = ask(session, given, "334 ");
    g_auto(GStrv) parts = g_strsplit(answer, "\1", 3);
    if (g_strv_length(parts) != 3)
        return (Credentials){0};
    return (Credentials){g_strdup(parts[1]), g_strdup(parts[2])};
}

static Credentials ask_login(Session *session, const char *given)
{
    char *name = ask(session, given, "334 VXNlcm5hbWU6");
    return (Credentials){name, ask(session, NULL, "334 UGFzc3dvcmQ6")};
}

static Credentials ask_xoauth2(Session *session, const char *given)
{
    static const char user[] = "user=", bearer[] = "auth=Bearer ";
    g_autofree char *answer = ask(session, given, "334 ");
    g_auto(GStrv) parts = g_strsplit(answer, "\1", 3);
    if (g_strv_length(parts) != 3 || !g_str_has_prefix(parts[0], user) ||
        !g_str_has_prefix(parts[1], bearer))
        return (Credentials){0};
    return (Credentials){g_strdup(parts[0] + strlen(user)), g_strdup(parts[1] + strlen(bearer))};
}

static void judge(Session *session, const Credentials *credentials)
{
    Peer *peer = session->peer;
    peer->target.account = credentials->name;
    bool ok = session_passes(session, AT_AUTH) &&
              (sink_admits(peer->sink, PROVIDER_SMTP, credentials->name, credentials->secret) ||
               session_refuse(session, "535 5.7.8 Authentication credentials invalid"));
    peer_trace_login(peer, credentials->name, ok);
    if (ok) {
        session->account = g_strdup(credentials->name);
        session_reply(session, "235 2.7.0 Authentication successful");
    }
    peer->target.account = session->account;
}

static const struct {
    const char *name;
    Credentials (*ask)(Session *session, const char *given);
} mechanisms[] = {{"PLAIN", ask_plain}, {"LOGIN", ask_login}, {"XOAUTH2", ask_xoauth2}};

void smtp_login(Session *session, const char *argument)
{
    g_auto(GStrv) words = g_strsplit(argument, " ", 2);
    for (size_t i = 0; words[0] && i < G_N_ELEMENTS(mechanisms); i++) {
        const char *name = mechanisms[i].name;
        if (g_ascii_strcasecmp(words[0], name) != 0 || !session_offers(session, name))
            continue;
        Credentials credentials = mechanisms[i].ask(session, words[1]);
        if (!session->peer->ended)
            judge(session, &credentials);
        g_free(credentials.name);
        g_free(credentials.secret);
        return;
    }
    session_refuse(session, "504 5.5.4 That mechanism was not offered");
}
