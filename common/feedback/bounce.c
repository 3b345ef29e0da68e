/*
 * A report for machines (RFC 3464, RFC 5965) is believed first. Without one, the sender, the
 * subject and the prose are weighed by the phrases below.
 */
#include "feedback/bounce.h"

#include "feedback/returned_mail.h"
#include "net/diagnosis.h"
#include "net/phrases.h"

/* Senders. A postmaster may also be a person; a mailer daemon never is. */
static Phrases daemon_sender = PHRASES("(?i)(?:mail(?:er)?[-_ .]?|\\bm)daemon", "^(?:.*<>|)$",
                                       "(?i)mail delivery (?:sub)?system");
static Phrases postmaster =
    PHRASES("(?i)post[-_ ]?master", "(?i)\\bmail (?:delivery|administrator)",
            "(?i)system administrator|microsoftexchange|\\b(?:bounces?|ndr)@",
            "(?i)(?:smtp|anti-?virus)[-_.](?:[a-z]+[-_.])*(?:gateway|service)s?@");
static Phrases unattended_sender = PHRASES("(?i)no[-_.]?reply|mailer-daemon|postmaster", "^<>$");

/* Subjects, by how they start: the rest is often our own subject. */
static Phrases reply_subject =
    PHRASES("^(?:\\[[^]]*\\] ?)*(?:re|fwd?|aw|wg|sv|vs|tr|rv|res|enc|odp|antw|回复|回覆|答复|转发|"
            "轉寄) ?[:：]");

static Phrases automatic_subject = PHRASES(
    "^(?:absen(?:ce|t)|away\\b|autosvar|automatiskt? svar|afwezig)",
    "^(?:auto(?:matic|mated)?[- ]?(?:reply|response)|auto:|out of (?:the )?office|vacation)",
    "^(?:automatische antwort|abwesen|réponse automatique|respuesta automática|"
    "resposta automática)",
    "^(?:risposta automatica|automatisch antwoord|автоматический ответ|автоответ|"
    "자동 ?(?:회신|응답))",
    "^.{0,8}(?:自动回复|自动答复|自動回覆|自動応答|自動返信|不在)");

static Phrases warning_subject = PHRASES(
    "^(?:warning(?!: @ - user unknown)|delay(?:ed)?|"
    "(?:mail |message |e-?mail )?delivery (?:is |has been )?(?:delay|warning))",
    "^(?:message|mail) (?:status\\W+)?(?:delayed|deferred)",
    "^(?:warnung|avertissement|transient|temporary|deferral)\\b", "^[^:]*\\((?:delay|warning)",
    "^delivery (?:status )?(?:notification|report)[^a-z]+(?:delivery (?:is |has been )?)?"
    "(?:delay|warn)",
    "^[^:：]*(?:verzöger|retardé|différé|retrasad|atrasad|ritardat|vertraagd|задерж|отложен)",
    "^[^:：]*(?:延迟|延遲|遅延|遅れ|지연)");

static Phrases failure_subject = PHRASES(
    "^failed(?::| (?:e-?)?mail| message)",
    "^[^:]*(?:undeliver|non[- ]?deliver|not (?:be )?delivered|returned (?:e-?)?mail|"
    "failure notice)",
    "^[^:]*(?:deliver[^:]*(?:fail|error|problem)|(?:fail|error)[^:]*deliver|"
    "mail (?:system )?(?:fail|error))",
    "^(?:delivery (?:status )?notification.*(?:fail|error)|(?:message|mail) (?:rejected|bounced))",
    "^(?:unzustellbar|non remis|no se puede entregar|não é possível entregar|non recapitabile)",
    "^(?:onbestelbaar|olevererbart|nie można dostarczyć|не удается доставить|배달되지 않음)",
    "^[^:：]*(?:退信|退回|未送达|无法送达|无法投递|投递失败|無法傳遞|配信不能|エラー|"
    "не доставлено)");

static Phrases success_subject = PHRASES("^(?:success|(?:delivered|relayed):)");

