#include "base/program.h"

#include "base/progress.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const char *const format_words[] = {"json", "table", "csv", "prometheus", "html"};

static char *config_option, *db_option, *format_option;
static gboolean help_option, version_option;

static const GOptionEntry common_options[] = {
    TEXT_OPTION("config", &config_option, "FILE", "The configuration (or $NOTIFY_CONFIG)"),
    TEXT_OPTION("db", &db_option, "PATH|URL", "The ledger, if not the configured one ($NOTIFY_DB)"),
    TEXT_OPTION("format", &format_option, "FORMAT", "json, table or csv"),
    {"help", 'h', 0, G_OPTION_ARG_NONE, &help_option, "Show this help", NULL},
    FLAG_OPTION("version", &version_option, "Show the version"),
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry *find_option(const GArray *options, const char *name)
{
    for (const GOptionEntry *entry = (GOptionEntry *)options->data; entry->long_name; entry++)
        if (g_str_equal(name, entry->long_name))
            return entry;
    return NULL;
}

static bool is_unused(const Command *command, const GOptionEntry *entry)
{
    Unused unused = command ? command->unused : 0;
    if (entry->arg_data == &format_option)
        return unused & UNUSED_FORMAT;
    return (entry->arg_data == &config_option || entry->arg_data == &db_option) &&
           unused & UNUSED_LEDGER;
}

/* The command's own options, then the common ones that those do not replace, then a null one. */
static GArray *options_of(const Command *command)
{
    GArray *all = g_array_new(true, true, sizeof(GOptionEntry));
    for (size_t i = 0; command && i < G_N_ELEMENTS(command->options); i++)
        for (const GOptionEntry *entry = command->options[i]; entry && entry->long_name; entry++)
            g_array_append_vals(all, entry, 1);
    for (const GOptionEntry *entry = common_options; entry->long_name; entry++)
        if (!find_option(all, entry->long_name))
            g_array_append_vals(all, entry, 1);
    return all;
}

static bool takes_value(const Program *program, const char *word)
{
    for (const Command *const *command = program->commands; *command; command++) {
        g_autoptr(GArray) options = options_of(*command);
        const GOptionEntry *entry =
            g_str_has_prefix(word, "--") ? find_option(options, word + 2) : NULL;
        if (entry && entry->arg != G_OPTION_ARG_NONE)
            return true;
    }
    return false;
}

/* Finds the subcommand among the options and takes it out. *command is NULL if none is named. */
static bool take_command(const Program *program, GPtrArray *words, const Command **command,
                         GError **error)
{
    guint at = 1;
    while (at < words->len && g_str_has_prefix(words->pdata[at], "-"))
        at += takes_value(program, words->pdata[at]) ? 2 : 1;
    if (at >= words->len)
        return true;
    g_autofree char *name = g_ptr_array_steal_index(words, at);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Command *const *each = program->commands; *each; each++) {
        if (g_str_equal((*each)->name, name)) {
            *command = *each;
            return true;
        }
        g_ptr_array_add(names, (char *)(*each)->name);
    }
    g_ptr_array_add(names, NULL);
    const char *nearest = word_nearest((const char *const *)names->pdata, name);
    return nearest ? fail(error, EX_USAGE, "no command \"%s\"; did you mean %s?", name, nearest)
                   : fail(error, EX_USAGE, "no command \"%s\"; see --help", name);
}

static void print_options(const Command *command, const GArray *options)
{
    printf("\nOptions:\n");
    for (const GOptionEntry *entry = (GOptionEntry *)options->data; entry->long_name; entry++) {
        if (is_unused(command, entry))
            continue;
        char letter[] = {'-', entry->short_name, ',', ' ', '\0'};
        g_autofree char *form =
            g_strdup_printf("%s--%s %s", entry->short_name ? letter : "", entry->long_name,
                            entry->arg_description ? entry->arg_description : "");
        bool one_more = command && command->own_format && entry->arg_data == &format_option;
        printf("  %-24s %s%s%s\n", form, entry->description, one_more ? "; or " : "",
               one_more ? format_words[command->own_format] : "");
    }
}

