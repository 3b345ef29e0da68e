/* Reads a mail to its final dot, and takes it. */
#include "smtp.h"

#include <gmime/gmime.h>
#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_LINE = 1000 }; /* with its CRLF, by RFC 5321 */

/* The reply that a line, as it came, earns for the whole mail; NULL if it is in order. */
static const char *judge_line(const Session *session, const GString *line)
{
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
    for (bool first = true;; first = false) {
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
            defect = judge_line(session, line);
        if (!defect) {
            g_string_append_len(mail, line->str + dot, (gssize)line->len - dot - 2);
            g_string_append_c(mail, '\n');
        }
    }
}

/* The first header that starts so, unfolded and decoded; or NULL. */
static char *header(const GString *mail, const char *lead)
{
    for (const char *line = mail->str; *line && *line != '\n'; line = strchr(line, '\n') + 1) {
        if (g_ascii_strncasecmp(line, lead, strlen(lead)) != 0)
            continue;
        const char *value = line + strlen(lead), *end = strchr(value, '\n');
        while (end[1] == ' ' || end[1] == '\t')
            end = strchr(end + 1, '\n');
        g_autofree char *folded = g_strndup(value, end - value);
        g_autofree char *unfolded = g_mime_utils_header_unfold(folded);
        return strstr(unfolded, "=?") ? g_mime_utils_header_decode_text(NULL, unfolded)
                                      : g_steal_pointer(&unfolded);
    }
    return NULL;
}

/* Returns the file's path, or NULL after refusing the mail. */
static char *store(Session *session, const GString *mail, const char *queue_id)
{
    const char *maildir = sink.maildir;
    g_autofree char *name = g_strdup_printf("%" PRId64 ".%s.sink", clock_wall(), queue_id);
    g_autofree char *draft = g_build_filename(maildir, "tmp", name, NULL);
    g_autofree char *path = g_build_filename(maildir, "new", name, NULL);
    if (g_file_set_contents_full(draft, mail->str, (gssize)mail->len, G_FILE_SET_CONTENTS_NONE,
                                 0600, NULL) &&
        rename(draft, path) == 0)
        return g_steal_pointer(&path);
    complain("%s: cannot store a mail: %s", maildir, g_strerror(errno));
    session_refuse(session, "452 4.3.1 Cannot store the message");
    return NULL;
}

static void log_copies(Session *session, const GString *mail, int64_t size, const char *queue_id,
                       const char *file)
{
    g_autofree char *subject = header(mail, "Subject:");
    g_autofree char *bracketed = header(mail, "Message-ID:");
    const char *message_id = bracketed ? g_strstrip(g_strdelimit(bracketed, "<>", ' ')) : NULL;
    Peer *peer = session->peer;
    for (unsigned i = 0; i < session->recipients->len; i++) {
        peer->target.recipient = session->recipients->pdata[i];
        peer_log_copy(peer, message_id,
                      json_pack("{so so so sI ss so}", "sender", json_text_or_null(session->sender),
                                "envid", json_text_or_null(session->envid), "subject",
                                json_text_or_null(subject), "size", (json_int_t)size, "remote_id",
                                queue_id, "file", json_text_or_null(file)));
    }
    peer->target.recipient = session->recipients->pdata[0];
}

void mail_take(Session *session)
{
    g_autoptr(GString) mail = g_string_sized_new(2048);
    int64_t size = 0;
    if (!read_mail(session, mail, &size) || !session_passes(session, AT_FINAL))
        return;

    g_autofree char *queue_id = g_strdup_printf("%08X%04X", g_random_int(), g_random_int() >> 16);
    g_autofree char *file = sink.maildir ? store(session, mail, queue_id) : NULL;
    if (sink.maildir && !file)
        return;
    log_copies(session, mail, size, queue_id, file);
    if (session_passes(session, AT_REPLY)) {
        g_autofree char *reply = g_strconcat("250 2.0.0 Ok: queued as ", queue_id, NULL);
        session_reply(session, reply);
    }
}
