/* Each way in which a stack that waits for an unwind table can end. */
#include "tests/unit/capture_rig.h"

enum {
    A = FILE_FIRST,
    B
};

#define MAX_STACKS 1000

static HeldStacks *held;
static struct {
    unsigned times;
    enum ending ending;
    uint32_t depth;
    uint64_t frames[2];
} ended[MAX_STACKS];

static void take_stack(uint64_t id, enum ending ending, const uint64_t *frames, uint32_t depth,
                       void *unused G_GNUC_UNUSED)
{
    g_assert_cmpuint(depth, <=, G_N_ELEMENTS(ended->frames));
    g_assert_cmpuint(ended[id].times++, ==, 0);
    ended[id].ending = ending;
    ended[id].depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        ended[id].frames[i] = frames[i];
}

static void start(size_t max_bytes, unsigned max_depth)
{
    rig_start((Limits){.max_depth = max_depth});
    tables.budget.held_stacks = max_bytes;
    memset(ended, 0, sizeof(ended));
    held = held_stacks_new(&tables.budget, tables.files, tables.rows, take_stack, NULL);
    for (uint32_t id = A; id <= B; id++) {
        rig_report(id, "/file", 1);
        rig_open(id, 0);
    }
}

static void stop(void)
{
    held_stacks_free(held);
    rig_stop();
}

static void add(FirstSight sight)
{
    held_stacks_add_block(held, &sight.block);
    held_stacks_add(held, &sight.walk);
}

static void assert_ended(uint64_t id, enum ending ending, uint32_t file, uint32_t depth)
{
    g_assert_cmpuint(ended[id].times, ==, 1);
    g_assert_cmpint(ended[id].ending, ==, ending);
    const uint64_t frames[] = {rig_frame(file, CALLEE), rig_frame(file, ROOT)};
    g_assert_cmpmem(ended[id].frames, 8 * ended[id].depth, frames, 8 * depth);
}

static void test_each_goes_on_when_its_own_table_comes(void)
{
    start(MIB, 0);
    add(rig_first_sight(1, A, 1));
    add(rig_first_sight(2, B, 1));
    add(rig_first_sight(3, A, 1));
    held_stacks_advance(held);
    g_assert_cmpuint(ended[1].times + ended[2].times + ended[3].times, ==, 0);

    rig_load_table(B);
    held_stacks_advance(held);
    assert_ended(2, ENDING_COMPLETE, B, 2);
    g_assert_true(held_stacks_any_before(held, held_stacks_mark(held)));
    rig_load_table(A);
    held_stacks_advance(held);
    assert_ended(1, ENDING_COMPLETE, A, 2);
    assert_ended(3, ENDING_COMPLETE, A, 2);
    g_assert_false(held_stacks_any_before(held, held_stacks_mark(held)));
    stop();
}

static void test_those_before_a_mark_end_where_they_stand(void)
{
    start(MIB, 0);
    add(rig_first_sight(1, A, 1));
    uint64_t mark = held_stacks_mark(held);
    add(rig_first_sight(2, A, 1));
    held_stacks_end_before(held, mark);
    assert_ended(1, ENDING_TABLE_NOT_LOADED, A, 1);
    g_assert_cmpuint(ended[2].times, ==, 0);
    stop();
}

static void test_each_failure_has_its_reason(void)
{
    start(MIB, 0);
    rig_load_table(A);
    FirstSight uncopied = rig_first_sight(1, A, 1), astray = rig_first_sight(2, A, 1);
    uncopied.block.address += STACK_BLOCK_BYTES;
    add(uncopied);
    assert_ended(1, ENDING_SHORT_COPY, A, 1);
    astray.block.words[1] = 1234;
    add(astray);
    assert_ended(2, ENDING_WRONG_RULE, A, 1);

    add(rig_first_sight(3, B, 1));
    files_set_table(tables.files, B, TABLE_UNUSABLE);
    held_stacks_advance(held);
    assert_ended(3, ENDING_NO_TABLE, B, 1);
    stop();
}

static void test_the_limit_of_depth_holds(void)
{
    start(MIB, 1);
    rig_load_table(A);
    add(rig_first_sight(1, A, 1));
    assert_ended(1, ENDING_TRUNCATED, A, 1);
    stop();
}

static void test_blocks_of_a_lost_stack_serve_no_other(void)
{
    start(MIB, 0);
    rig_load_table(A);
    FirstSight lost = rig_first_sight(1, A, 1), next = rig_first_sight(2, A, 1);
    held_stacks_add_block(held, &lost.block);
    held_stacks_add(held, &next.walk);
    assert_ended(2, ENDING_SHORT_COPY, A, 1);
    stop();
}

static void test_one_that_finds_no_slot_is_charged_to_the_awaited_file(void)
{
    start(512, 0);
    add(rig_first_sight(1, A, 1));
    assert_ended(1, ENDING_TABLE_NOT_LOADED, A, 1);
    stop();
}

/* Returns how many it had room for. */
static unsigned overfill(bool has_equal_blocks)
{
    start(256 * KIB, 0);
    for (uint64_t id = 0; id < MAX_STACKS; id++) {
        FirstSight sight = rig_first_sight(id, A, 1);
        sight.block.words[0] = has_equal_blocks ? 0 : id;
        add(sight);
        g_assert_cmpuint(held_stacks_bytes(held), <=, 256 * KIB);
    }
    unsigned lost = 0;
    while (ended[lost].times)
        assert_ended(lost++, ENDING_TABLE_NOT_LOADED, A, 1);
    rig_load_table(A);
    held_stacks_advance(held);
    for (uint64_t id = lost; id < MAX_STACKS; id++)
        assert_ended(id, ENDING_COMPLETE, A, 2);
    stop();
    return MAX_STACKS - lost;
}

static void test_the_oldest_give_way_and_equal_blocks_are_shared(void)
{
    unsigned apart = overfill(false), shared = overfill(true);
    g_assert_cmpuint(apart, >, 50);
    g_assert_cmpuint(shared, >, apart * 3 / 2);
    g_assert_cmpuint(shared, <, MAX_STACKS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/held/tables", test_each_goes_on_when_its_own_table_comes);
    g_test_add_func("/held/mark", test_those_before_a_mark_end_where_they_stand);
    g_test_add_func("/held/reasons", test_each_failure_has_its_reason);
    g_test_add_func("/held/depth", test_the_limit_of_depth_holds);
    g_test_add_func("/held/lost", test_blocks_of_a_lost_stack_serve_no_other);
    g_test_add_func("/held/full", test_the_oldest_give_way_and_equal_blocks_are_shared);
    g_test_add_func("/held/no-slot", test_one_that_finds_no_slot_is_charged_to_the_awaited_file);
    return g_test_run();
}