static void print_help(const Program *program, const Command *command)
{
    g_autoptr(GArray) options = options_of(command);
    if (command) {
        printf("Usage: %s%s%s [OPTION...]%s%s\n%s\n", program->name, command->name ? " " : "",
               command->name ? command->name : "", command->arguments ? " " : "",
               command->arguments ? command->arguments : "", command->summary);
    } else {
        printf("Usage: %s COMMAND [OPTION...]\n%s\n\nCommands, each with its own --help:\n",
               program->name, program->summary);
        for (const Command *const *each = program->commands; *each; each++)
            printf("  %-13s %s\n", (*each)->name, (*each)->summary);
    }
    print_options(command, options);
    g_auto(GStrv) lines = g_strsplit((command ? command : program->commands[0])->example, "\n", -1);
    g_autofree char *example = g_strjoinv("\n  ", lines);
    printf("\nExample:\n  %s\n", example);
}

/* Refuses what would be ignored: an unused option, and a second value for any but a list. */
static bool check_options(const Command *command, const GArray *options, char **words,
                          GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (char **word = words + 1; *word && !g_str_equal(*word, "--"); word++) {
        if (!g_str_has_prefix(*word, "--"))
            continue;
        g_autofree char *name = g_strndup(*word + 2, strcspn(*word + 2, "="));
        const GOptionEntry *entry = find_option(options, name);
        if (!entry || entry->arg == G_OPTION_ARG_NONE)
            continue;
        if (is_unused(command, entry))
            return fail(error, EX_USAGE, "--%s has no effect on %s; leave it out", name,
                        command->name ? command->name : "this program");
        if (entry->arg != G_OPTION_ARG_FILENAME_ARRAY && !g_hash_table_add(seen, (void *)entry))
            return fail(error, EX_USAGE, "--%s is given twice, and takes one value", name);
        word += !strchr(*word, '=') && word[1];
    }
    return true;
}

static bool parse_options(const Command *command, char ***words, GError **error)
{
    g_autoptr(GArray) options = options_of(command);
    if (!check_options(command, options, *words, error))
        return false;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_add_main_entries(context, (GOptionEntry *)options->data, NULL);
    g_autoptr(GError) problem = NULL;
    return g_option_context_parse_strv(context, words, &problem) ||
           fail(error, EX_USAGE, "%s; see --help", problem->message);
}

static bool choose_format(const Command *command, Format *format, GError **error)
{
    int index = word_index(format_words, G_N_ELEMENTS(format_words), format_option);
    Format own = command->own_format;
    if (format_option && (index < 0 || (index > FORMAT_CSV && index != (int)own)))
        return fail(error, EX_USAGE, "--format: \"%s\" is not json, table%s or %s", format_option,
                    own ? ", csv" : "", format_words[own ? own : FORMAT_CSV]);
    if (format_option && index != FORMAT_JSON && command->unused & UNUSED_TABLES)
        return fail(error, EX_USAGE, "--format: this command prints only json");
    Format usual = isatty(STDOUT_FILENO) ? FORMAT_TABLE : FORMAT_JSON;
    *format = format_option ? (Format)index : usual;
    return true;
}

static const char *option_or_environment(const char *option, const char *variable)
{
    const char *value = g_getenv(variable);
    return option || !value || !*value ? option : value;
}

static bool invoke(const Command *command, char **arguments, GError **error)
{
    if (*arguments && g_str_equal(*arguments, "--"))
        arguments++;
    if (*arguments && !command->arguments)
        return fail(error, EX_USAGE, "unexpected argument \"%s\"; see --help", *arguments);
    Invocation invocation = {
        .command = command->name,
        .config = option_or_environment(config_option, "NOTIFY_CONFIG"),
        .db = option_or_environment(db_option, "NOTIFY_DB"),
        .format_given = format_option != NULL,
        .arguments = arguments,
        .argument_count = (int)g_strv_length(arguments),
    };
    return choose_format(command, &invocation.format, error) && command->run(&invocation, error);
}

