#include "net/diagnosis.h"

static void expect(const char *const *replies, size_t count, bool dead)
{
    for (size_t i = 0; i < count; i++) {
        if (diagnosis_dead(NULL, replies[i]) != dead)
            g_test_fail_printf("%s: %s", dead ? "missed" : "called dead", replies[i]);
    }
}

static void test_dead(void)
{
    static const char *const replies[] = {
        "550 5.1.1 Recipient address rejected: User unknown in relay recipient table",
        "550 5.1.1 Rejected",
        "550 No such user here",
        "550 5.7.1 No such user!",
        "550 <spam.policy@example.com> does not exist",
        "550 Mailbox not found. http://example.com/help/spam?blocked",
        "550-5.1.1 The account that you tried to reach does\n550-5.1.1 not exist.",
        "550 Requested action not taken: mailbox unavailable",
        "554 This user doesn’t have a mail.example account",
        "550 5.4.1 Recipient address rejected: Access denied",
        "556 5.1.10 Domain has a null MX",
        "550 5.4.4 Host or domain name not found",
        "550 收件人邮件地址（a@example.com）不存在",
        "550 a@example.com...No such user",
        "550 #5.1.0 Address rejected.",
        "5.1.0 - Unknown address error 550-'5.1.1 User unknown'",
        "550 Die Adresse wurde nicht gefunden",
        "550 user unknown \xff\xfe",
    };
    expect(replies, G_N_ELEMENTS(replies), true);
}

static void test_other_causes(void)
{
    static const char *const replies[] = {
        "550 5.1.1 邮件大小超过限制",
        "550 5.1.1 Nachricht zu groß",
        "",
        "550 Rejected",
        "450 4.1.1 User unknown",
        "450 User unknown",
        "552 5.2.2 Mailbox full",
        "550 5.1.1 Mailbox is full",
        "550 mailbox unavailable: over quota",
        "550 5.7.1 Mailbox unavailable",
        "550 5.1.1 Rejected by policy",
        "554 5.7.1 <a@example.com>: Recipient address rejected: Access denied",
        "554 5.7.1 <a@example.com>: Relay access denied",
        "550 5.1.1 Relaying denied: unknown user",
        "553 5.1.2 We do not relay for that domain",
        "550 5.1.0 <b@example.com>: Sender address rejected: User unknown in virtual table",
        "550-Verification failed for <b@example.com>\n550-No such user\n550 Sender verify failed",
        "553 5.1.8 Domain does not exist",
        "550 5.1.1 <b@example.com> sender rejected",
        "550 Invalid address in MAIL FROM",
        "550 Client host rejected: hostname not found",
        "550 Mailbox unavailable; 10.5.1.1 is blacklisted",
        "550 Refused by 10.5.1.1",
        "550 邮箱已满",
        "5.1.0 - Unknown address error 550-'Administrative prohibition'",
        "550 Invalid address in the Reply-To header",
        "550 Mailbox unavailable or access denied",
        "550 mailbox unavailable: IP 10.0.0.1 is listed at list.example",
        "552 mailbox unavailable: exceeded allocation",
        "550 Your email address does not exist",
        "550 发信人邮箱不存在",
        "550 Absenderadresse unbekannt",
        "Name service error for name=example.com type=MX: Host not found, try again",
    };
    expect(replies, G_N_ELEMENTS(replies), false);
}

static void test_given_status(void)
{
    g_assert_true(diagnosis_dead("5.1.1", ""));
    g_assert_false(diagnosis_dead("4.1.1", "user unknown"));
    g_assert_false(diagnosis_dead("5.1.7", "bad address"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/diagnosis/dead", test_dead);
    g_test_add_func("/diagnosis/other-causes", test_other_causes);
    g_test_add_func("/diagnosis/given-status", test_given_status);
    return g_test_run();
}
