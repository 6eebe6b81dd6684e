/* The row pool over plain memory, with files and a sampler that only keep count. */
#include "base/units.h"
#include "capture/files/row_pool.h"

#define OWNERS 2000
#define SLABS 64

/* It stands for the files too. */
struct Sampler {
    int64_t uses[OWNERS];
    uint32_t places[OWNERS];
    bool has_slab[SLABS];
    bool may_be_read; /* a table that has been taken back */
    bool refuses_slabs;
};

int64_t files_last_use(Files *sampler, uint32_t owner)
{
    return ((Sampler *)sampler)->uses[owner];
}

void files_set_table(Files *files, uint32_t owner, uint32_t place)
{
    Sampler *sampler = (Sampler *)files;
    g_assert_true(place == TABLE_NOT_LOADED || !sampler->may_be_read);
    sampler->may_be_read |= place == TABLE_NOT_LOADED;
    sampler->places[owner] = place;
}

void sampler_wait(Sampler *sampler)
{
    sampler->may_be_read = false;
}

bool sampler_add_slabs(Sampler *sampler, uint32_t first, uint32_t count, void *memory G_GNUC_UNUSED)
{
    if (sampler->refuses_slabs)
        return false;
    for (uint32_t slab = first; slab < first + count; slab++) {
        g_assert_false(sampler->has_slab[slab]);
        sampler->has_slab[slab] = true;
    }
    return true;
}

void sampler_remove_slab(Sampler *sampler, uint32_t slab)
{
    g_assert_false(sampler->may_be_read);
    sampler->has_slab[slab] = false;
}

static RowPool *new_pool(size_t max_bytes, Sampler *sampler)
{
    return row_pool_new(max_bytes, sampler, (Files *)sampler);
}

static RowPoolOutcome try_add(RowPool *pool, uint32_t owner, size_t bytes)
{
    g_auto(Lease) job = {ACCOUNT_WORK, 0};
    lease_resize(&job, row_pool_price(bytes));
    g_autoptr(GBytes) table = g_bytes_new_take(g_strnfill(bytes, (char)owner), bytes);
    return row_pool_add(pool, owner, table, &job);
}

static bool add(RowPool *pool, uint32_t owner, size_t bytes)
{
    return try_add(pool, owner, bytes) == ROWS_ADDED;
}

static void test_a_slab_that_is_refused_once(void)
{
    Sampler sampler = {.refuses_slabs = true};
    g_autoptr(RowPool) pool = new_pool(ROW_SLAB_BYTES, &sampler);
    g_assert_cmpint(try_add(pool, 0, 160), ==, ROWS_NO_SLAB);
    g_assert_cmpint(try_add(pool, 0, ROW_SLAB_BYTES), ==, ROWS_TOO_LARGE);
    sampler.refuses_slabs = false;
    g_assert_cmpint(try_add(pool, 0, 160), ==, ROWS_ADDED);
}

static int64_t seconds_ago(int64_t seconds)
{
    return monotonic_ns() - seconds * NS_PER_S;
}

static void test_at_its_size_the_least_used_go(void)
{
    Sampler sampler = {.uses = {5, 9, 1, 2, 7, 8}};
    int64_t now = monotonic_ns();
    for (size_t i = 0; i < 6; i++)
        sampler.uses[i] += now;
    g_autoptr(RowPool) pool = new_pool(16 + 4 * 160, &sampler);
    for (uint32_t owner = 0; owner < 4; owner++)
        g_assert_true(add(pool, owner, 160));
    g_assert_true(add(pool, 4, 161));
    g_assert_true(add(pool, 5, 9 * 16));
    g_assert_false(add(pool, 6, 16 + 4 * 160));
    g_assert_cmpmem(sampler.places, 7 * 4, ((uint32_t[]){1, 11, 0, 0, 21, 32, 0}), 7 * 4);
    g_assert_cmpuint(row_pool_used_bytes(pool), ==, 640);
}

static void test_grows_for_tables_in_use_and_gives_slabs_back(void)
{
    Sampler sampler = {.uses = {INT64_MAX, seconds_ago(0), seconds_ago(100), seconds_ago(1000)}};
    g_autoptr(RowPool) pool = new_pool(SLABS * ROW_SLAB_BYTES, &sampler);
    add(pool, 0, ROW_SLAB_BYTES - 16);
    for (uint32_t owner = 1; owner < 4; owner++)
        add(pool, owner, 2 * ROW_SLAB_BYTES);
    g_assert_cmpuint(memory_leased(ACCOUNT_ROWS), ==, 7 * ROW_SLAB_BYTES);

    sampler.uses[4] = seconds_ago(1);
    add(pool, 4, ROW_SLAB_BYTES);
    g_assert_cmpuint(sampler.places[3], ==, TABLE_NOT_LOADED);
    g_assert_cmpuint(memory_leased(ACCOUNT_ROWS), ==, 6 * ROW_SLAB_BYTES);

    g_assert_true(row_pool_trim(1, false, pool));
    g_assert_false(row_pool_trim(1, false, pool));
    g_assert_true(sampler.places[1] && !sampler.places[2] && sampler.places[4]);
    g_assert_true(row_pool_trim(1, true, pool));
    g_assert_true(sampler.places[1] && !sampler.places[4]);
    g_assert_true(row_pool_trim(1, true, pool));
    g_assert_false(row_pool_trim(1, true, pool));
    g_assert_cmpuint(memory_leased(ACCOUNT_ROWS), ==, ROW_SLAB_BYTES);
}

static void assert_is_whole(RowPool *pool, const Sampler *sampler, uint32_t owner, size_t bytes)
{
    uint32_t place = sampler->places[owner];
    g_autofree char *expected = g_strnfill(bytes, (char)owner);
    g_assert_cmpmem(row_pool_unit(pool, place), bytes, expected, bytes);
    for (size_t slab = place / ROW_SLAB_UNITS; slab * ROW_SLAB_BYTES < place * 16UL + bytes; slab++)
        g_assert_true(sampler->has_slab[slab]);
}

static void test_tables_never_overlap_or_lose_a_slab(void)
{
    static Sampler sampler;
    static uint32_t sizes[OWNERS];
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(RowPool) pool = new_pool(8 * ROW_SLAB_BYTES, &sampler);
    for (uint32_t owner = 0; owner < OWNERS; owner++) {
        sampler.uses[owner] = seconds_ago(g_rand_int_range(random, 0, 700));
        sizes[owner] = g_rand_int_range(random, 1, owner % 50 ? 30000 : 3 * ROW_SLAB_BYTES);
        g_assert_true(add(pool, owner, sizes[owner]));
        assert_is_whole(pool, &sampler, owner, sizes[owner]);
        if (owner % 70 == 0)
            row_pool_trim(1, true, pool);
    }
    size_t used = 0;
    for (uint32_t owner = 0; owner < OWNERS; owner++) {
        if (sampler.places[owner])
            assert_is_whole(pool, &sampler, owner, sizes[owner]);
        used += sampler.places[owner] ? (sizes[owner] + 15) / 16 * 16 : 0;
    }
    g_assert_cmpuint(used, ==, row_pool_used_bytes(pool));
    g_assert_null(row_pool_unit(pool, 8 * ROW_SLAB_UNITS));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/row-pool/least-used", test_at_its_size_the_least_used_go);
    g_test_add_func("/row-pool/slabs", test_grows_for_tables_in_use_and_gives_slabs_back);
    g_test_add_func("/row-pool/no-overlap", test_tables_never_overlap_or_lose_a_slab);
    g_test_add_func("/row-pool/refused-slab", test_a_slab_that_is_refused_once);
    return g_test_run();
}
