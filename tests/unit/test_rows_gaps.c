/* Instruction analysis, judged by the compiler: a library's .eh_frame is hidden, and the rules
 * derived without it are compared with the real ones at every instruction. */
#include "symbolizer/unwind/code/instruction.h"
#include "symbolizer/unwind/image.h"
#include "tests/unit/unwind_rig.h"

#define SCRATCH "build/tests/unit/assembly_arm64.so"

typedef struct {
    size_t right, unknown, wrong;
} Score;

/* Compilers tell of a saved register late, and go on telling of it after it has been restored. */
static bool agree_on_places(struct unwind_rule truth, struct unwind_rule derived)
{
    return ((truth.flags | derived.flags) & UNWIND_RA_IN_REG ||
            truth.ra_offset == derived.ra_offset) &&
           (truth.fp_offset == UNWIND_SAME || derived.fp_offset >= UNWIND_LOST ||
            truth.fp_offset == derived.fp_offset);
}

static void score_rule(Score *score, struct unwind_rule truth, struct unwind_rule derived,
                       uint64_t address, uint8_t fp)
{
    /* A frame pointer points at its own place. Other rules from different registers may both be
     * true. */
    if (derived.kind == UNWIND_CALL && derived.cfa_reg == fp && truth.cfa_reg != fp &&
        truth.fp_offset < 0) {
        truth.cfa_reg = fp;
        truth.cfa_offset = -truth.fp_offset;
    }
    if (truth.kind != UNWIND_CALL || truth.flags & ~(UNWIND_RA_IN_REG | UNWIND_KEPT_REG) ||
        (derived.kind == UNWIND_CALL && derived.cfa_reg != truth.cfa_reg))
        return;
    if (derived.kind == UNWIND_NONE || derived.kind == UNWIND_OPAQUE) {
        score->unknown++;
    } else if (derived.kind == UNWIND_CALL && derived.cfa_offset == truth.cfa_offset &&
               agree_on_places(truth, derived)) {
        score->right++;
    } else {
        if (g_test_verbose())
            g_test_message("%#lx: %d, not %d", address, derived.cfa_offset, truth.cfa_offset);
        score->wrong++;
    }
}

/* `locate` is a command that prints the file's path. */
static Score score_file(const char *locate)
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

    const Machine *machine = machine_find(image.header.e_machine);
    Score score = {0};
    Region text = image_section(&image, ".text");
    for (Bytes code = text.bytes; code.left;) {
        Instruction instruction = instruction_decode(machine, code);
        uint64_t offset = (const char *)code.at - contents;
        if (instruction.operation != OP_PADDING)
            score_rule(&score, rig_rule(&(UnwindContext){.table = real}, offset),
                       rig_rule(&(UnwindContext){.table = derived}, offset), offset, machine->fp);
        code = bytes_from(code, instruction.length);
    }
    elf_end(elf);

    g_test_message("%zu right, %zu unknown, %zu wrong", score.right, score.unknown, score.wrong);
    return score;
}

static void test_library(const void *locate)
{
    Score score = score_file(locate);
    g_assert_cmpuint(score.right, >, 20 * score.unknown);
    g_assert_cmpuint(score.right, >, 5000 * score.wrong);
}

static void test_arm64_assembly(void)
{
    Score score =
        score_file("clang --target=aarch64-linux-gnu -shared -nostdlib -fuse-ld=lld -o " SCRATCH
                   " tests/workloads/assembly_arm64.s; echo " SCRATCH);
    g_assert_cmpuint(score.right, ==, 37);
    g_assert_cmpuint(score.unknown + score.wrong, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    elf_version(EV_CURRENT);
    g_test_add_data_func("/rows/gaps/libc", "gcc -print-file-name=libc.so.6", test_library);
    g_test_add_data_func("/rows/gaps/glib", "gcc -print-file-name=libglib-2.0.so", test_library);
    g_test_add_data_func("/rows/gaps/arm64", "echo /usr/aarch64-linux-gnu/lib/libc.so.6",
                         test_library);
    g_test_add_func("/rows/gaps/arm64-assembly", test_arm64_assembly);
    return g_test_run();
}
