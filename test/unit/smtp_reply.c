#include "net/smtp_reply.h"

#include "base/limits.h"

static SmtpReply reply_of(const char *line)
{
    g_autoptr(GString) input = g_string_append(g_string_new(line), "\r\n");
    SmtpReply reply = {0};
    g_assert_cmpint(smtp_reply_take(&reply, input), ==, REPLY_COMPLETE);
    return reply;
}

static void test_reading(void)
{
    static const struct {
        const char *input;
        ReplyStatus status;
        const char *text, *left;
    } cases[] = {
        {"250-a\r\n250 b\n354 go\r\n", REPLY_COMPLETE, "a b", "354 go\r\n"},
        {"250\r\n", REPLY_COMPLETE, "", ""},
        {"250-a\r\n250 b", REPLY_PARTIAL, "a", "250 b"},
        {"250-a\r\n550 b\r\n", REPLY_MALFORMED, "a", ""},
        {"2500 a\r\n", REPLY_MALFORMED, "", ""},
        {"999 a\r\n", REPLY_MALFORMED, "", ""},
        {"\r\n", REPLY_MALFORMED, "", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) input = g_string_new(cases[i].input);
        SmtpReply reply = {0};
        g_assert_cmpint(smtp_reply_take(&reply, input), ==, cases[i].status);
        g_assert_cmpstr(reply.text, ==, cases[i].text);
        g_assert_cmpstr(input->str, ==, cases[i].left);
    }
}

static void test_endless(void)
{
    static const char *const pieces[] = {"250-more\r\n", "aaaaaaaaaa"};
    for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
        g_autoptr(GString) input = g_string_new(NULL);
        SmtpReply reply = {0};
        for (int fed = 10; fed <= LIMIT_SMTP_REPLY; fed += 10)
            g_assert_cmpint(smtp_reply_take(&reply, g_string_append(input, pieces[i])), ==,
                            REPLY_PARTIAL);
        g_assert_cmpint(smtp_reply_take(&reply, g_string_append(input, pieces[i])), ==,
                        REPLY_TOO_LONG);
    }
}

