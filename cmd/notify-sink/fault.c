#include "fault.h"

struct Faults {
    GMutex lock;
    GCond cleared;
    GPtrArray *list; /* only grows, so that a position and a Fault outlast the lock */
    GRand *dice;
};

Faults *faults_new(uint32_t seed)
{
    Faults *faults = g_new0(Faults, 1);
    g_mutex_init(&faults->lock);
    g_cond_init(&faults->cleared);
    faults->list = g_ptr_array_new_with_free_func((GDestroyNotify)fault_free);
    faults->dice = g_rand_new_with_seed(seed);
    return faults;
}

void faults_free(Faults *faults)
{
    g_rand_free(faults->dice);
    g_ptr_array_unref(faults->list);
    g_cond_clear(&faults->cleared);
    g_mutex_clear(&faults->lock);
    g_free(faults);
}

void faults_add(Faults *faults, Fault *fault)
{
    g_mutex_lock(&faults->lock);
    g_ptr_array_add(faults->list, fault);
    g_mutex_unlock(&faults->lock);
}

static bool is_recipient(const char *wanted, const Target *target)
{
    if (!target->recipient)
        return false;
    /* Aliyun is given numbers without the plus, and mainland ones without the 86. */
    if (target->provider == PROVIDER_ALIYUN && wanted[0] == '+' &&
        (g_str_equal(wanted + 1, target->recipient) ||
         (g_str_has_prefix(wanted, "+86") && g_str_equal(wanted + 3, target->recipient))))
        return true;
    return g_ascii_strcasecmp(wanted, target->recipient) == 0;
}

static bool concerns(const Fault *fault, const Target *target, Moment moment)
{
    if (fault->action == ACTION_REDIRECT && target->provider == PROVIDER_SMTP)
        return false;
    return fault->at == moment && !fault->cleared && fault->times > 0 &&
           (!fault->via || g_str_equal(fault->via, target->provider)) &&
           (!fault->account || g_strcmp0(fault->account, target->account) == 0) &&
           (!fault->to || is_recipient(fault->to, target));
}

static bool takes_turn(Fault *fault, GRand *dice)
{
    if (fault->after > 0) {
        fault->after--;
        return false;
    }
    if (fault->chance < 1 && g_rand_double(dice) >= fault->chance)
        return false;
    fault->times--;
    return true;
}

const Fault *faults_next(Faults *faults, const Target *target, Moment moment, unsigned *position)
{
    const Fault *found = NULL;
    g_mutex_lock(&faults->lock);
    while (!found && *position < faults->list->len) {
        Fault *fault = faults->list->pdata[(*position)++];
        if (concerns(fault, target, moment) && takes_turn(fault, faults->dice))
            found = fault;
    }
    g_mutex_unlock(&faults->lock);
    return found;
}

static void clear(Faults *faults, bool holds_only)
{
    g_mutex_lock(&faults->lock);
    for (unsigned i = 0; i < faults->list->len; i++) {
        Fault *fault = faults->list->pdata[i];
        if (!holds_only || fault->action == ACTION_HOLD)
            fault->cleared = true;
    }
    g_cond_broadcast(&faults->cleared);
    g_mutex_unlock(&faults->lock);
}

void faults_release(Faults *faults)
{
    clear(faults, true);
}

void faults_clear(Faults *faults)
{
    clear(faults, false);
}

bool faults_cleared(Faults *faults, const Fault *fault)
{
    g_mutex_lock(&faults->lock);
    bool cleared = fault->cleared;
    g_mutex_unlock(&faults->lock);
    return cleared;
}

void faults_await_release(Faults *faults, const Fault *hold)
{
    g_mutex_lock(&faults->lock);
    while (!hold->cleared)
        g_cond_wait(&faults->cleared, &faults->lock);
    g_mutex_unlock(&faults->lock);
}
