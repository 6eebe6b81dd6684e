/* The capture's bounded tables: what each does at its limit, and that it recovers. */
#include "base/secret_pool.h"
#include "capture/dictionary.h"
#include "capture/row_pool.h"
#include "capture/segment.h"

static void test_stack_store(void)
{
    g_autoptr(StackStore) store = stack_store_new(65536);
    for (int round = 0; round < 2; round++) {
        uint64_t frames[16] = {0}, stored = 0;
        for (; stack_store_add(store, stored + 1, STACK_IS_TRUNCATED, frames, stored % 16);)
            frames[0] = ++stored;
        g_assert_cmpuint(stored, >, 500);
        g_assert_cmpuint(stack_store_bytes(store), <=, 65536);
        g_assert_cmpint(stack_store_find(store, stored + 1)->state, ==, STACK_IS_OVERFLOW);
        g_assert_false(stack_store_add(store, 1, STACK_IS_COMPLETE, NULL, 0));

        for (uint64_t i = 0; i < stored; i++) {
            const Stack *stack = stack_store_find(store, i + 1);
            g_assert_cmpint(stack->state, ==, STACK_IS_TRUNCATED);
            g_assert_cmpuint(stack->depth, ==, i % 16);
            g_assert_true(!stack->depth || stack->frames[0] == i);
        }
        stack_store_clear(store);
        g_assert_cmpint(stack_store_find(store, 1)->state, ==, STACK_IS_OVERFLOW);
    }
}

static void test_stack_store_shares_equal_stacks(void)
{
    g_autoptr(StackStore) store = stack_store_new(65536);
    uint64_t frames[200] = {0};
    for (uint64_t id = 0; id < 1000; id++)
        g_assert_true(stack_store_add_shared(store, id, id % 2, frames, 195 + id % 5));
    for (uint64_t id = 0; id < 1000; id++) {
        g_assert_cmpuint(stack_store_find(store, id)->state, ==, id % 2);
        g_assert_cmpuint(stack_store_find(store, id)->depth, ==, 195 + id % 5);
    }
}

static int64_t use_of(uint32_t owner, void *uses)
{
    return ((int64_t *)uses)[owner];
}

static void test_row_pool_evicts_the_least_used(void)
{
    char memory[16 + 4 * 160];
    int64_t uses[] = {5, 9, 1, 2, 7, 8};
    g_autoptr(RowPool) pool = row_pool_new(memory, sizeof(memory));
    g_autoptr(GArray) evicted = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t owner = 0; owner < 4; owner++)
        g_assert_cmpuint(row_pool_reserve(pool, owner, 160, use_of, uses, evicted), ==,
                         1 + 10 * owner);
    g_assert_cmpuint(evicted->len, ==, 0);

    g_assert_cmpuint(row_pool_reserve(pool, 4, 161, use_of, uses, evicted), ==, 21);
    g_assert_cmpmem(evicted->data, evicted->len * 4, ((uint32_t[]){2, 3}), 8);
    g_assert_cmpuint(row_pool_reserve(pool, 5, 9 * 16, use_of, uses, evicted), ==, 32);
    g_assert_cmpuint(row_pool_reserve(pool, 6, sizeof(memory), use_of, uses, evicted), ==, 0);
    g_assert_cmpuint(evicted->len, ==, 2);
    g_assert_cmpuint(row_pool_used_bytes(pool), ==, 640);
}

