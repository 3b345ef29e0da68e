#include "net/diagnosis.h"

#include "net/phrases.h"

#define MAILBOX                                                                                    \
    "(?:user(?: ?name)?|recipient|rcpt|mail ?box|mailbox name|account|address|addressee|alias|"    \
    "local[- ]part)s?"
#define DOMAIN "(?:host(?: ?name)?|domain(?: name)?)"

/* RFC 3463, and RFC 7505 for a domain that takes no mail. */
static Phrases dead_status = PHRASES("^5\\.1\\.(?:1|2|3|6|10)$");
static Phrases other_status =
    PHRASES("^[24]", "^5\\.1\\.[789]$", "^5\\.2\\.(?:[23]|\\d{3})$", "^5\\.3\\.[14]$",
            "^5\\.4\\.[567]$", "^5\\.6\\.", "^5\\.7\\.(?![01]$)");

static Phrases other_cause = PHRASES(
    /* The sender, or its right to use this server. */
    "\\bsender(?:'s)? (?:e-?mail |mail )?(?:address|domain|verif|callout|ip|host|id\\b)",
    "\\bsender:? (?:@ )?(?:is |was )?(?:rejected|refused|denied|unknown|invalid|not|does)",
    "\\b(?:invalid|unknown|bad|unverified|unrout\\w+|of|such|verify|for|rejected) sender",
    "\\b(?:mail from|from:? (?:address|domain|header)|return[- ](?:path|address)|reverse[- ]path)",
    "\\b(?:envelope (?:from|sender)|originator|sending (?:domain|address|ip)|your (?:domain|ip))",
    "\\b(?:your (?:e-?mail )?address|call-?back|password)\\b", "\\bin (?:\\S+ ){0,2}(?:header|url)",
    "(?:发件人|发信人|寄件[者人]|送信元|差出人).{0,8}(?:不存在|无效|無效|存在しません)",
    "absender(?:-?adresse|domain)|(?:adresse|domaine) de l'expéditeur|(?:адрес|домен) отправителя",
    "\\b(?:client host|helo|ehlo|reverse (?:dns|host|lookup)|rdns|ptr|spf|dkim|dmarc)\\b",
    "\\brelay(?:ing)? (?:\\S+ ){0,4}(?:denied|prohibited|refused|not (?:permitted|allowed))",
    "\\b(?:to|not|no|n't|cannot) relay", "\\b(?:rcpthosts|not local|non-?local)\\b", "authenticat",
    "\\b(?:not |un)authori[sz]ed", "\\bpermission", "\\bstarttls",
    /* A block, or the message. */
    "\\b(?:spam|junk|ube|uce|virus|malware|phishing|unsolicited|reputation|abuse|banned)\\b",
    "(?:black|block|deny|gr[ae]y) ?list", "\\b(?:blocked|dnsbl|rbl|spamhaus|polic(?:y|ies))\\b",
    "(?<!not )\\blisted (?:at|on|by)\\b|\\bip (?:\\S+ ){0,2}is listed|\\binvalid dns\\b",
    "\\b(?:mailbox unavailable or|unknown host \\S+) access denied",
    "\\btoo (?:many|large|big|long|fast)", "\\b(?:rate|size) limit", "\\bloop",
    "\\b(?:message|mail|attachment) (?:size|length|exceeds)|\\bsize (?:\\S+ ){0,2}exceed|"
    "\\bmax\\w* (?:\\S+ ){0,2}size",
    "(?:大小|サイズ|크기).{0,12}(?:超|초과)|超[过過出].{0,12}大小|[过過太]大|大きすぎ",
    "zu gro(?:ß|ss)|trop (?:gros|volumineux)|(?:demasiado|muito|troppo) grande|слишком больш",
    /* A mailbox that exists, or a fault that passes. */
    "\\b(?:box|mailbox|inbox|folder|mailfolder|disk|account) (?:\\S+ ){0,2}full\\b", "quota\\b",
    "\\b(?:storage|disk space|out of space|exceeded (?:\\S+ ){0,2}(?:allocation|size|limit))",
    "\\bover (?:\\S+ )?limit", "\\bsoft error", "\\b(?:temporar(?:y|ily)|try again later)\\b",
    "\\bhost not found, try again\\b", /* Postfix, when no name server answered */
    "\\b(?:timed out|connection refused|suspended|frozen|locked|disabled|inactive)\\b",
    "已满|已滿|空间不足|空間不足|容量|垃圾邮件|垃圾郵件|黑名单|黑名單|频率|发件人地址|寄件者地址",
    "いっぱい|一杯|迷惑メール|受信拒否|가득|용량|스팸|переполнен|заполнен|спам",
    "\\b(?:voll|pleine|saturée|llen[oa]|chei[oa]|piena|pełna|blockiert|bloqu\\w+|bloccat\\w)\\b");