static bool run(const Program *program, int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) given = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < argc; i++) {
        if (i > 0 && !g_utf8_validate(argv[i], -1, NULL))
            return fail(error, EX_USAGE, "argument %d is not UTF-8 text", i);
        g_ptr_array_add(given, g_strdup(argv[i]));
    }
    const Command *named = program->commands[0]->name ? NULL : program->commands[0];
    if (!named && !take_command(program, given, &named, error))
        return false;
    const Command *command = named ? named : program->default_command;

    g_ptr_array_add(given, NULL);
    g_auto(GStrv) words = (char **)g_ptr_array_steal(given, NULL);
    /* Alone, --version is this program's, even where it also names a field of an intent. */
    bool bare_version = g_strv_length(words) == 2 && g_str_equal(words[1], "--version");
    if (!parse_options(bare_version ? NULL : command, &words, error))
        return false;
    if (help_option)
        print_help(program, named);
    else if (version_option)
        printf("%s (notify-outbox) %s\n", program->name, NOTIFY_VERSION);
    else if (command)
        return invoke(command, words + 1, error);
    else
        return fail(error, EX_USAGE, "name a command; see --help");
    return true;
}

/* A standard descriptor left closed would be taken by the ledger or a socket, and written to. */
static bool prepare_process(GError **error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return fail_errno(error, "/dev/null");
    return (signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGXFSZ, SIG_IGN) != SIG_ERR) ||
           fail_errno(error, "cannot ignore signals");
}

int program_main(const Program *program, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (prepare_process(&error))
        run(program, argc, argv, &error);
    progress_clear();
    if (fflush(stdout) != 0 && errno == EPIPE)
        fail_quietly(&error, EX_IOERR);
    else if (ferror(stdout))
        fail(&error, EX_IOERR, "cannot write to stdout");
    if (!error)
        return EX_OK;
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);
    for (char **line = lines; *line; line++)
        complain("%s", *line);
    return error->code;
}

bool option_integer(const char *name, const char *text, int64_t least, int64_t most, int64_t *value,
                    GError **error)
{
    if (!text || g_ascii_string_to_signed(text, 10, least, most, value, NULL))
        return true;
    if (most == INT64_MAX)
        return fail(error, EX_USAGE, "--%s: \"%s\" is not a whole number of at least %" PRId64,
                    name, text, least);
    return fail(error, EX_USAGE, "--%s: \"%s\" is not a whole number from %" PRId64 " to %" PRId64,
                name, text, least, most);
}

bool option_duration(const char *name, const char *text, Millis *value, GError **error)
{
    return !text || (*text != '-' && duration_parse(text, value)) ||
           fail(error, EX_USAGE, "--%s: \"%s\" is not a duration such as 30s, 5m, 24h or 3d", name,
                text);
}

bool option_time(const char *name, const char *text, Millis *value, GError **error)
{
    Millis ago;
    if (text && *text != '-' && duration_parse(text, &ago)) {
        *value = clock_wall() - ago;
        return true;
    }
    return !text || time_parse(text, local_zone(), value) ||
           fail(error, EX_USAGE,
                "--%s: \"%s\" is not a time such as 2026-12-01T08:00:00Z, 2026-12-01 or 24h", name,
                text);
}

static atomic_bool requested;
static int wake_fd = -1;

static void on_signal(int number)
{
    (void)number;
    int saved = errno;
    requested = true;
    /* A bare write(2), safe in a handler; it fails only if the descriptor is readable already. */
    (void)eventfd_write(wake_fd, 1); // NOLINT(bugprone-signal-handler,cert-sig30-c)
    errno = saved;
}

int stop_signals_catch(GError **error)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0 || sigaction(SIGTERM, &action, NULL) != 0 ||
        sigaction(SIGINT, &action, NULL) != 0) {
        fail_errno(error, "cannot catch signals");
        return -1;
    }
    return wake_fd;
}

bool stop_requested(void)
{
    return requested;
}

char *operator_name(void)
{
    const char *sudo = g_getenv("SUDO_USER");
    return g_strdup_printf("%s@%s", sudo && *sudo ? sudo : g_get_user_name(), g_get_host_name());
}
