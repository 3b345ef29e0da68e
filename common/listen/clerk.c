#include "listen/clerk.h"

/* SNS gives up on an answer after fifteen seconds. */
#define PATIENCE (10 * SECOND)
#define TIDY_EVERY SECOND

typedef enum { TASK_WAITING, TASK_DONE, TASK_FAILED } TaskState;

typedef struct {
    Errand *errand;
    Request *request;
    void *detail;
    TaskState state;
} Task;

struct Clerk {
    Intake *intake;
    GThread *thread;
    _Atomic Millis beat; /* when the ledger last answered */

    GMutex lock; /* for the rest, and each task's state */
    GCond work, results;
    GQueue tasks;
    Config *config;
    bool stopping;
};

static void task_clear(void *box)
{
    Task *task = box;
    request_unref(task->request);
    g_free(task->detail);
}

static void task_unref(Task *task)
{
    g_atomic_rc_box_release_full(task, task_clear);
}

static void wait_briefly(Clerk *clerk, GCond *change)
{
    g_cond_wait_until(change, &clerk->lock, g_get_monotonic_time() + G_TIME_SPAN_SECOND);
}

static void tidy(Clerk *clerk)
{
    Context *context = clerk->intake->context;
    context_refresh(context);
    g_mutex_lock(&clerk->lock);
    config_unref(clerk->config);
    clerk->config = config_ref(context->config);
    g_mutex_unlock(&clerk->lock);

    g_autoptr(GError) error = NULL;
    if (!ledger_match_evidence(context->ledger, context->key, &error))
        complain_seldom("%s", error->message);
}

/* A caller's answer depends on the commit alone. */
static void print_recorded(Intake *intake)
{
    if (intake->quiet || output_flush(intake->output, NULL))
        return;
    intake->quiet = true;
    complain("standard output cannot be written, so what is recorded is no longer printed");
}

/* One commit serves them all, so a failure fails them all. Empties the queue. */
static void perform(Clerk *clerk, GQueue *tasks)
{
    g_autoptr(GError) error = NULL;
    bool done = true;
    for (const GList *each = tasks->head; done && each; each = each->next) {
        const Task *task = each->data;
        done = task->errand(clerk->intake, task->request, task->detail, &clerk->beat, &error);
    }
    done = done && intake_record(clerk->intake, &error);
    print_recorded(clerk->intake);
    if (done)
        clerk->beat = clock_steady();
    else if (*error->message)
        complain_seldom("%s", error->message);
    g_mutex_lock(&clerk->lock);
    for (const GList *each = tasks->head; each; each = each->next)
        ((Task *)each->data)->state = done ? TASK_DONE : TASK_FAILED;
    g_cond_broadcast(&clerk->results);
    g_mutex_unlock(&clerk->lock);
    g_queue_clear_full(tasks, (GDestroyNotify)task_unref);
}

static void *work(void *data)
{
    Clerk *clerk = data;
    for (Millis tidied_at = 0;;) {
        g_mutex_lock(&clerk->lock);
        if (!clerk->stopping && g_queue_is_empty(&clerk->tasks))
            wait_briefly(clerk, &clerk->work);
        GQueue tasks = clerk->tasks;
        g_queue_init(&clerk->tasks);
        bool stopping = clerk->stopping;
        g_mutex_unlock(&clerk->lock);
        if (tasks.length)
            perform(clerk, &tasks);
        if (stopping)
            return NULL;
        if (clock_steady() - tidied_at >= TIDY_EVERY) {
            tidy(clerk);
            tidied_at = clock_steady();
        }
    }
}

Clerk *clerk_start(Intake *intake)
{
    Clerk *clerk = g_new0(Clerk, 1);
    clerk->intake = intake;
    clerk->config = config_ref(intake->context->config);
    g_mutex_init(&clerk->lock);
    g_cond_init(&clerk->work);
    g_cond_init(&clerk->results);
    clerk->thread = g_thread_new("clerk", work, clerk);
    return clerk;
}

void clerk_stop(Clerk *clerk)
{
    g_mutex_lock(&clerk->lock);
    clerk->stopping = true;
    g_cond_signal(&clerk->work);
    g_mutex_unlock(&clerk->lock);
    g_thread_join(clerk->thread);
    config_unref(clerk->config);
    g_mutex_clear(&clerk->lock);
    g_cond_clear(&clerk->work);
    g_cond_clear(&clerk->results);
    g_free(clerk);
}

Config *clerk_config(Clerk *clerk)
{
    g_mutex_lock(&clerk->lock);
    Config *config = config_ref(clerk->config);
    g_mutex_unlock(&clerk->lock);
    return config;
}

bool clerk_run(Clerk *clerk, Errand *errand, Request *request, const void *detail, size_t size)
{
    Millis began = clock_steady();
    Task *task = g_atomic_rc_box_new(Task);
    *task = (Task){errand, request_ref(request), g_memdup2(detail, size), TASK_WAITING};

    g_mutex_lock(&clerk->lock);
    g_queue_push_tail(&clerk->tasks, g_atomic_rc_box_acquire(task));
    g_cond_signal(&clerk->work);
    while (task->state == TASK_WAITING && clock_steady() - MAX(began, clerk->beat) < PATIENCE)
        wait_briefly(clerk, &clerk->results);
    TaskState state = task->state;
    bool withdrawn = g_queue_remove(&clerk->tasks, task);
    g_mutex_unlock(&clerk->lock);

    if (withdrawn)
        task_unref(task);
    task_unref(task);
    if (state == TASK_WAITING)
        complain_seldom("the ledger does not answer, so a caller is asked to come back");
    return state == TASK_DONE;
}