static Phrases complaint_subject =
    PHRASES("^(?:complaint about message from|(?:e-?mail )?(?:abuse|feedback|spam) report)\\b");

/* Prose. */
static Phrases absence =
    PHRASES("\\bout of (?:the )?office\\b",
            "\\bi(?: am|'m| will be) (?:currently )?(?:away|out|on|travell?ing)\\b",
            "\\bon (?:vacation|holiday|(?:annual|parental|maternity|sick) leave)\\b",
            "\\bi(?: am|'m| will be) (?:currently )?(?:back|unavailable|not in the office)\\b",
            "nicht im büro|abwesend|absente? du bureau|fuera de la oficina",
            "休假|出差|不在办公室|不在にして|休暇");

static Phrases still_trying = PHRASES(
    "\\bwarning (?:message )?only\\b", "\\b(?:only|just) a (?:warning|temporary)",
    "\\b(?:do not|don't|no) (?:need|have) to re-?send",
    "\\b(?:has been|is|was|being) delayed\\b|\\bdelivery (?:incomplete|delayed)",
    "(?:\\bwill|'ll) (?:be )?(?:automatically )?(?:retr(?:y|ied)|try again)",
    "(?:\\bwill|'ll) (?:keep (?:on )?(?:re)?trying|continue)",
    "\\bstill (?:being|trying|undelivered|in the queue|queued)",
    "(?:\\bnot|n't) (?:yet been delivered|been delivered yet|yet delivered)",
    "(?<!no )\\b(?:further|more) (?:delivery )?attempts will\\b|\\battempts will continue",
    "\\bwill be (?:attempted|tried) again|\\bnext (?:retry|attempt)\\b|"
    "(?<!not )\\bgoing to (?:re)?try",
    "\\b(?:remains|kept) in (?:the|our) queue|\\b(?:has been|is) deferred|\\bnon-fatal",
    "\\bdelivered so far|noch nicht zugestellt|(?<!keine )weitere zustellversuche|pas encore",
    "пока не доставлен|будут продолж|正在重[试試]|仍在投递|暂未|暂时未|无需重新发送",
    "verzögert|weiterhin versuch|weiter versuch|retardée?\\b|continuera|réessa[iy]era",
    "se ha retrasado|seguirá intent|volverá a intent|continuará tent|tentará novamente|riproverà",
    "будет повтор|продолжит|задерж",
    "延迟|延遲|(?<![不再会會])(?:继续|繼續|将|將)[会會]?(?:尝试|嘗試|重试|重試|投递)",
    "遅延|遅れて|(?:再試行|再送)(?:します|されます|を試み|を続)|지연|재시도(?:합|됩|할)");

/* A bounce that gives up may quote a server that had asked it to wait. */
static Phrases given_up =
    PHRASES("\\bthis is a permanent (?:error|failure)", "\\bretry time(?:out)? exceeded",
            "\\b(?:i've|i have|has) (?:given up|stopped trying)");

#define MAIL "(?:message|e-?mail|mail)"
static Phrases failure = PHRASES(
    "\\b" MAIL
    "\\b.{0,120}(?:\\bnot|n't|cannot) (?:be |been |able to be )?(?:delivered|sent|relayed)",
    "(?:unable|not able|n't able|failed|could not|couldn't|cannot) (?:to )?(?:deliver|reach)\\b",
    "\\bdelivery (?:\\S+ ){0,8}(?:fail(?:ed|ure)|problems?|errors?)\\b", "\\berror .{0,30}deliver",
    "\\b(?:undeliver(?:able|ed)|non-?delivery|permanent (?:fatal )?(?:error|failure)|"
    "did not reach)",
    "\\b(?:address(?:es|\\(es\\))?|recipients?) failed", "\\brejected your " MAIL,
    "\\b" MAIL
    " (?:to @ )?(?:was |has been )?(?:automatically )?(?:rejected|blocked|refused|bounced)",
    "\\b" MAIL " has been returned|\\brecipients? was aborted|\\bno such user here",
    "nicht zugestellt|unzustellbar|(?:pas pu être|pas été|non) (?:remis|distribué|délivré)",
    "no se (?:ha |pudo |ha podido )?entreg|não (?:foi|pôde ser) entregue|"
    "non è stato (?:recapit|consegn)",
    "niet (?:worden )?(?:bezorgd|afgeleverd)|не (?:может быть |было )?доставлен|"
    "nie została dostarczona",
    "退信|退回|(?:无法|無法|未能|不能|未)(?:被)?(?:送达|送達|投递|投遞|发送|傳送|递送|傳遞)|"
    "(?:投递|发送)失败",
    "(?:送信|配信|配送|お届け)(?:でき|出来|され)(?:ません|なかった)|(?:送信|配信|配送)に失敗",
    "(?:전송|전달|발송|배달).{0,8}(?:실패|않았|못했|없)");

