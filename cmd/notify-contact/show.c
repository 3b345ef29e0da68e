#include "commands.h"

#include "base/terminal.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    const Person *person;
    const Contact *contact;
    Suppression email, phone;
    Subscriptions subscriptions;
} View;

static const char *const STATUS_WORDS[] = {[ADDRESS_BAD] = "bad_address",
                                           [ADDRESS_SUPPRESSED] = "suppressed",
                                           [ADDRESS_USABLE] = "usable"};

static json_t *names_json(char *const *names)
{
    json_t *list = json_array();
    for (; names && *names; names++)
        json_array_append_new(list, json_text_or_null(*names));
    return list;
}

static json_t *suppression_json(const Suppression *suppression)
{
    if (!suppression->attempt_at)
        return json_null();
    return json_pack("{s:s, s:o, s:o}", "cause", suppression->cause, "intent",
                     suppression->intent ? json_integer(suppression->intent) : json_null(),
                     "attempt_at", json_time_or_null(suppression->attempt_at));
}

static json_t *view_json(const View *view)
{
    const Contact *contact = view->contact;
    const Subscriptions *chosen = &view->subscriptions;
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"email", json_text_or_null(contact->email.text)},
        {"phone", json_text_or_null(contact->phone.text)},
        {"locale", json_text_or_null(contact->locale)},
        {"timezone", json_text_or_null(contact->timezone)},
        {"disabled", json_boolean(contact->disabled)},
        {"version", json_text_or_null(contact->version)},
        {"email_status", json_text_or_null(STATUS_WORDS[contact->email.status])},
        {"phone_status", json_text_or_null(STATUS_WORDS[contact->phone.status])},
        {"email_suppression", suppression_json(&view->email)},
        {"phone_suppression", suppression_json(&view->phone)},
        {"unsubscribed_all", json_boolean(chosen->from_all)},
        {"unsubscribed", names_json(chosen->unsubscribed)},
        {"resubscribed", names_json(chosen->from_all ? chosen->resubscribed : NULL)},
    };
    json_t *record = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(record, members[i].name, members[i].value);
    return record;
}

static void print_line(const char *label, const char *text, Tone tone)
{
    if (!text)
        return;
    g_autofree char *printable = text_printable(text);
    g_autoptr(GString) line = g_string_new(NULL);
    terminal_paint(line, tone, printable);
    printf("%-13s %s\n", label, line->str);
}

static void print_address(const char *label, const Address *address, const Suppression *suppression)
{
    if (address->status == ADDRESS_BAD)
        print_line(label, "not valid, so nothing is sent to it", TONE_BAD);
    else
        print_line(label, address->text ? address->text : "none", TONE_PLAIN);
    if (!suppression->attempt_at)
        return;
    g_autofree char *why =
        !suppression->intent
            ? g_strdup_printf("suppressed by hand at %s",
                              local_time_text(suppression->attempt_at).text)
            : g_strdup_printf("suppressed: %s (intent %" PRId64 ", sent %s)", suppression->cause,
                              suppression->intent, local_time_text(suppression->attempt_at).text);
    print_line("", why, TONE_BAD);
}

static void print_view(const View *view)
{
    const Contact *contact = view->contact;
    const Subscriptions *chosen = &view->subscriptions;
    print_line("recipient", view->person->recipient, TONE_HEADING);
    print_line("tenant", view->person->tenant, TONE_PLAIN);
    print_line("disabled", contact->disabled ? "yes, so nothing is sent" : NULL, TONE_BAD);
    print_address("email", &contact->email, &view->email);
    print_address("phone", &contact->phone, &view->phone);
    print_line("locale", contact->locale, TONE_PLAIN);
    print_line("timezone", contact->timezone, TONE_PLAIN);
    print_line("version", contact->version, TONE_PLAIN);
    g_autofree char *events =
        g_strjoinv(", ", chosen->from_all ? chosen->resubscribed : chosen->unsubscribed);
    if (chosen->from_all)
        print_line("unsubscribed", "from all but essential events", TONE_DOUBTFUL);
    if (*events)
        print_line(chosen->from_all ? "resubscribed" : "unsubscribed", events, TONE_DOUBTFUL);
}

static bool run_show(const Invocation *invocation, GError **error)
{
    Person person;
    g_auto(Contact) contact = {0};
    g_autoptr(Context) context = open_for_contact(invocation, &person, &contact, error);
    if (!context)
        return false;
    g_autoptr(GTimeZone) zone = contact.timezone ? timezone_find(contact.timezone) : NULL;
    if (contact.timezone && !zone)
        complain("warning: unknown time zone \"%.40s\"; use a name such as Asia/Tokyo",
                 contact.timezone);
    Ledger *ledger = context->ledger;
    g_auto(Subscriptions) subscriptions = ledger_read_subscriptions(ledger, &person);
    View view = {&person, &contact, .subscriptions = subscriptions};
    if (contact.email.status == ADDRESS_SUPPRESSED)
        view.email = ledger_read_suppression(ledger, &contact.email.fingerprint);
    if (contact.phone.status == ADDRESS_SUPPRESSED)
        view.phone = ledger_read_suppression(ledger, &contact.phone.fingerprint);
    if (!ledger_check(ledger, error))
        return false;
    if (invocation->format != FORMAT_TABLE)
        return print_person(invocation, &person, view_json(&view), error);
    print_view(&view);
    return true;
}

const Command show_command = {
    .name = "show",
    .summary = "Show a person as a sender would find them.",
    .example = "notify-contact show --recipient u42 --tenant acme",
    .options = {person_options, query_options},
    .run = run_show,
};
