/* Seeded random histories of a route's pauses and of a limit, held against plain models. */
#include "policy/limit.h"
#include "policy/route.h"

#define EPOCH (20000 * DAY)
#define PROBE_LEASE (30 * SECOND)

enum { HISTORIES = 1500, MOVES = 200, SENDERS = 3, RUN = REFUSALS_TO_PAUSE };

/* What the rules say of one scope. */
typedef struct {
    RouteState state;
    Millis until, wait; /* the next probe, and the length of the last pause */
    int count;          /* of lost replies, or of refusals */
    Refusal run[RUN];
} Model;

typedef struct {
    bool busy, probe;
    Refusal about;
} Send;

typedef struct {
    GRand *random;
    Millis now;
    RouteStatus statuses[SCOPE_COUNT];
    RouteScopes scopes;
    Model models[SCOPE_COUNT];
    Send sends[SENDERS];
} World;

static int pauses[SCOPE_COUNT];

static int pick(GRand *random, int count)
{
    return g_rand_int_range(random, 0, count);
}

static bool automatic(const Model *model)
{
    return model->state == ROUTE_PAUSED || model->state == ROUTE_PROBING;
}

static void model_pause(World *world, Scope scope, const Verdict *verdict)
{
    Model *model = &world->models[scope];
    model->state = ROUTE_PAUSED;
    model->wait = model->wait ? MIN(2 * model->wait, 15 * MINUTE) : 5 * SECOND;
    model->until = world->now + MAX(model->wait, verdict->retry_after);
    pauses[scope]++;
}

static bool model_probed(const World *world, const Model *model, const Send *send)
{
    return send->probe && automatic(model) &&
           (model->state == ROUTE_PROBING || world->now >= model->until);
}

static void model_route(World *world, const Send *send, const Verdict *verdict)
{
    Model *model = &world->models[SCOPE_ROUTE];
    bool open = model->state == ROUTE_OPEN;
    bool mended =
        send->probe && model->state != ROUTE_STOPPED && verdict->outcome == OUTCOME_ACCEPTED;
    if (!open && !mended && !model_probed(world, model, send))
        return;
    bool lost = verdict->outcome == OUTCOME_UNKNOWN;
    if (lost && open && model->run[0].intent != send->about.intent) {
        model->run[0] = send->about;
        model->count++;
    }
    if (verdict->blame == BLAME_ROUTE || (lost && (!open || model->count == 3)))
        model_pause(world, SCOPE_ROUTE, verdict);
    else if (!lost)
        *model = (Model){0};
}

static Judgement model_event(World *world, const Send *send, const Verdict *verdict)
{
    Model *model = &world->models[SCOPE_ROUTE_EVENT];
    bool refusal =
        verdict->blame && verdict->blame != BLAME_ROUTE && verdict->blame != BLAME_THROTTLE;
    bool excused = refusal && automatic(model);
    bool counts = model->state == ROUTE_OPEN && refusal;
    for (int i = 0; i < model->count; i++)
        counts &= model->run[i].intent != send->about.intent &&
                  (!send->about.recipient || model->run[i].recipient != send->about.recipient);
    if (counts)
        model->run[model->count++] = send->about;
    if (verdict->outcome == OUTCOME_ACCEPTED && model->state != ROUTE_STOPPED)
        *model = (Model){0};
    else if (model_probed(world, model, send) || (counts && model->count == RUN))
        model_pause(world, SCOPE_ROUTE_EVENT, verdict);
    if (counts && model->count == RUN)
        return EXCUSE_RUN;
    return excused ? EXCUSE_REFUSAL : VERDICT_STANDS;
}

/* Admits a send, or not, as the models say. A probe shuts out every other send. */
static Admission begin(World *world, Send *send)
{
    Millis until = 0;
    bool probe = false;
    for (const Model *at = world->models; at < world->models + SCOPE_COUNT; at++) {
        until = MAX(until, at->state == ROUTE_STOPPED ? NEVER : at->until);
        probe |= automatic(at);
    }
    Admission admission = route_admit(&world->scopes, 0, world->now);
    if (until > world->now) {
        g_assert_cmpint(admission.kind, ==, WAIT_FOR_PAUSE);
        g_assert_cmpint(admission.until, ==, until);
        return admission;
    }
    g_assert_cmpint(admission.kind, ==, probe ? ADMIT_AS_PROBE : ADMIT);
    *send = (Send){true, probe, {1 + pick(world->random, 30), 1, pick(world->random, 30)}};
    if (!probe)
        return admission;
    route_begin_probe(&world->scopes, world->now);
    g_assert_cmpint(route_admit(&world->scopes, 0, world->now).kind, ==, WAIT_FOR_PAUSE);
    for (Model *at = world->models; at < world->models + SCOPE_COUNT; at++) {
        if (automatic(at)) {
            at->state = ROUTE_PROBING;
            at->until = world->now + PROBE_LEASE;
        }
    }
    return admission;
}

