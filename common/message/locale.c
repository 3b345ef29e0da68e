/* The tables hold the part of Unicode's CLDR that tells translations apart. */
#include "message/locale.h"

enum { MOST_TAG = 40, MOST_WANTED = 32, BEST_FIT = 100, FULL_WEIGHT = 1000 };

/* In lower case. An absent part is empty. */
typedef struct {
    char language[9], script[5], region[4], variant[9];
    bool names_script;
} Locale;

/* Each row is a tag, and the other codes that mean it. */
static const char *const ALIASES[][2] = {
    {"ar", "ara arb"}, {"cs", "ces cze"},     {"da", "dan"},         {"de", "deu ger"},
    {"el", "ell gre"}, {"en", "eng"},         {"es", "spa"},         {"fa", "fas per pes"},
    {"fa-af", "prs"},  {"fi", "fin"},         {"fil", "tl tgl"},     {"fr", "fra fre"},
    {"he", "iw heb"},  {"hi", "hin"},         {"hu", "hun"},         {"id", "in ind"},
    {"it", "ita"},     {"ja", "jpn"},         {"jv", "jw"},          {"ko", "kor"},
    {"ku", "kmr"},     {"nb", "no nor nob"},  {"ms", "msa may zsm"}, {"nl", "nld dut"},
    {"pl", "pol"},     {"pt", "por"},         {"ro", "mo ron rum"},  {"ru", "rus"},
    {"sr", "srp"},     {"sr-latn", "sh hbs"}, {"sr-me", "cnr"},      {"sv", "swe"},
    {"sw", "swa swh"}, {"th", "tha"},         {"tr", "tur"},         {"uk", "ukr"},
    {"vi", "vie"},     {"yi", "ji"},          {"zh", "cmn zho chi"},
};

/* Languages with more than one script. The first row with the region, or with none, applies. */
static const struct {
    const char *languages, *regions, *script;
} SCRIPTS[] = {
    {"zh", "tw hk mo au bn gb gf id pa pf ph sr th us vn", "hant"},
    {"yue", "cn", "hans"},
    {"zh", NULL, "hans"},
    {"yue", NULL, "hant"},
    {"sr", "me ro ru tr", "latn"},
    {"az kk ku ky uz", "af ir iq lb", "arab"},
    {"kk ky", "cn", "arab"},
    {"ha", "cm sd", "arab"},
    {"kk", "mn", "arab"},
    {"ms", "cc", "arab"},
    {"az", "ru", "cyrl"},
    {"ku", "am az ge tm", "cyrl"},
    {"uz", "cn", "cyrl"},
    {"ky", "tr", "latn"},
    {"ug", "kz mn", "cyrl"},
    {"mn", "cn", "mong"},
    {"pa tg", "pk", "arab"},
    {"sd", "in", "deva"},
    {"pa", NULL, "guru"},
    {"hi mr ne", NULL, "deva"},
    {"be bg kk ky mk mn ru sr tg tt uk", NULL, "cyrl"},
    {"ar fa ks ps sd ug ur", NULL, "arab"},
    {"az bs ff ha jv ku ms su tk uz", NULL, "latn"},
};

/* Regions that write alike, under the one that stands for them. The first row that fits applies. */
static const struct {
    const char *language, *regions, *head;
} KINDRED[] = {
    {"en", "us pr gu as vi ph ca", "us"},
    {"en", NULL, "gb"},
    {"es", "es gq ic ea ph", "es"},
    {"es", NULL, "419"},
    {"pt", "br", "br"},
    {"pt", NULL, "pt"},
    {"zh", "hk mo", "hk"},
    {"zh", "cn sg my", "cn"},
    {"zh", NULL, "tw"},
};

/* Where a language of several regions is at home, unless that is spelled like the language. */
static const char HOMES[] =
    "af-za ar-eg bn-bd bo-cn ca-es da-dk ee-gh el-gr en-us fa-ir ff-sn ga-ie ha-ng ko-kr ku-tr "
    "ln-cd ms-my ne-np oc-fr om-et os-ge ps-af pt-br qu-pe se-no sq-al sr-rs st-za sv-se sw-tz "
    "ta-in ti-et tn-za ur-pk yo-ng zh-cn zh-tw";

static bool among(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

static void add_subtag(Locale *locale, const char *subtag)
{
    static const char *const others[][2] = {
        {"chs", "hans"}, {"cht", "hant"}, {"latin", "latn"}, {"cyrillic", "cyrl"}, {"uk", "gb"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(subtag, others[i][0]))
            subtag = others[i][1];
    size_t length = strlen(subtag);
    bool digits = g_ascii_isdigit(*subtag);
    if (length == 3 && *subtag == 'r') /* Android's zh-rTW */
        g_strlcpy(locale->region, subtag + 1, sizeof locale->region);
    else if (length == 2 || (length == 3 && digits))
        g_strlcpy(locale->region, subtag, sizeof locale->region);
    else if (length == 4 && !digits && !g_str_equal(subtag, "euro"))
        g_strlcpy(locale->script, subtag, sizeof locale->script);
    else if (length >= 4)
        g_strlcpy(locale->variant, subtag, sizeof locale->variant);
}

static const char *likely_script(const Locale *locale)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SCRIPTS); i++)
        if (among(SCRIPTS[i].languages, locale->language) &&
            (!SCRIPTS[i].regions || among(SCRIPTS[i].regions, locale->region)))
            return SCRIPTS[i].script;
    return "";
}

