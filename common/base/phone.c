/*
 * Digits can often be read in several ways: with or without a trunk prefix, a calling code or an
 * exit code. The reading that fits its numbering plan best is taken, and a tie is refused.
 */
#include "base/address.h"

#include "base/text.h"

enum { LEAST_DIGITS = 7, MOST_DIGITS = 15, MOST_TEXT = 1024, CODES = 1000 };

/* One string, with a line for each calling code, so that it costs nothing until it is searched. */
static const char PLANS[] =
#include "base/phone_plans.inc"
    "\n";

typedef enum {
    CELL_CODE,
    CELL_MOBILE_LENGTHS,
    CELL_EXIT,
    CELL_TRUNK,
    CELL_REWRITE,
    CELL_MOBILE,
    CELL_OTHER,
} Cell;

/* The lengths are a set of bits. They and the patterns omit the calling code and trunk prefix. */
typedef struct {
    char **cells;
    guint64 mobile_lengths;
    GRegex *exit, *trunk, *mobile, *other; /* NULL if the plan has none */
} Plan;

/* FIT_LENGTH lets in the ranges that were given out after the table was made. */
typedef enum { FIT_NONE, FIT_LENGTH, FIT_OTHER, FIT_MOBILE } Fit;

typedef struct {
    Fit fit;
    bool tied;
    char number[MOST_DIGITS + 2]; /* E.164, or "" */
} Reading;

static char *refuse(GError **error, const char *cause)
{
    fail(error, EX_DATAERR, "%s", cause);
    return NULL;
}

static GRegex *compile(const char *pattern, const char *end)
{
    g_autofree char *whole = g_strconcat("^(?:", pattern, ")", end, NULL);
    return *pattern ? g_regex_new(whole, G_REGEX_RAW, 0, NULL) : NULL;
}

static void plan_load(Plan *plan, int code)
{
    g_autofree char *start = g_strdup_printf("\n%d ", code);
    const char *found = strstr(PLANS, start);
    if (!found)
        return;
    g_autofree char *line = g_strndup(found + 1, strcspn(found + 1, "\n"));
    char **cells = g_strsplit(line, " ", -1);
    *plan = (Plan){cells,
                   g_ascii_strtoull(cells[CELL_MOBILE_LENGTHS], NULL, 16),
                   compile(cells[CELL_EXIT], ""),
                   compile(cells[CELL_TRUNK], ""),
                   compile(cells[CELL_MOBILE], "$"),
                   compile(cells[CELL_OTHER], "$")};
}

/* The plan whose calling code begins `digits`, or NULL. No code begins another. */
static const Plan *plan_find(const char *digits)
{
    static Plan plans[CODES];
    static gsize loaded[CODES];
    for (int i = 0, code = 0; i < 3 && g_ascii_isdigit(digits[i]) && *digits != '0'; i++) {
        code = code * 10 + g_ascii_digit_value(digits[i]);
        if (g_once_init_enter(&loaded[code])) {
            plan_load(&plans[code], code);
            g_once_init_leave(&loaded[code], 1);
        }
        if (plans[code].cells)
            return &plans[code];
    }
    return NULL;
}

/* What follows the prefix, rewritten if that captured a part to keep. NULL if it is absent. */
static char *after_prefix(const GRegex *prefix, const char *rewrite, const char *digits)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (!prefix || !g_regex_match(prefix, digits, 0, &match) ||
        !g_match_info_fetch_pos(match, 0, NULL, &end) || end == 0)
        return NULL;
    g_autofree char *kept = g_match_info_get_match_count(match) > 1
                                ? g_match_info_expand_references(match, rewrite, NULL)
                                : NULL;
    return g_strconcat(kept ? kept : "", digits + end, NULL);
}

static Reading read_plainly(const Plan *plan, const char *digits)
{
    Reading reading = {.fit = FIT_NONE};
    size_t length = strlen(digits);
    if (strlen(plan->cells[CELL_CODE]) + length > MOST_DIGITS)
        return reading;
    g_snprintf(reading.number, sizeof reading.number, "+%s%s", plan->cells[CELL_CODE], digits);
    if (plan->mobile && g_regex_match(plan->mobile, digits, 0, NULL))
        reading.fit = FIT_MOBILE;
    else if (plan->other && g_regex_match(plan->other, digits, 0, NULL))
        reading.fit = FIT_OTHER;
    else if (plan->mobile_lengths >> length & 1 && *digits != '0')
        reading.fit = FIT_LENGTH;
    return reading;
}

