#include "feedback/bounce_kind.h"

#include "net/phrases.h"

#include <string.h>

/* Senders. A postmaster may also be a person; a mailer daemon never is. */
static Phrases daemon_sender =
    PHRASES("(?i)mail(?:er)?[-_ .]?daemon", "^(?:.*<>|)$", "(?i)mail delivery (?:sub)?system");
static Phrases postmaster =
    PHRASES("(?i)post[-_ ]?master", "(?i)\\bmail (?:delivery|administrator)",
            "(?i)system administrator|microsoftexchange|\\bbounces?@");
static Phrases unattended_sender = PHRASES("(?i)no[-_.]?reply|mailer-daemon|postmaster", "^<>$");

/* Subjects, by how they start: the rest is often our own subject. */
static Phrases reply_subject = PHRASES(
    "^(?:\\[[^]]*\\] ?)*(?:re|fwd?|aw|wg|sv|vs|tr|rv|res|enc|odp|antw|回复|回覆|答复|转发|轉寄) "
    "?[:：]");

static Phrases automatic_subject = PHRASES(
    "^(?:absen(?:ce|t)|away\\b|autosvar|automatiskt? svar|afwezig)",
    "^(?:auto(?:matic|mated)?[- ]?(?:reply|response)|auto:|out of (?:the )?office|vacation)",
    "^(?:automatische antwort|abwesen|réponse automatique|respuesta automática|resposta "
    "automática)",
    "^(?:risposta automatica|automatisch antwoord|автоматический ответ|автоответ|자동 "
    "?(?:회신|응답))",
    "^.{0,8}(?:自动回复|自动答复|自動回覆|自動応答|自動返信|不在)");

static Phrases warning_subject = PHRASES(
    "^(?:warning|delay(?:ed)?|(?:mail |message |e-?mail )?delivery (?:is |has been "
    ")?(?:delay|warning))",
    "^(?:message|mail) (?:status\\W+)?(?:delayed|deferred)",
    "^(?:warnung|avertissement|transient|temporary|deferral)\\b", "^[^:]*\\((?:delay|warning)",
    "^delivery (?:status )?(?:notification|report)[^a-z]+(?:delivery (?:is |has been "
    ")?)?(?:delay|warn)",
    "^[^:：]*(?:verzöger|retardé|différé|retrasad|atrasad|ritardat|vertraagd|задерж|отложен)",
    "^[^:：]*(?:延迟|延遲|遅延|遅れ|지연)");

static Phrases failure_subject = PHRASES(
    "^failed:",
    "^[^:]*(?:undeliver|non[- ]?deliver|not (?:be )?delivered|returned (?:e-?)?mail|failure "
    "notice)",
    "^[^:]*(?:deliver[^:]*(?:fail|error|problem)|(?:fail|error)[^:]*deliver|mail (?:system "
    ")?(?:fail|error))",
    "^(?:delivery (?:status )?notification.*(?:fail|error)|(?:message|mail) (?:rejected|bounced))",
    "^(?:unzustellbar|non remis|no se puede entregar|não é possível entregar|non recapitabile)",
    "^(?:onbestelbaar|olevererbart|nie można dostarczyć|не удается доставить|배달되지 않음)",
    "^[^:：]*(?:退信|退回|未送达|无法送达|无法投递|投递失败|無法傳遞|配信不能|エラー|не "
    "доставлено)");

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
    "\\bwill be (?:attempted|tried) again|\\bnext (?:retry|attempt)\\b|(?<!not )\\bgoing to "
    "(?:re)?try",
    "\\b(?:remains|kept) in (?:the|our) queue|\\b(?:has been|is) deferred|\\bnon-fatal",
    "\\bdelivered so far|noch nicht zugestellt|(?<!keine )weitere zustellversuche|pas encore",
    "пока не доставлен|будут продолж|正在重[试試]|仍在投递|暂未|暂时未|无需重新发送",
    "verzögert|weiterhin versuch|weiter versuch|retardée?\\b|continuera|réessa[iy]era",
    "se ha retrasado|seguirá intent|volverá a intent|continuará tent|tentará novamente|riproverà",
    "будет повтор|продолжит|задерж",
    "延迟|延遲|(?<![不再会會])(?:继续|繼續|将|將)[会會]?(?:尝试|嘗試|重试|重試|投递)",
    "遅延|遅れて|(?:再試行|再送)(?:します|されます|を試み|を続)|지연|재시도(?:합|됩|할)");

/* A notice that gives up may quote a server that had asked it to wait. */
static Phrases given_up =
    PHRASES("\\bthis is a permanent (?:error|failure)", "\\bretry time(?:out)? exceeded",
            "\\b(?:i've|i have|has) (?:given up|stopped trying)");

