/* The first byte says in what size of piece the rest arrives. */
#include "fuzz.h"

#include "net/quote.h"
#include "net/smtp_reply.h"

static void judge(const SmtpReply *reply)
{
    static const Setting none[1];
    static const RouteType type = {.settings = none};
    static const Route route = {.type = &type};
    Verdict verdict = {.stage = STAGE_MAIL + reply->code % 5};
    if (reply->code >= 400)
        smtp_sort(reply->code, reply->text, &verdict);
    smtp_queue_id(reply, verdict.remote_id, sizeof verdict.remote_id);
    verdict_quote(&verdict, reply->text, &route, NULL);
    g_assert(g_str_is_ascii(verdict.remote_id) && g_utf8_validate(verdict.reply, -1, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) input = g_string_new(NULL);
    SmtpReply reply = {0};
    for (size_t at = 1; at < size; at += data[0] + 1U) {
        g_string_append_len(input, (const char *)data + at, (gssize)MIN(data[0] + 1U, size - at));
        ReplyStatus status;
        while ((status = smtp_reply_take(&reply, input)) == REPLY_COMPLETE) {
            judge(&reply);
            reply = (SmtpReply){0};
        }
        if (status != REPLY_PARTIAL)
            break;
    }
    return 0;
}