/* Reads "zh-Hant-TW", "sr_RS.UTF-8@latin" or Java's "zh_TW_#Hant", up to a comma or a weight. */
static Locale locale_parse(const char *text)
{
    text += strspn(text, " \t");
    g_autofree char *tag = g_ascii_strdown(text, (gssize)MIN(strcspn(text, ",;: "), MOST_TAG));
    char *charset = strchr(tag, '.');
    if (charset)
        memset(charset, '-', strcspn(charset, "@"));
    g_auto(GStrv) subtags = g_strsplit_set(tag, "-_@#", -1);
    Locale locale = {0};
    if (!subtags[0])
        return locale;
    g_strlcpy(locale.language, subtags[0], sizeof locale.language);
    for (size_t i = 0; i < G_N_ELEMENTS(ALIASES); i++) {
        const char *meant = ALIASES[i][0], *dash = strchrnul(meant, '-');
        if (among(ALIASES[i][1], subtags[0])) {
            g_strlcpy(locale.language, meant, dash - meant + 1);
            add_subtag(&locale, dash + (*dash == '-'));
        }
    }
    /* A single letter begins an extension, such as a calendar. */
    for (char **subtag = subtags + 1; *subtag && strlen(*subtag) != 1; subtag++)
        add_subtag(&locale, *subtag);
    locale.names_script = *locale.script;
    if (!locale.names_script)
        g_strlcpy(locale.script, likely_script(&locale), sizeof locale.script);
    return locale;
}

static const char *head_region(const Locale *locale)
{
    for (size_t i = 0; *locale->region && i < G_N_ELEMENTS(KINDRED); i++)
        if (g_str_equal(KINDRED[i].language, locale->language) &&
            (!KINDRED[i].regions || among(KINDRED[i].regions, locale->region)))
            return KINDRED[i].head;
    return NULL;
}

static int region_fit(const Locale *offered, const Locale *wanted)
{
    enum { OTHER = 1, HOME, KIN, KIN_HEAD, NEUTRAL, PARENT, SAME };
    if (g_str_equal(offered->region, wanted->region))
        return SAME;
    if (!*offered->region)
        return NEUTRAL;
    g_autofree char *tag = g_strconcat(offered->language, "-", offered->region, NULL);
    bool home = among(HOMES, tag) ||
                (g_str_equal(offered->language, offered->region) && !g_str_equal(tag, "pt-pt"));
    const char *head = head_region(wanted);
    if (!head || g_strcmp0(head, head_region(offered)) != 0)
        return home ? HOME : OTHER;
    if (!g_str_equal(head, offered->region))
        return KIN;
    /* A file without a region is taken to be written as at home. */
    return home ? KIN_HEAD : PARENT;
}

static int tag_fit(const Locale *offered, const Locale *wanted)
{
    enum { LAST_RESORT = 1 };
    if (!g_str_equal(offered->language, wanted->language))
        return (g_str_equal(wanted->language, "nn") && g_str_equal(offered->language, "nb")) ||
                       (g_str_equal(wanted->language, "yue") &&
                        g_str_equal(offered->language, "zh") &&
                        g_str_equal(offered->script, wanted->script))
                   ? LAST_RESORT
                   : 0;
    if (*offered->variant && !g_str_equal(offered->variant, wanted->variant))
        return LAST_RESORT;
    /* A file that names only the language is for all who read it. */
    if (*offered->script && *wanted->script && !g_str_equal(offered->script, wanted->script))
        return !offered->names_script && !*offered->region ? LAST_RESORT : 0;
    bool exact = offered->names_script == (wanted->names_script || *wanted->region);
    return (*offered->variant ? BEST_FIT / 2 : 0) + 2 * region_fit(offered, wanted) + exact;
}

int locale_fit(const char *offered, const char *wanted)
{
    Locale offer = locale_parse(offered);
    int best = 0;
    for (int rank = MOST_WANTED; *offer.language && *wanted && rank > 0; rank--) {
        Locale wish = locale_parse(wanted);
        size_t length = strcspn(wanted, ",:");
        const char *mark = g_strstr_len(wanted, (gssize)length, "q=");
        double quality = mark ? g_ascii_strtod(mark + strlen("q="), NULL) : 1;
        int weight = quality > 0 ? (int)(MIN(quality, 1) * FULL_WEIGHT) : 0;
        int fit = tag_fit(&offer, &wish);
        if (fit && weight)
            best = MAX(best, (weight * MOST_WANTED + rank) * BEST_FIT + fit);
        wanted += length;
        wanted += *wanted != '\0';
    }
    return best;
}
