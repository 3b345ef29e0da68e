/* notify-sink: a mail server and an SMS and webhook gateway that misbehaves on demand. */
#include "base/program.h"
#include "control.h"
#include "server.h"
#include "smtp.h"

#include <fcntl.h>
#include <gmime/gmime.h>
#include <poll.h>
#include <unistd.h>

enum { USUAL_SMTP_PORT = 2525, USUAL_HTTP_PORT = 8025, USUAL_SIZE = 32 * 1024 * 1024 };

static struct {
    char *control, *smtp, *http, *ports, *log, *trace, *maildir, *without, *size, *skew, *seed;
    char **accounts, **faults;
} given;

static const GOptionEntry control_options[] = {
    TEXT_OPTION("control", &given.control, "SOCKET", "Where faults are changed ($NOTIFY_SINK)"),
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry serve_options[] = {
    TEXT_OPTION("smtp", &given.smtp, "PORT", "Take mail on this port; 0 picks one"),
    TEXT_OPTION("http", &given.http, "PORT", "Take SMS and webhooks on this port; 0 picks one"),
    TEXT_OPTION("ports", &given.ports, "FILE", "Write the ports here, once ready"),
    TEXT_OPTION("log", &given.log, "FILE", "Append a line for each copy taken (stdout)"),
    TEXT_OPTION("trace", &given.trace, "FILE", "Append connections, logins, refusals and faults"),
    TEXT_OPTION("maildir", &given.maildir, "FOLDER", "Also keep each mail"),
    LIST_OPTION("account", &given.accounts, "ACCOUNT",
                "Know this PROVIDER:NAME:SECRET, and no stranger"),
    LIST_OPTION("fault", &given.faults, "FAULT", "Start with this 'ACTION KEY=VALUE...'"),
    TEXT_OPTION("seed", &given.seed, "N", "Seed the faults that have a chance= (1)"),
    TEXT_OPTION("without", &given.without, "WORD,...", "Withhold SMTP extensions or mechanisms"),
    TEXT_OPTION("size", &given.size, "BYTES", "The largest message to take (32 MiB)"),
    TEXT_OPTION("skew", &given.skew, "DURATION", "How far off a signature's time may be (5m)"),
    G_OPTION_ENTRY_NULL,
};

static const char *control_path(void)
{
    const char *path = given.control ? given.control : g_getenv("NOTIFY_SINK");
    return path && *path ? path : NULL;
}

static bool read_listening(Listening *listening, GError **error)
{
    bool chosen = given.smtp || given.http;
    *listening = (Listening){
        .smtp_port = chosen ? -1 : USUAL_SMTP_PORT,
        .http_port = chosen ? -1 : USUAL_HTTP_PORT,
        .control = control_path(),
        .ports_file = given.ports,
    };
    return option_integer("smtp", given.smtp, 0, UINT16_MAX, &listening->smtp_port, error) &&
           option_integer("http", given.http, 0, UINT16_MAX, &listening->http_port, error);
}

static bool read_withheld(Sink *sink, GError **error)
{
    g_autofree char *words = g_ascii_strup(given.without ? given.without : "", -1);
    sink->withheld = g_strsplit(words, ",", -1);
    for (char **word = sink->withheld; *word; word++) {
        if (!g_strv_contains(smtp_features, *word)) {
            g_autofree char *list = g_strjoinv(", ", (char **)smtp_features);
            return fail(error, EX_USAGE, "--without: \"%s\" is none of %s", *word, list);
        }
    }
    return true;
}

static bool read_accounts(Sink *sink, GError **error)
{
    for (char **text = given.accounts; text && *text; text++) {
        if (!sink_add_account(sink, *text, error))
            return false;
    }
    return true;
}

static bool read_faults(Sink *sink, GError **error)
{
    int64_t seed = 1;
    if (!option_integer("seed", given.seed, 0, UINT32_MAX, &seed, error))
        return false;
    sink->faults = faults_new((uint32_t)seed);
    for (char **text = given.faults; text && *text; text++) {
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(*text, NULL, &words, NULL))
            return fail(error, EX_USAGE, "--fault \"%s\" is empty or leaves a quote open", *text);
        Fault *fault = fault_parse(words, error);
        if (!fault)
            return false;
        faults_add(sink->faults, fault);
    }
    return true;
}