static void end(World *world, Send *send, const Verdict *verdict)
{
    Observation seen = {send->about, verdict, .probe = send->probe};
    Judgement judgement = route_observe(&world->scopes, &seen, world->now);
    model_route(world, send, verdict);
    g_assert_cmpint(judgement, ==, model_event(world, send, verdict));
    send->busy = false;
}

static const Verdict verdicts[] = {
    {.outcome = OUTCOME_ACCEPTED},
    {.outcome = OUTCOME_UNKNOWN},
    {.outcome = OUTCOME_REJECTED, .blame = BLAME_MESSAGE},
    {.outcome = OUTCOME_DEFERRED, .blame = BLAME_MESSAGE},
    {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ADDRESS},
    {.outcome = OUTCOME_DEFERRED, .blame = BLAME_THROTTLE},
    {.outcome = OUTCOME_REJECTED, .blame = BLAME_DEAD_ADDRESS},
    {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ROUTE},
    {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ROUTE, .retry_after = MINUTE},
};

static void operate(World *world, Scope scope, bool stop)
{
    if (stop)
        route_stop(&world->statuses[scope], "by an operator", world->now);
    else
        route_resume(&world->statuses[scope]);
    world->models[scope] = (Model){.state = stop ? ROUTE_STOPPED : ROUTE_OPEN};
}

/* Changes the settings, or else sets the clock back. */
static void upset(World *world, bool settings)
{
    world->now -= settings ? 0 : DAY;
    for (Scope scope = SCOPE_ROUTE; scope < SCOPE_COUNT; scope++) {
        Model *model = &world->models[scope];
        Digest *digest = &world->scopes.settings[scope];
        if (settings)
            g_snprintf(digest->text, sizeof digest->text, "%u", g_rand_int(world->random));
        if (automatic(model) && settings)
            *model = (Model){0};
        else if (automatic(model))
            model->until = world->now;
        route_review(&world->statuses[scope], digest, world->now);
    }
}

static void move(World *world, int usual_verdict)
{
    GRand *random = world->random;
    Send *send = &world->sends[pick(random, SENDERS)];
    int kind = pick(random, 200);
    if (kind < 6)
        operate(world, (Scope)pick(random, SCOPE_COUNT), kind == 0);
    else if (kind < 9)
        upset(world, kind == 6);
    else if (kind < 12)
        send->busy = false; /* its sender is killed */
    else if (kind < 50)
        world->now += pick(random, 1 << pick(random, 21));
    else if (!send->busy)
        begin(world, send);
    else
        end(world, send,
            &verdicts[pick(random, 6) ? usual_verdict : pick(random, G_N_ELEMENTS(verdicts))]);

    for (Scope scope = 0; scope < SCOPE_COUNT; scope++) {
        g_assert_cmpint(world->statuses[scope].state, ==, world->models[scope].state);
        g_assert_cmpint(world->statuses[scope].probe_at, ==, world->models[scope].until);
        world->statuses[scope].saved_at = world->now;
    }
}

/* One wait and one probe reopen a route that has been mended. */
static void mend(World *world)
{
    for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
        if (world->models[scope].state == ROUTE_STOPPED)
            operate(world, scope, false);
    Send send = {0};
    Millis until = begin(world, &send).until;
    if (!send.busy) {
        g_assert_cmpint(until - world->now, <=, 15 * MINUTE);
        world->now = until;
        begin(world, &send);
    }
    g_assert_true(send.busy);
    end(world, &send, &verdicts[0]);
    g_assert_cmpint(route_admit(&world->scopes, 0, world->now).kind, ==, ADMIT);
    for (Scope scope = SCOPE_ROUTE; scope < SCOPE_COUNT; scope++)
        g_assert_false(route_unsettled(&world->statuses[scope]));
}

static void test_pauses(void)
{
    for (guint32 seed = 0; seed < HISTORIES; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        World world = {.random = random, .now = EPOCH};
        for (Scope scope = 0; scope < SCOPE_COUNT; scope++)
            world.scopes.of[scope] = &world.statuses[scope];
        for (int i = 0; i < MOVES; i++)
            move(&world, (int)(seed % G_N_ELEMENTS(verdicts)));
        mend(&world);
    }
    g_assert_cmpint(pauses[SCOPE_ROUTE], >, HISTORIES / 10);
    g_assert_cmpint(pauses[SCOPE_ROUTE_EVENT], >, HISTORIES / 10);
}