/* Drops trunk prefixes that fit no worse, and zeros that were added where none is dialled. */
static Reading read_within(const Plan *plan, const char *digits)
{
    Reading best = read_plainly(plan, digits);
    g_autofree char *rest = g_strdup(digits);
    for (int i = 0; i < MOST_DIGITS; i++) {
        char *bare = after_prefix(plan->trunk, plan->cells[CELL_REWRITE], rest);
        if (!bare && *rest == '0' && best.fit == FIT_NONE)
            bare = g_strdup(rest + 1);
        if (!bare)
            break;
        g_free(rest);
        rest = bare;
        Reading reading = read_plainly(plan, rest);
        if (reading.fit >= MAX(best.fit, FIT_LENGTH))
            best = reading;
    }
    return best;
}

static Reading read_international(const char *digits)
{
    const Plan *plan = plan_find(digits);
    return plan ? read_within(plan, digits + strlen(plan->cells[CELL_CODE]))
                : (Reading){.fit = FIT_NONE};
}

static void consider(Reading *best, Reading reading)
{
    if (reading.fit > best->fit)
        *best = reading;
    else if (reading.fit == best->fit && !g_str_equal(reading.number, best->number))
        best->tied = true;
}

/* A number that names its country is taken as written, even if its plan has since grown longer. */
static char *from_international(const char *digits, GError **error)
{
    const Plan *plan = plan_find(digits);
    if (!plan)
        return refuse(error, "the phone number begins with no country's code");
    Reading reading = read_international(digits);
    const char *national = digits + strlen(plan->cells[CELL_CODE]);
    bool long_enough = strlen(national) >= (size_t)g_bit_nth_lsf(plan->mobile_lengths, -1);
    if (reading.fit == FIT_NONE &&
        (!*reading.number || !long_enough || (*national == '0' && plan->trunk)))
        return refuse(error, "the phone number has the wrong number of digits for its country");
    return g_strdup(reading.number);
}

static char *from_national(const char *digits, const char *country_code, GError **error)
{
    const Plan *home = country_code ? plan_find(country_code) : NULL;
    g_autofree char *abroad = home ? after_prefix(home->exit, "", digits) : NULL;
    bool zeros = g_str_has_prefix(digits, "00");
    if (zeros && (!abroad || g_str_equal(abroad, digits + 2)))
        return from_international(digits + 2, error);
    if (!home || !g_str_equal(home->cells[CELL_CODE], country_code))
        return refuse(error, "the phone number has no country code; begin it with +, "
                             "or set \"country_code\" in the configuration to a country's");

    Reading best = zeros ? read_international(digits + 2) : read_within(home, digits);
    if (abroad)
        consider(&best, read_international(abroad));
    Reading whole = best.fit > FIT_LENGTH && plan_find(digits) != home ? (Reading){.fit = FIT_NONE}
                                                                       : read_international(digits);
    if (plan_find(digits) == home)
        consider(&best, whole);
    else if (whole.fit > FIT_LENGTH)
        best.fit = FIT_NONE; /* more likely a foreign number that lost its plus */
    if (best.fit == FIT_NONE)
        return refuse(error, "the phone number has the wrong digits for \"country_code\"; begin a "
                             "foreign one with +");
    if (best.tied)
        return refuse(error, "the phone number can be read in two ways; begin it with + and its "
                             "country's code");
    return g_strdup(best.number);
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
    size_t whole = strspn(dot, G_CSET_DIGITS);
    dot += whole;
    if (whole >= LEAST_DIGITS && *dot == '.' && dot[1 + strspn(dot + 1, "0")] == '\0')
        *dot = '\0';
}

/* Formatting marks, variation selectors and fillers. */
static bool is_invisible(gunichar c)
{
    return g_unichar_type(c) == G_UNICODE_FORMAT || g_unichar_iszerowidth(c) || c == 0x115f ||
           c == 0x2800 || (g_unichar_iscntrl(c) && !g_unichar_isspace(c));
}

