/* notify-sink: a mail server and an SMS and webhook gateway that misbehaves on demand. */
#include "events.h"
#include "http.h"

#include <fcntl.h>
#include <gmime/gmime.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

typedef struct {
    int fd, port; /* -1 and 0 if it does not listen */
} Listener;

static struct {
    char *control, *smtp, *http, *ports, *log, *trace, *maildir, *without, *size, *skew, *seed;
    char **accounts, **faults, **events, **signing_keys;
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
    LIST_OPTION("events", &given.events, "SERVICE:URL",
                "Report on messages there, as that service"),
    LIST_OPTION("signing-key", &given.signing_keys, "SERVICE:KEY", "Sign those reports"),
    LIST_OPTION("fault", &given.faults, "FAULT", "Start with this 'ACTION KEY=VALUE...'"),
    TEXT_OPTION("seed", &given.seed, "N", "Seed the faults that have a chance= (1)"),
    TEXT_OPTION("without", &given.without, "WORD,...", "Withhold SMTP extensions or mechanisms"),
    TEXT_OPTION("size", &given.size, "BYTES", "The largest message to take (64 MiB)"),
    TEXT_OPTION("skew", &given.skew, "DURATION", "How far off a signature's time may be (5m)"),
    G_OPTION_ENTRY_NULL,
};

static const char *control_path(void)
{
    const char *path = given.control ? given.control : g_getenv("NOTIFY_SINK");
    return path && *path ? path : NULL;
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

static bool read_settings(GError **error)
{
    int64_t seed = 1;
    if (!option_integer("seed", given.seed, 0, UINT32_MAX, &seed, error) ||
        !option_integer("size", given.size, 1, INT32_MAX, &sink.size_limit, error) ||
        !option_duration("skew", given.skew, &sink.skew, error))
        return false;
    faults_seed((uint32_t)seed);
    sink.maildir = given.maildir;

    g_autofree char *withheld = g_ascii_strup(given.without ? given.without : "", -1);
    sink.withheld = g_strsplit(withheld, ",", -1);
    for (char **word = sink.withheld; *word; word++)
        if (choose("word for --without", smtp_features, *word, error) < 0)
            return false;
    for (char **text = given.accounts; text && *text; text++)
        if (!account_add(*text, error))
            return false;
    for (char **text = given.events; text && *text; text++)
        if (!events_add(*text, error))
            return false;
    for (char **text = given.signing_keys; text && *text; text++)
        if (!events_add_key(*text, error))
            return false;
    for (char **text = given.faults; text && *text; text++) {
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(*text, NULL, &words, NULL))
            return fail(error, EX_USAGE, "--fault \"%s\" is empty or leaves a quote open", *text);
        if (!fault_add(words, error))
            return false;
    }
    return true;
}

static bool listen_on(Listener *listener, const char *option, const char *text, GError **error)
{
    int64_t port = 0;
    if (!text)
        return true;
    if (!option_integer(option, text, 0, UINT16_MAX, &port, error))
        return false;
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    socklen_t length = sizeof address;
    const int on = 1;
    int fd = listener->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(fd, (struct sockaddr *)&address, length) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) != 0)
        return fail(error, EX_UNAVAILABLE, "cannot listen on port %d: %s; port 0 picks a free one",
                    (int)port, g_strerror(errno));
    listener->port = ntohs(address.sin_port);
    return true;
}

/* The file appears whole, and only once all is ready, so that a script can wait for it. */
static bool report_ports(const Listener *smtp, const Listener *http, GError **error)
{
    if (!given.ports) {
        if (smtp->port)
            complain("listening on smtp://127.0.0.1:%d", smtp->port);
        if (http->port)
            complain("listening on http://127.0.0.1:%d", http->port);
        return true;
    }
    g_autoptr(json_t) ports =
        json_pack("{so? so?}", "smtp", smtp->port ? json_integer(smtp->port) : NULL, "http",
                  http->port ? json_integer(http->port) : NULL);
    g_autofree char *text = json_text(ports);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_autoptr(GError) cause = NULL;
    return g_file_set_contents(given.ports, line, -1, &cause) ||
           fail(error, EX_IOERR, "%s", cause->message);
}

/* The pool takes no NULL, so the descriptor travels in a box. */
static void serve_connection(void *box, void *unused G_GNUC_UNUSED)
{
    g_autofree int *fd = box;
    smtp_serve(*fd);
}

