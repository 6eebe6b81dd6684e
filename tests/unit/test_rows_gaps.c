/* Instruction analysis, judged by the compiler: a library's .eh_frame is hidden, and the rules
 * derived without it are compared with the real ones at every instruction. */
#include "symbolizer/unwind/image.h"
#include "symbolizer/unwind/x86_decode.h"
#include "tests/unit/unwind_rig.h"

typedef struct {
    size_t right, unknown, wrong;
} Score;

static void score_rule(Score *score, struct unwind_rule truth, struct unwind_rule derived,
                       uint64_t address)
{
    /* Rules that start from different registers may both be true. */
    if (truth.kind != UNWIND_CALL || truth.flags ||
        (derived.kind == UNWIND_CALL && derived.cfa_reg != truth.cfa_reg))
        return;
    if (derived.kind == UNWIND_NONE || derived.kind == UNWIND_OPAQUE) {
        score->unknown++;
    } else if (derived.kind == UNWIND_CALL && derived.cfa_offset == truth.cfa_offset) {
        score->right++;
    } else {
        if (g_test_verbose())
            g_test_message("%#lx: %d, not %d", address, derived.cfa_offset, truth.cfa_offset);
        score->wrong++;
    }
}

static void test_library(const void *locate)
{
    g_autofree char *path = rig_shell(locate), *contents = NULL;
    size_t size;
    g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
    Elf *elf = elf_memory(contents, size);
    Image image;
    g_assert_true(image_init(&image, elf));

    g_autoptr(GBytes) real = rig_build(elf);
    Region eh_frame = image_section(&image, ".eh_frame");
    memset((void *)eh_frame.bytes.at, 0, eh_frame.bytes.left);
    g_autoptr(GBytes) derived = rig_build(elf);

    Score score = {0};
    Region text = image_section(&image, ".text");
    for (Bytes code = text.bytes; code.left;) {
        Instruction instruction = x86_decode(code);
        uint64_t offset = (const char *)code.at - contents;
        if (instruction.operation != OP_PADDING)
            score_rule(&score, rig_rule(&(UnwindContext){.table = real}, offset),
                       rig_rule(&(UnwindContext){.table = derived}, offset), offset);
        code = bytes_from(code, instruction.length);
    }
    elf_end(elf);

    g_test_message("%zu right, %zu unknown, %zu wrong", score.right, score.unknown, score.wrong);
    g_assert_cmpuint(score.right, >, 20 * score.unknown);
    g_assert_cmpuint(score.right, >, 500 * score.wrong);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    elf_version(EV_CURRENT);
    g_test_add_data_func("/rows/gaps/libc", "gcc -print-file-name=libc.so.6", test_library);
    g_test_add_data_func("/rows/gaps/glib", "gcc -print-file-name=libglib-2.0.so", test_library);
    return g_test_run();
}