/* A reply code and its words, with the lines that continue them. Not a street or phone number. */
static Phrases refusal = PHRASES("(?<![0-9A-Za-z./@-])(?:[45][0-7]\\d[- "
                                 ":]+#?[45]\\.\\d\\.\\d|(?:55[0-6]|45[0-2]|421|50[0-4]|5[2-7][01])"
                                 "(?:[ :]+(?![ \\d])|-(?!\\d))).{0,400}(?:\\n(?:[ \\t]+\\S|(?:<<< "
                                 ")?[45]\\d\\d[- ]).{0,400}){0,8}");

/* Amazon's notifications, which are JSON whether they come by mail or not. */
#define NOTIFICATION(type)                                                                         \
    PHRASES("\\A\\s*\\{(?s:.){0,600}?\"(?:notification|event)Type\\\\?\" ?: ?\\\\?\"" type)
static Phrases bounce_notification = NOTIFICATION("Bounce");
static Phrases complaint_notification = NOTIFICATION("Complaint");
static Phrases delivery_notification = NOTIFICATION("Delivery\\b");

static bool says(Phrases *phrases, const char *text)
{
    g_autofree char *folded = phrases_fold(text);
    return phrases_occur(phrases, g_strchug(folded));
}

static bool from_daemon(const ReturnedMail *mail)
{
    return (*mail->from || *mail->subject) && phrases_occur(&daemon_sender, mail->from);
}

/* Whether a person or a vacation program wrote it. Some servers title their bounces "Re:". */
static bool is_reply(const ReturnedMail *mail)
{
    bool automatic = says(&automatic_subject, mail->subject);
    if (!automatic && !says(&reply_subject, mail->subject))
        return false;
    g_autofree char *reply = phrases_find(&refusal, mail->prose->str, NULL);
    bool reports = mail->status->len || (reply && g_str_equal(mail->return_path, "<>"));
    bool system = from_daemon(mail) ? !automatic || reports
                                    : reports && phrases_occur(&postmaster, mail->from);
    return !system || says(&absence, mail->prose->str);
}

/* Whether it says that delivery is still being tried. */
static bool is_warning(const ReturnedMail *mail)
{
    const char *prose = mail->prose->str;
    return says(&warning_subject, mail->subject) ||
           (says(&still_trying, prose) && !says(&given_up, prose));
}