/* With ASCII digits and dashes, and nothing invisible. */
static char *plain_text(const char *text)
{
    g_autofree char *narrow = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    GString *plain = g_string_new(NULL);
    for (const char *at = narrow; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (g_unichar_isdigit(c))
            g_string_append_c(plain, (char)('0' + g_unichar_digit_value(c)));
        else if (g_unichar_type(c) == G_UNICODE_DASH_PUNCTUATION || c == 0x2212 || c == 0x30fc)
            g_string_append_c(plain, '-');
        else if (!is_invisible(c))
            g_string_append_unichar(plain, g_unichar_isspace(c) ? ' ' : c);
    }
    return g_strstrip(g_string_free(plain, false));
}

/* The number in what follows "tel:" (RFC 3966). An extension is left in, to be refused. */
static char *from_uri(const char *rest)
{
    static const char context[] = "phone-context=+";
    g_autofree char *decoded = g_uri_unescape_string(rest + strspn(rest, "/"), NULL);
    g_auto(GStrv) parts = g_strsplit(decoded && *decoded ? decoded : "?", ";", -1);
    const char *prefix = "";
    for (char **part = parts + 1; *part; part++) {
        if (g_ascii_strncasecmp(*part, "ext=", 4) == 0 ||
            g_ascii_strncasecmp(*part, "isub=", 5) == 0)
            return g_strdup(decoded);
        if (g_ascii_strncasecmp(*part, context, strlen(context)) == 0 && *parts[0] != '+')
            prefix = strchr(*part, '+');
    }
    return g_strconcat(prefix, parts[0], NULL);
}

/* The digits, after a plus if one came before them; NULL if anything but punctuation is left. */
static char *dialled(const char *text)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        if (digits->len > 0 && g_str_has_prefix(at, "(0)"))
            at += 2;
        else if (g_ascii_isdigit(*at) || (*at == '+' && digits->len == 0))
            g_string_append_c(digits, *at);
        else if (!strchr(" -()./", *at))
            return NULL;
    }
    return g_strdup(digits->str);
}

/* "(0)" marks a zero to drop, but people also write it where the zero is dialled, as in Rome. */
static void keep_needed_zero(char *text)
{
    char *zero = strstr(text, "(0)");
    g_autofree char *digits = zero ? dialled(text) : NULL;
    if (digits && *digits == '+' && read_international(digits + 1).fit <= FIT_LENGTH)
        *zero = ' ';
}

char *phone_normalise(const char *text, const char *country_code, GError **error)
{
    if (strlen(text) > MOST_TEXT || !g_utf8_validate(text, -1, NULL))
        return refuse(error, "the phone number is too long or is not UTF-8");
    g_autofree char *plain = plain_text(text);
    char *start = plain + (*plain == '\'');
    g_autofree char *bare =
        g_ascii_strncasecmp(start, "tel:", 4) == 0 ? from_uri(start + 4) : g_strdup(start);
    if (is_scientific(bare))
        return refuse(error, "a spreadsheet turned the phone number into scientific notation, "
                             "which loses digits; format the column as text and enter it again");
    drop_zero_fraction(bare);
    keep_needed_zero(bare);
    g_autofree char *digits = dialled(bare);
    if (!digits || !*digits)
        return refuse(error, "the phone number may hold only digits, spaces, dashes, dots and "
                             "brackets, after an optional +");
    g_autofree char *number = *digits == '+' ? from_international(digits + 1, error)
                                             : from_national(digits, country_code, error);
    /* A slash may part an area code from the rest, or one number from another. */
    if (number && strchr(bare, '/') && read_international(number + 1).fit <= FIT_LENGTH)
        return refuse(error, "the phone number holds a slash, and seems to be two; give one");
    return g_steal_pointer(&number);
}

char *phone_as_written(const char *text)
{
    g_autofree char *plain = plain_text(text);
    g_autofree char *digits = dialled(plain);
    if (digits && g_str_has_prefix(digits, "00"))
        return g_strconcat("+", digits + 2, NULL);
    return digits && *digits == '+' ? g_steal_pointer(&digits) : NULL;
}
