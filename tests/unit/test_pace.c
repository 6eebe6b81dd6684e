/* Simulated timers that follow their paces, as the kernel's do. */
#include <math.h>

#include "base/units.h"
#include "capture/sampler/pace.h"

#define DEFAULT_PERIOD (NS_PER_S / 49)
#define HOUR (3600 * NS_PER_S)
#define MAX_LATENESS_NS (5 * NS_PER_MS)

typedef struct {
    GRand *random;
    Pace pace;
    int64_t last_ns, change_ns;
    size_t changes;
} Timer;

static void plan_change(Timer *timer)
{
    timer->last_ns = timer->pace.began_ns;
    timer->change_ns = timer->pace.ends_ns + g_rand_int_range(timer->random, 0, MAX_LATENESS_NS);
}

static Timer timer_start(GRand *random, int64_t period_ns, int64_t now_ns)
{
    Timer timer = {.random = random, .pace = pace_start(period_ns, now_ns, random)};
    plan_change(&timer);
    return timer;
}

static int64_t next_tick(Timer *timer)
{
    while (timer->last_ns + timer->pace.period_ns > timer->change_ns) {
        pace_change(&timer->pace, timer->change_ns, timer->random);
        plan_change(timer);
        timer->changes++;
    }
    return timer->last_ns += timer->pace.period_ns;
}

static void assert_keeps_rate(Timer *timer, int64_t from_ns, int64_t period_ns, double ticks_off)
{
    for (int ticks = 1; ticks <= 200000; ticks++)
        g_assert_cmpfloat_with_epsilon((double)(next_tick(timer) - from_ns) / (double)period_ns,
                                       ticks, ticks_off);
}

static void test_every_rate_is_kept_with_few_changes(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (const int *hz = (const int[]){1, 9, 49, 50, 99, 100, 997, 1000, 4999, 0}; *hz; hz++) {
        Timer timer = timer_start(random, NS_PER_S / *hz, 0);
        assert_keeps_rate(&timer, 0, NS_PER_S / *hz, 6);
        g_assert_cmpuint(timer.changes, <, 200000 / 240);
    }
}

static void test_a_change_that_is_an_hour_late_leaves_no_debt(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    Timer timer = timer_start(random, DEFAULT_PERIOD, 0);
    pace_change(&timer.pace, HOUR, random);
    plan_change(&timer);
    assert_keeps_rate(&timer, HOUR, DEFAULT_PERIOD, 8);
}

/* In standard errors of as many independent samples. */
static double job_error(GRand *random, int64_t every_ns, int64_t work_ns)
{
    Timer timer = timer_start(random, DEFAULT_PERIOD, g_rand_int_range(random, 0, NS_PER_S));
    double hits = 0, expected = (double)HOUR / (double)every_ns * (double)work_ns * 49 / NS_PER_S;
    for (int64_t end_ns = timer.last_ns + HOUR, at_ns; (at_ns = next_tick(&timer)) < end_ns;)
        hits += at_ns % every_ns < work_ns;
    return (hits - expected) / sqrt(expected);
}

static void test_jobs_on_the_clock_get_their_share_at_each_start(void)
{
    static const struct {
        int every_ms, work_us;
    } JOBS[] = {{60000, 5000}, {15000, 5000}, {5000, 5000}, {1000, 5000}, {100, 5000},
                {20, 1000},    {10, 1000},    {4, 100},     {1, 100}};
    enum {
        STARTS = 25
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (size_t i = 0; i < G_N_ELEMENTS(JOBS); i++) {
        double sum = 0, squares = 0;
        for (int start = 0; start < STARTS; start++) {
            double error =
                job_error(random, JOBS[i].every_ms * NS_PER_MS, JOBS[i].work_us * NS_PER_US);
            g_assert_cmpfloat(fabs(error), <, 5);
            sum += error;
            squares += error * error;
        }
        g_test_message("every %d ms: off by %.2f standard errors", JOBS[i].every_ms,
                       sqrt(squares / STARTS));
        g_assert_cmpfloat(fabs(sum) / sqrt(STARTS), <, 5);
    }
}

/* Two streams on 192 CPUs. At worst they start in the same instant; some CPUs come online later. */
enum {
    TIMERS = 2 * 192,
    SECONDS = 60,
    NEAR_NS = 50 * NS_PER_US
};

typedef struct {
    int64_t at_ns;
    int timer;
} Tick;

static int by_time(const void *a, const void *b)
{
    int64_t left = ((const Tick *)a)->at_ns, right = ((const Tick *)b)->at_ns;
    return (left > right) - (left < right);
}

static GArray *ticks_of_a_large_host(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    GArray *ticks = g_array_new(false, false, sizeof(Tick));
    for (Tick tick = {0}; tick.timer < TIMERS; tick.timer++) {
        Timer timer = timer_start(random, DEFAULT_PERIOD, tick.timer % 8 ? 0 : NS_PER_S);
        while ((tick.at_ns = next_tick(&timer)) < SECONDS * NS_PER_S)
            g_array_append_val(ticks, tick);
    }
    g_array_sort(ticks, by_time);
    return ticks;
}

static void test_no_two_timers_keep_step(void)
{
    g_autoptr(GArray) array = ticks_of_a_large_host();
    const Tick *ticks = (Tick *)array->data, *end = ticks + array->len;
    static unsigned together[TIMERS][TIMERS];
    double all = 0, most = 0, each = SECONDS * 49;
    for (const Tick *a = ticks; a < end; a++)
        for (const Tick *b = a + 1; b < end && b->at_ns - a->at_ns < NEAR_NS; b++, all++)
            most = fmax(most, ++together[MIN(a->timer, b->timer)][MAX(a->timer, b->timer)]);

    double share = all / each / (TIMERS * (TIMERS - 1) / 2.0);
    double by_chance = 2.0 * NEAR_NS * 49 / NS_PER_S;
    g_test_message("together: %.3f%% of ticks, %.3f%% by chance, %.1f%% for the worst pair",
                   100 * share, 100 * by_chance, 100 * most / each);
    g_assert_cmpfloat_with_epsilon(share / by_chance, 1, 0.05);
    /* Of 73,536 pairs, a few agree in both rate and phase for one stretch. None does for two. */
    g_assert_cmpfloat(most, <, 2 * 250);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pace/rate", test_every_rate_is_kept_with_few_changes);
    g_test_add_func("/pace/late-change", test_a_change_that_is_an_hour_late_leaves_no_debt);
    g_test_add_func("/pace/jobs-on-the-clock",
                    test_jobs_on_the_clock_get_their_share_at_each_start);
    g_test_add_func("/pace/other-timers", test_no_two_timers_keep_step);
    return g_test_run();
}
