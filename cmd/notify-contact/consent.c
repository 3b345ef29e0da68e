/* unsubscribe and resubscribe, which hold for any directory. */
#include "commands.h"

#include "policy/token.h"

static char *token_option;

static bool set_subscription(Context *context, const Person *person, const char *event,
                             bool subscribed, GError **error)
{
    bool changed = false;
    if (!ledger_check_person(context->ledger, person, event, error) ||
        !ledger_subscribe(context->ledger, person, event, subscribed, &changed, error))
        return false;
    const Event *known = event ? config_event(context->config, event) : NULL;
    if (!subscribed && known && known->essential)
        complain("warning: %s is essential, so it is sent all the same", event);
    const char *result = subscribed ? "resubscribed" : "unsubscribed";
    return print_person(context->invocation, person,
                        json_pack("{s:o, s:s}", "event", json_text_or_null(event), "result",
                                  changed ? result : "unchanged"),
                        error);
}

/* The choice is kept even for an unknown person, who may join the directory later. */
static void warn_if_unknown(Context *context, const Person *person)
{
    g_auto(Contact) contact = {0};
    g_autoptr(GError) unknown = NULL;
    if (look_up(context, person, &contact, NULL) && contact.lookup != LOOKUP_FOUND) {
        fail_unknown(person, contact.lookup, &unknown);
        complain("warning: %s; the choice is kept all the same", unknown->message);
    }
}

static bool subscribe_by_options(const Invocation *invocation, bool subscribed, GError **error)
{
    Person person;
    g_autoptr(Context) context = open_for_person(invocation, NEED_LEDGER, &person, error);
    if (!context || !set_subscription(context, &person, asked.event, subscribed, error))
        return false;
    warn_if_unknown(context, &person);
    return true;
}

/* One answer for every bad token, so that it tells a guesser nothing. */
#define BAD_TOKEN "not an unsubscribe token of this ledger"

static bool unsubscribe_by_token(const Invocation *invocation, GError **error)
{
    if (asked.recipient || asked.tenant || asked.event)
        return fail(error, EX_USAGE, "--token names the person and the event; give it alone");
    Token token;
    if (!token_parse(token_option, &token) || token.attempt != 0)
        return fail(error, EX_DATAERR, BAD_TOKEN);
    g_autoptr(Context) context = context_open(invocation, NEED_KEY, error);
    if (!context)
        return false;
    g_autoptr(GPtrArray) intents = ledger_read(context->ledger, &token.id, 1);
    if (!ledger_check(context->ledger, error))
        return false;
    const Intent *intent = intents->len == 1 ? intents->pdata[0] : NULL;
    if (!intent || !token_verify(context->key, TOKEN_UNSUBSCRIBE, intent, &token))
        return fail(error, EX_DATAERR, BAD_TOKEN);
    const IntentKey *key = &intent->key;
    g_autofree char *subscriber = ledger_subscriber(context->ledger, intent);
    return set_subscription(context, &(Person){key->tenant, subscriber}, key->event, false, error);
}

static bool run_unsubscribe(const Invocation *invocation, GError **error)
{
    return token_option ? unsubscribe_by_token(invocation, error)
                        : subscribe_by_options(invocation, false, error);
}

static bool run_resubscribe(const Invocation *invocation, GError **error)
{
    return subscribe_by_options(invocation, true, error);
}

const Command unsubscribe_command = {
    .name = "unsubscribe",
    .summary = "Stop sending a person one event, or all but the essential ones.",
    .example = "notify-contact unsubscribe --recipient u42 --event weekly_digest",
    .options = {person_options, event_options,
                OPTIONS(TEXT_OPTION("token", &token_option, "TOKEN",
                                    "From an unsubscribe link, in place of the above"))},
    .run = run_unsubscribe,
};

const Command resubscribe_command = {
    .name = "resubscribe",
    .summary = "Undo unsubscribe, for one event or for all.",
    .example = "notify-contact resubscribe --recipient u42",
    .options = {person_options, event_options},
    .run = run_resubscribe,
};
