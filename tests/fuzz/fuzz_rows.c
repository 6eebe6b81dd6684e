// Any bytes give an error, or a table that the daemon accepts.
// Covers: symbolizer/unwind/*.c symbolizer/unwind/code/*.c
#include "symbolizer/table_check.h"
#include "symbolizer/unwind/code/starts.h"
#include "symbolizer/unwind/rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    g_autofree char *copy = g_memdup2(data, size);
    Elf *elf = elf_memory(copy, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) table = rows_build(elf, &error);
    g_assert_true(table ? table_is_sound(g_bytes_get_data(table, NULL), g_bytes_get_size(table))
                        : error != NULL);

    Image image;
    if (table && image_init(&image, elf)) {
        g_autoptr(GArray) starts =
            starts_find(&image, image.segments[image.segment_count / 2].region, &(size_t){size});
        for (guint i = 1; i < starts->len; i++)
            g_assert_cmphex(g_array_index(starts, uint64_t, i - 1), <,
                            g_array_index(starts, uint64_t, i));
    }
    elf_end(elf);
    return 0;
}