static void test_queue_id(void)
{
    static const char *const cases[][2] = {
        {"250 2.0.0 Ok: queued as 4F2A1B", "4F2A1B"},
        {"250 OK id=1rXyZa-000AbC-2D", "1rXyZa-000AbC-2D"},
        {"250 Ok 0100018c-aaaa-000000", "0100018c-aaaa-000000"},
        {"250 2.0.0 3BV7Ab012345 Message accepted for delivery", "3BV7Ab012345"},
        {"250 queued as ann.lee@example.com", ""},
        {"250 2.0.0 OK  1700000000 d9443c01a7336-1f2si3.45 - gsmtp", "d9443c01a7336-1f2si3.45"},
        {"250 2.0.0 OK: queued as <202612310800.123@relay.example>", "202612310800.123"},
        {"250 49a3999c-0ce1-4ea6-ab68-afcd6dc2e794", "49a3999c-0ce1-4ea6-ab68-afcd6dc2e794"},
        {"250 Message Queued (8F2A11C0-77AB.1)", "8F2A11C0-77AB.1"},
        {"250 ok 1700000000 qp 4242 at mail01-east.example.com", ""},
        {"250 Great success", ""},
        {"250 OK", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SmtpReply reply = reply_of(cases[i][0]);
        char id[96];
        smtp_queue_id(&reply, id, sizeof id);
        g_assert_cmpstr(id, ==, cases[i][1]);
    }
}

static void test_blame(void)
{
    static const struct {
        Stage stage;
        Blame blame;
        const char *line;
    } cases[] = {
        {STAGE_MAIL, BLAME_ROUTE, "553 not you"},
        {STAGE_MAIL, BLAME_ROUTE, "421 4.7.0 too busy"},
        {STAGE_MAIL, BLAME_MESSAGE, "552 5.3.4 Message size exceeds fixed limit"},
        {STAGE_RCPT, BLAME_ROUTE, "554 5.7.1 <a@b.example>: Relay access denied"},
        {STAGE_RCPT, BLAME_ROUTE, "454 4.7.1 <a@b.example>: Relay access denied"},
        {STAGE_RCPT, BLAME_ROUTE, "550 5.7.1 <a@b.example>... Relaying denied"},
        {STAGE_RCPT, BLAME_ROUTE, "550 relay not permitted"},
        {STAGE_RCPT, BLAME_ROUTE, "550 5.7.54 SMTP; Unable to relay recipient in that domain"},
        {STAGE_RCPT, BLAME_ROUTE, "551 we do not relay"},
        {STAGE_RCPT, BLAME_ROUTE, "553 sorry, that domain isn't in my list of allowed rcpthosts"},
        {STAGE_RCPT, BLAME_ROUTE, "550 5.1.0 <s@b.example>: Sender address rejected: User unknown"},
        {STAGE_RCPT, BLAME_ROUTE,
         "554 5.7.1 <host[127.0.0.1]>: Client host rejected: Access denied"},
        {STAGE_RCPT, BLAME_ROUTE, "550 Sender verify failed"},
        {STAGE_RCPT, BLAME_ROUTE, "550 SMTP authentication is required"},
        {STAGE_RCPT, BLAME_DEAD_ADDRESS, "550 5.1.1 User unknown in relay recipient table"},
        {STAGE_RCPT, BLAME_DEAD_ADDRESS, "550 5.1.1 <no.relay.denied@b.example> does not exist"},
        {STAGE_RCPT, BLAME_ADDRESS, "552 5.2.2 Mailbox full"},
        {STAGE_RCPT, BLAME_THROTTLE, "450 4.7.1 Greylisted, come back later"},
        {STAGE_RCPT, BLAME_ADDRESS, "450 4.1.1 User unknown"},
        {STAGE_RCPT, BLAME_MESSAGE, "550 5.7.1 Blocked by policy"},
        {STAGE_RCPT, BLAME_MESSAGE, "451 4.3.0 Temporary lookup failure"},
        {STAGE_RCPT, BLAME_MESSAGE, "421 closing"},
        {STAGE_DATA, BLAME_ROUTE, "530 5.7.0 Authentication required"},
        {STAGE_FINAL, BLAME_ROUTE, "454 Throttling failure: Maximum sending rate exceeded."},
        {STAGE_FINAL, BLAME_ROUTE, "550 5.4.5 Daily user sending limit exceeded"},
        {STAGE_FINAL, BLAME_ROUTE,
         "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException"},
        {STAGE_FINAL, BLAME_ROUTE, "554 5.2.2 mailbox full; STOREDRV.Submission"},
        {STAGE_FINAL, BLAME_ROUTE, "554 Access denied"},
        {STAGE_FINAL, BLAME_ROUTE,
         "554 Access denied: User `arn:aws:iam::1:user/a' is not authorized"},
        {STAGE_FINAL, BLAME_ROUTE, "554 Message rejected: Email address is not verified"},
        {STAGE_RCPT, BLAME_ROUTE, "550 5.2.251"},
        {STAGE_RCPT, BLAME_ROUTE, "552 Not enough sending quota"},
        {STAGE_MAIL, BLAME_ROUTE, "552 Not enough sending quota"},
        {STAGE_MAIL, BLAME_ROUTE, "552 Your plan is used up"},
        {STAGE_RCPT, BLAME_DEAD_ADDRESS, "550 Request failed; Mailbox unavailable"},
        {STAGE_DATA, BLAME_MESSAGE, "550 Request failed; Mailbox unavailable"},
        {STAGE_FINAL, BLAME_MESSAGE, "550 Request failed; Mailbox unavailable"},
        {STAGE_FINAL, BLAME_MESSAGE, "550 Domain not found"},
        {STAGE_FINAL, BLAME_DEAD_ADDRESS, "550 5.1.1 User unknown"},
        {STAGE_RCPT, BLAME_ADDRESS, "550 5.1.1 Message size exceeded"},
        {STAGE_FINAL, BLAME_THROTTLE, "451 4.7.1 Greylisting in action"},
        {STAGE_FINAL, BLAME_ADDRESS, "552 5.2.2 The user is over quota"},
        {STAGE_FINAL, BLAME_MESSAGE, "554 5.7.1 Rejected as spam by relay.example.com"},
        {STAGE_FINAL, BLAME_MESSAGE, "550 mailbox unavailable: content refused as spam"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        SmtpReply reply = reply_of(cases[i].line);
        Verdict verdict = {.stage = cases[i].stage};
        smtp_sort(reply.code, reply.text, &verdict);
        bool permanent = reply.code >= 500 && cases[i].blame != BLAME_ROUTE;
        if (verdict.blame != cases[i].blame ||
            verdict.outcome != (permanent ? OUTCOME_REJECTED : OUTCOME_DEFERRED))
            g_test_fail_printf("blame %d for: %s", verdict.blame, cases[i].line);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/smtp-reply/reading", test_reading);
    g_test_add_func("/smtp-reply/endless", test_endless);
    g_test_add_func("/smtp-reply/queue-id", test_queue_id);
    g_test_add_func("/smtp-reply/blame", test_blame);
    return g_test_run();
}
