#include "report/story.h"

#include "base/worker.h"
#include "report/prose.h"

#include <inttypes.h>

#define LONG_DUE (15 * MINUTE)

typedef struct {
    const Context *context;
    const Intent *intent;
    Millis now;
    Advice advice;
} Adviser;

static const char *const causes[REASON_COUNT] = {
    [REASON_NOT_BEFORE] = "It waits for its not_before.",
    [REASON_DEFERRED] = "The last attempt was put off, and will be repeated.",
    [REASON_NEXT_STEP] = "One route did not take it, so the event's next one will be tried.",
    [REASON_ROUTE_PAUSED] = "It was held because its route was paused.",
    [REASON_RATE] = "It waits its turn under the route's rate.",
    [REASON_PER_RECIPIENT] = "This address has had its share for now (per_recipient).",
    [REASON_QUIET_HOURS] = "It waits for the end of quiet hours.",
    [REASON_QUERY_FAILED] = "A query that it needs failed, and will be run again.",
    [REASON_RETRIED] = "An operator has queued it again.",
    [REASON_REJECTED] = "The server refused it for good.",
    [REASON_OUT_OF_ATTEMPTS] = "It was put off until its attempts ran out.",
    [REASON_NOT_ACCEPTED] = "An operator found that no server took it.",
    [REASON_UNKNOWN] = "An attempt got no verdict.",
    [REASON_WORKER_ALIVE] = "Its lease ran out in mid-send while the worker was still alive.",
    [REASON_ADOPTED] = "It was unfinished when this ledger was restored or copied.",
    [REASON_EXPIRED] = "Its time ran out.",
    [REASON_CANCELLED] = "An operator withdrew it.",
    [REASON_DISABLED] = "The master switch, \"enabled\", was off.",
    [REASON_EVENT_DISABLED] = "Its event was switched off.",
    [REASON_UNKNOWN_EVENT] = "Its event was not in the configuration.",
    [REASON_NO_TEMPLATE] = "The event had no usable template.",
    [REASON_NO_ROUTE] = "The event had no enabled route.",
    [REASON_NO_CONTACT] = "The directory had no such recipient in this tenant.",
    [REASON_CONTACT_DISABLED] = "The recipient was disabled.",
    [REASON_NO_ADDRESS] = "The recipient had no address for the event's routes.",
    [REASON_BAD_ADDRESS] = "The recipient's address was not a valid one.",
    [REASON_UNSUBSCRIBED] = "The recipient had unsubscribed.",
    [REASON_SUPPRESSED] = "The address was suppressed, after a bounce or a complaint.",
    [REASON_NOT_ALLOWED] = "The address was not among only_to.",
    [REASON_BAD_DATA] = "No message could be made from it. If its own data is at fault, enqueue it "
                        "with a new version.",
    [REASON_NO_LONGER_DUE] = "The event's query found that it no longer applied.",
};

static void suggestion_clear(void *suggestion)
{
    g_free(((Suggestion *)suggestion)->command);
}

static void say(Adviser *adviser, const char *sentence)
{
    GString *meaning = adviser->advice.meaning;
    if (sentence)
        g_string_append_printf(meaning, "%s%s", meaning->len ? " " : "", sentence);
}

static void say_when(Adviser *adviser, const char *opening, Millis time)
{
    g_string_append_printf(adviser->advice.meaning, " %s %s.", opening,
                           prose_moment(time, adviser->now).text);
}

static void suggest(Adviser *adviser, const char *purpose, const char *command)
{
    Suggestion suggestion = {purpose, prose_command(adviser->context->invocation, command)};
    g_array_append_val(adviser->advice.suggestions, suggestion);
}

static void suggest_decision(Adviser *adviser, const char *purpose, const char *verb,
                             const char *flags)
{
    g_autofree char *command = g_strdup_printf("notify-reconcile %s %" PRId64 "%s --note WHY", verb,
                                               adviser->intent->id, flags);
    suggest(adviser, purpose, command);
}

static void suggest_contact(Adviser *adviser, const char *purpose, const char *verb)
{
    const IntentKey *key = &adviser->intent->key;
    g_autofree char *recipient = prose_word(key->recipient);
    g_autofree char *tenant = prose_word(key->tenant);
    bool usual = g_str_equal(key->tenant, "default");
    g_autofree char *command =
        g_strdup_printf("notify-contact %s --recipient %s%s%s", verb, recipient,
                        usual ? "" : " --tenant ", usual ? "" : tenant);
    suggest(adviser, purpose, command);
}

static void suggest_cure(Adviser *adviser)
{
    switch (adviser->intent->reason) {
    case REASON_QUERY_FAILED:
    case REASON_UNKNOWN_EVENT:
    case REASON_NO_TEMPLATE:
    case REASON_NO_ROUTE:
    case REASON_BAD_DATA:
        suggest(adviser, "To look for the cause", "notify-admin check");
        break;
    case REASON_REJECTED:
    case REASON_NO_CONTACT:
    case REASON_CONTACT_DISABLED:
    case REASON_NO_ADDRESS:
    case REASON_BAD_ADDRESS:
    case REASON_UNSUBSCRIBED:
        suggest_contact(adviser, "To see the recipient's entry", "show");
        break;
    case REASON_SUPPRESSED:
        suggest_contact(adviser, "If the address works again", "unsuppress");
        break;
    default:
        break;
    }
}

