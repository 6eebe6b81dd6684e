/* What the cache of names keeps as time passes. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "symbolizer/names/namer.h"
#include "tests/unit/moved_clock.h"

static char *folder;

static char *shell(const char *command)
{
    char *argv[] = {"sh", "-c", (char *)command, NULL}, *output;
    int status;
    g_assert_true(g_spawn_sync(folder, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL,
                               &status, NULL));
    g_assert_cmpint(status, ==, 0);
    return output;
}

static int open_in_folder(Place place, const char *name)
{
    if (place != PLACE_SUBJECT && place != PLACE_ROOT)
        return -ENOENT;
    g_autofree char *path = g_build_filename(folder, place == PLACE_SUBJECT ? "app" : name, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static bool has_inlined_calls(Namer *namer, int unit)
{
    g_autofree char *command = g_strdup_printf("nm -S app | grep ' rest%d$'", unit);
    g_autofree char *symbol = shell(command);
    char *rest;
    uint64_t address = strtoull(symbol, &rest, 16), size = strtoull(rest, NULL, 16);
    g_autofree NamesRequest *request = g_malloc(sizeof(*request) + size * sizeof(uint64_t));
    *request = (NamesRequest){1, LINES_WANTED, .by_address = true, .count = size};
    for (size_t i = 0; i < size; i++)
        request->offsets[i] = address + i;
    g_autoptr(GBytes) batch = namer_answer(namer, request, 0, NULL);
    g_assert_nonnull(batch);
    return memmem(g_bytes_get_data(batch, NULL), g_bytes_get_size(batch), "fetch", 5);
}

static void test_split_units(void)
{
    g_autofree char *source = g_canonicalize_filename("tests/workloads/units.c", NULL);
    g_setenv("SOURCE", source, true);
    folder = g_dir_make_tmp(NULL, NULL);
    g_free(shell("for n in 1 2; do gcc -O2 -g -gsplit-dwarf -fPIC -DUNIT=$n -c -o $n.o \"$SOURCE\";"
                 "done; ld -shared -o app 1.o 2.o"));
    g_autoptr(Namer) namer = namer_new(&(ChildSetup){32 << 20, 60000000000, 0}, open_in_folder);
    g_assert_true(has_inlined_calls(namer, 1));

    g_free(shell("rm 1.dwo; mv 2.dwo away"));
    clock_lead += 2 * G_TIME_SPAN_DAY;
    g_assert_true(has_inlined_calls(namer, 1));
    g_assert_false(has_inlined_calls(namer, 2));
    clock_lead += 6 * G_TIME_SPAN_MINUTE;
    g_assert_true(has_inlined_calls(namer, 1));

    g_free(shell("mv away 2.dwo"));
    clock_lead += 6 * G_TIME_SPAN_MINUTE;
    g_assert_true(has_inlined_calls(namer, 2));
    g_free(shell("rm app ?.o 2.dwo && rmdir \"$PWD\""));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/namer/split-units", test_split_units);
    return g_test_run();
}
