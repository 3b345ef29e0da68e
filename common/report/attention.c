#include "report/attention.h"

#include "report/numerals.h"

/* A day stands out by being this many times worse than the period, and never for a few intents. */
enum { TIMES_WORSE = 3, FEW = 10 };
#define SLOW (5 * MINUTE)

typedef struct {
    int64_t count, whole;
} Share;

static Share in_review(const Figures *figures)
{
    return (Share){figures->states[STATE_REVIEW], figures->intents};
}

static Share lost(const Figures *figures)
{
    return (Share){figures_lost(figures), figures->intents};
}

static Share bounced(const Figures *figures)
{
    return (Share){figures->deliveries[DELIVERY_BOUNCED], figures->states[STATE_ACCEPTED]};
}

static Share complained(const Figures *figures)
{
    return (Share){figures->deliveries[DELIVERY_COMPLAINED], figures->states[STATE_ACCEPTED]};
}

typedef struct {
    Share (*share_of)(const Figures *figures);
    int usual; /* below so many percent, only a day that stands out is worth a remark */
    const char *what;
} Trouble;

static double ratio(Share share)
{
    return share.whole ? (double)share.count / (double)share.whole : 0;
}

static void remark_on(GStrvBuilder *remarks, Trouble trouble, const Figures *total,
                      const GPtrArray *days)
{
    Share all = trouble.share_of(total);
    const Group *worst = NULL;
    double highest = TIMES_WORSE * ratio(all);
    for (guint i = 0; i < days->len; i++) {
        const Group *day = days->pdata[i];
        Share share = trouble.share_of(&day->figures);
        if (share.count >= FEW && ratio(share) > highest) {
            highest = ratio(share);
            worst = day;
        }
    }
    if (!all.count || (!worst && all.count * 100 < all.whole * trouble.usual))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s of %s (%s) %s.", count_text(all.count).text,
                    count_text(all.whole).text, share_text(all.count, all.whole).text,
                    trouble.what);
    if (worst) {
        Share share = trouble.share_of(&worst->figures);
        g_string_append_printf(text, " On %s it was %s.",
                               day_text(worst->labels[0].day, "%-d %b").text,
                               share_text(share.count, share.whole).text);
    }
    g_strv_builder_add(remarks, text->str);
}

static void remark_on_waits(GStrvBuilder *remarks, const Figures *total, const GPtrArray *days)
{
    const Group *worst = NULL;
    Millis longest = MAX(TIMES_WORSE * figures_wait(total, 95), SLOW);
    for (guint i = 0; i < days->len; i++) {
        const Group *day = days->pdata[i];
        if (day->figures.states[STATE_ACCEPTED] >= FEW &&
            figures_wait(&day->figures, 95) > longest) {
            longest = figures_wait(&day->figures, 95);
            worst = day;
        }
    }
    if (!worst)
        return;
    g_autofree char *text =
        g_strdup_printf("%s was slow: one in twenty waited %s or more.",
                        day_text(worst->labels[0].day, "%-d %b").text, wait_text(longest).text);
    g_strv_builder_add(remarks, text);
}

char **attention_remarks(const Figures *total, const GPtrArray *days, bool with_review)
{
    g_autoptr(GStrvBuilder) remarks = g_strv_builder_new();
    if (with_review)
        remark_on(remarks, (Trouble){in_review, 0, "may or may not have gone: someone must decide"},
                  total, days);
    remark_on(remarks, (Trouble){lost, 0, "failed or expired"}, total, days);
    remark_on(remarks, (Trouble){bounced, 5, "bounced"}, total, days);
    remark_on(remarks, (Trouble){complained, 0, "drew a complaint of spam"}, total, days);
    remark_on_waits(remarks, total, days);
    return g_strv_builder_end(remarks);
}
