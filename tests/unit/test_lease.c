/* The memory budget: leases stay within the limit, and each account can always have its floor. */
#include "base/lease.h"
#include "base/units.h"

#define LIMIT (64 * MIB)
#define FIXED (12 * MIB)
#define STEP (256 * KIB)

typedef struct {
    Lease lease;
    size_t in_use;
} Cache;

static bool trim(size_t bytes G_GNUC_UNUSED, bool is_urgent, void *context)
{
    Cache *cache = context;
    size_t kept = is_urgent ? 0 : cache->in_use;
    return cache->lease.bytes > kept &&
           lease_resize(&cache->lease, cache->lease.bytes - MIN(STEP, cache->lease.bytes - kept));
}

static void fill(Lease *lease)
{
    while (lease_resize(lease, lease->bytes + STEP))
        continue;
}

static size_t leased_in_all(void)
{
    size_t bytes = 0;
    for (Account account = 0; account < ACCOUNT_COUNT; account++)
        bytes += memory_leased(account);
    return bytes;
}

static void test_a_cache_has_most_of_an_idle_limit(void)
{
    g_auto(Lease) rows = {ACCOUNT_ROWS, 0};
    fill(&rows);
    g_assert_cmpuint(rows.bytes, >, (LIMIT - FIXED) / 8 * 7);
    g_auto(Lease) stacks = {ACCOUNT_STACKS, 0};
    g_assert_true(lease_resize(&stacks, memory_floor(ACCOUNT_STACKS)));
}

static void test_what_is_in_use_gives_way_last(void)
{
    Cache rows = {{ACCOUNT_ROWS, 0}, 40 * MIB};
    memory_set_trimmer(ACCOUNT_ROWS, trim, &rows);
    fill(&rows.lease);
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    g_assert_true(lease_await(&work, 6 * MIB, SIZE_MAX, 0));
    g_assert_cmpuint(rows.lease.bytes, >=, rows.in_use);
    g_assert_true(lease_await(&work, memory_floor(ACCOUNT_WORK), SIZE_MAX, 0));
    g_assert_cmpuint(rows.lease.bytes, <, rows.in_use);
    g_assert_cmpuint(rows.lease.bytes, >, 24 * MIB);
    memory_set_trimmer(ACCOUNT_ROWS, NULL, NULL);
    lease_end(&rows.lease);
}

static void *end_lease(void *lease)
{
    lease_end(lease);
    return NULL;
}

static void test_jobs_take_turns(void)
{
    g_auto(Lease) first = {ACCOUNT_WORK, 0}, second = {ACCOUNT_WORK, 0};
    fill(&first);
    size_t floor = memory_floor(ACCOUNT_WORK);
    g_assert_false(lease_await(&second, floor, floor, NS_PER_MS));
    GThread *other = g_thread_new("first", end_lease, &first);
    g_assert_true(lease_await(&second, floor, floor, 60 * NS_PER_S));
    g_thread_join(other);
}

static void test_any_order_keeps_the_limit_and_the_floors(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Cache leases[ACCOUNT_COUNT] = {0};
    for (Account account = 0; account < ACCOUNT_COUNT; account++)
        leases[account].lease.account = account;
    memory_set_trimmer(ACCOUNT_SYMBOLS, trim, &leases[ACCOUNT_SYMBOLS]);
    memory_set_trimmer(ACCOUNT_ROWS, trim, &leases[ACCOUNT_ROWS]);

    for (int step = 0; step < 100000; step++) {
        Account account = g_rand_int_range(random, ACCOUNT_FIXED + 1, ACCOUNT_COUNT);
        Lease *lease = &leases[account].lease;
        size_t bytes = g_rand_int_range(random, 0, LIMIT) >> g_rand_int_range(random, 0, 5);
        int action = g_rand_int_range(random, 0, 4);
        if (action == 0) {
            lease_resize(lease, bytes);
        } else if (action == 1) {
            lease_await(lease, bytes / 4, bytes, 0);
        } else if (action == 2 && account == ACCOUNT_WORK) {
            lease_hand_over(lease, &leases[ACCOUNT_ROWS].lease, bytes);
        } else if (account < ACCOUNT_WINDOWS) {
            g_assert_true(lease_resize(lease, memory_floor(account)));
        } else if (account < ACCOUNT_SYMBOLS) {
            /* Work waits for naming to end. */
            if (account == ACCOUNT_WORK)
                lease_end(&leases[ACCOUNT_NAMING].lease);
            g_assert_true(lease_await(lease, memory_floor(account), 0, 0));
        }
        g_assert_cmpuint(leased_in_all(), <=, LIMIT);
    }
    memory_set_trimmer(ACCOUNT_SYMBOLS, NULL, NULL);
    memory_set_trimmer(ACCOUNT_ROWS, NULL, NULL);
    for (Account account = 0; account < ACCOUNT_COUNT; account++)
        lease_end(&leases[account].lease);
    g_assert_cmpuint(leased_in_all(), ==, FIXED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_assert_false(memory_set_limit(FIXED + MIB, FIXED, NULL));
    g_assert_true(memory_set_limit(LIMIT, FIXED, NULL));
    g_test_add_func("/lease/idle", test_a_cache_has_most_of_an_idle_limit);
    g_test_add_func("/lease/in-use", test_what_is_in_use_gives_way_last);
    g_test_add_func("/lease/turns", test_jobs_take_turns);
    g_test_add_func("/lease/any-order", test_any_order_keeps_the_limit_and_the_floors);
    return g_test_run();
}
