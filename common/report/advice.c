#include "report/advice.h"

#include "base/worker.h"
#include "ledger/digests.h"
#include "policy/words.h"
#include "report/pauses.h"
#include "report/prose.h"
#include "report/record.h"

#include <inttypes.h>

#define LONG_DUE (15 * MINUTE)

/* What each reason means, and which command may help. */
static const struct {
    const char *cause;
    enum { NO_FIX, FIX_CHECK, FIX_PREVIEW, FIX_CONTACT, FIX_UNSUPPRESS } fix;
} reasons[REASON_COUNT] = {
    [REASON_NOT_BEFORE] = {"It waits for its not_before.", NO_FIX},
    [REASON_DEFERRED] = {"The last attempt was put off, and will be repeated.", NO_FIX},
    [REASON_NEXT_STEP] = {"One route did not take it, so the event's next one will be tried.",
                          NO_FIX},
    [REASON_ROUTE_PAUSED] = {"It was held because its route was paused.", NO_FIX},
    [REASON_RATE] = {"It waits its turn under the route's rate.", NO_FIX},
    [REASON_PER_RECIPIENT] = {"This address has had its share for now (per_recipient).", NO_FIX},
    [REASON_QUIET_HOURS] = {"It waits for the end of quiet hours.", NO_FIX},
    [REASON_NO_MEMORY] = {"The sender ran out of memory for its data, and will try again.", NO_FIX},
    [REASON_QUERY_FAILED] = {"A query that it needs failed, and will be run again.", FIX_CHECK},
    [REASON_NO_ATTACHMENT] = {"A file that it must carry is not there, and will be sought again.",
                              FIX_PREVIEW},
    [REASON_RETRIED] = {"An operator has queued it again.", NO_FIX},
    [REASON_DIGEST] = {"It waits to be folded into a digest.", NO_FIX},
    [REASON_REJECTED] = {"The server refused it for good.", FIX_CONTACT},
    [REASON_OUT_OF_ATTEMPTS] = {"It was put off until its attempts ran out.", NO_FIX},
    [REASON_NOT_ACCEPTED] = {"An operator found that no server took it.", NO_FIX},
    [REASON_UNKNOWN] = {"An attempt got no verdict.", NO_FIX},
    [REASON_WORKER_ALIVE] = {"Its lease ran out in mid-send while the worker was still alive.",
                             NO_FIX},
    [REASON_ADOPTED] = {"It was unfinished when this ledger was restored or copied.", NO_FIX},
    [REASON_EXPIRED] = {"Its time ran out.", NO_FIX},
    [REASON_CANCELLED] = {"It was withdrawn.", NO_FIX},
    [REASON_DISABLED] = {"The master switch, \"enabled\", was off.", NO_FIX},
    [REASON_EVENT_DISABLED] = {"Its event was switched off.", NO_FIX},
    [REASON_BAD_SWITCH] = {"An \"enabled\" that covers it cannot be read.", FIX_CHECK},
    [REASON_UNKNOWN_EVENT] = {"Its event was not in the configuration.", FIX_CHECK},
    [REASON_NO_TEMPLATE] = {"The event had no usable template.", FIX_CHECK},
    [REASON_NO_ROUTE] = {"The event had no enabled route.", FIX_CHECK},
    [REASON_NO_CONTACT] = {"The directory had no such recipient in this tenant.", FIX_CONTACT},
    [REASON_CONTACT_DISABLED] = {"The recipient was disabled.", FIX_CONTACT},
    [REASON_NO_ADDRESS] = {"The recipient had no address for the event's routes.", FIX_CONTACT},
    [REASON_BAD_ADDRESS] = {"The recipient's address was not a valid one.", FIX_CONTACT},
    [REASON_UNSUBSCRIBED] = {"The recipient had unsubscribed.", FIX_CONTACT},
    [REASON_SUPPRESSED] = {"The address was suppressed, after a bounce or a complaint.",
                           FIX_UNSUPPRESS},
    [REASON_NOT_ALLOWED] = {"The address was not among only_to.", NO_FIX},
    [REASON_BAD_DATA] =
        {"No message could be made from it. If its own data is at fault, enqueue it "
         "with a new version.",
         FIX_CHECK},
    [REASON_NO_LONGER_DUE] = {"The event's query found that it no longer applied.", NO_FIX},
};

static void say(Advice *advice, const char *sentence)
{
    GString *meaning = advice->meaning;
    if (sentence)
        g_string_append_printf(meaning, "%s%s", meaning->len ? " " : "", sentence);
}

static void say_when(Advice *advice, const char *opening, Millis time)
{
    g_string_append_printf(advice->meaning, " %s %s.", opening,
                           prose_moment(time, advice->now).text);
}

