// Covers: symbolizer/probes/*.c
/* The input is an ELF file. Every probe that is chosen for it lies inside it. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbolizer/probes/hints.h"
#include "symbolizer/probes/sites.h"

static int input;

static int open_input(Place place, G_GNUC_UNUSED const char *name)
{
    return place == PLACE_SUBJECT ? dup(input) : -ENOENT;
}

static void check(GBytes *answer, size_t file_bytes)
{
    size_t size;
    const SiteList *list = g_bytes_get_data(answer, &size);
    for (size_t i = 0; i < (size - sizeof(*list)) / sizeof(*list->sites); i++)
        g_assert_true(list->sites[i].offset > 0 && list->sites[i].offset < file_bytes);
    g_bytes_unref(answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = memfd_create("input", 0);
    g_assert_cmpint(write(input, data, size), ==, size);
    g_auto(Functions) functions = {0};
    if (functions_open(&functions, open_input, 8 << 20, NULL)) {
        check(sites_of_allocator(&functions), size);
        check(sites_of_functions(&functions, (char *[]){"*", "malloc", NULL}), size);
        check(sites_of_caller(&functions, size / 8), size);
        g_bytes_unref(hints_nearest(&functions, "mallok"));
    }
    close(input);
    return 0;
}
