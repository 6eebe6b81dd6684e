// Covers: symbolizer/batch.c
/* The input is what a subverted child sends as a batch of one answer. */
#include <string.h>

#include "symbolizer/batch.h"

static void check_text(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    g_assert_null(strpbrk(text, "\n\033"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(SymbolBatch) batch = batch_read(data, size, 1);
    if (!batch)
        return 0;
    check_text(batch->build_id);
    check_text(batch->advice);
    for (size_t i = 0; i < batch->answers->line_count; i++) {
        check_text(batch->answers->lines[i].function);
        check_text(batch->answers->lines[i].system_name);
        check_text(batch->answers->lines[i].file);
    }
    return 0;
}
