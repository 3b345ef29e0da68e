#include "report/prose.h"

#include "base/text.h"

#include <inttypes.h>

enum { NARROWEST = 20 };

void prose_print(Tone tone, const char *lead, int indent, const char *text)
{
    g_autofree char *safe_lead = text_printable(lead);
    g_autofree char *safe_text = text_printable(text);
    g_auto(GStrv) lines = terminal_wrap(safe_text, MAX(terminal_width() - indent, NARROWEST));
    g_autoptr(GString) painted = g_string_new(NULL);
    terminal_paint(painted, tone, safe_lead);
    int gap = MAX(indent - terminal_measure(safe_lead), *lead ? 1 : 0);
    printf("%s%*s%s\n", painted->str, *text ? gap : 0, "", lines[0]);
    for (char **line = lines + 1; *line; line++)
        printf("%*s%s\n", indent, "", *line);
}

void prose_print_command(const char *command)
{
    g_autofree char *safe = text_printable(command);
    g_autoptr(GString) painted = g_string_new(NULL);
    terminal_paint(painted, TONE_HEADING, safe);
    printf("    %s\n", painted->str);
}

char *prose_word(const char *text)
{
    const char *plain = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+.,:/@";
    return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

static void repeat_option(GString *command, const char *name, const char *value,
                          const char *variable)
{
    if (!value || g_strcmp0(value, g_getenv(variable)) == 0)
        return;
    /* A URL may hold a password. */
    g_autofree char *word = prose_word(strstr(value, "://") ? "URL" : value);
    g_string_append_printf(command, " --%s %s", name, word);
}

char *prose_command(const Invocation *invocation, const char *command)
{
    g_autoptr(GString) options = g_string_new(NULL);
    repeat_option(options, "config", invocation->config, "NOTIFY_CONFIG");
    repeat_option(options, "db", invocation->db, "NOTIFY_DB");
    GString *line = g_string_new(command);
    static const char *const joints[] = {" | notify-", " && notify-"};
    for (size_t i = 0; i < G_N_ELEMENTS(joints); i++) {
        g_autofree char *joint = g_strconcat(options->str, joints[i], NULL);
        g_string_replace(line, joints[i], joint, 0);
    }
    return g_string_free(g_string_append(line, options->str), false);
}

Phrase prose_count(int64_t count, const char *noun)
{
    Phrase phrase;
    g_snprintf(phrase.text, sizeof phrase.text, "%" PRId64 " %s%s", count, noun,
               count == 1 ? "" : "s");
    return phrase;
}

void prose_list_count(GString *list, int64_t count, const char *word)
{
    if (count)
        g_string_append_printf(list, "%s%" PRId64 " %s", list->len ? ", " : "", count, word);
}

TimeText prose_span(Millis span)
{
    return duration_text(MAX(span, 0) / SECOND * SECOND);
}

Phrase prose_moment(Millis time, Millis now)
{
    Phrase phrase;
    g_snprintf(phrase.text, sizeof phrase.text, time <= now ? "%s (%s ago)" : "%s (in %s)",
               local_time_text(time).text, prose_span(ABS(now - time)).text);
    return phrase;
}
