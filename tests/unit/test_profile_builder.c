/* The open window of a made-up host, under the default memory limit. */
#include "profile/footprint.h"
#include "tests/bench/replay.h"

#define STEP (64 * KIB)

static bool give_way_if_urgent(size_t bytes, bool is_urgent, void *context)
{
    Lease *cache = context;
    return is_urgent && cache->bytes &&
           lease_resize(cache, cache->bytes - MIN(bytes, cache->bytes));
}

static void test_a_copy_is_whole_beside_a_full_cache(void)
{
    static Replay replay;
    g_autoptr(GError) error = NULL;
    start_stages(&replay, 2, &error);
    g_assert_no_error(error);
    replay.builder =
        builder_new(STREAM_CONTINUOUS, memory_floor(ACCOUNT_WORK), cpu_stream(NS_PER_MS));
    replay.host = (Host){.stream = STREAM_CONTINUOUS, .hz = 1000, .tail_percent = 75};
    start_host(&replay, g_get_tmp_dir(), (char *[]){"/usr/bin/true", "/usr/bin/make", NULL});
    replay_samples(&replay, 1000);

    g_auto(Lease) rows = {ACCOUNT_ROWS, 0};
    memory_set_trimmer(ACCOUNT_SYMBOLS, NULL, NULL);
    memory_set_trimmer(ACCOUNT_ROWS, give_way_if_urgent, &rows);
    while (lease_resize(&rows, rows.bytes + STEP))
        continue;
    g_assert_cmpuint(memory_room(ACCOUNT_WINDOWS), <, builder_bytes(replay.builder));

    g_autoptr(Profile) copy = builder_copy(replay.builder, monotonic_ns());
    g_autoptr(Profile) window = builder_take(replay.builder, monotonic_ns());
    g_assert_cmpuint(profile_footprint(window).stacks, >, 500);
    g_assert_cmpuint(profile_footprint(copy).stacks, ==, profile_footprint(window).stacks);
    memory_set_trimmer(ACCOUNT_ROWS, NULL, NULL);
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/builder/copy", test_a_copy_is_whole_beside_a_full_cache);
    return g_test_run();
}
