#include "policy/evidence.h"

#include "base/address.h"
#include "base/redact.h"

Digest evidence_address(const Key *key, const char *address)
{
    if (!key || !address)
        return (Digest){""};
    g_autofree char *normal = email_normalise(address, NULL);
    g_autofree char *valid = g_utf8_make_valid(normal ? normal : address, -1);
    g_autofree char *folded = g_utf8_strdown(valid, -1);
    return key_address(key, folded);
}

Digest evidence_site(const Key *key, const char *site)
{
    return site ? KEY_DIGEST(key, "site", site) : (Digest){""};
}

void evidence_describe(Evidence *evidence, const char *code, const char *note)
{
    redact(evidence->code, sizeof evidence->code, code, NULL);
    redact(evidence->note, sizeof evidence->note, note, NULL);
}

static bool sent_to(const Intent *intent, const Key *key, const Digest *address)
{
    if (!*address->text)
        return false;
    Digest fingerprint = key_fingerprint_of(key, intent->key.tenant, address);
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (g_strcmp0(attempt->fingerprint, fingerprint.text) == 0)
            return true;
    }
    return false;
}

static bool may_speak_of(const Evidence *evidence, const Key *key, const Intent *intent)
{
    for (guint i = 0; *evidence->site.text && i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (g_str_equal(evidence_site(key, attempt->site).text, evidence->site.text))
            return true;
    }
    return !*evidence->site.text;
}

static char *or_null(char *text)
{
    return *text ? text : NULL;
}

Fact evidence_fact(Evidence *evidence, const Key *key, const Intent *intent)
{
    bool direct = !*evidence->recipient.text || sent_to(intent, key, &evidence->recipient);
    bool ours = direct || sent_to(intent, key, &evidence->original_recipient);
    Fact fact = {
        .kind = FACT_EVIDENCE,
        .attempt = evidence->attempt ? evidence->attempt : evidence->token.attempt,
        .source = evidence->source,
    };
    if ((!ours && evidence->needs_recipient) || !may_speak_of(evidence, key, intent))
        return fact;
    if (!ours && evidence->others_too) {
        fact.evidence = EVIDENCE_ACCEPTED;
        return fact;
    }
    fact.evidence = evidence->kind;
    /* That one member of an alias is dead does not make the alias so. */
    fact.blame = evidence->dead && direct ? BLAME_DEAD_ADDRESS : BLAME_NONE;
    fact.parts = evidence->parts;
    fact.code = or_null(evidence->code);
    fact.note = or_null(evidence->note);
    fact.remote_id = or_null(evidence->remote_id);
    return fact;
}