static void suggest(Advice *advice, const char *purpose, const char *command)
{
    g_ptr_array_add(advice->purposes, (char *)purpose);
    g_ptr_array_add(advice->commands, prose_command(advice->context->invocation, command));
}

static void suggest_decision(Advice *advice, const char *purpose, const char *verb,
                             const char *flags)
{
    g_autofree char *command = g_strdup_printf("notify-reconcile %s %" PRId64 "%s --note WHY", verb,
                                               advice->intent->id, flags);
    suggest(advice, purpose, command);
}

static void suggest_preview(Advice *advice)
{
    g_autofree char *command = g_strdup_printf("notify-admin preview %" PRId64, advice->intent->id);
    suggest(advice, "To see the cause", command);
}

static void suggest_contact(Advice *advice, const char *purpose, const char *verb)
{
    const IntentKey *key = &advice->intent->key;
    g_autofree char *recipient = prose_word(key->recipient);
    g_autofree char *tenant = prose_word(key->tenant);
    bool usual = g_str_equal(key->tenant, "default");
    g_autofree char *command =
        g_strdup_printf("notify-contact %s --recipient %s%s%s", verb, recipient,
                        usual ? "" : " --tenant ", usual ? "" : tenant);
    suggest(advice, purpose, command);
}

static void suggest_fix(Advice *advice)
{
    Reason reason = advice->intent->reason;
    if (reasons[reason].fix == FIX_CHECK)
        suggest(advice, "To look for the cause", "notify-admin check");
    else if (reasons[reason].fix == FIX_PREVIEW)
        suggest_preview(advice);
    else if (reasons[reason].fix == FIX_CONTACT)
        suggest_contact(advice, "To see the recipient's entry", "show");
    else if (reasons[reason].fix == FIX_UNSUPPRESS)
        suggest_contact(advice, "If the address works again", "unsuppress");
}

/* False if the route that the intent is held for is not paused. */
static bool advise_paused(Advice *advice)
{
    const char *route = advice->intent->held_for;
    g_autoptr(GHashTable) pauses = ledger_read_pauses(advice->context->ledger);
    const RouteStatus *pause = pauses_find(pauses, route, advice->intent->key.event);
    if (!pause)
        return false;
    g_string_append_printf(advice->meaning, " Route %s is paused: %s.", route, pause->why);
    if (pause->state == ROUTE_PAUSED)
        say_when(advice, "The next probe is due at", pause->probe_at);
    g_autofree const char **keys = table_names(pauses);
    const char **key = keys;
    while (g_hash_table_lookup(pauses, *key) != pause)
        key++;
    g_autofree char *command = pause_remedy(pauses, *key);
    suggest(advice, "Once the route is in order", command);
    return true;
}

static void advise_pending(Advice *advice)
{
    const Intent *intent = advice->intent;
    say(advice, intent->copies_max ? "A copy may exist; it will be sent again." : "Not sent yet.");
    if (intent->held_for && advise_paused(advice))
        return;
    say(advice, reasons[intent->reason].cause);
    say_when(advice, "It is due at", intent->next_at);
    suggest_fix(advice);
    if (intent->reason == REASON_DEFERRED && !intent->copies_max && intent->next_at > advice->now)
        suggest_decision(advice, "To skip the wait", "retry", "");
    if (advice->now - intent->next_at > LONG_DUE)
        suggest(advice, "If no sender is running", "notify-claim | notify-send");
}

static void advise_claimed(Advice *advice)
{
    const Intent *intent = advice->intent;
    bool lapsed = intent->lease_until < advice->now;
    say(advice, intent_open_attempt(intent) ? "A worker began to send it, and has not reported."
                                            : "A worker claimed it, and has not begun to send.");
    say_when(advice, lapsed ? "The lease ran out at" : "The lease runs until", intent->lease_until);
    if (intent->cancelling)
        say(advice, "It was cancelled too late to stop this attempt, but no other will follow.");
    if (lapsed)
        suggest(advice, "To recover it", "notify-claim | notify-send");
}

static void advise_accepted(Advice *advice)
{
    static const char *const news[DELIVERY_COUNT] = {
        [DELIVERY_NONE] = "A server took it; nothing says yet whether it was delivered.",
        [DELIVERY_DELIVERED] = "A server took it, and it was delivered.",
        [DELIVERY_BOUNCED] = "A server took it, but it bounced.",
        [DELIVERY_CONFIRMED] = "A server took it, and the recipient confirmed it.",
        [DELIVERY_COMPLAINED] = "It arrived, and the recipient complained of it.",
    };
    const Intent *intent = advice->intent;
    say(advice, news[intent->delivery]);
    if (intent->copies_max > 1)
        say(advice, intent->copies_min > 1 ? "It went more than once."
                                           : "It may have gone more than once.");
    if (intent->confirm_by && intent->confirm_by <= advice->now) {
        say_when(advice, "It has been overdue since", intent->confirm_by);
        suggest_decision(advice, "Once you have followed it up", "settle", " --accepted");
    }
    if (intent->delivery == DELIVERY_BOUNCED)
        suggest_contact(advice, "To see the recipient's entry", "show");
    if (intent->delivery == DELIVERY_NONE || intent->delivery == DELIVERY_BOUNCED)
        say(advice, "To send it again, enqueue it with a new version.");
}

