/* The capture's bounded tables: what each does at its limit, and that it recovers. */
#include "base/secret_pool.h"
#include "base/units.h"
#include "capture/intake/raw_epoch.h"
#include "capture/naming/task_labels.h"
#include "capture/sampler/dictionary.h"

#define LIMIT (16 * MIB)

static void test_stack_store(void)
{
    g_autoptr(StackStore) store = stack_store_new(65536);
    for (int round = 0; round < 2; round++) {
        uint64_t frames[16] = {0}, stored = 0;
        for (; stack_store_add(store, stored + 1, ENDING_TRUNCATED, frames, stored % 16);)
            frames[0] = ++stored;
        g_assert_cmpuint(stored, >, 500);
        g_assert_cmpuint(stack_store_bytes(store), <=, 65536);
        g_assert_cmpint(stack_store_find(store, stored + 1)->ending, ==, ENDING_OVERFLOW);
        g_assert_false(stack_store_add(store, 1, ENDING_COMPLETE, NULL, 0));

        for (uint64_t i = 0; i < stored; i++) {
            const Stack *stack = stack_store_find(store, i + 1);
            g_assert_cmpint(stack->ending, ==, ENDING_TRUNCATED);
            g_assert_cmpuint(stack->depth, ==, i % 16);
            g_assert_true(!stack->depth || stack->frames[0] == i);
        }
        stack_store_clear(store);
        g_assert_cmpint(stack_store_find(store, 1)->ending, ==, ENDING_OVERFLOW);
    }
}

static void test_stack_store_shares_equal_stacks(void)
{
    g_autoptr(StackStore) store = stack_store_new(65536);
    uint64_t frames[200] = {0};
    for (uint64_t id = 0; id < 1000; id++)
        g_assert_true(stack_store_add_shared(store, id, id % 2, frames, 195 + id % 5));
    for (uint64_t id = 0; id < 1000; id++) {
        g_assert_cmpuint(stack_store_find(store, id)->ending, ==, id % 2);
        g_assert_cmpuint(stack_store_find(store, id)->depth, ==, 195 + id % 5);
    }
}

static void test_dictionary(void)
{
    Dictionary *dictionary = dictionary_new(ACCOUNT_PATHS, 1000);
    uint64_t id = 1;
    while (dictionary_put(dictionary, id, "/usr/bin/program", 1))
        id++;
    g_assert_true(dictionary_is_crowded(dictionary));
    g_assert_cmpuint(dictionary_bytes(dictionary), >, memory_floor(ACCOUNT_PATHS));
    g_assert_cmpuint(dictionary_bytes(dictionary), <, LIMIT);

    dictionary_touch(dictionary, 2, 2);
    dictionary_finish_epoch(dictionary, 3);
    g_autofree char *kept = dictionary_get(dictionary, 2);
    g_assert_cmpstr(kept, ==, "/usr/bin/program");
    g_assert_null(dictionary_get(dictionary, 1));
    g_assert_false(dictionary_is_crowded(dictionary));
    g_assert_true(dictionary_put(dictionary, id, "/usr/bin/program", 4));
    dictionary_free(dictionary);
    g_assert_cmpuint(memory_leased(ACCOUNT_PATHS), ==, 0);
}

static void test_stack_store_takes_the_room_that_there_is(void)
{
    g_autoptr(StackStore) store = stack_store_new(LIMIT);
    size_t room = memory_room(ACCOUNT_STACKS);
    uint64_t frames[100] = {0};
    for (uint64_t id = 1; stack_store_add(store, id, ENDING_COMPLETE, frames, 100);)
        id++;
    g_assert_cmpuint(stack_store_bytes(store), <=, room);
    g_assert_cmpuint(stack_store_bytes(store), >, room / 10 * 9);
    stack_store_clear(store);
    g_assert_cmpuint(memory_room(ACCOUNT_STACKS), ==, room);
}

static void add_label(Profile *profile, const char *key, const char *value)
{
    profile_add(profile, &(Sample){profile_intern_service(profile, "s", NULL, 0),
                                   &(Label){key, value}, 1, .values = (int64_t[]){1, 1}});
}