/* The less its sender looks like a mail system, the more signs a failure must show. */
static EvidenceKind prose_kind(const ReturnedMail *mail)
{
    if (phrases_occur(&bounce_notification, mail->prose->str))
        return EVIDENCE_BOUNCED;
    if (phrases_occur(&complaint_notification, mail->prose->str))
        return EVIDENCE_COMPLAINED;
    if (phrases_occur(&delivery_notification, mail->prose->str))
        return EVIDENCE_DELIVERED;
    if (says(&absence, mail->prose->str) || says(&success_subject, mail->subject))
        return EVIDENCE_NONE;
    if (mail->returns_mail && !*mail->thread && says(&complaint_subject, mail->subject))
        return EVIDENCE_COMPLAINED;

    g_autofree char *reply = phrases_find(&refusal, mail->prose->str, NULL);
    bool refused = reply && *reply == '5';
    bool titled = says(&failure_subject, mail->subject);
    bool worded = says(&failure, mail->prose->str);
    bool warning = is_warning(mail) || (reply && !refused && !titled && !worded);
    bool unattended = phrases_occur(&unattended_sender, mail->from) ||
                      phrases_occur(&unattended_sender, mail->return_path);
    int signs = refused + titled + worded + mail->returns_mail;

    bool failed = false;
    if (from_daemon(mail) || *mail->failed_recipients)
        failed = warning || refused || titled || worded || *mail->failed_recipients;
    else if (phrases_occur(&postmaster, mail->from))
        failed = warning || titled || signs >= 2 || (worded && !*mail->thread);
    else if (unattended && !(mail->automatic && *mail->thread && !refused))
        failed = (warning && mail->returns_mail) || (signs >= 2 && (refused || mail->returns_mail));
    else
        failed = mail->automatic && refused && titled && worded && mail->returns_mail;
    if (!failed)
        return EVIDENCE_NONE;
    return warning ? EVIDENCE_DELAYED : EVIDENCE_BOUNCED;
}

#define TOKEN "(?<![0-9A-Za-z])[0-9]{1,18}-[0-9a-f]{32}"

/* We send to one recipient, so only an alias makes more. */
enum { MAX_BLOCKS = 100, MAX_RECIPIENTS = 8 };
enum { MAX_IDS = 12, LEAST_WORDLESS_ID = 16 };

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
    char *value = header_field(block, name);
    return value ? phrases_replace(&wrapping, value, "") : NULL;
}

static EvidenceKind action_kind(const char *action)
{
    static Phrases failing = PHRASES("(?i)^(?:fail|expired|error)");
    if (phrases_occur(&failing, action))
        return EVIDENCE_BOUNCED;
    if (g_ascii_strncasecmp(action, "delayed", 7) == 0)
        return EVIDENCE_DELAYED;
    return g_ascii_strncasecmp(action, "delivered", 9) == 0 ? EVIDENCE_DELIVERED : EVIDENCE_NONE;
}

/* A report that leaves out the action is taken at its status. */
static char *action_of(const char *block)
{
    g_autofree char *status = header_field(block, "Status");
    char *action = header_field(block, "Action");
    if (action || !status || (*status != '4' && *status != '5'))
        return action;
    return g_strdup(*status == '5' ? "failed" : "delayed");
}

/* The remote server's own status is more telling than the one that the reporting server chose. */
static char *best_status(const char *block, const char *diagnostic)
{
    static Phrases status = PHRASES("^[245]\\.[0-9]{1,3}\\.[0-9]{1,3}");
    g_autofree char *field = header_field(block, "Status");
    g_autofree char *given = field ? phrases_find(&status, field, NULL) : NULL;
    g_autofree char *quoted = diagnostic ? diagnosis_status(diagnostic) : NULL;
    if (quoted && (!given || (*quoted == *given && !g_str_has_suffix(quoted, ".0.0"))))
        return g_steal_pointer(&quoted);
    return g_steal_pointer(&given);
}

/* Asks the most exact words first, since the prose around them may list every possible cause. */
static bool is_dead(const ReturnedMail *mail, const Finding *finding)
{
    static Phrases before_recipient = PHRASES(
        "(?:after|reply to|like our|>>>) (?:pipelined )?(?:mail from|helo|ehlo|initial conn)",
        "sender (?:verify|was rejected)|refused to talk");
    static Phrases guessing =
        PHRASES("\\b(?:may|might) (?:be|not|have)\\b|\\bpossible (?:reason|cause)",
                "可能|かもしれ|möglicherweise|peut-être|es posible|возможно");

    g_autofree char *prose = phrases_fold(mail->prose->str);
    if (phrases_occur(&before_recipient, prose))
        return false;
    Diagnosis diagnosis = diagnose(finding->status, finding->diagnostic ? finding->diagnostic : "");
    if (diagnosis == DIAGNOSIS_UNCLEAR && !phrases_occur(&guessing, prose))
        diagnosis = diagnose(finding->status, mail->prose->str);
    return diagnosis == DIAGNOSIS_DEAD ||
           (diagnosis == DIAGNOSIS_VAGUE && !diagnosis_late(mail->prose->str));
}

