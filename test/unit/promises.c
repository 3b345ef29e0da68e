/*
 * Seeded random histories of one intent, held against the promises. The test plays the workers, a
 * truthful operator, and the servers, so it knows how many copies really exist.
 */
#include "policy/plan.h"
#include "provider/provider.h"

#include <glib/gstdio.h>

enum { HISTORIES = 20000, MOVES = 40, MOST_ATTEMPTS = 128, RESENDS = 1 };

static const char configuration[] =
    "{\"db\": \"unused.db\", \"enabled\": true, \"routes\": {"
    "  \"a\": {\"provider\": \"smtp\", \"url\": \"smtp://127.0.0.1:1\", \"from\": "
    "\"a@example.com\"},"
    "  \"b\": {\"provider\": \"smtp\", \"url\": \"smtp://127.0.0.1:2\", \"from\": "
    "\"b@example.com\"}},"
    " \"events\": {\"e\": {\"send\": [\"a\", \"b\"], \"templates\": {\"a\": \"t\", \"b\": \"t\"},"
    "  \"retry\": {\"attempts\": 3}, \"unknown_resends\": 1}}}";

static const Contact contact = {
    .lookup = LOOKUP_FOUND,
    .email = {.status = ADDRESS_USABLE, .text = "c@example.com", .folded = "c@example.com"}};

static Config *config;

/* An attempt as the server and its worker know it. */
typedef struct {
    enum { IN_FLIGHT, ANSWERED, GONE } worker;
    bool taken;
    Verdict verdict;
    Verdict recorded; /* as first seen finished in the ledger */
} Send;

typedef struct {
    GRand *random;
    Intent *intent;
    Millis now;
    Send sends[MOST_ATTEMPTS + 1];
    int64_t duplicates_allowed;
} World;

static int pick(World *world, int count)
{
    return g_rand_int_range(world->random, 0, count);
}

static int64_t some_attempt(World *world)
{
    return 1 + pick(world, (int)MAX(world->intent->attempt_count, 1));
}

static int64_t copies(const World *world)
{
    int64_t count = 0;
    for (int64_t n = 1; n <= world->intent->attempt_count; n++)
        count += world->sends[n].taken;
    return count;
}

static void claim(World *world)
{
    if (world->intent->state == STATE_PENDING)
        intent_claim(world->intent, MINUTE, world->now);
}

static void begin(World *world)
{
    Intent *intent = world->intent;
    g_assert_false(intent_holds(intent, intent->claim - 1));
    if (!intent_holds(intent, intent->claim))
        return;
    const Event *event = config_event(config, "e");
    Plan plan = plan_steps(config, event, intent, &contact);
    if (!plan.count) {
        intent_close(intent, plan.obstacle.reason, plan.obstacle.defect, NULL, world->now);
        return;
    }
    int step = plan_has_backup(&plan, 0) && pick(world, 4) == 0;
    Attempt *attempt = g_new0(Attempt, 1);
    attempt->route = g_strdup(plan.steps[step].route->name);
    attempt->retry = plan_retry(event, intent, &plan, step, 0);
    for (int64_t n = 1; n <= intent->attempt_count; n++)
        if (intent_outcome(intent, intent_attempt(intent, n)) == OUTCOME_UNKNOWN &&
            !world->duplicates_allowed)
            g_assert_cmpstr(intent_attempt(intent, n)->route, ==, attempt->route);
    g_assert_cmpint(intent->copies_min, ==, 0);
    intent_begin(intent, attempt, world->now);
}

static void give_up_claim(World *world)
{
    Intent *intent = world->intent;
    if (!intent_holds(intent, intent->claim))
        return;
    int way = pick(world, 4);
    if (way == 0)
        intent_hand_back(intent, world->now);
    else if (way == 1)
        intent_hold(intent, REASON_RATE, "hold:", "a", world->now);
    else
        intent_close(intent, way == 2 ? REASON_EXPIRED : REASON_NO_CONTACT, true, NULL, world->now);
}

