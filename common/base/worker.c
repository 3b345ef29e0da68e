#include "base/worker.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PART_HOST, PART_PID, PART_START, PART_NAMESPACE, PART_BOOT, PART_COUNT };
enum { PROC_FILE_LIMIT = 4096, STAT_START_FIELD = 19 /* counted from the state */ };

typedef enum { UNPROVEN, ALIVE, DEAD } Liveness;

/* When the process started, in ticks since boot; "" if it is a zombie; NULL if /proc hides it. */
static char *start_time(const char *pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/stat", pid);
    g_autoptr(GString) stat = file_read(path, PROC_FILE_LIMIT, NULL);
    const char *name_end = stat ? strrchr(stat->str, ')') : NULL;
    if (!name_end)
        return NULL;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", -1);
    if (g_strv_length(fields) <= STAT_START_FIELD)
        return NULL;
    return g_strdup(g_str_equal(fields[0], "Z") ? "" : fields[STAT_START_FIELD]);
}

static void *name_self(void *unused G_GNUC_UNUSED)
{
    static char self[160];
    g_autofree char *start = start_time("self");
    g_autoptr(GString) boot = file_read("/proc/sys/kernel/random/boot_id", PROC_FILE_LIMIT, NULL);
    struct stat namespace;
    bool known = start && boot && stat("/proc/self/ns/pid", &namespace) == 0;
    /* Without /proc, a random boot id keeps the name unique and proves nothing to anyone. */
    g_autofree char *boot_id = known ? g_strdup(boot->str) : g_uuid_string_random();
    g_autofree char *host = g_strdelimit(g_strdup(g_get_host_name()), ":", '-');
    g_snprintf(self, sizeof self, "%.64s:%d:%s:%ju:%.13s", host, (int)getpid(), known ? start : "0",
               known ? (uintmax_t) namespace.st_ino : 0, boot_id);
    return self;
}

const char *worker_self(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, name_self, NULL);
}

static Liveness liveness(const char *worker)
{
    g_auto(GStrv) theirs = g_strsplit(worker, ":", -1);
    g_auto(GStrv) ours = g_strsplit(worker_self(), ":", -1);
    gint64 pid;
    if (g_strv_length(theirs) != PART_COUNT || !g_str_equal(theirs[PART_BOOT], ours[PART_BOOT]) ||
        !g_str_equal(theirs[PART_NAMESPACE], ours[PART_NAMESPACE]) ||
        !g_ascii_string_to_signed(theirs[PART_PID], 10, 1, G_MAXINT, &pid, NULL))
        return UNPROVEN;
    g_autofree char *start = start_time(theirs[PART_PID]);
    if (start)
        return g_str_equal(start, theirs[PART_START]) ? ALIVE : DEAD;
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH ? DEAD : UNPROVEN;
}

bool worker_alive(const char *worker)
{
    return liveness(worker) == ALIVE;
}

bool worker_dead(const char *worker)
{
    return liveness(worker) == DEAD;
}
