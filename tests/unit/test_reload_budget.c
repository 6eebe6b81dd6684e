#include "capture/files/reload_budget.h"

#define HOUR_NS (3600 * NS_PER_S)

typedef struct {
    size_t bytes;
    int64_t work_ns, every_ns;
    unsigned granted, refused;
} Demand;

/* Returns the share of a CPU that an hour of these has taken. */
static double run_for_an_hour(Demand *demands, size_t count)
{
    ReloadBudget budget = {0};
    int64_t worked_ns = 0;
    for (int64_t now_ns = 0; now_ns < HOUR_NS; now_ns += 10 * NS_PER_MS) {
        for (Demand *each = demands; each < demands + count; each++) {
            if (now_ns % each->every_ns)
                continue;
            bool is_granted = reload_is_affordable(&budget, each->bytes, now_ns);
            *(is_granted ? &each->granted : &each->refused) += 1;
            if (is_granted)
                reload_charge(&budget, each->bytes, now_ns, each->work_ns);
            worked_ns += is_granted ? each->work_ns : 0;
        }
    }
    return (double)worked_ns / HOUR_NS;
}

static void test_a_large_program_does_not_keep_small_tables_out(void)
{
    Demand demands[] = {{90 * MIB, 3 * NS_PER_S, NS_PER_S, 0, 0},
                        {2 * MIB, 20 * NS_PER_MS, 5 * NS_PER_S, 0, 0}};
    g_assert_cmpfloat(run_for_an_hour(demands, 2), <, 0.022);
    g_assert_cmpuint(demands[0].granted, >, 15);
    g_assert_cmpuint(demands[1].refused, ==, 0);
}

static void test_small_tables_keep_to_the_share_too(void)
{
    Demand demands[] = {{2 * MIB, 20 * NS_PER_MS, 10 * NS_PER_MS, 0, 0},
                        {90 * MIB, NS_PER_S, NS_PER_S, 0, 0}};
    g_assert_cmpfloat(run_for_an_hour(demands, 2), <, 0.022);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reloads/small-first", test_a_large_program_does_not_keep_small_tables_out);
    g_test_add_func("/reloads/share", test_small_tables_keep_to_the_share_too);
    return g_test_run();
}
