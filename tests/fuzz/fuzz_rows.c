// Any bytes give an error, or a table that the daemon accepts.
// Covers: symbolizer/unwind/*.c
#include "symbolizer/table_check.h"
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

    uint64_t address = size, entry;
    rows_find_entries(elf, &address, 1, &entry);
    g_assert_cmpuint(entry, <=, address);
    elf_end(elf);
    return 0;
}