static void answer(World *world, int64_t n)
{
    static const Verdict verdicts[] = {
        {.outcome = OUTCOME_ACCEPTED},
        {.outcome = OUTCOME_UNKNOWN},
        {.outcome = OUTCOME_UNKNOWN},
        {.outcome = OUTCOME_REJECTED, .blame = BLAME_ADDRESS},
        {.outcome = OUTCOME_DEFERRED, .blame = BLAME_MESSAGE},
        {.outcome = OUTCOME_DEFERRED, .blame = BLAME_ROUTE},
    };
    Send *send = &world->sends[n];
    if (n > world->intent->attempt_count || send->worker != IN_FLIGHT)
        return;
    send->verdict = verdicts[pick(world, G_N_ELEMENTS(verdicts))];
    send->taken = send->verdict.outcome == OUTCOME_ACCEPTED ||
                  (send->verdict.outcome == OUTCOME_UNKNOWN && pick(world, 2));
    send->worker = ANSWERED;
}

static void serve(World *world)
{
    answer(world, some_attempt(world));
}

static void record(World *world)
{
    int64_t n = some_attempt(world);
    answer(world, n);
    if (world->sends[n].worker != ANSWERED)
        return;
    intent_finish(world->intent, n, &world->sends[n].verdict, world->now);
    g_assert_false(intent_finish(world->intent, n, &world->sends[n].verdict, world->now));
}

static void crash(World *world)
{
    if (world->intent->attempt_count)
        world->sends[some_attempt(world)].worker = GONE;
}

static void lapse(World *world)
{
    const Attempt *open = intent_open_attempt(world->intent);
    if (open || world->intent->state == STATE_CLAIMED)
        intent_lapse(world->intent, open && world->sends[open->n].worker != GONE && pick(world, 2),
                     world->now);
}

static void testify(World *world)
{
    int64_t n = some_attempt(world);
    if (!world->sends[n].taken)
        return;
    Fact fact = {.kind = FACT_EVIDENCE,
                 .attempt = pick(world, 2) ? n : 0,
                 .evidence = (EvidenceKind)(EVIDENCE_ACCEPTED + pick(world, EVIDENCE_CONFIRMED))};
    g_assert_cmpint(intent_add_evidence(world->intent, &fact, world->now), !=, EVIDENCE_UNFOUNDED);
    g_assert_cmpint(intent_add_evidence(world->intent, &fact, world->now), ==, EVIDENCE_REPEATED);
    g_assert_cmpint(world->intent->state, ==, STATE_ACCEPTED);
}

static void decide(World *world)
{
    Decision decision = {.kind = (FactKind)(FACT_RETRY + pick(world, FACT_ADOPT - FACT_RETRY)),
                         .allow_duplicate = pick(world, 4) == 0};
    bool may_yet_send = false;
    for (int64_t n = 1; n <= world->intent->attempt_count; n++)
        may_yet_send |= world->sends[n].worker == IN_FLIGHT;
    if ((decision.kind == FACT_SETTLE_ACCEPTED && !copies(world)) ||
        (decision.kind == FACT_SETTLE_NOT_ACCEPTED && (copies(world) || may_yet_send)))
        return;
    bool doubt = world->intent->copies_max > 0;
    if (!intent_decide(world->intent, &decision, world->now) && decision.kind == FACT_RETRY &&
        doubt) {
        g_assert_true(decision.allow_duplicate);
        world->duplicates_allowed += 1 + RESENDS;
    }
}

