#include "net/loop.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 256 };

struct Loop {
    int epoll;
    CURLM *multi;
    Millis curl_due;     /* when libcurl wants to run, or NEVER */
    GHashTable *sockets; /* descriptor -> Watch; any other in the epoll set is libcurl's */
    GQueue timed;        /* of Watch, in no order */
    Millis earliest;     /* no deadline comes before this */
};

/* These calls fail only for want of memory, or by a mistake of ours. */
static void must(CURLMcode code)
{
    if (code != CURLM_OK)
        g_error("libcurl: %s", curl_multi_strerror(code));
}

/* If the kernel refuses to watch a socket, its deadline ends the wait. */
static void set_events(const Loop *loop, int socket, uint32_t events)
{
    struct epoll_event event = {events, {.fd = socket}};
    if (epoll_ctl(loop->epoll, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, socket, &event) && events)
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, socket, &event);
}

static int on_socket(CURL *curl G_GNUC_UNUSED, curl_socket_t socket, int what, void *loop,
                     void *assigned G_GNUC_UNUSED)
{
    set_events(loop, socket,
               (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int on_timer(CURLM *multi G_GNUC_UNUSED, long wait, void *loop)
{
    ((Loop *)loop)->curl_due = wait < 0 ? NEVER : clock_steady() + wait;
    return 0;
}

Loop *loop_new(void)
{
    static gsize started;
    if (g_once_init_enter(&started)) {
        if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
            g_error("libcurl cannot start");
        g_once_init_leave(&started, 1);
    }
    Loop *loop = g_new(Loop, 1);
    *loop = (Loop){
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .multi = curl_multi_init(),
        .curl_due = NEVER,
        .sockets = g_hash_table_new(NULL, NULL),
        .earliest = NEVER,
    };
    if (loop->epoll < 0 || !loop->multi)
        g_error("cannot wait for the network: %s", g_strerror(errno));
    must(curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket));
    must(curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop));
    must(curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer));
    must(curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop));
    /* This counts in each pool, and every transport has its own. */
    must(curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, 1L));
#if CURL_AT_LEAST_VERSION(8, 20, 0)
    /* Name look-ups share a pool of threads. Those that hang must hold up no other, nor the end. */
    must(curl_multi_setopt(loop->multi, CURLMOPT_RESOLVE_THREADS_MAX, (long)INT32_MAX));
    must(curl_multi_setopt(loop->multi, CURLMOPT_QUICK_EXIT, 1L));
#endif
    return loop;
}

void loop_free(Loop *loop)
{
    if (!loop)
        return;
    curl_multi_cleanup(loop->multi);
    close(loop->epoll);
    g_hash_table_unref(loop->sockets);
    g_free(loop);
}

void watch_socket(Watch *watch, int socket, uint32_t events)
{
    if (events == watch->events)
        return;
    watch->events = events;
    set_events(watch->loop, socket, events);
    if (events)
        g_hash_table_insert(watch->loop->sockets, GINT_TO_POINTER(socket), watch);
    else
        g_hash_table_remove(watch->loop->sockets, GINT_TO_POINTER(socket));
}

void watch_deadline(Watch *watch, Millis deadline)
{
    Loop *loop = watch->loop;
    watch->link.data = watch;
    if (deadline && !watch->deadline)
        g_queue_push_tail_link(&loop->timed, &watch->link);
    else if (!deadline && watch->deadline)
        g_queue_unlink(&loop->timed, &watch->link);
    watch->deadline = deadline;
    if (deadline)
        loop->earliest = MIN(loop->earliest, deadline);
}

static void run_curl(Loop *loop, curl_socket_t socket)
{
    int running;
    if (socket == CURL_SOCKET_TIMEOUT)
        loop->curl_due = NEVER;
    must(curl_multi_socket_action(loop->multi, socket, 0, &running));
}

void watch_transfer(Watch *watch, CURL *curl)
{
    curl_easy_setopt(curl, CURLOPT_PRIVATE, watch);
    must(curl_multi_add_handle(watch->loop->multi, curl));
    run_curl(watch->loop, CURL_SOCKET_TIMEOUT);
}

void loop_remove(Loop *loop, CURL *curl)
{
    must(curl_multi_remove_handle(loop->multi, curl));
}

static bool wake_finished(const Loop *loop)
{
    bool any = false;
    int left;
    for (const CURLMsg *report; (report = curl_multi_info_read(loop->multi, &left)); any = true) {
        char *private = NULL;
        curl_easy_getinfo(report->easy_handle, CURLINFO_PRIVATE, &private);
        const Watch *watch = (void *)private;
        watch->wake(watch->owner, report->data.result);
    }
    return any;
}

/* Says whether that was all of them. */
static bool wake_ready(Loop *loop)
{
    struct epoll_event ready[BATCH];
    int count = epoll_wait(loop->epoll, ready, BATCH, 0);
    for (int i = 0; i < count; i++) {
        const Watch *watch = g_hash_table_lookup(loop->sockets, GINT_TO_POINTER(ready[i].data.fd));
        if (watch)
            watch->wake(watch->owner, CURLE_OK);
        else
            run_curl(loop, ready[i].data.fd);
    }
    return count < BATCH;
}

/* Deadlines move at every step and seldom pass, so they are searched rather than kept sorted. */
static void wake_overdue(Loop *loop, Millis now)
{
    loop->earliest = NEVER;
    for (GList *at = loop->timed.head, *next; at; at = next) {
        Watch *watch = at->data;
        next = at->next;
        if (watch->deadline > now) {
            loop->earliest = MIN(loop->earliest, watch->deadline);
            continue;
        }
        watch_deadline(watch, 0);
        watch->wake(watch->owner, CURLE_OPERATION_TIMEDOUT);
    }
}

bool loop_turn(Loop *loop, struct pollfd *others, size_t count, int64_t micros)
{
    /* A transfer may have ended as it was started. */
    if (wake_finished(loop))
        micros = 0;
    Millis before = clock_steady();
    micros = MAX(MIN(micros, (MIN(loop->curl_due, loop->earliest) - before) * 1000), 0);

    g_autofree struct pollfd *all = g_new(struct pollfd, count + 1);
    for (size_t i = 0; i < count; i++)
        all[i] = (struct pollfd){others[i].fd, others[i].events, 0};
    all[count] = (struct pollfd){loop->epoll, POLLIN, 0};
    struct timespec timeout = {micros / G_USEC_PER_SEC, micros % G_USEC_PER_SEC * 1000};
    int ready = ppoll(all, count + 1, &timeout, NULL);
    if (ready < 0 && errno != EINTR)
        g_error("poll: %s", g_strerror(errno));
    for (size_t i = 0; i < count; i++)
        others[i].revents = all[i].revents;
    if (ready < 0)
        return true;

    Millis now = clock_steady();
    bool caught_up = !all[count].revents || wake_ready(loop);
    if (loop->curl_due <= now)
        run_curl(loop, CURL_SOCKET_TIMEOUT);
    wake_finished(loop);
    if (caught_up && loop->earliest <= now)
        wake_overdue(loop, now);
    return ready > (all[count].revents != 0);
}
