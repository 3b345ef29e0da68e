#include "send/thread.h"

#include <glib.h>
#include <signal.h>
#include <sys/eventfd.h>

static void *serve(void *data)
{
    Thread *thread = data;
    for (;;) {
        while (sem_wait(&thread->given) != 0)
            continue;
        if (!thread->task)
            return NULL;
        thread->task(thread);
        int wake_fd = thread->wake_fd;
        thread->finished = true;
        eventfd_write(wake_fd, 1);
    }
}

void thread_run(Thread *thread, void (*task)(Thread *thread), int wake_fd)
{
    g_assert(!thread->busy);
    thread->busy = true;
    thread->task = task;
    thread->wake_fd = wake_fd;
    if (!thread->started) {
        /* Signals are for the loop, and must interrupt no query. */
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        int trouble =
            sem_init(&thread->given, 0, 0) || pthread_create(&thread->id, NULL, serve, thread);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (trouble)
            g_error("cannot start a thread");
        thread->started = true;
    }
    sem_post(&thread->given);
}

bool thread_collect(Thread *thread)
{
    if (!thread->busy || !thread->finished)
        return false;
    thread->finished = false;
    thread->busy = false;
    return true;
}

void thread_end(Thread *thread)
{
    if (!thread->started)
        return;
    thread->task = NULL;
    sem_post(&thread->given);
    pthread_join(thread->id, NULL);
    sem_destroy(&thread->given);
}