static Phrases no_mailbox = PHRASES(
    "\\b(?:unknown|invalid|illegal|bad|no such|non-?exist[ae]nt|not a valid|no valid|"
    "unrecogni[sz]ed) (?:(?:local|virtual|e-?mail|mail|destination|final|or illegal|"
    "delivery) ){0,2}" MAILBOX
    "\\b(?! error)", /* IronPort puts "Unknown address error" before any refusal. */
    "\\b" MAILBOX ":? (?:\\S{0,80}@\\S{0,3} |[\"'(]\\S+ )?(?:is |was |were )?"
    "(?:unknown|invalid|not (?:found|known|exist|valid|recogni[sz]ed|listed|present|registered))",
    "(?:\\b" MAILBOX "|@)\\b.{0,40}\\b(?:doe?s ?n[o']t|do not|no longer|not) exists?\\b",
    "(?:\\b" MAILBOX "|@) (?:\\S+ ){0,4}(?:was ?n[o']t|could ?n[o']t be|can ?n?[o']t be) found",
    "@ (?:does ?n[o']t exist|(?:is )?not found|is unknown|is not a (?:known|valid))",
    "\\b(?:could ?n[o']t|can ?n?[o']t|unable to) (?:find|locate) (?:\\S+ ){0,2}" MAILBOX,
    "\\bno (?:mailbox|account|user) (?:here|by|with|found|named)", "\\bno such person",
    "\\bis not a known " MAILBOX "|\\bno one at this address|\\bnot our customer",
    "#5\\.1\\.0 address rejected", "\\bnot (?:listed|found) in .{0,30}(?:directory|address book)",
    "\\brecipient name (?:is )?not recogni[sz]ed", "\\bdoes ?n[o']t have an? \\S+ account",
    "\\b" MAILBOX " (?:discontinued|has (?:moved|been (?:deleted|removed))|(?:is )?no longer "
    "(?:valid|in use|on))",
    "(?:recip(?:ient)?|user|mailbox)_?notfound|nosuchuser|unknown_user|user_unknown",
    "(?:用户|用戶|使用者|收件人|收信人|收件者|邮箱|郵箱|信箱|地址|[帐账帳][号户號戶]).{0,12}"
    "(?:不存在|无效|無效)",
    "(?:找不到|没有找到|未找到|不存在).{0,12}(?:用户|使用者|收件人|收件者|邮箱|地址|位址)|"
    "[无無查]此(?:用户|人)",
    "(?:ユーザー?|アドレス|宛先|あて先|アカウント|受信者).{0,40}(?:存在しません|見つか[らり]|不明)",
    "(?:주소|사용자|수신자|계정).{0,12}(?:찾을 수 없|존재하지 않)",
    "(?:адрес|пользовател|получател|ящик).{0,40}не (?:найден|существует)",
    "(?:adresse|empfänger|benutzer|postfach).{0,40}(?:nicht gefunden|unbekannt|existiert nicht)",
    "(?:adresse|destinataire|utilisateur).{0,40}(?:introuvable|inconnue?|n'existe pas|invalide)",
    "(?:dirección|destinatario|usuario).{0,40}(?:no existe|desconocid|no (?:se )?encontr)",
    "no se (?:ha )?(?:podido |pudo )?(?:encontr|encuentr)\\w+ (?:la dirección|el destinatario)",
    "(?:endereço|destinatário|usuário).{0,40}(?:não (?:foi )?encontrado|não existe|desconhecido)",
    "(?:indirizzo|destinatario|utente).{0,40}(?:non (?:è stato )?trovato|inesistente|sconosciuto)",
    "(?:adres|ontvanger|gebruiker).{0,40}(?:niet (?:is )?gevonden|bestaat niet|onbekend)",
    "nie znaleziono adresu|adres bulunamadı|adressen hittades inte|"
    "alamat tidak (?:dapat )?ditemukan");

