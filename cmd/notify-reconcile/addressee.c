/* --to. An attempt knows its address; for an intent that awaits one, the directory is asked. */
#include "reconcile.h"

#include "base/address.h"

struct Addressee {
    const Context *context;
    ContactField field;
    char *folded;
    bool warned;
};

/* Whether the event may go to that kind of address. One that is not configured may go anywhere. */
static bool may_use(const Addressee *addressee, const char *name)
{
    const Config *config = addressee->context->config;
    const Event *event = config_event(config, name);
    for (int i = 0; event && event->send && event->send[i]; i++) {
        const Route *route = config_route(config, event->send[i]);
        if (!route || route->channel->contact == addressee->field)
            return true;
    }
    return !event;
}

static bool has_address(Addressee *addressee, const Contact *contact)
{
    if (contact->lookup == LOOKUP_FAILED && !addressee->warned) {
        complain("warning: --to may miss what was never tried: %s", contact->error->message);
        addressee->warned = true;
    }
    const Address *address = addressee->field == CONTACT_EMAIL ? &contact->email : &contact->phone;
    return g_strcmp0(address->folded, addressee->folded) == 0;
}

static bool ask_directory(const IntentKey *const *keys, bool *matches, size_t count, void *data,
                          GError **error)
{
    Addressee *addressee = data;
    if (!may_use(addressee, keys[0]->event))
        return true;
    g_autofree Contact *contacts = g_new(Contact, count);
    for (size_t done = 0; done < count;) {
        size_t from = done;
        if (!context_lookup(addressee->context, keys + from, contacts + from, count - from, error))
            return false;
        for (; done < count && !contacts[done].unasked; done++)
            matches[done] = has_address(addressee, &contacts[done]);
        for (size_t i = from; i < count; i++)
            contact_clear(&contacts[i]);
    }
    return true;
}

/* As it is pasted from a mail or a link: Ann <ann@example.com>, mailto:ann@example.com. */
static char *bare_email(const char *given)
{
    const char *open = strrchr(given, '<');
    const char *bare = open ? open + 1 : given;
    if (g_ascii_strncasecmp(bare, "mailto:", strlen("mailto:")) == 0)
        bare += strlen("mailto:");
    return g_strndup(bare, strcspn(bare, open ? ">" : ""));
}

Addressee *addressee_new(Context *context, const char *given, Filter *filter, GError **error)
{
    ContactField field = strchr(given, '@') ? CONTACT_EMAIL : CONTACT_PHONE;
    g_autoptr(GError) cause = NULL;
    g_autofree char *email = bare_email(given);
    g_autofree char *address = field == CONTACT_EMAIL
                                   ? email_normalise(email, &cause)
                                   : phone_normalise(given, context->config->country_code, &cause);
    if (!address)
        fail(error, EX_USAGE, "--to: %s; for a recipient's id, use --recipient", cause->message);
    if (!address || !context_require(context, NEED_KEY, error))
        return NULL;
    Addressee *addressee = g_new(Addressee, 1);
    *addressee = (Addressee){context, field, .folded = g_utf8_strdown(address, -1)};
    filter->to.key = context->key;
    filter->to.address = key_address(context->key, addressee->folded);
    filter->to.ask = ask_directory;
    filter->to.data = addressee;
    return addressee;
}

void addressee_free(Addressee *addressee)
{
    g_free(addressee->folded);
    g_free(addressee);
}