static void advise_review(Advice *advice)
{
    say(advice, "A copy may exist, so nothing more is sent until someone decides.");
    say(advice, reasons[advice->intent->reason].cause);
    const Attempt *silent = intent_silent_attempt(advice->intent);
    if (silent && worker_alive(silent->worker)) {
        g_string_append_printf(
            advice->meaning,
            " Worker %s still lives and may yet send: let it finish or end it, then look again.",
            silent->worker);
        return;
    }
    say(advice, "Look for its message id in the server's log.");
    suggest_decision(advice, "If the server took it", "settle", " --accepted");
    suggest_decision(advice, "If it did not (and then retry)", "settle", " --not-accepted");
    suggest_decision(advice, "If a second copy is better than none", "retry", " --allow-duplicate");
}

static void advise_closed(Advice *advice)
{
    const Intent *intent = advice->intent;
    say(advice, intent->copies_max ? "A copy may exist." : "No server took it.");
    say(advice, reasons[intent->reason].cause);
    if (intent->pruned || intent->state == STATE_CANCELLED)
        return;
    suggest_fix(advice);
    const Attempt *last = intent_attempt(intent, intent->attempts->len);
    if (intent->reason == REASON_REJECTED && last && last->verdict.blame == BLAME_DEAD_ADDRESS) {
        say(advice, "That suppressed the address, so correct it before a retry.");
        suggest_contact(advice, "If it was right, and works again", "unsuppress");
    }
    suggest_decision(advice, "To send it after all", "retry",
                     intent->copies_max ? " --allow-duplicate" : "");
    if (intent->troubled)
        suggest_decision(advice, "To give it up", "cancel", "");
}

static void advise_merged(Advice *advice)
{
    int64_t id = advice->intent->merged_into;
    g_autoptr(GPtrArray) found = ledger_read(advice->context->ledger, &id, 1);
    const Intent *digest = intents_find(found, id);
    if (!digest)
        return;
    const char *detail = detail_word(digest->state, digest->reason, digest->delivery);
    g_string_append_printf(
        advice->meaning, "It is part of the digest %" PRId64 ", which is %s%s%s%s.", id,
        state_word(digest->state), detail ? " (" : "", detail ? detail : "", detail ? ")" : "");
    if (advice->intent->cancelling)
        say(advice, "It was withdrawn when a copy may have left, and no later one will hold it.");
    g_autofree char *command = g_strdup_printf("notify-reconcile show %" PRId64, id);
    suggest(advice, "For the rest of its story", command);
}

static void say_members(Advice *advice)
{
    enum { NAMED = 10 };
    g_autoptr(GPtrArray) members = ledger_members(advice->context->ledger, advice->intent);
    g_string_append_printf(advice->meaning, " It is a digest of %s",
                           prose_count(members->len, "intent").text);
    for (guint i = 0; i < MIN(members->len, NAMED); i++)
        g_string_append_printf(advice->meaning, "%s %" PRId64, i ? "," : ":",
                               ((const Intent *)members->pdata[i])->id);
    g_string_append(advice->meaning, members->len > NAMED ? " and so on." : ".");
}

Advice advice_for(const Context *context, const Intent *intent, Millis now)
{
    Advice advice = {context,
                     intent,
                     now,
                     g_string_new(NULL),
                     g_ptr_array_new(),
                     g_ptr_array_new_with_free_func(g_free)};
    if (intent->state == STATE_PENDING)
        advise_pending(&advice);
    else if (intent->state == STATE_CLAIMED)
        advise_claimed(&advice);
    else if (intent->state == STATE_ACCEPTED)
        advise_accepted(&advice);
    else if (intent->state == STATE_REVIEW)
        advise_review(&advice);
    else if (intent->state == STATE_MERGED)
        advise_merged(&advice);
    else
        advise_closed(&advice);
    if (intent->members)
        say_members(&advice);
    if (intent->pruned)
        say(&advice, "Its history has been pruned.");
    return advice;
}

void advice_clear(Advice *advice)
{
    g_string_free(advice->meaning, true);
    g_ptr_array_unref(advice->purposes);
    g_ptr_array_unref(advice->commands);
}
