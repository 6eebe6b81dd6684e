// Lookups in any Go table end, and give strings that lie inside the file.
// Covers: symbolizer/unwind/go_table.c symbolizer/unwind/image.c
#include "symbolizer/unwind/go_table.h"

static void look_up(const GoTable *table, uint64_t address, size_t file_size)
{
    SymbolLine lines[BATCH_MAX_LINES];
    size_t count = go_table_lines(table, address, lines);
    for (size_t i = 0; i < count; i++)
        g_assert_cmpuint(MAX(strlen(lines[i].function), strlen(lines[i].file)), <, file_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    g_autofree char *copy = g_memdup2(data, size);
    Elf *elf = elf_memory(copy, size);
    Image image;
    GoTable table;
    GoFunction function;
    if (image_init(&image, elf) && go_table_init(&table, &image)) {
        for (uint32_t i = 0; go_table_function(&table, i, &function); i++) {
            look_up(&table, function.start + 5, size);
            look_up(&table, function.end - 1, size);
        }
    }
    elf_end(elf);
    return 0;
}
