// Covers: symbolizer/names/*.c symbolizer/batch.c symbolizer/unwind/debug_section.c
/* The input is an ELF file, and its own debug file and package too. Whatever the child makes of it,
 * the parent must accept. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbolizer/batch.h"
#include "symbolizer/names/namer.h"

#define OFFSET_COUNT 64

static int input;

static int open_input(Place place, G_GNUC_UNUSED const char *name)
{
    return place == PLACE_SUBJECT || place == PLACE_ROOT_DEBUG ? dup(input) : -ENOENT;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = memfd_create("input", 0);
    g_assert_cmpint(write(input, data, size), ==, size);
    g_autoptr(Namer) namer =
        namer_new(&(ChildSetup){.memory_bytes = 8 << 20, .timeout_ns = INT64_MAX}, open_input);

    g_autofree NamesRequest *request = g_malloc(sizeof *request + OFFSET_COUNT * sizeof(uint64_t));
    *request = (NamesRequest){.file_id = 1, .lines = LINES_WANTED, .count = OFFSET_COUNT};
    /* The second round finds the first one's answers in the cache. */
    for (uint64_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < OFFSET_COUNT; i++)
            request->offsets[i] = size / 2 * i / OFFSET_COUNT + 7 * round;
        g_autoptr(GBytes) flat = namer_answer(namer, request, 0, NULL);
        if (!flat)
            break;
        g_autoptr(SymbolBatch) batch =
            batch_read(g_bytes_get_data(flat, NULL), g_bytes_get_size(flat), OFFSET_COUNT);
        g_assert_nonnull(batch);
    }
    close(input);
    return 0;
}
