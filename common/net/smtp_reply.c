#include "net/smtp_reply.h"

#include "base/limits.h"
#include "net/diagnosis.h"
#include "net/phrases.h"

enum { CODE_LENGTH = 3, LEAST_BARE_ID = 8 };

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

/* Of the id that starts here. 0 for an address or a host name. */
static size_t id_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || (text[length] && strchr("-_/", text[length])) ||
           (text[length] == '.' && g_ascii_isdigit(text[length + 1])))
        length++;
    bool bracketed = text[-1] == '<' && length >= LEAST_BARE_ID;
    return (text[length] == '@' && !bracketed) ||
                   (text[length] == '.' && g_ascii_isalpha(text[length + 1]))
               ? 0
               : length;
}

/* As Postfix, Exim and most services put it. */
static const char *labelled_id(const char *text)
{
    static const char *const labels[] = {"queued as ", "id=", "id: "};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        const char *label = strcasestr(text, labels[i]);
        if (label)
            return label + strlen(labels[i]) + (label[strlen(labels[i])] == '<');
    }
    return NULL;
}

/* As SES, Sendmail and Gmail put it: the longest word that mixes digits with something else. */
static const char *bare_id(const char *text)
{
    const char *best = NULL;
    size_t longest = LEAST_BARE_ID - 1;
    for (const char *word = text; (word = strpbrk(word, " (")) && *++word;) {
        size_t length = id_length(word);
        if (length > longest && strcspn(word, G_CSET_DIGITS) < length &&
            strspn(word, G_CSET_DIGITS ".") < length) {
            best = word;
            longest = length;
        }
    }
    return best;
}

void smtp_queue_id(const SmtpReply *reply, char *id, size_t size)
{
    char text[sizeof reply->text + 1] = " ";
    memcpy(text + 1, reply->text, sizeof reply->text);
    const char *start = labelled_id(text);
    start = start ? start : bare_id(text);
    g_strlcpy(id, start ? start : "", MIN(size, (start ? id_length(start) : 0) + 1));
}

typedef struct {
    int code;
    Stage stage;
    const char *status; /* such as "5.1.1", or "" */
    const char *words;  /* folded */
} Refusal;

static Phrases route_status =
    PHRASES("^.\\.1\\.(?:7|8|90)$", "^5\\.2\\.25\\d$", "^5\\.4\\.5$",
            "^.\\.7\\.(?:8|9|10|11|12|25|27|57|60|64|23[23]|705|708|750)$");

/* These hold for every message, at whatever stage they are said. */
static Phrases route_words = PHRASES(
    "\\brelay(?:ing)?:? (?:\\S+ ){0,5}(?:denied|prohibited|disallowed|forbidden|disabled)",
    "\\brelay(?:ing)?:? (?:\\S+ ){0,5}not (?:permitted|allowed|authori[sz]ed|supported)",
    "\\brelay(?:ing)? (?:access |attempt )?(?:is )?(?:refused|rejected)",
    "(?:\\bto|not|\\bno|n't|\\bopen) relay(?:ing)?\\b(?![.-]\\w)", "\\brcpthosts\\b",
    "\\bnot (?:a )?(?:local host|gateway)",
    "\\bauth(?:entication|ori[sz]ation)? (?:is )?(?:required|needed|first)",
    "\\b(?:must|please|need to|not|requires?) (?:be |smtp )?authenticat",
    "\\bmust issue a starttls",
    "\\b(?:sender address|client host|helo command|sender) (?:is )?(?:rejected|refused|denied)",
    "\\bsender (?:verify|verification) failed", "\\bclient host \\S+ blocked", "sendasdenied",
    "\\b(?:unverified|unauthori[sz]ed|invalid) (?:sender|from address)",
    "\\b(?:sender|from) (?:address |domain )?(?:@ )?(?:is )?not (?:allowed|owned|permitted)",
    "\\b(?:sender|from) (?:address |domain )?(?:@ )?(?:is )?not (?:verified|authori[sz]ed)",
    "\\bdoes not match a verified sender", "\\bdomain of sender address", "\\bthrottling failure",
    "\\b(?:sending|submission) (?:rate|limit) ?exceeded", "\\b(?:sending|send|sender's) quota",
    "submission ?quota", "\\boutboundspam", "\\bfull\\W+storedrv\\.submission",
    "\\bemail address is not verified", "\\bsending (?:is )?(?:paused|suspended)",
    "\\bcredits exceeded", "\\bconfiguration set \\S* ?does not exist",
    "\\bdaily (?:user )?(?:message|relay) (?:limit|quota) exceeded");

