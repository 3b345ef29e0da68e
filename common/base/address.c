#include "base/address.h"

#include "base/text.h"

enum { MOST_LOCAL_PART = 64, MOST_ADDRESS = 254, MOST_LABEL = 63 };
enum { LEAST_PHONE_DIGITS = 7, MOST_PHONE_DIGITS = 15, MOST_TEXT = 1024 };

static const char DIGITS[] = "0123456789";

static char *refuse(GError **error, const char *cause)
{
    fail(error, EX_DATAERR, "%s", cause);
    return NULL;
}

/* A dot-atom, with RFC 6531's letters. Dots may fall anywhere, as some carriers gave them out. */
static bool local_part_valid(const char *local)
{
    for (const char *at = local; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c < 0x80 ? !g_ascii_isalnum(c) && !strchr("!#$%&'*+-/=?^_`{|}~.", (int)c)
                     : character_is_blank(c) || !g_unichar_isgraph(c))
            return false;
    }
    /* Some readers would decode "=?...?=" into another address. */
    return *local && *local != '.' && !strstr(local, "=?") && strlen(local) <= MOST_LOCAL_PART;
}

/* Takes off quotes that change nothing. Says whether what is left is a valid quoted string. */
static bool unquote(char *local)
{
    size_t length = strlen(local);
    if (length < 3 || local[0] != '"' || local[length - 1] != '"')
        return false;
    g_autofree char *inner = g_strndup(local + 1, length - 2);
    if (local_part_valid(inner)) {
        g_strlcpy(local, inner, length);
        return false;
    }
    /* What only quotes allow, but for <, >, @, " and \, on which servers disagree. */
    return length <= MOST_LOCAL_PART && local_part_valid(g_strdelimit(inner, " (),.:;[]", '_'));
}

GString *email_append(GString *text, const char *address)
{
    const char *at = strchr(address, '@');
    if (*address == '"' || !(strstr(address, "..") || strstr(address, ".@")))
        return g_string_append(text, address);
    g_string_append_printf(text, "\"%.*s\"%s", (int)(at - address), address, at);
    return text;
}

static bool domain_valid(const char *domain)
{
    for (const char *label = domain;; label++) {
        size_t length = 0;
        while (g_ascii_isalnum(label[length]) || label[length] == '-')
            length++;
        if (length == 0 || length > MOST_LABEL || label[0] == '-' || label[length - 1] == '-')
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0';
    }
}

char *email_normalise(const char *text, GError **error)
{
    if (strlen(text) > MOST_TEXT || !g_utf8_validate(text, -1, NULL))
        return refuse(error, "the mail address is too long or is not UTF-8");
    g_autofree char *local = text_trimmed(text);
    char *at = strchr(local, '@');
    if (!at)
        return refuse(error, "the mail address has no @");
    if (strchr(at + 1, '@'))
        return refuse(error, "the mail address has more than one @; give one address");
    if (strpbrk(local, "<>") || strchr(*local == '"' ? at : local, ' '))
        return refuse(error, "the mail address holds a space or < >; give it without a name");
    *at = '\0';
    if (!unquote(local) && !local_part_valid(local))
        return refuse(error,
                      "the mail address has an empty, overlong or illegal part before its @");
    g_autofree char *domain =
        g_str_is_ascii(at + 1) ? g_ascii_strdown(at + 1, -1) : g_hostname_to_ascii(at + 1);
    if (!domain || !domain_valid(domain))
        return refuse(error, "the mail address has no valid domain after its @");
    if (strlen(local) + 1 + strlen(domain) > MOST_ADDRESS)
        return refuse(error, "the mail address is longer than 254 bytes");
    return g_strconcat(local, "@", domain, NULL);
}

/* How a country writes its numbers at home. The lengths leave out the trunk prefix. */
typedef struct {
    const char *code;
    size_t least, most;
    char trunk;
} Plan;

static const Plan PLANS[] = {
    {"1", 10, 10, 0},    {"7", 10, 10, '8'},  {"27", 9, 9, '0'},  {"31", 9, 9, '0'},
    {"32", 8, 9, '0'},   {"33", 9, 9, '0'},   {"34", 9, 9, 0},    {"39", 6, 10, 0},
    {"41", 9, 9, '0'},   {"44", 9, 10, '0'},  {"45", 8, 8, 0},    {"46", 7, 9, '0'},
    {"47", 8, 8, 0},     {"48", 9, 9, 0},     {"49", 6, 11, '0'}, {"52", 10, 10, 0},
    {"55", 10, 11, '0'}, {"60", 8, 10, '0'},  {"61", 9, 9, '0'},  {"62", 8, 12, '0'},
    {"63", 8, 10, '0'},  {"64", 8, 10, '0'},  {"65", 8, 8, 0},    {"66", 8, 9, '0'},
    {"81", 9, 10, '0'},  {"82", 8, 10, '0'},  {"84", 9, 10, '0'}, {"86", 10, 11, '0'},
    {"90", 10, 10, '0'}, {"91", 10, 10, '0'}, {"852", 8, 8, 0},   {"853", 8, 8, 0},
    {"886", 8, 9, '0'},  {"966", 8, 9, '0'},  {"971", 8, 9, '0'},
};