static Phrases no_domain = PHRASES(
    "\\b" DOMAIN " (?:\\S+ )?(?:is |was )?(?:unknown|not found|does ?n[o']t exist)",
    "\\b" DOMAIN " (?:\\S+ )?(?:was ?n[o']t|could ?n[o']t be) found",
    "\\b(?:unknown|no such|illegal|invalid|non-?existent|unrout\\w+|find any) (?:mail )?" DOMAIN,
    "(?:\\bno|n't find an?) (?:mx|mail exchanger)\\b",
    "\\b" DOMAIN " does not accept (?:e-?)?mail\\b(?! from)",
    "\\b(?:nxdomain|null ?mx|unroute?able address)", "域名?不存在|ドメイン.{0,40}見つか[らり]");

/* What many servers say of a missing mailbox, and some of a block. */
static Phrases vague = PHRASES("\\bmailbox (?:is )?(?:unavailable|not available)");

/* NTT Docomo's words for a missing mailbox, and after the dot for a user's own filter. */
static Phrases maybe_filtered = PHRASES("^ ?(?:550 )?unknown user @");

/* With 5.4.1, this is how Exchange Online says that an address is not in its directory. */
static Phrases not_in_directory = PHRASES("recipient address rejected: access denied");

/* As Postfix, Exim and qmail name the stage. */
static Phrases after_rcpt = PHRASES("\\b(?:in reply to|after) (?:pipelined )?(?:end of )?data\\b",
                                    "\\bfailed (?:after i sent the message|on data command)");

static Phrases passing_reply = PHRASES("\\A\\s*4\\d\\d\\b");

char *diagnosis_status(const char *text)
{
    /* Neither a part of an IP address nor a version number. */
    static Phrases status = PHRASES("(?<![0-9A-Za-z./])(?<![A-Za-z]-)"
                                    "[45]\\.[0-7]\\.[0-9]{1,3}(?![0-9A-Za-z/]|\\.[0-9])");
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return phrases_find(&status, valid, NULL);
}

Diagnosis diagnose(const char *status, const char *text)
{
    g_autofree char *found =
        status && *status ? g_utf8_make_valid(status, -1) : diagnosis_status(text);
    g_autofree char *words = phrases_fold(text);
    const char *code = found ? found : "";

    if (phrases_occur(&other_status, code) || phrases_occur(&passing_reply, words) ||
        phrases_occur(&other_cause, words))
        return DIAGNOSIS_OTHER;
    if (phrases_occur(&maybe_filtered, words) && !phrases_occur(&dead_status, code))
        return DIAGNOSIS_VAGUE;
    if (phrases_occur(&no_mailbox, words) ||
        (g_str_equal(code, "5.4.1") && phrases_occur(&not_in_directory, words)))
        return DIAGNOSIS_DEAD;
    if (g_str_has_prefix(code, "5.7."))
        return DIAGNOSIS_OTHER;
    if (phrases_occur(&no_domain, words) || phrases_occur(&vague, words))
        return DIAGNOSIS_VAGUE;
    return phrases_occur(&dead_status, code) ? DIAGNOSIS_DEAD : DIAGNOSIS_UNCLEAR;
}

bool diagnosis_late(const char *report)
{
    g_autofree char *words = phrases_fold(report);
    return phrases_occur(&after_rcpt, words);
}

bool diagnosis_dead(const char *status, const char *text)
{
    Diagnosis diagnosis = diagnose(status, text);
    return diagnosis == DIAGNOSIS_DEAD || (diagnosis == DIAGNOSIS_VAGUE && !diagnosis_late(text));
}
