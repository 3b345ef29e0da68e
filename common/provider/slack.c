/* Slack's incoming webhook. It signs nothing, and answers with one word. */
#include "provider/robot.h"

static const Setting SETTINGS[] = {{0}};

static const CodeRule RULES[] = {
    {OUTCOME_DEFERRED, BLAME_ROUTE,
     "action_prohibited channel_* invalid_token no_active_hooks no_service* no_team "
     "posting_to_general_channel_denied rate_limited team_disabled"},
    {OUTCOME_REJECTED, BLAME_MESSAGE, "invalid_payload no_text"},
    {0},
};

/* Every mention and link is written between < and >. */
static void slack_escape(GString *output, const char *value)
{
    for (; *value; value++)
        if (strchr("&<>", *value))
            g_string_append(output, *value == '&' ? "&amp;" : *value == '<' ? "&lt;" : "&gt;");
        else
            g_string_append_c(output, *value);
}

/* The marks of mrkdwn have no escape, so it is off. */
static void slack_request(const Route *route, const Message *message, Millis now G_GNUC_UNUSED,
                          HttpRequest *request)
{
    robot_post(
        request, route->url,
        json_pack("{so sb}", "text", json_text_or_null(message->body->str), "mrkdwn", false));
}

static void slack_verdict(const Route *route G_GNUC_UNUSED, const Message *message G_GNUC_UNUSED,
                          const HttpReply *reply, Verdict *verdict)
{
    g_autofree char *word = g_strstrip(g_strndup(reply->body->str, sizeof verdict->code - 1));
    http_sort(reply->status, verdict);
    if (!*word || word[strspn(word, G_CSET_a_2_z "_")]) {
        g_strlcpy(verdict->reply, "the answer is not that of slack", sizeof verdict->reply);
        return;
    }
    code_copy(verdict->code, sizeof verdict->code, word);
    if (reply->status < 300 && g_str_equal(word, "ok"))
        verdict->outcome = OUTCOME_ACCEPTED;
    else if (reply->status < 500)
        code_sort(RULES, verdict);
}

const Provider slack_provider = {
    .type = {"slack", ROBOT_TYPE, .settings = SETTINGS, .rate = {{{1, SECOND}}, 1},
             .file = {"chat", .escape = slack_escape}},
    .request = slack_request,
    .verdict = slack_verdict,
};
