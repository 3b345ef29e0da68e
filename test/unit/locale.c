#include "message/locale.h"

/* Each row is a contact's locale, the files' locales, and the one that serves. */
static void test_choice(void)
{
    static const char *const cases[][3] = {
        {"zh-TW", "zh zh-Hant", "zh-Hant"},
        {"zh-HK", "zh zh-CN zh-TW", "zh-TW"},
        {"zh-MO", "zh-HK zh-TW", "zh-HK"},
        {"zh-Hant", "zh zh-HK zh-TW", "zh-TW"},
        {"zh-Hans", "zh-CN zh-TW", "zh-CN"},
        {"zh-Hans-HK", "zh-CN zh-HK", "zh-CN"},
        {"zh", "zh-Hans zh-Hant", "zh-Hans"},
        {"zh", "zh zh-Hans zh-CN", "zh"},
        {"zh-SG", "zh-CN zh-TW", "zh-CN"},
        {"zh_CN.UTF-8", "zh zh-Hans zh-CN", "zh-CN"},
        {"zh-CN", "zh zh-Hans", "zh-Hans"},
        {"zh-TW", "zh", "zh"},
        {"zh-TW", "zh-CN zh-Hans", NULL},
        {"zh_TW_#Hant", "zh zh-Hant", "zh-Hant"},
        {"zh-CHT", "zh zh-TW", "zh-TW"},
        {"zh-rTW", "zh zh-TW", "zh-TW"},
        {"cmn-Hant-TW", "zh zh-TW", "zh-TW"},
        {"yue", "zh-CN zh-HK", "zh-HK"},
        {"sr", "sr-Cyrl sr-Latn", "sr-Cyrl"},
        {"sr-ME", "sr sr-Latn", "sr-Latn"},
        {"sr_RS.UTF-8@latin", "sr sr-Latn", "sr-Latn"},
        {"sh", "sr sr-Latn", "sr-Latn"},
        {"pa-PK", "pa pa-Arab", "pa-Arab"},
        {"uz", "uz-Cyrl uz-Latn", "uz-Latn"},
        {"ku-IQ", "ku-Latn ku-Arab", "ku-Arab"},
        {"fa", "fa-AF fa-IR", "fa-IR"},
        {"iw_IL", "he", "he"},
        {"he", "iw", "iw"},
        {"in-ID", "id", "id"},
        {"tl", "fil", "fil"},
        {"no", "nb nn", "nb"},
        {"nb-NO", "nn no", "no"},
        {"nn", "nb", "nb"},
        {"deu", "de", "de"},
        {"de-AT", "de-CH de-DE", "de-DE"},
        {"de-AT", "de de-DE", "de"},
        {"de-DE-u-co-phonebk", "de-CO de-DE", "de-DE"},
        {"de-Latn-DE", "de", "de"},
        {"pt", "pt-PT pt-BR", "pt-BR"},
        {"pt-AO", "pt pt-BR pt-PT", "pt-PT"},
        {"pt-PT", "pt-BR", "pt-BR"},
        {"es-MX", "es es-419 es-ES", "es-419"},
        {"es-AR", "es-ES es-MX", "es-MX"},
        {"en-AU", "en en-GB en-US", "en-GB"},
        {"en", "en-GB en-US", "en-US"},
        {"en-UK", "en-US en-GB", "en-GB"},
        {"ca", "ca-valencia ca", "ca"},
        {"ca-ES-valencia", "ca ca-valencia", "ca-valencia"},
        {"fr-CH, fr;q=0.9, en;q=0.8", "en fr", "fr"},
        {"gsw, de;q=0.9", "de en", "de"},
        {"fr;q=0.2, de;q=0.9", "de fr", "de"},
        {"de-CH,de,fr-CH,fr,it-CH,it,es-ES,es,zh-CN", "ja zh", "zh"},
        {"de;q=0, he", "de", NULL},
        {"uk", "en-GB ru", NULL},
        {"C", "en", NULL},
        {"", "en", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) offers = g_strsplit(cases[i][1], " ", -1);
        const char *best = NULL;
        int most = 0;
        for (char **offer = offers; *offer; offer++) {
            int fit = locale_fit(*offer, cases[i][0]);
            best = fit > most ? *offer : best;
            most = MAX(most, fit);
        }
        if (g_strcmp0(best, cases[i][2]) != 0)
            g_test_fail_printf("%s among %s chose %s", cases[i][0], cases[i][1],
                               best ? best : "none");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/locale/choice", test_choice);
    return g_test_run();
}