/* The plan of the country whose code begins `digits`, or NULL. */
static const Plan *plan_find(const char *digits)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PLANS); i++)
        if (g_str_has_prefix(digits, PLANS[i].code))
            return &PLANS[i];
    return NULL;
}

static const char *without_trunk(const Plan *plan, const char *national)
{
    if (plan->trunk == '0')
        return national + strspn(national, "0");
    return *national == plan->trunk && strlen(national) == plan->most + 1 ? national + 1 : national;
}

static char *from_international(const char *digits)
{
    const Plan *plan = plan_find(digits);
    if (!plan)
        return g_strconcat("+", digits, NULL);
    return g_strconcat("+", plan->code, without_trunk(plan, digits + strlen(plan->code)), NULL);
}

static char *from_national(const char *digits, const char *country_code, GError **error)
{
    if (!country_code)
        return refuse(error, "the phone number has no country code; begin it with +, "
                             "or set \"country_code\" in the configuration");
    country_code += *country_code == '+';
    const Plan usual = {country_code, 6, 10, '0'};
    const Plan *plan = plan_find(country_code);
    if (!plan)
        plan = &usual;
    size_t code_length = strlen(plan->code), length = strlen(digits);
    if (g_str_has_prefix(digits, plan->code) && length > plan->most &&
        length >= code_length + plan->least)
        digits += code_length;
    digits = without_trunk(plan, digits);
    length = strlen(digits);
    if (length < plan->least || (plan != &usual && length > plan->most))
        return refuse(error, "the phone number has the wrong number of digits for "
                             "\"country_code\"; begin a foreign one with +");
    return g_strconcat("+", plan->code, digits, NULL);
}

static bool is_scientific(const char *text)
{
    const char *exponent = text + strspn(text, "+0123456789.,");
    return exponent > text && g_ascii_toupper(*exponent) == 'E' &&
           (exponent[1] == '+' || g_ascii_isdigit(exponent[1]));
}

/* "13800000000.0" is a number that passed through a float, not one with another digit. */
static void drop_zero_fraction(char *text)
{
    char *dot = text + (*text == '+');
    size_t whole = strspn(dot, DIGITS);
    dot += whole;
    if (whole >= LEAST_PHONE_DIGITS && *dot == '.' && dot[1 + strspn(dot + 1, "0")] == '\0')
        *dot = '\0';
}

/* The digits, after a plus if one came before them; NULL if anything but punctuation is left. */
static char *dialled(const char *text)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (digits->len > 0 && g_str_has_prefix(at, "(0)"))
            at += 2;
        else if (g_ascii_isdigit(*at) || (c == '+' && digits->len == 0))
            g_string_append_c(digits, *at);
        else if (!character_is_blank(c) && g_unichar_type(c) != G_UNICODE_DASH_PUNCTUATION &&
                 !strchr("().", *at))
            return NULL;
    }
    return g_strdup(digits->str);
}

static char *e164(const char *digits, const char *country_code, GError **error)
{
    if (*digits == '+')
        return from_international(digits + 1);
    if (g_str_has_prefix(digits, "00"))
        return from_international(digits + 2);
    if (g_strcmp0(country_code, "1") == 0 && g_str_has_prefix(digits, "011"))
        return from_international(digits + 3);
    return from_national(digits, country_code, error);
}

char *phone_normalise(const char *text, const char *country_code, GError **error)
{
    if (strlen(text) > MOST_TEXT || !g_utf8_validate(text, -1, NULL))
        return refuse(error, "the phone number is too long or is not UTF-8");
    g_autofree char *narrow = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    g_autofree char *plain = text_trimmed(narrow + (*narrow == '\''));
    if (is_scientific(plain))
        return refuse(error, "a spreadsheet turned the phone number into scientific notation, "
                             "which loses digits; format the column as text and enter it again");
    drop_zero_fraction(plain);
    g_autofree char *digits = dialled(plain);
    if (!digits || !*digits)
        return refuse(error, "the phone number may hold only digits, spaces, dashes, dots and "
                             "brackets, after an optional +");
    g_autofree char *number = e164(digits, country_code, error);
    if (!number)
        return NULL;
    size_t count = strlen(number + 1);
    if (count < LEAST_PHONE_DIGITS || count > MOST_PHONE_DIGITS || number[1] == '0')
        return refuse(error, "the phone number needs 7 to 15 digits, country code first");
    return g_steal_pointer(&number);
}
