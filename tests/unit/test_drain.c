/* Whatever the sampler sends or counts, and whenever, ends up in the right epoch, once. */
#include "tests/unit/capture_rig.h"

#define FILE_ID FILE_FIRST
#define STACK_ID 100

static Drain *drain;
static GAsyncQueue *crowdings;

static void note_crowded(void *unused G_GNUC_UNUSED)
{
    g_async_queue_push(crowdings, &crowdings);
}

static void start(Limits limits)
{
    rig_start(limits);
    crowdings = g_async_queue_new();
    drain = drain_new(&tables, g_get_tmp_dir(), note_crowded, NULL);
    rig_report(FILE_ID, "/file", FIRST_EPOCH);
    rig_open(FILE_ID, 0);
}

static void stop(void)
{
    drain_free(drain);
    g_async_queue_unref(crowdings);
    rig_stop();
}

static void send_stack(uint64_t id, uint32_t epoch, bool wake)
{
    struct {
        struct stack_message message;
        uint64_t frame;
    } stack = {{{MESSAGE_STACK, 0, epoch, id}, ENDING_COMPLETE, 1}, rig_frame(FILE_ID, id)};
    rig_send(&stack, sizeof(stack), wake);
}

static void count_ticks(uint64_t stack, uint64_t samples)
{
    rig_count((Counted){{.user_stack = stack}, {samples, .weight = 1000 * samples}});
}

static void assert_epoch(RawEpoch *raw, uint64_t ticks, uint64_t stack, enum ending ending)
{
    g_assert_cmpuint(raw->taken[STREAM_CONTINUOUS], ==, ticks);
    g_assert_cmpuint(raw->totals[STREAM_CONTINUOUS][KIND_CPU].samples, ==, ticks);
    g_assert_cmpint(stack_store_find(raw->stacks, stack)->ending, ==, ending);
}

static void test_a_stack_goes_to_the_epoch_in_which_it_was_taken(void)
{
    start((Limits){0});
    for (uint32_t epoch = FIRST_EPOCH; epoch < FIRST_EPOCH + 3; epoch++) {
        send_stack(STACK_ID + epoch, epoch, false);
        count_ticks(STACK_ID + epoch, epoch);
        RawEpoch *raw = drain_end_epoch(drain);
        g_assert_cmpuint(raw->epoch, ==, epoch);
        g_assert_cmpuint(sampler.epoch, ==, epoch + 1);
        assert_epoch(raw, epoch, STACK_ID + epoch, ENDING_COMPLETE);
        assert_epoch(raw, epoch, STACK_ID + epoch - 1, ENDING_OVERFLOW);
        drain_recycle(drain, raw);
    }
    stop();
}

static void test_counts_that_fill_the_map_are_drained_into_the_open_epoch(void)
{
    start((Limits){0});
    send_stack(STACK_ID, FIRST_EPOCH, false);
    count_ticks(STACK_ID, 5);
    struct message filling = {MESSAGE_COUNTS_FILLING, .id = tables.budget.counts / 2};
    rig_send(&filling, sizeof(filling), true);
    while (!drain_use(drain).drains)
        g_usleep(G_TIME_SPAN_MILLISECOND);

    count_ticks(STACK_ID, 2);
    RawEpoch *raw = drain_end_epoch(drain);
    g_assert_cmpuint(raw->epoch, ==, FIRST_EPOCH);
    assert_epoch(raw, 7, STACK_ID, ENDING_COMPLETE);
    g_assert_cmpuint(drain_use(drain).drains, ==, 2);
    drain_recycle(drain, raw);
    stop();
}

static void test_an_open_event_is_in_each_epoch_with_its_one_stack(void)
{
    start((Limits){0});
    send_stack(STACK_ID, FIRST_EPOCH, false);
    sampler.open_event = (Counted){{.user_stack = STACK_ID, .kind = KIND_OFF_CPU}, {.weight = 40}};
    for (int i = 0; i < 3; i++) {
        RawEpoch *raw = drain_end_epoch(drain);
        assert_epoch(raw, 0, STACK_ID, ENDING_COMPLETE);
        g_assert_cmpuint(raw->totals[STREAM_CONTINUOUS][KIND_OFF_CPU].weight, ==, 40);
        drain_recycle(drain, raw);
        drain_close_unused_files(drain);
        g_assert_cmpuint(files_use_now(tables.files).open, ==, 2);
    }

    sampler.open_event.count.weight = 0;
    drain_recycle(drain, drain_end_epoch(drain));
    drain_close_unused_files(drain);
    g_assert_cmpuint(files_use_now(tables.files).open, ==, 1);
    stop();
}

static void send_first_sight(void)
{
    FirstSight sight = rig_first_sight(STACK_ID, FILE_ID, FIRST_EPOCH);
    rig_send(&sight.block, sizeof(sight.block), false);
    rig_send(&sight.walk, sizeof(sight.walk) + sizeof(sight.so_far), false);
    count_ticks(STACK_ID, 1);
}

static void *load_wanted_table(void *unused G_GNUC_UNUSED)
{
    rig_load_table(files_next_wanted(tables.files, 60 * NS_PER_S));
    return NULL;
}

static void test_an_epoch_waits_for_the_table_of_a_held_stack(void)
{
    start((Limits){0});
    send_first_sight();
    GThread *loader = g_thread_new("loader", load_wanted_table, NULL);
    RawEpoch *raw = drain_end_epoch(drain);
    g_thread_join(loader);
    assert_epoch(raw, 1, STACK_ID, ENDING_COMPLETE);
    drain_recycle(drain, raw);
    stop();
}

static void test_an_epoch_gives_up_on_a_file_that_does_not_open(void)
{
    start((Limits){0});
    rig_report(FILE_ID + 1, "/on/a/dead/mount", FIRST_EPOCH);
    FirstSight sight = rig_first_sight(STACK_ID, FILE_ID + 1, FIRST_EPOCH);
    rig_send(&sight.walk, sizeof(sight.walk) + sizeof(sight.so_far), false);
    count_ticks(STACK_ID, 1);
    RawEpoch *raw = drain_end_epoch(drain);
    assert_epoch(raw, 1, STACK_ID, ENDING_TABLE_NOT_LOADED);
    drain_recycle(drain, raw);
    stop();
}

static void test_a_crowded_epoch_asks_for_its_end(void)
{
    start((Limits){.store_bytes = 64 * KIB});
    for (uint64_t id = STACK_ID; id < STACK_ID + 2000; id++)
        send_stack(id, FIRST_EPOCH, id == STACK_ID + 1999);
    g_assert_nonnull(g_async_queue_timeout_pop(crowdings, G_TIME_SPAN_MINUTE));
    drain_recycle(drain, drain_end_epoch(drain));
    g_assert_false(drain_use(drain).is_crowded);
    stop();
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/drain/epochs", test_a_stack_goes_to_the_epoch_in_which_it_was_taken);
    g_test_add_func("/drain/filling",
                    test_counts_that_fill_the_map_are_drained_into_the_open_epoch);
    g_test_add_func("/drain/open-event", test_an_open_event_is_in_each_epoch_with_its_one_stack);
    g_test_add_func("/drain/held", test_an_epoch_waits_for_the_table_of_a_held_stack);
    g_test_add_func("/drain/gives-up", test_an_epoch_gives_up_on_a_file_that_does_not_open);
    g_test_add_func("/drain/crowded", test_a_crowded_epoch_asks_for_its_end);
    return g_test_run();
}