static void test_task_labels(void)
{
    TaskLabels labels = task_labels_make();
    char label[TASK_LABEL_BYTES];
    g_assert_cmpstr(task_labels_name(&labels, 7, 0, label), ==, "7");
    g_assert_cmpstr(task_labels_name(&labels, 7, 50, label), ==, "7#2");
    g_assert_cmpstr(task_labels_name(&labels, 7, 0, label), ==, "7");
    for (uint32_t id = 100; id < 10000; id++)
        task_labels_name(&labels, id, 1, label);

    g_autoptr(Profile) profile = profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT);
    add_label(profile, SCOPE_TID, "7#2");
    add_label(profile, SCOPE_THREAD, "100");
    task_labels_keep(&labels, profile);
    g_assert_cmpuint(task_labels_bytes(&labels), <, 1000);
    g_assert_cmpstr(task_labels_name(&labels, 7, 50, label), ==, "7#2");
    g_assert_cmpstr(task_labels_name(&labels, 7, 60, label), ==, "7#3");
    g_assert_cmpstr(task_labels_name(&labels, 100, 2, label), ==, "100");
    task_labels_clear(&labels);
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
    g_autoptr(RawEpoch) segment = raw_epoch_new(
        &(Budget){.store = 4096, .epoch_stacks = 4096, .counter = 4096, .spill = 4096},
        "/nonexistent");
    g_test_expect_message(NULL, G_LOG_LEVEL_WARNING, "*[overflow]*");
    for (uint64_t i = 0; i < 10000; i++) {
        struct count_key key = {.cgroup = i % 2 ? 1 : i + 2, .user_stack = STACK_FIRST + i};
        raw_epoch_count(segment, &key, (Tally){1, 1000, 0});
    }
    g_test_assert_expected_messages();
    g_assert_true(raw_epoch_is_crowded(segment));
    g_assert_false(raw_epoch_has_counts(segment, STREAM_BURST));

    Sums sums = {0};
    raw_epoch_visit(segment, STREAM_CONTINUOUS, add_to_sums, &sums);
    g_assert_cmpuint(sums.samples, ==, 10000);
    g_assert_cmpuint(sums.overflow, >, 9000);
    g_assert_cmpuint(sums.of_cgroup_1, ==, 5000);
    raw_epoch_clear(segment);
    g_assert_false(raw_epoch_is_crowded(segment));
}

static void test_segment_is_not_crowded_by_what_it_inherits(void)
{
    g_autoptr(RawEpoch) segment = raw_epoch_new(
        &(Budget){.store = 16384, .epoch_stacks = 16384, .counter = 4096, .spill = 4096},
        "/nonexistent");
    uint64_t frames[1000] = {0};
    stack_store_add(segment->stacks, STACK_FIRST, ENDING_COMPLETE, frames, 1000);
    g_assert_true(raw_epoch_is_crowded(segment));
    segment->inherited_bytes = stack_store_bytes(segment->stacks);
    g_assert_false(raw_epoch_is_crowded(segment));
    stack_store_add(segment->stacks, STACK_FIRST + 1, ENDING_COMPLETE, frames, 500);
    g_assert_true(raw_epoch_is_crowded(segment));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_assert_true(memory_set_limit(LIMIT, 0, NULL));
    g_test_add_func("/stack-store", test_stack_store);
    g_test_add_func("/stack-store/shared", test_stack_store_shares_equal_stacks);
    g_test_add_func("/stack-store/room", test_stack_store_takes_the_room_that_there_is);
    g_test_add_func("/task-labels", test_task_labels);
    g_test_add_func("/dictionary", test_dictionary);
    g_test_add_func("/secret-pool", test_secret_pool);
    g_test_add_func("/segment/no-spill-file", test_segment_without_a_spill_file);
    g_test_add_func("/segment/inherited", test_segment_is_not_crowded_by_what_it_inherits);
    return g_test_run();
}
