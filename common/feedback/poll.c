#include "feedback/poll.h"

#include "net/http_client.h"
#include "policy/plan.h"
#include "provider/provider.h"

/* A provider may keep its records for only 30 days, counted by date. */
#define POLL_HORIZON (29 * DAY)

/* One failure may be the message's own. This many in a row end the run for that route. */
enum { MAX_FAILURES = 3 };

typedef struct {
    Caller caller; /* all zeros if the route cannot be used */
    int failures;
} Account;

struct Poller {
    Context *context;
    GHashTable *accounts; /* "ROUTE_ID PROVIDER" -> Account */
    GHashTable *events;   /* the set of those whose directory query was complained of */
    int status;
};

static void account_free(void *data)
{
    Account *account = data;
    http_free(account->caller.http);
    g_free(account);
}

Poller *poller_new(Context *context)
{
    Poller *poller = g_new0(Poller, 1);
    poller->context = context;
    poller->accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, account_free);
    poller->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return poller;
}

void poller_free(Poller *poller)
{
    g_hash_table_unref(poller->accounts);
    g_hash_table_unref(poller->events);
    g_free(poller);
}

static Caller open_route(Poller *poller, const char *id, const char *provider)
{
    const Route *route = config_route(poller->context->config, id);
    bool same = route && g_str_equal(route->provider, provider);
    if (same && !route->unusable_because)
        return (Caller){route, http_new(route), http_call};
    if (same)
        complain("route %s: cannot ask about its messages: %s", id, route->unusable_because);
    else
        complain("route %s: cannot ask about its messages: the configuration has no %s route of "
                 "that name any more",
                 id, provider);
    poller->status = EX_CONFIG;
    return (Caller){0};
}

static Account *account_of(Poller *poller, const Attempt *attempt)
{
    g_autofree char *id = attempt_route_id(attempt);
    g_autofree char *name = g_strconcat(id, " ", attempt->provider, NULL);
    Account *account = g_hash_table_lookup(poller->accounts, name);
    if (!account) {
        account = g_new0(Account, 1);
        account->caller = open_route(poller, id, attempt->provider);
        g_hash_table_insert(poller->accounts, g_steal_pointer(&name), account);
    }
    return account;
}

static bool is_final(EvidenceKind kind)
{
    return kind == EVIDENCE_DELIVERED || kind == EVIDENCE_BOUNCED;
}

static bool worth_asking(const Intent *intent, const Attempt *attempt, Millis now)
{
    if (!intent_may_have_sent(intent, attempt) || now - attempt->started_at > POLL_HORIZON)
        return false;
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        if (fact->kind == FACT_EVIDENCE && fact->attempt == attempt->n && is_final(fact->evidence))
            return false;
    }
    return true;
}

/* Fails only for the ledger. A directory query's failure stays in the contact. */
static bool look_up(Poller *poller, const Intent *intent, Contact *contact, GError **error)
{
    const IntentKey *key = &intent->key;
    if (!context_lookup(poller->context, &key, contact, 1, error))
        return false;
    if (contact->lookup == LOOKUP_FAILED &&
        g_hash_table_add(poller->events, g_strdup(key->event))) {
        complain("event %s: cannot ask about its messages: %s", key->event,
                 contact->error->message);
        poller->status = EX_CONFIG;
    }
    return true;
}

/* The history keeps no number, so it comes from the directory, and must be the one that served. */
static bool find_number(Poller *poller, const Intent *intent, const Attempt *attempt, char **number,
                        GError **error)
{
    Contact contact = {0};
    bool looked = look_up(poller, intent, &contact, error);
    if (contact.phone.text && g_strcmp0(contact.phone.fingerprint.text, attempt->fingerprint) == 0)
        *number = g_strdup(contact.phone.text);
    else if (looked && contact.lookup != LOOKUP_FAILED &&
             intent_outcome(intent, attempt) == OUTCOME_UNKNOWN)
        complain("intent %" PRId64 ": cannot ask about it, since the contact no longer has the "
                 "number %s; look in the provider's console, then notify-reconcile settle",
                 intent->id, attempt->address);
    contact_clear(&contact);
    return looked;
}

