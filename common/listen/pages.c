/* The pages behind a message's links. They show nothing of the person or the message. */
#include "listen/handlers.h"

#include "ledger/contacts.h"
#include "message/locale.h"

typedef enum {
    PAGE_UNSUBSCRIBE,
    PAGE_UNSUBSCRIBED,
    PAGE_ESSENTIAL,
    PAGE_CONFIRM,
    PAGE_CONFIRMED,
    PAGE_UNKNOWN,
    PAGE_LATER,
} Page;

typedef struct {
    const char *title, *text, *button;
} Wording;

static const struct {
    unsigned status;
    Wording english, chinese;
} PAGES[] = {
    [PAGE_UNSUBSCRIBE] = {200,
                          {"Unsubscribe", "Stop getting messages of this kind?", "Unsubscribe"},
                          {"退订", "不再接收此类通知？", "退订"}},
    [PAGE_UNSUBSCRIBED] = {200,
                           {"You are unsubscribed", "You will get no more messages of this kind.",
                            NULL},
                           {"已退订", "您将不再收到此类通知。", NULL}},
    [PAGE_ESSENTIAL] = {200,
                        {"Your choice is recorded",
                         "Messages of this kind are essential, so they are still sent.", NULL},
                        {"已记录您的选择", "此类通知属于必要通知，仍会继续发送。", NULL}},
    [PAGE_CONFIRM] = {200,
                      {"Confirm receipt", "Let the sender know that you have seen the message.",
                       "Confirm"},
                      {"确认收到", "告知发送方您已看到这条通知。", "确认"}},
    [PAGE_CONFIRMED] = {200,
                        {"Confirmed", "Thank you. You can close this page.", NULL},
                        {"已确认", "谢谢，您可以关闭此页面。", NULL}},
    [PAGE_UNKNOWN] = {404,
                      {"This link is not valid",
                       "Check that all of it was copied from the message.", NULL},
                      {"链接无效", "请检查是否完整复制了通知中的链接。", NULL}},
    [PAGE_LATER] = {503,
                    {"Please try again",
                     "This cannot be done just now. Try again in a few minutes.", NULL},
                    {"请稍后重试", "暂时无法处理，请过几分钟再试。", NULL}},
};

#define STYLE                                                                                      \
    ":root{color-scheme:light dark}"                                                               \
    "body{font:1.1rem/1.5 system-ui,sans-serif;max-width:30rem;margin:15vh auto;padding:0 1.5rem}" \
    "h1{font-size:1.6rem}"                                                                         \
    "button{font:inherit;padding:.6rem 1.6rem;border:0;border-radius:.3rem;"                       \
    "background:#1a5fb4;color:#fff;cursor:pointer}"

typedef struct {
    TokenUse use;
    Token token;
    bool chinese, acts;
} Visit;

/* The form names no action, so it posts to the page's own URL, under any prefix. */
static Answer show(Page page, const Visit *visit)
{
    const Wording *words = visit->chinese ? &PAGES[page].chinese : &PAGES[page].english;
    GString *html = g_string_new(NULL);
    g_string_printf(html,
                    "<!DOCTYPE html>\n<html lang=\"%s\">\n<meta charset=\"utf-8\">\n"
                    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                    "<title>%s</title>\n<style>" STYLE "</style>\n<main>\n<h1>%s</h1>\n<p>%s</p>\n",
                    visit->chinese ? "zh-Hans" : "en", words->title, words->title, words->text);
    if (words->button)
        g_string_append_printf(html, "<form method=\"post\"><button>%s</button></form>\n",
                               words->button);
    g_string_append(html, "</main>\n</html>\n");
    return (Answer){PAGES[page].status, "text/html; charset=utf-8", g_string_free(html, false)};
}

static bool unsubscribe(const Context *context, const Intent *intent, Page *page, GError **error)
{
    const IntentKey *key = &intent->key;
    g_autofree char *subscriber = ledger_subscriber(context->ledger, intent);
    const Event *event = config_event(context->config, key->event);
    *page = event && event->essential ? PAGE_ESSENTIAL : PAGE_UNSUBSCRIBED;
    return ledger_subscribe(context->ledger, &(Person){key->tenant, subscriber}, key->event, false,
                            &(bool){false}, error);
}

static bool confirm(Intake *intake, const Intent *intent, Page *page, GError **error)
{
    const Evidence evidence = {.token = token_make(intake->context->key, TOKEN_MESSAGE, intent),
                               .kind = EVIDENCE_CONFIRMED,
                               .source = "link"};
    *page = PAGE_CONFIRMED;
    return intake_add(intake, &evidence, NULL, error);
}

static bool receive(Intake *intake, Request *request, const void *detail,
                    _Atomic Millis *beat G_GNUC_UNUSED, GError **error)
{
    const Visit *visit = detail;
    const Context *context = intake->context;
    g_autoptr(GPtrArray) intents = ledger_read(context->ledger, &visit->token.id, 1);
    if (!ledger_check(context->ledger, error))
        return false;
    const Intent *intent = intents_find(intents, visit->token.id);
    bool confirms = visit->use == TOKEN_CONFIRM;
    Page page = confirms ? PAGE_CONFIRM : PAGE_UNSUBSCRIBE;
    if (!intent || !token_verify(context->key, visit->use, intent, &visit->token))
        page = PAGE_UNKNOWN;
    else if (visit->acts && !(confirms ? confirm(intake, intent, &page, error)
                                       : unsubscribe(context, intent, &page, error)))
        return false;
    request->answer = show(page, visit);
    return true;
}

Answer page_serve(Clerk *clerk, Request *request, TokenUse use, const char *rest)
{
    const Call call = {.headers = (const Pair *)request->headers->data};
    const char *languages = call_header(&call, "Accept-Language");
    Visit visit = {.use = use,
                   .chinese =
                       languages && locale_fit("zh", languages) > locale_fit("en", languages),
                   .acts = g_str_equal(request->method, "POST")};
    if (!visit.acts && !g_str_equal(request->method, "GET") &&
        !g_str_equal(request->method, "HEAD"))
        return answer_text(405, "Use GET or POST.");
    if (!token_parse(rest, &visit.token) || visit.token.attempt)
        return show(PAGE_UNKNOWN, &visit);
    if (!clerk_run(clerk, receive, request, &visit, sizeof visit))
        return show(PAGE_LATER, &visit);
    return request_take_answer(request);
}
