/* What an SMTP refusal condemns: the route, the address, or just the message. */
#include "net/diagnosis.h"
#include "net/phrases.h"
#include "net/smtp_reply.h"

#include <string.h>

typedef struct {
    int code;
    Stage stage;
    const char *status; /* such as "5.1.1", or "" */
    const char *words;  /* folded */
} Refusal;

static Phrases route_status =
    PHRASES("^.\\.1\\.[78]$", "^5\\.4\\.5$", "^.\\.7\\.(?:8|9|10|11|12|25|27|57|60|64)$");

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
    "\\b(?:sending|submission) (?:rate|limit|quota) ?exceeded",
    "\\bdaily (?:user )?(?:message|relay) (?:limit|quota) exceeded");

static Phrases too_large = PHRASES("\\bsize\\b", "\\btoo (?:large|big)\\b");

static Phrases address_words =
    PHRASES("\\b(?:mail ?box|inbox) (?:\\S+ ){0,2}full\\b", "\\bover ?quota\\b", "\\bgr[ae]y ?list",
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
           phrases_occur(&route_words, refusal->words);
}

static bool faults_size(const Refusal *refusal)
{
    return g_str_has_suffix(refusal->status, ".3.4") || g_str_has_suffix(refusal->status, ".2.3") ||
           refusal->code == 552 || phrases_occur(&too_large, refusal->words);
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
    if (code >= 500 && diagnosis_dead(status, text))
        return BLAME_DEAD_ADDRESS;
    return concerns_recipient(&refusal) ? BLAME_ADDRESS : BLAME_MESSAGE;
}

void smtp_sort(int code, const char *text, Verdict *verdict)
{
    verdict->blame = blame_for(code, text, verdict->stage);
    bool permanent = code >= 500 && verdict->blame != BLAME_ROUTE;
    verdict->outcome = permanent ? OUTCOME_REJECTED : OUTCOME_DEFERRED;
}