/* Said to RCPT, this may be about the recipient. */
static Phrases no_access = PHRASES("^(?:5\\.\\d\\.\\d+ )?access denied(?:\\W*$|: user )");

static Phrases too_large =
    PHRASES("\\bsize\\b", "\\btoo (?:large|big|long)\\b", "\\bmessage (?:length|exceeds)");

/* What a server says of one recipient that it will take later. */
static Phrases throttle_words =
    PHRASES("\\bgr[ae]y[- ]?list", "\\bpostgrey", "\\breceiving mail (?:at a rate|too quickly)");

static Phrases address_words =
    PHRASES("\\b(?:mail ?box|inbox) (?:\\S+ ){0,2}full\\b", "\\bover ?quota\\b",
            "\\b(?:mail ?box|user|recipient|account)\\b.{0,40}\\bquota\\b", "已满");

static Phrases policy_words = PHRASES(
    "\\b(?:spam|polic(?:y|ies)|blocked|reputation|access denied)\\b", "(?:black|block) ?list");

static bool subject_is(const Refusal *refusal, const char *subjects)
{
    return *refusal->status && strchr(subjects, refusal->status[2]);
}

static bool faults_route(const Refusal *refusal)
{
    int code = refusal->code;
    return code == 530 || code == 534 || code == 535 || code == 538 ||
           phrases_occur(&route_status, refusal->status) ||
           phrases_occur(&route_words, refusal->words) ||
           (refusal->stage > STAGE_RCPT && phrases_occur(&no_access, refusal->words));
}

static bool faults_size(const Refusal *refusal)
{
    return g_str_has_suffix(refusal->status, ".3.4") || g_str_has_suffix(refusal->status, ".2.3") ||
           phrases_occur(&too_large, refusal->words);
}

/* Without a status, RFC 5321 gives these codes at RCPT to the mailbox. */
static bool concerns_recipient(const Refusal *refusal)
{
    int code = refusal->code;
    if (phrases_occur(&address_words, refusal->words) || g_str_has_suffix(refusal->status, ".2.2"))
        return true;
    if (refusal->stage != STAGE_RCPT || phrases_occur(&policy_words, refusal->words))
        return false;
    if (*refusal->status && !subject_is(refusal, "0"))
        return subject_is(refusal, "12");
    return code == 450 || code == 452 || code == 501 || (code >= 550 && code <= 553);
}

static Blame blame_for(int code, const char *text, Stage stage)
{
    g_autofree char *status = diagnosis_status(text);
    g_autofree char *words = phrases_fold(text);
    Refusal refusal = {code, stage, status ? status : "", words};
    if (faults_route(&refusal))
        return BLAME_ROUTE;
    if (stage == STAGE_MAIL) {
        /* MAIL names only the sender, the size, and the recipient's need for SMTPUTF8. */
        if (g_str_has_suffix(refusal.status, ".6.7"))
            return BLAME_ADDRESS;
        return faults_size(&refusal) ? BLAME_MESSAGE : BLAME_ROUTE;
    }
    if (code == 421)
        return BLAME_MESSAGE;
    if (code < 500 && phrases_occur(&throttle_words, words))
        return BLAME_THROTTLE;
    Diagnosis diagnosis = code >= 500 ? diagnose(status, text) : DIAGNOSIS_OTHER;
    if (diagnosis == DIAGNOSIS_DEAD || (diagnosis == DIAGNOSIS_VAGUE && stage == STAGE_RCPT))
        return BLAME_DEAD_ADDRESS;
    return concerns_recipient(&refusal) ? BLAME_ADDRESS : BLAME_MESSAGE;
}

void smtp_sort(int code, const char *text, Verdict *verdict)
{
    verdict->blame = blame_for(code, text, verdict->stage);
    bool permanent = code >= 500 && verdict->blame != BLAME_ROUTE;
    verdict->outcome = permanent ? OUTCOME_REJECTED : OUTCOME_DEFERRED;
}