/* False if the route that the intent is held for is not paused. */
static bool advise_paused(Adviser *adviser)
{
    const char *route = adviser->intent->held_for;
    Health health = ledger_read_route(adviser->context->ledger, route);
    if (health.pause == PAUSE_NONE)
        return false;
    g_string_append_printf(adviser->advice.meaning, " Route %s is paused: %s.", route, health.why);
    if (health.pause == PAUSE_AUTOMATIC)
        say_when(adviser, "The next probe is due at", health.probe_at);
    g_autofree char *word = prose_word(route);
    g_autofree char *command = g_strconcat("notify-admin resume ", word, NULL);
    suggest(adviser, "Once the route is in order", command);
    return true;
}

static void advise_pending(Adviser *adviser)
{
    const Intent *intent = adviser->intent;
    say(adviser, intent->copies_max ? "A copy may exist; it will be sent again." : "Not sent yet.");
    if (intent->held_for && advise_paused(adviser))
        return;
    say(adviser, causes[intent->reason]);
    say_when(adviser, "It is due at", intent->next_at);
    suggest_cure(adviser);
    if (intent->reason == REASON_DEFERRED && !intent->copies_max && intent->next_at > adviser->now)
        suggest_decision(adviser, "To skip the wait", "retry", "");
    if (adviser->now - intent->next_at > LONG_DUE)
        suggest(adviser, "If no sender is running", "notify-claim | notify-send");
}

static void advise_claimed(Adviser *adviser)
{
    const Intent *intent = adviser->intent;
    bool lapsed = intent->lease_until < adviser->now;
    say(adviser, intent_open_attempt(intent) ? "A worker began to send it, and has not reported."
                                             : "A worker claimed it, and has not begun to send.");
    say_when(adviser, lapsed ? "The lease ran out at" : "The lease runs until",
             intent->lease_until);
    if (intent->cancelling)
        say(adviser, "It was cancelled too late to stop this attempt, but no other will follow.");
    if (lapsed)
        suggest(adviser, "To recover it", "notify-claim | notify-send");
}

static void advise_accepted(Adviser *adviser)
{
    static const char *const news[DELIVERY_COUNT] = {
        [DELIVERY_NONE] = "A server took it; nothing says yet whether it was delivered.",
        [DELIVERY_DELIVERED] = "A server took it, and it was delivered.",
        [DELIVERY_BOUNCED] = "A server took it, but it bounced.",
        [DELIVERY_CONFIRMED] = "A server took it, and the recipient confirmed it.",
        [DELIVERY_COMPLAINED] = "It arrived, and the recipient complained of it.",
    };
    const Intent *intent = adviser->intent;
    say(adviser, news[intent->delivery]);
    if (intent->copies_max > 1)
        say(adviser, intent->copies_min > 1 ? "It went more than once."
                                            : "It may have gone more than once.");
    if (intent->confirm_by && intent->confirm_by <= adviser->now) {
        say_when(adviser, "It has been overdue since", intent->confirm_by);
        suggest_decision(adviser, "Once you have followed it up", "settle", " --accepted");
    }
    if (intent->delivery == DELIVERY_BOUNCED)
        suggest_contact(adviser, "To see the recipient's entry", "show");
    if (intent->delivery == DELIVERY_NONE || intent->delivery == DELIVERY_BOUNCED)
        say(adviser, "To send it again, enqueue it with a new version.");
}

static void advise_review(Adviser *adviser)
{
    say(adviser, "A copy may exist, so nothing more is sent until someone decides.");
    say(adviser, causes[adviser->intent->reason]);
    const Attempt *silent = intent_silent_attempt(adviser->intent);
    if (silent && worker_alive(silent->worker)) {
        g_string_append_printf(
            adviser->advice.meaning,
            " Worker %s still lives and may yet send: let it finish or end it, then look again.",
            silent->worker);
        return;
    }
    say(adviser, "Look for its message id in the server's log.");
    suggest_decision(adviser, "If the server took it", "settle", " --accepted");
    suggest_decision(adviser, "If it did not (and then retry)", "settle", " --not-accepted");
    suggest_decision(adviser, "If a second copy is better than none", "retry",
                     " --allow-duplicate");
}

static void advise_closed(Adviser *adviser)
{
    const Intent *intent = adviser->intent;
    say(adviser, intent->copies_max ? "A copy may exist." : "No server took it.");
    say(adviser, causes[intent->reason]);
    if (intent->pruned || intent->state == STATE_CANCELLED)
        return;
    suggest_cure(adviser);
    const Attempt *last = intent_attempt(intent, intent->attempts->len);
    if (intent->reason == REASON_REJECTED && last && last->verdict.blame == BLAME_DEAD_ADDRESS) {
        say(adviser, "That suppressed the address, so correct it before a retry.");
        suggest_contact(adviser, "If it was right, and works again", "unsuppress");
    }
    suggest_decision(adviser, "To send it after all", "retry",
                     intent->copies_max ? " --allow-duplicate" : "");
    if (intent->troubled)
        suggest_decision(adviser, "To give it up", "cancel", "");
}

Advice advice_for(const Context *context, const Intent *intent, Millis now)
{
    Advice advice = {g_string_new(NULL), g_array_new(false, false, sizeof(Suggestion))};
    Adviser adviser = {context, intent, now, advice};
    g_array_set_clear_func(adviser.advice.suggestions, suggestion_clear);
    if (intent->state == STATE_PENDING)
        advise_pending(&adviser);
    else if (intent->state == STATE_CLAIMED)
        advise_claimed(&adviser);
    else if (intent->state == STATE_ACCEPTED)
        advise_accepted(&adviser);
    else if (intent->state == STATE_REVIEW)
        advise_review(&adviser);
    else
        advise_closed(&adviser);
    if (intent->pruned)
        say(&adviser, "Its history has been pruned.");
    return adviser.advice;
}

void advice_clear(Advice *advice)
{
    g_string_free(advice->meaning, true);
    g_array_unref(advice->suggestions);
}
