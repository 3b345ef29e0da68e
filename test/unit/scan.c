/* Runs the window rule through seeded histories of downtime, full batches and ties. */
#include "policy/scan.h"

enum { ROWS = 400, RUNS = 60, HISTORIES = 300 };

#define START (20000 * DAY)

typedef struct {
    Scan scan;
    ScanMark mark;
    Millis since[ROWS]; /* rising, with ties */
    bool reminded[ROWS], cut_off[ROWS];
} World;

static void run_scan(World *world, Millis now)
{
    const Scan *scan = &world->scan;
    ScanPlan plan = scan_plan(scan, &world->mark, now);
    Span bounds = scan_bounds(&plan);
    int64_t taken = 0;
    bool found = false;
    for (int i = 0; i < ROWS; i++) {
        Millis since = world->since[i];
        if (world->reminded[i] || !scan_owes(&plan, since))
            continue;
        found = true;
        g_assert_true(bounds.from <= since && since <= bounds.to);
        g_assert_cmpint(since, <=, now - scan->after);
        g_assert_false(world->cut_off[i]);
        if (since < plan.floor) {
            g_assert_cmpint(now - scan->after - since, >, SCAN_REACH);
            world->cut_off[i] = true;
        } else if (taken++ < scan->batch) {
            world->reminded[i] = true;
        } else {
            world->mark = scan_stopped_at(scan, &plan, since);
            return;
        }
    }
    ScanMark finished = scan_finished(scan, &plan);
    if (found || !scan_mark_suffices(scan, &world->mark, &finished))
        world->mark = finished;
}

static void check_history(GRand *rand)
{
    World world = {.scan = {.after = g_rand_int_range(rand, 1, 200) * HOUR,
                            .window = g_rand_int_range(rand, 1, 240) * HOUR,
                            .batch = g_rand_int_range(rand, 1, 40)}};
    Millis since = START - 20 * DAY;
    for (int i = 0; i < ROWS; i++)
        world.since[i] = since += g_rand_int_range(rand, 0, 3) * 4 * HOUR;

    Millis now = START;
    for (int run = 0; run < RUNS; run++) {
        run_scan(&world, now);
        bool down = g_rand_int_range(rand, 0, 10) == 0;
        now += g_rand_int_range(rand, 0, down ? 300 : 12) * HOUR;
    }
    for (int run = 0; run <= ROWS / world.scan.batch; run++)
        run_scan(&world, now);

    Span owed = {START - world.scan.after - world.scan.window, now - world.scan.after};
    for (int i = 0; i < ROWS; i++)
        g_assert_cmpint(world.reminded[i] || world.cut_off[i], ==,
                        owed.from <= world.since[i] && world.since[i] <= owed.to);
}

static void test_no_row_slips(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (int i = 0; i < HISTORIES; i++)
        check_history(rand);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scan/every row since the first window is reminded or reported, and no other",
                    test_no_row_slips);
    return g_test_run();
}
