#include "feedback.h"

#include "base/limits.h"
#include "feedback/bounce.h"
#include "message/mailbox.h"

#include <inttypes.h>

typedef struct {
    Intake *intake;
    bool refused;
} Reading;

static bool take_mail(const StoredMail *mail, void *data, GError **error)
{
    Reading *reading = data;
    const Context *context = reading->intake->context;
    g_autofree char *place = mail->number == 1
                                 ? g_strdup(mail->path)
                                 : g_strdup_printf("%s#%" PRId64, mail->path, mail->number);
    if (!mail->text) {
        complain("%s: the mail is longer than the limit of %d MiB; cut off what it returns", place,
                 LIMIT_BOUNCE >> 20);
        reading->refused = true;
        return true;
    }
    Report report = bounce_read(mail->text->str, mail->text->len, context ? context->key : NULL);
    return intake_add(reading->intake, &report, place, error);
}

static bool read_mails(Intake *intake, const char *path, GError **error)
{
    Reading reading = {.intake = intake};
    return mailbox_read(path, take_mail, &reading, error) &&
           (!reading.refused || fail_quietly(error, EX_DATAERR));
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open_or_try(invocation, error);
    return intake && intake_read_all(intake, invocation, read_mails, error);
}

const Command mail_command = {
    .name = "mail",
    .arguments = "[FILE|MBOX|MAILDIR...]",
    .summary = "Read bounces and complaints.",
    .example = "notify-feedback mail /var/mail/bounces",
    .options = {intake_options},
    .run = run,
};
