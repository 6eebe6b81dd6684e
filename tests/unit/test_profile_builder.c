/* The open window of a made-up host, under the default memory limit. */
#include <stdlib.h>

/* With the sanitizers, each request for names takes long. */
#define IMAGES 4

#include "profile/footprint.h"
#include "tests/bench/replay.h"

#define STEP (64 * KIB)

static Replay replay;

/* Every call replays the same samples, in several epochs. */
static void replay_window(size_t max_work_bytes, unsigned epochs, unsigned samples)
{
    builder_free(replay.builder);
    replay.builder = builder_new(STREAM_CONTINUOUS, max_work_bytes, cpu_stream(NS_PER_MS));
    replay.host.samples = 0;
    while (epochs--)
        replay_samples(&replay, samples);
}

typedef struct {
    const Profile *profile;
    GHashTable *stacks;
} Listing;

static void list_stack(const Sample *sample, void *context)
{
    Listing *listing = context;
    GString *text = g_string_new(profile_service_name(listing->profile, sample->service));
    for (size_t i = 0; i < sample->frame_count; i++) {
        Frame frame = profile_frame(listing->profile, sample->frames[i]);
        g_string_append_printf(text, ";%s %s %s:%u %s %" G_GINT64_MODIFIER "x %d", frame.function,
                               frame.system_name, frame.file, frame.line, frame.module,
                               frame.address, frame.inlined);
    }
    g_hash_table_add(listing->stacks, g_string_free(text, false));
}

static GHashTable *stacks_of_window(size_t max_work_bytes)
{
    replay_window(max_work_bytes, 4, 900);
    g_autoptr(Profile) window = builder_take(replay.builder, monotonic_ns());
    Listing listing = {window, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    profile_visit_all(window, list_stack, &listing);
    g_assert_cmpuint(profile_ledger(window).complete, ==, replay.host.samples);
    return listing.stacks;
}

static void test_names_that_outlast_thinning_are_right(void)
{
    g_autoptr(GHashTable) whole = stacks_of_window(memory_floor(ACCOUNT_WORK));
    g_autoptr(GHashTable) thinned = stacks_of_window(5 * MIB);
    g_assert_cmpuint(g_hash_table_size(thinned), >, 200);
    g_assert_cmpuint(g_hash_table_size(thinned), <, g_hash_table_size(whole) / 4 * 3);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, thinned);
    for (void *stack; g_hash_table_iter_next(&iter, &stack, NULL);)
        g_assert_cmpstr(g_hash_table_lookup(whole, stack), ==, stack);
}

/* Runs of neighbouring bytes, so that many lie on either side of a function's edge. */
static void test_kernel_names_equal_the_kernels_own(void)
{
    Sampler *sampler = replay.tables.sampler;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int run = 0; run < 20; run++) {
        uint64_t addresses[256];
        const char *found[G_N_ELEMENTS(addresses)];
        *addresses = sampler_kernel_text(sampler) + g_rand_int_range(random, 0, 4 * MIB);
        for (size_t i = 1; i < G_N_ELEMENTS(addresses); i++)
            addresses[i] = *addresses + i;
        kernel_names_find(replay.sources.kernel, addresses, G_N_ELEMENTS(addresses), found);
        for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
            KernelName own;
            sampler_name_kernel(sampler, &(struct kernel_code){.address = addresses[i]}, 1, &own);
            g_assert_cmpstr(found[i], ==, kernel_function(own.text));
        }
    }
}

static bool give_way_if_urgent(size_t bytes, bool is_urgent, void *context)
{
    Lease *cache = context;
    return is_urgent && cache->bytes &&
           lease_resize(cache, cache->bytes - MIN(bytes, cache->bytes));
}

static void test_a_copy_is_whole_beside_a_full_cache(void)
{
    replay_window(memory_floor(ACCOUNT_WORK), 1, 1000);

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

/* The library, which this builds, has inlined calls. */
static void start_replay(char *library)
{
    g_autoptr(GError) error = NULL;
    start_stages(&replay, 2, &error);
    g_assert_no_error(error);
    g_autofree char *command =
        g_strconcat("gcc -O2 -g -shared -fPIC -DUNIT=2 tests/workloads/units.c -o ", library, NULL);
    g_assert_cmpint(system(command), ==, 0);
    replay.host = (Host){.stream = STREAM_CONTINUOUS, .hz = 1000, .tail_percent = 75};
    start_host(&replay, g_get_tmp_dir(),
               (char *[]){library, "/usr/bin/true", "/usr/bin/make", NULL});
}

int main(int argc, char **argv)
{
    symbolizer_enter_if_child(argc, argv);
    g_test_init(&argc, &argv, NULL);
    g_autofree char *library = NULL;
    close(g_file_open_tmp(NULL, &library, NULL));
    start_replay(library);
    g_test_add_func("/builder/names-outlast-thinning", test_names_that_outlast_thinning_are_right);
    g_test_add_func("/builder/kernel-names", test_kernel_names_equal_the_kernels_own);
    g_test_add_func("/builder/copy", test_a_copy_is_whole_beside_a_full_cache);
    int status = g_test_run();
    unlink(library);
    return status;
}