static int accept_ready(const struct pollfd *listener)
{
    if (!listener->revents)
        return -1;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        complain("cannot accept a connection: %s", g_strerror(errno));
        g_usleep(G_USEC_PER_SEC);
    }
    return fd;
}

static bool accept_until_stopped(int smtp, int control, GThreadPool *pool, GError **error)
{
    struct pollfd watched[] = {
        {.fd = smtp, .events = POLLIN},
        {.fd = control, .events = POLLIN},
        {.fd = sink.stop_fd, .events = POLLIN},
    };
    while (!stop_requested()) {
        if (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) < 0)
            return fail_errno(error, "poll");
        int fd = accept_ready(&watched[0]);
        if (fd >= 0 && !g_thread_pool_push(pool, g_memdup2(&fd, sizeof fd), NULL))
            complain("cannot start a thread, so a connection has to wait");
        fd = accept_ready(&watched[1]);
        if (fd >= 0)
            control_serve(fd);
    }
    return true;
}

static bool serve(const Listener *smtp, const Listener *http, int control, GError **error)
{
    struct MHD_Daemon *daemon = http->port ? http_start(http->fd, error) : NULL;
    if (http->port && !daemon)
        return false;
    g_mime_init();
    GThreadPool *pool = g_thread_pool_new(serve_connection, NULL, -1, false, NULL);
    bool ok =
        report_ports(smtp, http, error) && accept_until_stopped(smtp->fd, control, pool, error);

    faults_clear(false);
    peers_wake();
    g_thread_pool_free(pool, false, true);
    g_clear_pointer(&daemon, MHD_stop_daemon);
    events_stop();
    g_mime_shutdown();
    return ok;
}

static bool run_serve(const Invocation *invocation G_GNUC_UNUSED, GError **error)
{
    Listener smtp = {.fd = -1}, http = {.fd = -1};
    bool chosen = given.smtp || given.http;
    if (chosen && !given.smtp && (given.maildir || given.without))
        return fail(error, EX_USAGE, "--maildir and --without are for mail; add --smtp");
    if (!read_settings(error) || !listen_on(&smtp, "smtp", chosen ? given.smtp : "2525", error) ||
        !listen_on(&http, "http", chosen ? given.http : "8025", error) ||
        !open_journal(&sink.log, given.log, error) ||
        !open_journal(&sink.trace, given.trace, error) || !make_maildir(given.maildir, error))
        return false;
    sink.stop_fd = stop_signals_catch(error);
    if (sink.stop_fd < 0)
        return false;
    const char *path = control_path();
    int control = path ? control_listen(path, error) : -1;
    if (path && control < 0)
        return false;
    bool ok = serve(&smtp, &http, control, error);
    if (path)
        unlink(path);
    return ok;
}

static bool run_control(const Invocation *invocation, GError **error)
{
    if (!control_path())
        return fail(error, EX_USAGE, "name the sink's socket with --control or $NOTIFY_SINK");
    return control_request(control_path(), invocation->command, invocation->arguments, error);
}

static const Command serve_command = {
    .name = "serve",
    .summary = "Take messages on loopback and log each copy, until stopped.",
    .example = "notify-sink --smtp 2525 --log sink.log --fault 'lose times=1'",
    .options = {serve_options, control_options},
    .unused = UNUSED_LEDGER | UNUSED_TABLES,
    .run = run_serve,
};

static const Command fault_command = {
    .name = "fault",
    .arguments = "ACTION [KEY=VALUE...]",
    .summary = "Make a running sink refuse, defer, lose, hang, delay, hold and more.",
    .example = "notify-sink fault --control sink.control refuse at=rcpt to=bob@example.com",
    .options = {control_options},
    .unused = UNUSED_LEDGER | UNUSED_FORMAT,
    .run = run_control,
};

static const Command release_command = {
    .name = "release",
    .summary = "Let go of what a running sink holds, and hold no more.",
    .example = "notify-sink release --control sink.control",
    .options = {control_options},
    .unused = UNUSED_LEDGER | UNUSED_FORMAT,
    .run = run_control,
};

static const Command clear_command = {
    .name = "clear",
    .summary = "Make a running sink behave again.",
    .example = "notify-sink clear --control sink.control",
    .options = {control_options},
    .unused = UNUSED_LEDGER | UNUSED_FORMAT,
    .run = run_control,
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
