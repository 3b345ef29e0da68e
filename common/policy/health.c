#include "policy/health.h"

#include "base/text.h"

#define FIRST_PAUSE (5 * SECOND)
#define LONGEST_PAUSE (15 * MINUTE)

enum { MOST_LOST = 3, MOST_REFUSED = 10 };

void health_resume(Health *health)
{
    health->pause = PAUSE_NONE;
    health->paused_at = health->probe_at = 0;
    health->failures = health->lost = health->refused = health->last_intent = 0;
    *health->why = *health->prober = *health->settings.text = '\0';
}

void health_pause(Health *health, const char *why, Millis now)
{
    health_resume(health);
    health->pause = PAUSE_MANUAL;
    health->paused_at = now;
    text_copy(health->why, sizeof health->why, why);
}

bool health_open(const Health *health, const Digest *settings)
{
    return health->pause == PAUSE_NONE || (health->pause == PAUSE_AUTOMATIC &&
                                           !g_str_equal(health->settings.text, settings->text));
}

static void back_off(Health *health, const Digest *settings, const char *cause,
                     const Verdict *verdict, Millis now)
{
    Millis wait = FIRST_PAUSE << MIN(health->failures, 16);
    if (health->pause == PAUSE_NONE)
        health->paused_at = now;
    health->pause = PAUSE_AUTOMATIC;
    health->failures++;
    health->probe_at = now + MAX(MIN(wait, LONGEST_PAUSE), verdict->retry_after);
    health->settings = *settings;
    *health->prober = '\0';
    bool coded = *verdict->code && !g_str_has_prefix(verdict->reply, verdict->code);
    g_autofree char *why =
        g_strconcat(cause, coded ? verdict->code : "", coded ? " " : "", verdict->reply, NULL);
    text_copy(health->why, sizeof health->why, why);
}

void health_observe(Health *health, const Digest *settings, int64_t intent, const Verdict *verdict,
                    bool probe, Millis now)
{
    if (health->pause == PAUSE_AUTOMATIC && health_open(health, settings))
        health_resume(health);
    /* Sends that were under way when it paused say nothing new. */
    if (health->pause == PAUSE_MANUAL || (health->pause == PAUSE_AUTOMATIC && !probe))
        return;

    bool lost = verdict->outcome == OUTCOME_UNKNOWN;
    if (verdict->blame == BLAME_ROUTE) {
        back_off(health, settings, "", verdict, now);
    } else if (!lost && verdict->blame != BLAME_MESSAGE) {
        health_resume(health);
    } else if (health->pause == PAUSE_AUTOMATIC) {
        back_off(health, settings,
                 lost ? "a probe's reply was lost: " : "a probe was refused: ", verdict, now);
    } else if (intent != health->last_intent) { /* one bad message, over and over, counts once */
        health->last_intent = intent;
        health->lost = lost ? health->lost + 1 : 0;
        health->refused += !lost;
        if (health->lost >= MOST_LOST)
            back_off(health, settings, "three replies in a row were lost: ", verdict, now);
        else if (health->refused >= MOST_REFUSED)
            back_off(health, settings, "ten refusals in a row blamed no address: ", verdict, now);
    }
}

bool health_take_probe(Health *health, const char *worker, Millis now)
{
    if (health->pause != PAUSE_AUTOMATIC ||
        (now < health->probe_at && !g_str_equal(health->prober, worker)))
        return false;
    text_copy(health->prober, sizeof health->prober, worker);
    health->probe_at = now + PROBE_LEASE;
    return true;
}

void health_drop_probe(Health *health, Millis now)
{
    *health->prober = '\0';
    health->probe_at = now;
}