typedef struct {
    Rates rates;
    Millis fastest, spread; /* a reply takes from the one to their sum */
    guint most_entries;
} Traffic;

typedef struct {
    Millis started, ended;
} Flight;

static int by_time(const void *first, const void *second)
{
    Millis a = *(const Millis *)first;
    Millis b = *(const Millis *)second;
    return (a > b) - (a < b);
}

/* Records the replies that have come, and says when the next will. */
static Millis take_replies(GArray *log, const Rates *rates, GArray *flights, Millis now)
{
    Millis next = NEVER;
    for (guint i = flights->len; i-- > 0;) {
        Flight flight = g_array_index(flights, Flight, i);
        if (flight.ended > now) {
            next = MIN(next, flight.ended);
            continue;
        }
        limit_remove(log, rates, flight.started);
        limit_add(log, rates, flight.started, flight.ended);
        g_array_remove_index_fast(flights, i);
    }
    return next;
}

/* A sender that always has more. Returns the times at which the server counted its sends. */
static GArray *send_steadily(const Traffic *traffic, bool stamp_at_reply, guint count)
{
    const Rates *rates = &traffic->rates;
    g_autoptr(GRand) random = g_rand_new_with_seed(count);
    g_autoptr(GArray) log = g_array_new(false, false, sizeof(Sends));
    g_autoptr(GArray) flights = g_array_new(false, false, sizeof(Flight));
    GArray *stamps = g_array_new(false, false, sizeof(Millis));
    for (Millis now = EPOCH; stamps->len < count;) {
        Millis reply_at = take_replies(log, rates, flights, now);
        limit_trim(log, now);
        g_assert_cmpuint(log->len, <=, traffic->most_entries);
        Millis next = limit_next(log, rates, traffic->fastest, now);
        g_assert_cmpint(next, >=, now);
        if (next > now || flights->len == 64) {
            now = next > now ? MIN(next, reply_at) : reply_at;
            continue;
        }
        Flight flight = {now, now + traffic->fastest + pick(random, (int)traffic->spread + 1)};
        limit_add(log, rates, now, now);
        g_array_append_val(flights, flight);
        g_array_append_vals(stamps, stamp_at_reply ? &flight.ended : &flight.started, 1);
    }
    g_array_sort(stamps, by_time);
    return stamps;
}

static void test_limits(void)
{
    enum { WINDOWS = 10 };
    /* The last rate of each is the one that binds in the long run. */
    static const Traffic traffics[] = {
        {{{{1, SECOND}}, 1}, 0, 0, 4},
        {{{{14, SECOND}}, 1}, 200, 30, 32},
        {{{{14, SECOND}}, 1}, 2500, 0, 128},
        {{{{5, 2 * SECOND}}, 1}, 1, 60, 16},
        {{{{10, SECOND}, {100, MINUTE}}, 2}, 50, 400, 128},
        {{{{2000, MINUTE}}, 1}, 20, 400, 400},
        {{{{3000, DAY}}, 1}, 100, 5000, 16},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(traffics); i++) {
        const Rates *rates = &traffics[i / 2].rates;
        Rate binding = rates->each[rates->count - 1];
        guint last = (guint)(WINDOWS * binding.count);
        g_autoptr(GArray) stamps = send_steadily(&traffics[i / 2], i % 2, last + 1);
        const Millis *at = &g_array_index(stamps, Millis, 0);
        for (const Rate *rate = rates->each; rate < rates->each + rates->count; rate++)
            for (int64_t n = rate->count; n <= last; n++)
                g_assert_cmpint(at[n] - at[n - rate->count], >, rate->window);
        g_assert_cmpint((at[last] - at[0]) * 95, <=, WINDOWS * binding.window * 100);
    }
}

/* The sends still count, but for no longer than one window. */
static void test_clock_set_back(void)
{
    const Rates rates = {{{3, MINUTE}}, 1};
    for (Millis back = 1; back < 1000 * DAY; back *= 3) {
        g_autoptr(GArray) log = g_array_new(false, false, sizeof(Sends));
        for (int i = 0; i < 3; i++)
            limit_add(log, &rates, EPOCH, EPOCH);
        Millis now = EPOCH - back;
        limit_trim(log, now);
        Millis next = limit_next(log, &rates, 0, now);
        g_assert_cmpint(next - now, >, MINUTE);
        g_assert_cmpint(next - now, <, MINUTE + 2 * SECOND);
        g_assert_cmpint(limit_horizon(log), ==, next);
        limit_trim(log, next);
        g_assert_cmpuint(log->len, ==, 0);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/routes/pauses", test_pauses);
    g_test_add_func("/routes/limits", test_limits);
    g_test_add_func("/routes/clock-set-back", test_clock_set_back);
    return g_test_run();
}
