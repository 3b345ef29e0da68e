/* Linked into a build with -fsanitize=thread. GLib and stdio order threads with futexes and atomics
 * of their own, which ThreadSanitizer cannot see. Each function here stands in front of theirs, and
 * declares the order that it promises. */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>
#include <stdio.h>

const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);
void __tsan_ignore_thread_begin(void);
void __tsan_ignore_thread_end(void);

/* faketime hangs the allocator if that reads the clock to give memory back. */
const char *__tsan_default_options(void)
{
    return "allocator_release_to_os_interval_ms=-1:atexit_sleep_ms=0";
}

/* GLib makes each of its read locks at the first use, and publishes it unseen. This hides only
 * accesses to such a lock itself; the order that it gives is seen. The pattern has no anchor, as
 * the frame's name may begin with __interceptor_, which a report does not show. */
const char *__tsan_default_suppressions(void)
{
    return "race:pthread_rwlock_";
}

/* Declares `real`, the library's function of that name. The relaxed atomics add no order of their
 * own. */
#define REAL(name)                                                                                 \
    static void *found;                                                                            \
    if (!__atomic_load_n(&found, __ATOMIC_RELAXED))                                                \
        __atomic_store_n(&found, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);                       \
    __typeof__(&(name)) real = __atomic_load_n(&found, __ATOMIC_RELAXED)

void flockfile(FILE *stream)
{
    REAL(flockfile);
    real(stream);
    __tsan_acquire(stream);
}

void funlockfile(FILE *stream)
{
    REAL(funlockfile);
    __tsan_release(stream);
    real(stream);
}

void g_mutex_lock(GMutex *mutex)
{
    REAL(g_mutex_lock);
    real(mutex);
    __tsan_acquire(mutex);
}

void g_mutex_unlock(GMutex *mutex)
{
    REAL(g_mutex_unlock);
    __tsan_release(mutex);
    real(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    REAL(g_cond_wait);
    __tsan_release(mutex);
    real(cond, mutex);
    __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    REAL(g_cond_wait_until);
    __tsan_release(mutex);
    gboolean signalled = real(cond, mutex, end_time);
    __tsan_acquire(mutex);
    return signalled;
}

gboolean(g_once_init_enter)(volatile void *location)
{
    REAL(g_once_init_enter);
    gboolean first = real(location);
    __tsan_acquire((void *)location);
    return first;
}

void(g_once_init_leave)(volatile void *location, gsize result)
{
    REAL(g_once_init_leave);
    __tsan_release((void *)location);
    real(location, result);
}

typedef struct {
    GOnce *once;
    GThreadFunc func;
    void *arg;
} Once;

static void *run_once(void *data)
{
    Once *call = data;
    void *result = call->func(call->arg);
    __tsan_release((void *)&call->once->status);
    return result;
}

void *g_once_impl(GOnce *once, GThreadFunc func, void *arg)
{
    REAL(g_once_impl);
    void *result = real(once, run_once, &(Once){once, func, arg});
    __tsan_acquire((void *)&once->status);
    return result;
}

static _Thread_local GDestroyNotify clear_box;

static void clear_last(void *box)
{
    __tsan_acquire(box);
    clear_box(box);
}

void g_atomic_rc_box_release_full(void *mem_block, GDestroyNotify clear_func)
{
    REAL(g_atomic_rc_box_release_full);
    __tsan_release(mem_block);
    clear_box = clear_func;
    real(mem_block, clear_last);
}

/* A task begins after its push, and ends before a pool is freed. No pool here has user_data.
 * What GLib does to its own queue inside those two calls is ignored. */
static char tasks_done;

static void run_task(void *task, void *func)
{
    __tsan_acquire(task);
    ((GFunc)func)(task, NULL);
    __tsan_release(&tasks_done);
}

GThreadPool *g_thread_pool_new(GFunc func, void *user_data, int max_threads, gboolean exclusive,
                               GError **error)
{
    REAL(g_thread_pool_new);
    g_assert(!user_data);
    return real(run_task, (void *)func, max_threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, void *data, GError **error)
{
    REAL(g_thread_pool_push);
    __tsan_release(data);
    __tsan_ignore_thread_begin();
    gboolean pushed = real(pool, data, error);
    __tsan_ignore_thread_end();
    return pushed;
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
    REAL(g_thread_pool_free);
    __tsan_ignore_thread_begin();
    real(pool, immediate, wait_);
    __tsan_ignore_thread_end();
    __tsan_acquire(&tasks_done);
}
