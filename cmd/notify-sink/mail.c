#include "mail.h"

#include "events.h"

#include <gmime/gmime.h>
#include <inttypes.h>

char *mail_header(const Mail *mail, const char *lead)
{
    for (const char *line = mail->text->str; *line && *line != '\n';
         line = strchr(line, '\n') + 1) {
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

/* Returns the file's path, or NULL. */
static char *store(const Mail *mail)
{
    g_autofree char *name = g_strdup_printf("%" PRId64 ".%s.sink", clock_wall(), mail->queue_id);
    g_autofree char *draft = g_build_filename(sink.maildir, "tmp", name, NULL);
    g_autofree char *path = g_build_filename(sink.maildir, "new", name, NULL);
    g_autoptr(GError) cause = NULL;
    if (g_file_set_contents_full(draft, mail->text->str, (gssize)mail->text->len,
                                 G_FILE_SET_CONTENTS_NONE, 0600, &cause) &&
        rename(draft, path) == 0)
        return g_steal_pointer(&path);
    complain("%s: cannot store a mail: %s", sink.maildir,
             cause ? cause->message : g_strerror(errno));
    return NULL;
}

bool mail_take(Peer *peer, const Mail *mail)
{
    g_autofree char *file = sink.maildir ? store(mail) : NULL;
    if (sink.maildir && !file)
        return false;
    g_autofree char *subject = mail_header(mail, "Subject:");
    g_autofree char *bracketed = mail_header(mail, "Message-ID:");
    const char *message_id = bracketed ? g_strstrip(g_strdelimit(bracketed, "<>", ' ')) : NULL;
    for (unsigned i = 0; i < mail->recipients->len; i++) {
        peer->target.recipient = mail->recipients->pdata[i];
        peer_log_copy(peer, message_id,
                      json_pack("{so so so sI ss so}", "sender", json_text_or_null(mail->sender),
                                "envid", json_text_or_null(mail->envid), "subject",
                                json_text_or_null(subject), "size", (json_int_t)mail->size,
                                "remote_id", mail->queue_id, "file", json_text_or_null(file)));
        events_of_mail(peer, mail, message_id);
    }
    peer->target.recipient = mail->recipients->pdata[0];
    return true;
}
