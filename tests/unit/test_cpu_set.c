#include "format/pprof.h"
#include "profile/thin.h"
#include "tests/unit/made_up_window.h"

static void assert_list(const CpuSet *set, const char *expected)
{
    g_autofree char *list = cpu_set_list(set);
    g_assert_cmpstr(list, ==, expected);
    g_assert_cmpint(cpu_set_is_empty(set), ==, !expected);
}

static void test_lists(void)
{
    static const char *const CASES[][2] = {
        {"", NULL},         {"\n", NULL},
        {"(null)\n", NULL}, {"               (null)\n", NULL},
        {"0\n", "0"},       {"1,2,3,5,63-64\n", "1-3,5,63-64"},
        {"7-3,9", "9"},     {"8190-99999999999999999999999,8192", "8190-8191"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        CpuSet set = {0};
        cpu_set_add_list(&set, CASES[i][0]);
        assert_list(&set, CASES[i][1]);
    }
}

static Profile *window_without(const char *cpus)
{
    Profile *window = made_up_window((WindowSpec){.services = 2, .samples = 500});
    cpu_set_add_list(&profile_info(window)->left_out, cpus);
    return window;
}

/* All that the history does to a window. */
static void test_a_profile_keeps_them(void)
{
    g_autoptr(Profile) merged = window_without("0,200");
    g_autoptr(Profile) other = window_without("201-300");
    profile_merge(merged, other);
    g_autoptr(Profile) plain = profile_without_lines(merged);
    g_autoptr(Profile) thinned = profile_thinned(plain, 0.2);
    g_autoptr(GBytes) bytes = pprof_encode_file(thinned);
    g_autoptr(Profile) read = pprof_decode(bytes, NULL, NULL);
    assert_list(&profile_info(read)->left_out, "0,200-300");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/cpu-set/lists", test_lists);
    g_test_add_func("/cpu-set/profile", test_a_profile_keeps_them);
    return g_test_run();
}