static Finding read_block(const ReturnedMail *mail, const char *block, const char *action)
{
    Finding finding = {
        .kind = action_kind(action),
        .diagnostic = typed_field(block, "Diagnostic-Code"),
        .recipient = typed_field(block, "Final-Recipient"),
        .original_recipient = typed_field(block, "Original-Recipient"),
    };
    if (!finding.diagnostic)
        finding.diagnostic = phrases_find(&refusal, mail->prose->str, NULL);
    finding.status = best_status(block, finding.diagnostic);
    finding.dead = finding.kind == EVIDENCE_BOUNCED && is_dead(mail, &finding);
    return finding;
}

/* RFC 3464. Of several recipients, the one that fared worst. False if no block has an action. */
static bool read_status_fields(const ReturnedMail *mail, const char *fields, Finding *worst)
{
    g_auto(GStrv) blocks = g_strsplit(fields, "\n\n", MAX_BLOCKS);
    int found = 0;
    for (char **block = blocks; *block && !worst->dead && found < MAX_RECIPIENTS; block++) {
        g_autofree char *action = action_of(*block);
        if (!action)
            continue;
        Finding finding = read_block(mail, *block, action);
        bool worse = !found || finding.dead || finding.kind > worst->kind;
        finding_clear(worse ? worst : &finding);
        if (worse)
            *worst = finding;
        found++;
    }
    return found > 0;
}

/* From a program under any name, answering no mail of ours. Too weak to suppress an address. */
static bool is_strangers_bounce(const ReturnedMail *mail)
{
    return (mail->automatic || mail->bulk) && !*mail->thread &&
           says(&failure_subject, mail->subject) && says(&failure, mail->prose->str) &&
           !says(&absence, mail->prose->str);
}

static void read_prose(const ReturnedMail *mail, Finding *finding)
{
    EvidenceKind kind = prose_kind(mail);
    if (kind == EVIDENCE_NONE && is_strangers_bounce(mail)) {
        finding->kind = is_warning(mail) ? EVIDENCE_DELAYED : EVIDENCE_BOUNCED;
        return;
    }
    if (kind != EVIDENCE_BOUNCED && kind != EVIDENCE_DELAYED) {
        finding->kind = kind;
        return;
    }
    /* A gateway may have flattened a report into text. */
    const char *fields = strcasestr(mail->quoted->str, "\nReporting-MTA:");
    if (kind == EVIDENCE_BOUNCED && fields && read_status_fields(mail, fields, finding))
        return;
    finding->kind = kind;
    finding->diagnostic = phrases_find(&refusal, mail->prose->str, NULL);
    finding->status = diagnosis_status(mail->prose->str);
    finding->dead = kind == EVIDENCE_BOUNCED && is_dead(mail, finding);
    if (*mail->failed_recipients && !strchr(mail->failed_recipients, ','))
        finding->recipient = g_strdup(mail->failed_recipients);
}

static Finding examine(const ReturnedMail *mail)
{
    /* RFC 5965. A report of failed authentication, or that a mail is not spam, is no complaint. */
    static Phrases harmless = PHRASES("(?i)^feedback-type:\\s*(?:auth-failure|not-spam|dkim)");
    Finding finding = {0};
    if (mail->feedback->len)
        finding.kind =
            phrases_occur(&harmless, mail->feedback->str) ? EVIDENCE_NONE : EVIDENCE_COMPLAINED;
    else if (!is_reply(mail) && !read_status_fields(mail, mail->status->str, &finding))
        read_prose(mail, &finding);

    bool passing = finding.status && *finding.status == '4';
    if (finding.kind == EVIDENCE_BOUNCED && passing && is_warning(mail))
        finding.kind = EVIDENCE_DELAYED;
    return finding;
}