static void test_row_pool_never_overlaps(void)
{
    enum {
        OWNERS = 2000,
        BYTES = 40000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autofree char *memory = g_malloc(BYTES);
    g_autoptr(RowPool) pool = row_pool_new(memory, BYTES);
    static int64_t uses[OWNERS];
    static uint32_t places[OWNERS], sizes[OWNERS];
    for (uint32_t owner = 0; owner < OWNERS; owner++) {
        g_autoptr(GArray) evicted = g_array_new(false, false, sizeof(uint32_t));
        uses[owner] = g_rand_int(random);
        sizes[owner] = g_rand_int_range(random, 1, 3000);
        places[owner] = row_pool_reserve(pool, owner, sizes[owner], use_of, uses, evicted);
        g_autoptr(GBytes) table = g_bytes_new_take(g_strnfill(sizes[owner], owner), sizes[owner]);
        row_pool_write(pool, places[owner], table);
        for (guint i = 0; i < evicted->len; i++)
            places[g_array_index(evicted, uint32_t, i)] = 0;
    }
    g_assert_cmpuint(places[OWNERS - 1], >, 0);
    for (uint32_t owner = 0; owner < OWNERS; owner++) {
        g_autofree char *expected = g_strnfill(sizes[owner], owner);
        if (places[owner])
            g_assert_cmpmem(row_pool_unit(pool, places[owner]), sizes[owner], expected,
                            sizes[owner]);
    }
    g_assert_null(row_pool_unit(pool, BYTES / 16));
}

static void test_dictionary(void)
{
    Dictionary *dictionary = dictionary_new(1000);
    uint64_t id = 1;
    while (dictionary_put(dictionary, id, "/usr/bin/program", 1))
        id++;
    g_assert_true(dictionary_is_crowded(dictionary));
    g_assert_cmpuint(dictionary_bytes(dictionary), <=, 1000);

    dictionary_touch(dictionary, 2, 2);
    dictionary_finish_epoch(dictionary, 3);
    g_autofree char *kept = dictionary_get(dictionary, 2);
    g_assert_cmpstr(kept, ==, "/usr/bin/program");
    g_assert_null(dictionary_get(dictionary, 1));
    g_assert_false(dictionary_is_crowded(dictionary));
    g_assert_true(dictionary_put(dictionary, id, "/usr/bin/program", 4));
    dictionary_free(dictionary);
}

static void test_secret_pool(void)
{
    SecretPool *pool = secret_pool_new(1000, 8192);
    char *slots[8];
    for (int i = 0; i < 8; i++)
        memset(slots[i] = secret_pool_take(pool), 'x', 1000);
    g_assert_null(secret_pool_take(pool));
    for (int i = 0; i < 8; i++)
        secret_pool_give(pool, slots[i]);
    g_assert_cmpuint(secret_pool_bytes(pool), ==, 0);
    g_assert_cmpint(slots[7][999], ==, 0);

    g_autofree char *smaps = NULL;
    g_assert_true(g_file_get_contents("/proc/self/smaps", &smaps, NULL, NULL));
    g_assert_true(g_regex_match_simple("VmFlags:.* dd .*wf|VmFlags:.* wf .*dd", smaps, 0, 0));
    secret_pool_free(pool);
}

typedef struct {
    uint64_t samples, overflow, of_cgroup_1;
} Sums;

static void add_to_sums(const struct count_key *key, Tally tally, void *context)
{
    Sums *sums = context;
    sums->samples += tally.samples;
    sums->overflow += key->user_stack == STACK_OVERFLOW ? tally.samples : 0;
    sums->of_cgroup_1 += key->cgroup == 1 ? tally.samples : 0;
}

static void test_segment_without_a_spill_file(void)
{
    g_autoptr(Segment) segment =
        segment_new(&(Budget){.store = 4096, .counter = 4096, .spill = 4096}, "/nonexistent");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*[overflow]*");
    for (uint64_t i = 0; i < 10000; i++) {
        struct count_key key = {.cgroup = i % 2 ? 1 : i + 2, .user_stack = STACK_FIRST + i};
        segment_count(segment, &key, (Tally){1, 1000, 0});
    }
    g_test_assert_expected_messages();
    g_assert_true(segment_is_crowded(segment));
    g_assert_false(segment_has_counts(segment, STREAM_BURST));

    Sums sums = {0};
    segment_visit(segment, STREAM_CONTINUOUS, add_to_sums, &sums);
    g_assert_cmpuint(sums.samples, ==, 10000);
    g_assert_cmpuint(sums.overflow, >, 9000);
    g_assert_cmpuint(sums.of_cgroup_1, ==, 5000);
    segment_clear(segment);
    g_assert_false(segment_is_crowded(segment));
}

static void test_segment_is_not_crowded_by_what_it_inherits(void)
{
    g_autoptr(Segment) segment =
        segment_new(&(Budget){.store = 16384, .counter = 4096, .spill = 4096}, "/nonexistent");
    uint64_t frames[1000] = {0};
    stack_store_add(segment->stacks, STACK_FIRST, STACK_IS_COMPLETE, frames, 1000);
    g_assert_true(segment_is_crowded(segment));
    segment->inherited_bytes = stack_store_bytes(segment->stacks);
    g_assert_false(segment_is_crowded(segment));
    stack_store_add(segment->stacks, STACK_FIRST + 1, STACK_IS_COMPLETE, frames, 500);
    g_assert_true(segment_is_crowded(segment));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stack-store", test_stack_store);
    g_test_add_func("/stack-store/shared", test_stack_store_shares_equal_stacks);
    g_test_add_func("/row-pool/least-used", test_row_pool_evicts_the_least_used);
    g_test_add_func("/row-pool/no-overlap", test_row_pool_never_overlaps);
    g_test_add_func("/dictionary", test_dictionary);
    g_test_add_func("/secret-pool", test_secret_pool);
    g_test_add_func("/segment/no-spill-file", test_segment_without_a_spill_file);
    g_test_add_func("/segment/inherited", test_segment_is_not_crowded_by_what_it_inherits);
    return g_test_run();
}
