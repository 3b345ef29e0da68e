#include "feedback/bounce.h"

#include "feedback/bounce_kind.h"
#include "net/diagnosis.h"
#include "net/phrases.h"

#include <string.h>

#define TOKEN "(?<![0-9A-Za-z])[0-9]{1,18}-[0-9a-f]{32}"

/* We send to one recipient, so only an alias makes more. */
enum { MAX_BLOCKS = 100, MAX_RECIPIENTS = 8 };

/* What the mail says of one recipient. Any text may be NULL. */
typedef struct {
    EvidenceKind kind;
    bool dead;
    char *status, *diagnostic, *recipient, *original_recipient;
} Finding;

static void finding_clear(Finding *finding)
{
    g_free(finding->status);
    g_free(finding->diagnostic);
    g_free(finding->recipient);
    g_free(finding->original_recipient);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Finding, finding_clear)

/* A field such as "rfc822; <a@example.com>", without its type and brackets. */
static char *typed_field(const char *block, const char *name)
{
    static Phrases wrapping = PHRASES("^[A-Za-z0-9-]+ ?; *<?", "^<", ">$");
    char *value = notice_field(block, name);
    return value ? phrases_replace(&wrapping, value, "") : NULL;
}

static EvidenceKind action_kind(const char *action)
{
    static Phrases failed = PHRASES("(?i)^(?:fail|expired)");
    if (phrases_occur(&failed, action))
        return EVIDENCE_BOUNCED;
    if (g_ascii_strncasecmp(action, "delayed", 7) == 0)
        return EVIDENCE_DELAYED;
    return g_ascii_strncasecmp(action, "delivered", 9) == 0 ? EVIDENCE_DELIVERED : EVIDENCE_NONE;
}

/* A report that leaves out the action is taken at its status. */
static char *action_of(const char *block)
{
    g_autofree char *status = notice_field(block, "Status");
    char *action = notice_field(block, "Action");
    if (action || !status || (*status != '4' && *status != '5'))
        return action;
    return g_strdup(*status == '5' ? "failed" : "delayed");
}

/* The remote server's own status is more telling than the one that the reporting server chose. */
static char *best_status(const char *block, const char *diagnostic)
{
    static Phrases status = PHRASES("^[245]\\.[0-9]{1,3}\\.[0-9]{1,3}");
    g_autofree char *field = notice_field(block, "Status");
    g_autofree char *given = field ? phrases_find(&status, field, NULL) : NULL;
    g_autofree char *quoted = diagnostic ? diagnosis_status(diagnostic) : NULL;
    if (quoted && (!given || (*quoted == *given && !g_str_has_suffix(quoted, ".0.0"))))
        return g_steal_pointer(&quoted);
    return g_steal_pointer(&given);
}

/* Asks the most exact words first, since the prose around them may list every possible cause. */
static bool is_dead(const ReturnedMail *notice, const Finding *finding)
{
    static Phrases before_recipient = PHRASES(
        "(?:after|reply to|like our|>>>) (?:pipelined )?(?:mail from|helo|ehlo|initial conn)",
        "sender (?:verify|was rejected)|refused to talk");
    static Phrases guessing =
        PHRASES("\\b(?:may|might) (?:be|not|have)\\b|\\bpossible (?:reason|cause)",
                "可能|かもしれ|möglicherweise|peut-être|es posible|возможно");

    g_autofree char *prose = phrases_fold(notice->prose->str);
    if (phrases_occur(&before_recipient, prose))
        return false;
    Diagnosis diagnosis = diagnose(finding->status, finding->diagnostic ? finding->diagnostic : "");
    if (diagnosis == DIAGNOSIS_UNCLEAR && !phrases_occur(&guessing, prose))
        diagnosis = diagnose(finding->status, notice->prose->str);
    return diagnosis == DIAGNOSIS_DEAD;
}

static Finding read_block(const ReturnedMail *notice, const char *block, const char *action)
{
    Finding finding = {
        .kind = action_kind(action),
        .diagnostic = typed_field(block, "Diagnostic-Code"),
        .recipient = typed_field(block, "Final-Recipient"),
        .original_recipient = typed_field(block, "Original-Recipient"),
    };
    if (!finding.diagnostic)
        finding.diagnostic = notice_refusal(notice);
    finding.status = best_status(block, finding.diagnostic);
    finding.dead = finding.kind == EVIDENCE_BOUNCED && is_dead(notice, &finding);
    return finding;
}