static void inquire(Poller *poller, Account *account, const Inquiry *inquiry, Evidence *evidence)
{
    const Route *route = account->caller.route;
    g_autoptr(GError) trouble = NULL;
    if (provider_of(route->type)->poll(&account->caller, inquiry, evidence, &trouble)) {
        account->failures = 0;
        return;
    }
    if (account->failures++ == 0)
        complain("route %s: cannot ask about its messages: %s", route->id, trouble->message);
    poller->status = EX_UNAVAILABLE;
}

static bool ask(Poller *poller, const Intent *intent, const Attempt *attempt, Poll *poll,
                Millis now, Evidence *evidence, GError **error)
{
    Account *account = account_of(poller, attempt);
    if (account->failures >= MAX_FAILURES)
        return true;
    poll->poll_at = now + CLAMP((now - attempt->started_at) / 2, MINUTE, 3 * DAY);
    const Route *route = account->caller.route;
    const Provider *provider = route ? provider_of(route->type) : NULL;
    if (!provider || !provider->poll)
        return true;
    g_autofree char *number = NULL;
    if (provider->poll_needs_address && !find_number(poller, intent, attempt, &number, error))
        return false;

    Token token = token_make(poller->context->key, TOKEN_MESSAGE, intent);
    token.attempt = attempt->n;
    TokenText attempt_token = token_text(&token);
    Inquiry inquiry = {number,
                       *poll->remote_id ? poll->remote_id : NULL,
                       attempt_token.text,
                       attempt->started_at,
                       MAX(attempt->ended_at, attempt->started_at),
                       now};
    if (number || !provider->poll_needs_address)
        inquire(poller, account, &inquiry, evidence);
    evidence->token = token;
    if (is_final(evidence->kind))
        poll->poll_at = 0;
    return true;
}

/* Asks about the attempt that the original of an adopted intent would have made next. */
static bool ask_about_adopted(Poller *poller, const Intent *intent, Poll *poll, Millis now,
                              Evidence *evidence, GError **error)
{
    const Context *context = poller->context;
    const Event *event = config_event(context->config, intent->key.event);
    Millis earliest = MAX(MAX(intent->created_at, intent->next_at), now - POLL_HORIZON);
    poll->poll_at = 0;
    if (!event || intent->reason != REASON_ADOPTED || earliest > intent->changed_at)
        return true;
    Contact contact = {0};
    bool asked = look_up(poller, intent, &contact, error);
    Plan plan = plan_steps(context->config, event, intent, &contact);
    const Step *step = plan.steps;
    if (contact.lookup == LOOKUP_FAILED) {
        poll->poll_at = now;
    } else if (asked && plan.count && provider_of(step->route->type)->poll_needs_address) {
        Attempt next = {.n = intent->attempt_count + 1,
                        .started_at = earliest,
                        .ended_at = MIN(intent->changed_at, plan_deadline(event, intent)),
                        .route = step->route->name,
                        .site = step->route->site,
                        .provider = (char *)step->route->provider,
                        .fingerprint = contact.phone.fingerprint.text};
        poll->poll_at = now;
        asked = ask(poller, intent, &next, poll, now, evidence, error);
    }
    contact_clear(&contact);
    return asked;
}

bool poller_ask(Poller *poller, Poll *poll, Evidence *evidence, GError **error)
{
    *evidence = (Evidence){0};
    Ledger *ledger = poller->context->ledger;
    g_autoptr(GPtrArray) intents = ledger_read(ledger, &poll->intent_id, 1);
    Millis now = ledger_now(ledger);
    if (!ledger_check(ledger, error))
        return false;
    const Intent *intent = intents->len ? intents->pdata[0] : NULL;
    if (intent && poll->attempt == 0)
        return ask_about_adopted(poller, intent, poll, now, evidence, error);
    const Attempt *attempt = intent ? intent_attempt(intent, poll->attempt) : NULL;
    if (attempt && worth_asking(intent, attempt, now))
        return ask(poller, intent, attempt, poll, now, evidence, error);
    poll->poll_at = 0;
    return true;
}

bool poller_finish(const Poller *poller, GError **error)
{
    return poller->status == EX_OK || fail_quietly(error, poller->status);
}
