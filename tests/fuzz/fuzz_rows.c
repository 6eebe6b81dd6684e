// Any bytes give an error, or a table that the daemon accepts.
// Covers: symbolizer/unwind/*.c
#include "symbolizer/table_check.h"
#include "symbolizer/unwind/rows.h"
#include "symbolizer/unwind/spans.h"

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
    g_auto(Spans) spans = {0};
    if (image_init(&image, elf))
        spans_init(&spans, &image);
    g_assert_cmpuint(spans_start_of(&spans, size), <=, size);
    elf_end(elf);
    return 0;
}