/* RFC 3464. Of several recipients, the one that fared worst. False if no block has an action. */
static bool read_status_fields(const ReturnedMail *notice, const char *fields, Finding *worst)
{
    g_auto(GStrv) blocks = g_strsplit(fields, "\n\n", MAX_BLOCKS);
    int found = 0;
    for (char **block = blocks; *block && !worst->dead && found < MAX_RECIPIENTS; block++) {
        g_autofree char *action = action_of(*block);
        if (!action)
            continue;
        Finding finding = read_block(notice, *block, action);
        bool worse = !found || finding.dead || finding.kind > worst->kind;
        finding_clear(worse ? worst : &finding);
        if (worse)
            *worst = finding;
        found++;
    }
    return found > 0;
}

static void read_prose(const ReturnedMail *notice, Finding *finding)
{
    EvidenceKind kind = notice_kind(notice);
    if (kind != EVIDENCE_BOUNCED && kind != EVIDENCE_DELAYED) {
        finding->kind = kind;
        return;
    }
    /* A gateway may have flattened a report into text. */
    const char *fields = strcasestr(notice->quoted->str, "\nReporting-MTA:");
    if (kind == EVIDENCE_BOUNCED && fields && read_status_fields(notice, fields, finding))
        return;
    finding->kind = kind;
    finding->diagnostic = notice_refusal(notice);
    finding->status = diagnosis_status(notice->prose->str);
    finding->dead = kind == EVIDENCE_BOUNCED && is_dead(notice, finding);
    if (*notice->failed_recipients && !strchr(notice->failed_recipients, ','))
        finding->recipient = g_strdup(notice->failed_recipients);
}

/* RFC 5965. A report of failed authentication, or that a mail is not spam, is no complaint. */
static EvidenceKind feedback_kind(const char *fields)
{
    static Phrases harmless = PHRASES("(?i)^feedback-type:\\s*(?:auth-failure|not-spam|dkim)");
    return phrases_occur(&harmless, fields) ? EVIDENCE_NONE : EVIDENCE_COMPLAINED;
}

static Finding examine(const ReturnedMail *notice)
{
    Finding finding = {0};
    if (notice->feedback->len)
        finding.kind = feedback_kind(notice->feedback->str);
    else if (!notice_is_reply(notice) && !read_status_fields(notice, notice->status->str, &finding))
        read_prose(notice, &finding);

    bool passing = finding.status && *finding.status == '4';
    if (finding.kind == EVIDENCE_BOUNCED && passing && notice_is_warning(notice))
        finding.kind = EVIDENCE_DELAYED;
    return finding;
}

static bool find_token(Phrases *phrases, const char *text, Token *token)
{
    g_autofree char *found = phrases_find(phrases, text, NULL);
    return found && token_parse(found, token);
}

static Token likeliest_token(const ReturnedMail *notice)
{
    static Phrases envelope = PHRASES("(?i:envelope-id):\\s*<?\\K" TOKEN "(?:-[0-9]{1,9})?");
    static Phrases returned = PHRASES("(?i:message-id):\\s*<?\\K" TOKEN "(?=@)");
    static Phrases answered =
        PHRASES("(?i:^(?:in-reply-to|references)):(?:.*\\n[ \\t]){0,100}?.*?\\K" TOKEN);
    static Phrases anywhere = PHRASES(TOKEN "(?=@)");

    const char *quoted = notice->quoted->str;
    Token token = {0};
    if (find_token(&envelope, quoted, &token) || find_token(&returned, quoted, &token))
        return token;
    /* What came back is somebody's answer to our mail, and not our mail. */
    if (phrases_occur(&answered, quoted))
        return (Token){0};
    if (find_token(&anywhere, notice->thread, &token) || find_token(&anywhere, quoted, &token))
        return token;
    return (Token){0};
}

Report bounce_read(const char *mail, size_t length, const Key *key)
{
    g_autoptr(ReturnedMail) notice = notice_parse(mail, length);
    g_auto(Finding) finding = examine(notice);
    Report report = {.kind = finding.kind, .dead = finding.dead, .source = "mail"};
    if (finding.kind == EVIDENCE_NONE)
        return report;

    report.token = likeliest_token(notice);
    report_describe(&report, finding.status, finding.diagnostic);
    report.recipient = report_address(key, finding.recipient);
    report.original_recipient = report_address(key, finding.original_recipient);
    if (key && !report.token.id)
        report.origin = KEY_DIGEST(key, "notice", notice->quoted->str);
    return report;
}
