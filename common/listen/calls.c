/* Believes a provider's call, or not, and records what it says. */
#include "listen/handlers.h"

#include "base/limits.h"
#include "feedback/push.h"

#include <openssl/evp.h>
#include <openssl/x509.h>

G_STATIC_ASSERT(2 * PLEDGE_LIFETIME <= EVIDENCE_LIFETIME);

typedef struct {
    const Callback *callback;
    Pledge pledge;
    char route[256];
    char site[256];
} Admission;

bool verify_signature(const char *key, const char *signature, const char *text, size_t length)
{
    gsize key_size = 0, size = 0;
    g_autofree guchar *key_bytes = g_base64_decode(key, &key_size);
    g_autofree guchar *bytes = g_base64_decode(signature, &size);
    EVP_PKEY *public = d2i_PUBKEY(NULL, &(const guchar *){key_bytes}, (long)key_size);
    EVP_MD_CTX *check = EVP_MD_CTX_new();
    bool good = public && check &&
                EVP_DigestVerifyInit(check, NULL, EVP_sha256(), NULL, public) == 1 &&
                EVP_DigestVerify(check, bytes, size, (const guchar *)text, length) == 1;
    EVP_MD_CTX_free(check);
    EVP_PKEY_free(public);
    return good;
}

static bool shows_secret(const Route *route, const Request *request)
{
    for (const char *const *ours = route_settings(route, "callback_secret"); ours && *ours; ours++)
        if (secret_equal(*ours, request->password) || secret_equal(*ours, request->key))
            return true;
    return false;
}

/* One at a time, as a check may parse or copy a stranger's body. */
static bool shows_signature(const Route *route, const Request *request, Admission *admission)
{
    static GMutex lock;
    if (!admission->callback->is_signed)
        return false;
    const Call call = {route,         request->target, (const Pair *)request->headers->data,
                       request->body, clock_wall(),    verify_signature};
    g_mutex_lock(&lock);
    bool good = admission->callback->is_signed(&call, &admission->pledge);
    g_mutex_unlock(&lock);
    return good;
}

/* Remembers the nonce among the queue ids, which outlast it. *kept is false if it was reused. */
static bool hold_to_pledge(Ledger *ledger, const Pledge *pledge, bool *kept, GError **error)
{
    *kept = true;
    if (!*pledge->nonce.text)
        return true;
    g_autoptr(json_t) entry = json_pack("{ss}", pledge->nonce.text, pledge->event.text);
    g_autoptr(json_t) known = ledger_read_queue_ids(ledger, entry, error);
    if (!known)
        return false;
    if (json_object_size(known) == 0)
        return ledger_save_queue_ids(ledger, entry, error);
    *kept = json_equal(known, entry);
    return true;
}

static bool take_form(Push *push, const Request *request, GError **error)
{
    g_autoptr(GError) defect = NULL;
    g_autofree char *form =
        g_strchomp(g_strndup(request->body->str, MIN(request->body->len, LIMIT_PUSH_ENTRY)));
    Report report = {0};
    if (push->callback->read_form(form, strchr(request->target, '?'), &report, &defect))
        return push_take(push, &report, error);
    complain("%s: %s", push->name, defect->message);
    push->rejected++;
    return true;
}

static Answer refuse(const char *route, const char *why)
{
    complain_seldom("%s: a call was refused: %s", route, why);
    return answer_text(401, "Not authorised.");
}

static bool record(Intake *intake, Request *request, const void *detail, _Atomic Millis *beat,
                   GError **error)
{
    const Admission *admission = detail;
    const Callback *callback = admission->callback;
    bool kept = false;
    if (!hold_to_pledge(intake->context->ledger, &admission->pledge, &kept, error))
        return false;
    if (!kept) {
        request->answer = refuse(admission->route, "its signature came with another event before");
        return true;
    }
    Push push = {intake, callback, admission->route, beat,
                 .site = *admission->site ? admission->site : NULL};
    bool taken = callback->read_json
                     ? push_take_json(&push, request->body->str, request->body->len, error)
                     : take_form(&push, request, error);
    if (!taken)
        return false;
    if (push.rejected && !push.taken)
        request->answer = answer_text(callback->refusal ? callback->refusal : 400,
                                      "Nothing in this call can be read.");
    else
        request->answer = (Answer){200, callback->answer ? "application/json" : "text/plain",
                                   g_strdup(callback->answer)};
    return true;
}

static const char *why_refused(const Route *route, const Callback *callback)
{
    if (callback->is_signed)
        return "it has neither a good signature nor the route's \"callback_secret\"";
    return route_gives(route, "callback_secret") ? "it lacks the route's \"callback_secret\""
                                                 : "the route has no \"callback_secret\"";
}

/* What cannot be read may be what would admit the call, and a 4xx can end the retries. */
static Answer put_off(const Route *route, const char *why)
{
    complain_seldom("%s: a call must wait: %s", route->id, why);
    return answer_text(503, "Try again later.");
}

Answer callback_serve(Clerk *clerk, Request *request, const char *rest)
{
    g_autoptr(Config) config = clerk_config(clerk);
    const Route *route = config_route(config, rest);
    Admission admission = {.callback = route ? callback_of(route) : NULL};
    if (route && route->incomplete && !admission.callback)
        return put_off(route, route->unusable_because);
    if (!route || !admission.callback) {
        complain_seldom("a call was refused: its path names no route that takes callbacks");
        return answer_text(404, "Not found.");
    }
    if (!g_str_equal(request->method, "POST"))
        return answer_text(405, "Use POST.");
    if (!shows_secret(route, request) && !shows_signature(route, request, &admission)) {
        const char *lack = route->deaf_because ? route->deaf_because : route->unusable_because;
        return lack ? put_off(route, lack)
                    : refuse(route->id, why_refused(route, admission.callback));
    }
    g_strlcpy(admission.route, route->id, sizeof admission.route);
    g_strlcpy(admission.site, route->site ? route->site : "", sizeof admission.site);
    if (!clerk_run(clerk, record, request, &admission, sizeof admission))
        return answer_text(503, "Try again later.");
    return request_take_answer(request);
}