static bool find_token(Phrases *phrases, const char *text, Token *token)
{
    g_autofree char *found = phrases_find(phrases, text, NULL);
    return found && token_parse(found, token);
}

/* What came back is somebody's answer to our mail, and not our mail. */
static Phrases answered =
    PHRASES("(?i:^(?:in-reply-to|references)):(?:.*\\n[ \\t]){0,100}?.*?\\K" TOKEN);

static Token likeliest_token(const ReturnedMail *mail)
{
    static Phrases envelope = PHRASES("(?i:envelope-id):\\s*<?\\K" TOKEN "(?:-[0-9]{1,9})?");
    static Phrases tagged = PHRASES("(?i:^x-.*notify)\\W{1,4}\\K" TOKEN "-[0-9]{1,9}");
    static Phrases returned = PHRASES("(?i:message-id):\\s*<?\\K" TOKEN "(?=@)");
    static Phrases anywhere = PHRASES(TOKEN "(?=@)");

    const char *quoted = mail->quoted->str;
    Token token = {0};
    if (find_token(&envelope, quoted, &token) || find_token(&tagged, quoted, &token) ||
        find_token(&returned, quoted, &token))
        return token;
    if (!phrases_occur(&answered, quoted) && !find_token(&anywhere, mail->thread, &token))
        find_token(&anywhere, quoted, &token);
    return token;
}

#define ID "[0-9A-Za-z_-][0-9A-Za-z_./-]{4,93}[0-9A-Za-z_-]"

static void add_ids(Evidence *evidence, Phrases *phrases, const char *text)
{
    size_t start = 0;
    for (int i = 0; i < MAX_IDS; i++) {
        g_autofree char *id = phrases_find(phrases, text, &start);
        if (!id)
            return;
        text += start + strlen(id);
        char *others = evidence->other_ids;
        if (!strpbrk(id, G_CSET_DIGITS) && strlen(id) < LEAST_WORDLESS_ID)
            continue;
        if (!*evidence->remote_id)
            g_strlcpy(evidence->remote_id, id, sizeof evidence->remote_id);
        else if (!g_str_equal(evidence->remote_id, id) && !strstr(others, id) &&
                 strlen(others) + strlen(id) + 1 < sizeof evidence->other_ids)
            g_snprintf(others + strlen(others), strlen(id) + 2, "%s%s", *others ? " " : "", id);
    }
}

/* Where our token is gone: the ids that the mail bears, one of which may be that in the relay's
 * 250. */
static void find_relay_ids(const ReturnedMail *mail, Evidence *evidence)
{
    static Phrases named =
        PHRASES("(?i:(?:queue|message|envelope)-?id)\\\\?\"? ?:\\s*\\\\?[\"<]?\\K" ID);
    static Phrases thread = PHRASES("<\\K" ID "(?=@)");
    static Phrases received = PHRASES("(?:with [A-Za-z0-9]+(?: \\([^()]*\\))?|\\))\\s+id <?\\K" ID);
    const char *quoted = mail->quoted->str;
    if (phrases_occur(&answered, quoted))
        return;
    add_ids(evidence, &named, quoted);
    add_ids(evidence, &thread, mail->thread);
    add_ids(evidence, &received, quoted);
}

Evidence bounce_read(const char *bytes, size_t length, const Key *key)
{
    g_autoptr(ReturnedMail) mail = returned_mail_parse(bytes, length);
    g_auto(Finding) finding = examine(mail);
    Evidence evidence = {.kind = finding.kind, .dead = finding.dead, .source = "mail"};
    if (finding.kind == EVIDENCE_NONE)
        return evidence;

    evidence.token = likeliest_token(mail);
    if (!evidence.token.id)
        find_relay_ids(mail, &evidence);
    evidence_describe(&evidence, finding.status, finding.diagnostic);
    evidence.recipient = evidence_address(key, finding.recipient);
    evidence.original_recipient = evidence_address(key, finding.original_recipient);
    if (key && !evidence.token.id)
        evidence.origin = KEY_DIGEST(key, "notice", mail->quoted->str);
    return evidence;
}
