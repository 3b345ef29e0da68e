#include "net/smtp_reply.h"

#include "base/limits.h"

#include <string.h>

enum { CODE_LENGTH = 3 };

/* 0 if the line does not start as a reply's does. */
static int line_code(const char *line, size_t length)
{
    if (length < CODE_LENGTH || line[0] < '2' || line[0] > '5' || !g_ascii_isdigit(line[1]) ||
        !g_ascii_isdigit(line[2]))
        return 0;
    if (length > CODE_LENGTH && line[CODE_LENGTH] != ' ' && line[CODE_LENGTH] != '-')
        return 0;
    return (line[0] - '0') * 100 + (line[1] - '0') * 10 + (line[2] - '0');
}

static void keep_text(SmtpReply *reply, const char *text, size_t length)
{
    size_t kept = strlen(reply->text);
    if (kept > 0 && kept + 1 < sizeof reply->text)
        reply->text[kept++] = ' ';
    for (size_t i = 0; i < length && kept + 1 < sizeof reply->text; i++)
        reply->text[kept++] = g_ascii_iscntrl(text[i]) ? (char)' ' : text[i];
    reply->text[kept] = '\0';
}

static ReplyStatus take_line(SmtpReply *reply, const char *line, size_t length)
{
    reply->size += length + 1;
    if (reply->size > LIMIT_SMTP_REPLY)
        return REPLY_TOO_LONG;
    length -= length > 0 && line[length - 1] == '\r';
    int code = line_code(line, length);
    if (code == 0 || (reply->code != 0 && code != reply->code))
        return REPLY_MALFORMED;
    reply->code = code;
    if (length == CODE_LENGTH)
        return REPLY_COMPLETE;
    keep_text(reply, line + CODE_LENGTH + 1, length - CODE_LENGTH - 1);
    return line[CODE_LENGTH] == '-' ? REPLY_PARTIAL : REPLY_COMPLETE;
}

ReplyStatus smtp_reply_take(SmtpReply *reply, GString *input)
{
    ReplyStatus status = REPLY_PARTIAL;
    const char *line = input->str, *end = input->str + input->len, *newline;
    while (status == REPLY_PARTIAL && (newline = memchr(line, '\n', end - line))) {
        status = take_line(reply, line, newline - line);
        line = newline + 1;
    }
    g_string_erase(input, 0, line - input->str);
    if (status == REPLY_PARTIAL && reply->size + input->len > LIMIT_SMTP_REPLY)
        return REPLY_TOO_LONG;
    return status;
}

static size_t id_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return text[length] == '@' || (text[length] == '.' && text[length + 1]) ? 0 : length;
}

/* As Postfix and Exim put it, then Amazon SES and Sendmail. */
static const char *id_start(const char *text)
{
    static const char *const labels[] = {"queued as ", "id="};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        const char *label = strcasestr(text, labels[i]);
        if (label)
            return label + strlen(labels[i]);
    }
    if (g_str_has_prefix(text, "Ok ") && !strchr(text + strlen("Ok "), ' '))
        return text + strlen("Ok ");
    if (g_str_has_prefix(text, "2.0.0 ") && strstr(text + strlen("2.0.0 "), " Message accepted"))
        return text + strlen("2.0.0 ");
    return "";
}

void smtp_queue_id(const SmtpReply *reply, char *id, size_t size)
{
    const char *start = id_start(reply->text);
    g_strlcpy(id, start, MIN(size, id_length(start) + 1));
}