static bool open_journal(Journal *journal, const char *path, GError **error)
{
    if (!path)
        return true;
    *journal = (Journal){path, open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)};
    return journal->fd >= 0 || fail_errno(error, path);
}

static bool make_maildir(const char *maildir, GError **error)
{
    static const char *const parts[] = {"tmp", "new", "cur"};
    for (size_t i = 0; maildir && i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(maildir, parts[i], NULL);
        if (g_mkdir_with_parents(path, 0700) != 0)
            return fail_errno(error, path);
    }
    return true;
}

static bool prepare(Sink *sink, GError **error)
{
    if (!read_withheld(sink, error) || !read_accounts(sink, error) || !read_faults(sink, error) ||
        !option_integer("size", given.size, 1, INT32_MAX, &sink->size_limit, error) ||
        !option_duration("skew", given.skew, &sink->skew, error) ||
        !open_journal(&sink->log, given.log, error) ||
        !open_journal(&sink->trace, given.trace, error) || !make_maildir(given.maildir, error))
        return false;
    sink->stop_fd = stop_signals_catch(error);
    return sink->stop_fd >= 0;
}

static void release(Sink *sink)
{
    for (unsigned i = 0; i < sink->accounts->len; i++) {
        g_free(g_array_index(sink->accounts, Account, i).name);
        g_free(g_array_index(sink->accounts, Account, i).secret);
    }
    g_array_unref(sink->accounts);
    g_array_unref(sink->open);
    g_strfreev(sink->withheld);
    g_clear_pointer(&sink->faults, faults_free);
    g_mutex_clear(&sink->lock);
}

static bool run_serve(const Invocation *invocation G_GNUC_UNUSED, GError **error)
{
    Sink sink = {
        .accounts = g_array_new(false, false, sizeof(Account)),
        .size_limit = USUAL_SIZE,
        .skew = 5 * MINUTE,
        .maildir = given.maildir,
        .log = {"standard output", STDOUT_FILENO},
        .trace.fd = -1,
        .open = g_array_new(false, false, sizeof(struct pollfd)),
    };
    g_mutex_init(&sink.lock);
    g_mime_init();
    Listening listening;
    bool ok = read_listening(&listening, error) && prepare(&sink, error) &&
              server_run(&sink, &listening, error);
    g_mime_shutdown();
    release(&sink);
    return ok;
}

static bool tell(const char *verb, char *const *words, GError **error)
{
    if (!control_path())
        return fail(error, EX_USAGE, "name the sink's socket with --control or $NOTIFY_SINK");
    return control_request(control_path(), verb, words, error);
}

static bool run_fault(const Invocation *invocation, GError **error)
{
    return tell("fault", invocation->arguments, error);
}

static bool run_release(const Invocation *invocation G_GNUC_UNUSED, GError **error)
{
    return tell("release", NULL, error);
}

static bool run_clear(const Invocation *invocation G_GNUC_UNUSED, GError **error)
{
    return tell("clear", NULL, error);
}

static const Command serve_command = {
    .name = "serve",
    .summary = "Take messages on loopback and log each copy, until stopped.",
    .example = "notify-sink --smtp 2525 --log sink.log --fault 'lose times=1'",
    .options = {serve_options, control_options},
    .run = run_serve,
};

static const Command fault_command = {
    .name = "fault",
    .arguments = "ACTION [KEY=VALUE...]",
    .summary = "Make a running sink refuse, defer, lose, hang, delay, hold and more.",
    .example = "notify-sink fault --control sink.control refuse at=rcpt to=bob@example.com",
    .options = {control_options},
    .run = run_fault,
};

static const Command release_command = {
    .name = "release",
    .summary = "Let go of what a running sink holds, and hold no more.",
    .example = "notify-sink release --control sink.control",
    .options = {control_options},
    .run = run_release,
};

static const Command clear_command = {
    .name = "clear",
    .summary = "Make a running sink behave again.",
    .example = "notify-sink clear --control sink.control",
    .options = {control_options},
    .run = run_clear,
};

int main(int argc, char **argv)
{
    static const Command *const commands[] = {
        &serve_command, &fault_command, &release_command, &clear_command, NULL,
    };
    static const Program program = {
        .name = "notify-sink",
        .summary = "A local mail server and SMS and webhook gateway that misbehaves on demand.",
        .commands = commands,
        .default_command = &serve_command,
    };
    return program_main(&program, argc, argv);
}
