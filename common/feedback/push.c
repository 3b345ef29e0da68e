#include "feedback/push.h"

#include "base/file.h"
#include "base/limits.h"
#include "ledger/contacts.h"

enum { MOST_NAMED = 100 };

/* What a push makes us write is bounded. `report` is 0 for a whole line. */
static void reject(Push *push, size_t report, const GError *defect)
{
    if (push->rejected == MOST_NAMED)
        complain("%s: and more that cannot be used", push->name);
    if (push->rejected++ >= MOST_NAMED)
        return;
    if (report)
        complain("%s: line %zu: report %zu: %s", push->name, push->line, report, defect->message);
    else
        complain("%s: line %zu: %s", push->name, push->line, defect->message);
}

/* Leaving through the provider's link counts as leaving through ours. */
static bool unsubscribe(const Context *context, Evidence *evidence, GError **error)
{
    const Token *token = &evidence->token;
    g_autoptr(GPtrArray) intents = ledger_read(context->ledger, &token->id, 1);
    if (!ledger_check(context->ledger, error))
        return false;
    const Intent *intent = intents_find(intents, token->id);
    if (!intent || !token_verify(context->key, TOKEN_MESSAGE, intent, token) ||
        evidence_fact(evidence, context->key, intent).evidence == EVIDENCE_NONE)
        return true;
    const IntentKey *key = &intent->key;
    g_autofree char *subscriber = ledger_subscriber(context->ledger, intent);
    return ledger_subscribe(context->ledger, &(Person){key->tenant, subscriber}, key->event, false,
                            &(bool){false}, error);
}

bool push_take(Push *push, Report *report, GError **error)
{
    const Context *context = push->intake->context;
    Evidence *evidence = &report->evidence;
    push->taken++;
    if (*report->notice)
        complain("%s: %s", push->name, report->notice);
    if (evidence->kind == EVIDENCE_NONE)
        return true;
    evidence->site = evidence_site(context->key, push->site);
    if (*report->address)
        evidence->recipient = evidence_address(context->key, report->address);
    if (report->unsubscribed && !push->intake->dry_run && !unsubscribe(context, evidence, error))
        return false;
    return intake_add(push->intake, evidence, NULL, error);
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && g_ascii_isspace(*at))
        at++;
    return at;
}

/* Where the value at `at` ends, going by its quotes and brackets alone; NULL if it does not. */
static const char *value_end(const char *at, const char *end)
{
    size_t depth = 0;
    for (bool quoted = false; at < end; at++) {
        bool closes = !quoted && (*at == ']' || *at == '}');
        if (quoted && *at == '\\' && at + 1 < end)
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (*at == '[' || *at == '{'))
            depth++;
        else if (depth == 0 && (closes || (!quoted && *at == ',')))
            return at;
        else if (closes && --depth == 0)
            return at + 1;
    }
    return NULL;
}

static bool is_one_value(const char *at, const char *end)
{
    const char *after = value_end(at, end);
    return after && skip_blanks(after, end) == end;
}

/* `number` is the entry's place in its array, or 0 if it stands alone. */
static bool take_entry(Push *push, const char *at, const char *end, size_t number, GError **error)
{
    g_autoptr(GError) defect = NULL;
    g_autoptr(json_t) entry = NULL;
    if (end - at > LIMIT_PUSH_ENTRY)
        fail(&defect, EX_DATAERR, "not JSON, or an entry of over %d bytes", LIMIT_PUSH_ENTRY);
    else
        entry = json_parse(at, (size_t)(end - at), &defect);
    Report report = {0};
    if (push->beat)
        *push->beat = clock_steady();
    if (entry && push->callback->read_json(entry, &report, &defect))
        return push_take(push, &report, error);
    reject(push, entry ? MAX(number, 1) : number, defect);
    return true;
}

static bool take_value(Push *push, const char *at, const char *end, GError **error)
{
    at = skip_blanks(at, end);
    if (at == end)
        return true;
    if (*at != '[' || !is_one_value(at, end))
        return take_entry(push, at, end, 0, error);
    const char *last = value_end(at, end) - 1;
    at = skip_blanks(at + 1, last);
    for (size_t number = 1; at < last; number++) {
        const char *after = value_end(at, last);
        if (!after)
            after = last;
        if (!take_entry(push, at, after, number, error))
            return false;
        after = skip_blanks(after, last);
        at = after < last && (*after == ',' || after == at) ? skip_blanks(after + 1, last) : after;
    }
    return true;
}

bool push_take_json(Push *push, const char *text, size_t length, GError **error)
{
    const char *end = text + length;
    if (length >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0)
        text += strlen(BOM);
    push->line = 1;
    if (is_one_value(text, end))
        return take_value(push, text, end, error);
    for (; text < end; push->line++) {
        const char *stop = memchr(text, '\n', (size_t)(end - text));
        if (!take_value(push, text, stop ? stop : end, error))
            return false;
        text = stop ? stop + 1 : end;
    }
    return true;
}