#define MAIL "(?:message|e-?mail|mail)"
static Phrases failure = PHRASES(
    "\\b" MAIL
    "\\b.{0,120}(?:\\bnot|n't|cannot) (?:be |been |able to be )?(?:delivered|sent|relayed)",
    "(?:unable|not able|n't able|failed|could not|couldn't|cannot) (?:to )?(?:deliver|reach)\\b",
    "\\bdelivery (?:\\S+ ){0,8}(?:fail(?:ed|ure)|problems?|errors?)\\b", "\\berror .{0,30}deliver",
    "\\b(?:undeliver(?:able|ed)|non-?delivery|permanent (?:fatal )?(?:error|failure)|did not "
    "reach)",
    "\\b(?:address(?:es|\\(es\\))?|recipients?) failed", "\\brejected your " MAIL,
    "\\b" MAIL
    " (?:to @ )?(?:was |has been )?(?:automatically )?(?:rejected|blocked|refused|bounced)",
    "nicht zugestellt|unzustellbar|(?:pas pu être|pas été|non) (?:remis|distribué|délivré)",
    "no se (?:ha |pudo |ha podido )?entreg|não (?:foi|pôde ser) entregue|non è stato "
    "(?:recapit|consegn)",
    "niet (?:worden )?(?:bezorgd|afgeleverd)|не (?:может быть |было )?доставлен|nie została "
    "dostarczona",
    "退信|退回|(?:无法|無法|未能|不能|未)(?:被)?(?:送达|送達|投递|投遞|发送|傳送|递送|傳遞)|(?:"
    "投递|发送)失败",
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

static bool from_daemon(const ReturnedMail *notice)
{
    return (*notice->from || *notice->subject) && phrases_occur(&daemon_sender, notice->from);
}

/* Some mail systems title their bounces as replies. */
bool notice_is_reply(const ReturnedMail *notice)
{
    bool automatic = says(&automatic_subject, notice->subject);
    if (!automatic && !says(&reply_subject, notice->subject))
        return false;
    g_autofree char *reply = notice_refusal(notice);
    bool reports = notice->status->len || (reply && g_str_equal(notice->return_path, "<>"));
    bool system = from_daemon(notice) ? !automatic || reports
                                      : reports && phrases_occur(&postmaster, notice->from);
    return !system || says(&absence, notice->prose->str);
}

bool notice_is_warning(const ReturnedMail *notice)
{
    const char *prose = notice->prose->str;
    return says(&warning_subject, notice->subject) ||
           (says(&still_trying, prose) && !says(&given_up, prose));
}

char *notice_refusal(const ReturnedMail *notice)
{
    return phrases_find(&refusal, notice->prose->str, NULL);
}

static EvidenceKind notification_kind(const char *prose)
{
    if (phrases_occur(&bounce_notification, prose))
        return EVIDENCE_BOUNCED;
    if (phrases_occur(&complaint_notification, prose))
        return EVIDENCE_COMPLAINED;
    return phrases_occur(&delivery_notification, prose) ? EVIDENCE_DELIVERED : EVIDENCE_NONE;
}

/* The less its sender looks like a mail system, the more signs a failure must show. */
EvidenceKind notice_kind(const ReturnedMail *notice)
{
    EvidenceKind notified = notification_kind(notice->prose->str);
    if (notified != EVIDENCE_NONE || says(&absence, notice->prose->str) ||
        says(&success_subject, notice->subject))
        return notified;
    if (notice->returns_mail && !*notice->thread && says(&complaint_subject, notice->subject))
        return EVIDENCE_COMPLAINED;

    g_autofree char *reply = notice_refusal(notice);
    bool refused = reply && *reply == '5';
    bool titled = says(&failure_subject, notice->subject);
    bool worded = says(&failure, notice->prose->str);
    bool warning = notice_is_warning(notice) || (reply && !refused && !titled && !worded);
    bool unattended = phrases_occur(&unattended_sender, notice->from) ||
                      phrases_occur(&unattended_sender, notice->return_path);
    int signs = refused + titled + worded + notice->returns_mail;

    bool failed = false;
    if (from_daemon(notice) || *notice->failed_recipients)
        failed = warning || refused || titled || worded || *notice->failed_recipients;
    else if (phrases_occur(&postmaster, notice->from))
        failed = warning || titled || signs >= 2 || (worded && !*notice->thread);
    else if (unattended && !(notice->automatic && *notice->thread && !refused))
        failed =
            (warning && notice->returns_mail) || (signs >= 2 && (refused || notice->returns_mail));
    else
        failed = notice->automatic && refused && titled && worded && notice->returns_mail;
    if (!failed)
        return EVIDENCE_NONE;
    return warning ? EVIDENCE_DELAYED : EVIDENCE_BOUNCED;
}
