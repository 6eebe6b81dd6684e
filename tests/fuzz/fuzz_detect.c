// The loop and the built-ins of any file that passes for a runtime lie inside it.
// Covers: symbolizer/runtimes/*.c symbolizer/runtimes/*/*.c
#include "symbolizer/runtimes/detect.h"
#include "symbolizer/runtimes/v8/layout.h"

#include <glib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    g_autofree char *copy = g_memdup2(data, size);
    Elf *elf = elf_memory(copy, size);
    struct runtime_facts facts = runtime_detect(elf);
    for (size_t i = 0; i < RUNTIME_LOOP_PARTS; i++)
        g_assert_cmpuint(MAX(facts.loop[i].end, facts.inner_loop[i].end), <=, size);
    if (facts.runtime == RUNTIME_V8 && !facts.refusal) {
        struct v8_layout layout;
        memcpy(&layout, &facts.layout, sizeof(layout));
        g_assert_cmpuint(layout.builtins.start, <=, facts.loop[0].start);
        g_assert_cmpuint(layout.builtins.end, <=, size);
    }
    elf_end(elf);
    return 0;
}