static void check_promises(World *world)
{
    const Intent *intent = world->intent;
    g_assert_cmpint(intent->copies_min, <=, copies(world));
    g_assert_cmpint(copies(world), <=, intent->copies_max);
    g_assert_cmpint(copies(world), <=, 1 + RESENDS + world->duplicates_allowed);
    g_assert_true((intent->state == STATE_ACCEPTED) == (intent->copies_min > 0));
    if (intent->state == STATE_FAILED || intent->state == STATE_SKIPPED ||
        intent->state == STATE_EXPIRED)
        g_assert_cmpint(intent->copies_max, ==, 0);
    if (intent->state == STATE_REVIEW)
        g_assert_cmpint(intent->copies_max, >, 0);
    if (intent->state != STATE_PENDING && intent->state != STATE_CLAIMED)
        g_assert_true((intent->state == STATE_ACCEPTED) == (intent->reason == REASON_NONE));

    for (int64_t n = 1; n <= intent->attempt_count; n++) {
        const Verdict *verdict = &intent_attempt(intent, n)->verdict;
        Verdict *recorded = &world->sends[n].recorded;
        if (recorded->outcome == OUTCOME_OPEN)
            *recorded = *verdict;
        g_assert_cmpint(verdict->outcome, ==, recorded->outcome);
        g_assert_cmpstr(verdict->reply, ==, recorded->reply);
        g_assert_true(verdict->outcome != OUTCOME_OPEN || n == intent->attempt_count);
    }
}

/* Left to workers that record what they hear, every intent comes to rest. */
static void check_progress(World *world)
{
    Intent *intent = world->intent;
    for (lapse(world); intent->state == STATE_PENDING;) {
        g_assert_cmpint(intent->attempt_count, <, MOST_ATTEMPTS);
        claim(world);
        begin(world);
        const Attempt *open = intent_open_attempt(intent);
        if (open) {
            answer(world, open->n);
            intent_finish(intent, open->n, &world->sends[open->n].verdict, world->now);
        }
        check_promises(world);
    }
    g_assert_cmpint(intent->state, !=, STATE_CLAIMED);
}

static void test_histories(void)
{
    static void (*const moves[])(World *) = {claim, claim,   claim,  begin,        begin,
                                             begin, serve,   record, crash,        lapse,
                                             lapse, testify, decide, give_up_claim};
    g_autofree World *world = g_new(World, 1);
    for (guint32 seed = 1; seed <= HISTORIES; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Intent) intent = intent_new();
        intent->key.event = g_strdup("e");
        *world = (World){.random = random, .intent = intent, .now = DAY};
        for (int i = 0; i < MOVES; i++, world->now += SECOND) {
            moves[pick(world, G_N_ELEMENTS(moves))](world);
            check_promises(world);
        }
        check_progress(world);
    }
}

static void expect_quiet_until(const char *zone_name, QuietHours hours, const char *now,
                               const char *until)
{
    g_autoptr(GTimeZone) zone = timezone_find(zone_name);
    Millis time;
    g_assert_true(time_parse(now, NULL, &time));
    g_assert_cmpstr(time_text(plan_quiet_until(hours, zone, time)).text, ==, until);
}

static void test_quiet_hours(void)
{
    QuietHours night = {22 * 60, 8 * 60};
    expect_quiet_until("UTC", night, "2027-01-01T21:59:59Z", "2027-01-01T21:59:59.000Z");
    expect_quiet_until("UTC", night, "2027-01-01T22:00:00Z", "2027-01-02T08:00:00.000Z");
    expect_quiet_until("UTC", night, "2027-01-02T08:00:00Z", "2027-01-02T08:00:00.000Z");
    expect_quiet_until("Asia/Kathmandu", night, "2027-01-01T20:01:30Z", "2027-01-02T02:15:00.000Z");
    /* An end that the clocks skip, and one that they show twice. */
    expect_quiet_until("Europe/Berlin", (QuietHours){0, 150}, "2027-03-28T00:10:00Z",
                       "2027-03-28T01:00:00.000Z");
    expect_quiet_until("Europe/Berlin", (QuietHours){0, 150}, "2027-10-30T23:00:00Z",
                       "2027-10-31T00:30:00.000Z");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *path = NULL;
    g_assert_true(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
    g_assert_true(g_file_set_contents(path, configuration, -1, NULL));
    config = config_load(PROVIDERS, path, NULL, NULL);
    g_assert_cmpint(g_unlink(path), ==, 0);
    g_assert_nonnull(config);

    g_test_add_func("/policy/histories", test_histories);
    g_test_add_func("/policy/quiet-hours", test_quiet_hours);
    int status = g_test_run();
    config_unref(config);
    return status;
}
