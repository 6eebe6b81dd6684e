/* arm64's rows and unwind step, on any host: against libdw, and on a stack made under QEMU. */
#define TARGET_aarch64

#include "symbolizer/unwind/code/instruction.h"
#include "symbolizer/unwind/exports.h"
#include "symbolizer/unwind/go_table.h"
#include "tests/unit/go_compilers.h"
#include "tests/unit/rows_libdw.h"
#include "tests/workloads/arm64_snapshot.h"

#define CROSS_LIB "/usr/aarch64-linux-gnu/lib/"
#define SCRATCH "build/tests/unit/arm64"

static void test_libc(void)
{
    Agreement agreement = compare_with_libdw(CROSS_LIB "libc.so.6");
    g_assert_cmpuint(agreement.checked, >, 20000);
    g_assert_cmpuint(agreement.unsupported, <=, 16);
    g_assert_cmpuint(agreement.more_roots, <=, 8); /* its entry point */
}

/* Where no rule can name the caller. morestack_noctxt's caller keeps its return address in a spare
 * register. The other two end by jumping through one, while their DWARF still says LR. */
static void assert_only_the_impossible_is_unsupported(const char *path)
{
    static const char *const IMPOSSIBLE[] = {"runtime.morestack_noctxt", "runtime.asyncPreempt",
                                             "debugCallV2", "runtime.debugCallV2", NULL};
    Elf *elf = rig_open(path);
    g_autoptr(GBytes) table = rig_build(elf);
    UnwindContext context = {.table = table};
    Image image;
    GoTable go;
    g_assert_true(image_init(&image, elf) && go_table_init(&go, &image));
    uint64_t bias = image.segments[0].region.address - image.segments[0].offset;
    GoFunction function;
    for (uint32_t i = 0; go_table_function(&go, i, &function); i++)
        for (uint64_t at = function.start; at < function.end; at += ARM64_INSTRUCTION_BYTES)
            if (rig_rule(&context, at - bias).kind == UNWIND_UNSUPPORTED &&
                !g_strv_contains(IMPOSSIBLE, function.name))
                g_error("no rule at %#" G_GINT64_MODIFIER "x in %s", at, function.name);
    elf_end(elf);
}

static void test_go(const void *compiler)
{
    g_assert_true(g_file_set_contents(SCRATCH ".go", "package main; func main() {}", -1, NULL));
    if (!go_build(compiler, "GOARCH=arm64", SCRATCH, SCRATCH ".go"))
        return;
    Agreement agreement = compare_with_libdw(SCRATCH);
    g_assert_cmpuint(agreement.checked, >, 5000);
    g_assert_cmpuint(agreement.unsupported, <=, 12);
    assert_only_the_impossible_is_unsupported(SCRATCH);
}

/* In these files a byte of code has the same address and offset. */
static void test_loader(void)
{
    Elf *elf = rig_open(CROSS_LIB "ld-linux-aarch64.so.1");
    g_autoptr(GBytes) table = rig_build(elf);
    UnwindContext context = {.table = table};
    Image image;
    g_assert_true(image_init(&image, elf));
    g_assert_cmpint(rig_rule(&context, image.header.e_entry + 11).kind, ==, UNWIND_ROOT);
    elf_end(elf);
}

static void test_plt(void)
{
    Elf *elf = rig_open(CROSS_LIB "libm.so.6");
    g_autoptr(GBytes) table = rig_build(elf);
    UnwindContext context = {.table = table};
    Image image;
    g_assert_true(image_init(&image, elf));
    Region plt = image_section(&image, ".plt");
    g_assert_cmpuint(plt.bytes.left, >, 32);
    g_assert_cmpint(rig_rule(&context, plt.address + 4).cfa_offset, ==, 16);
    for (uint64_t at = plt.address + 32; at < region_end(&plt); at += 4) {
        struct unwind_rule rule = rig_rule(&context, at);
        g_assert_true(rule.kind == UNWIND_CALL && rule.cfa_offset == 0 && rule.ra_reg == 30);
    }
    elf_end(elf);
}

static bool read_snapshot(UnwindContext *context, __u64 address, __u64 *word)
{
    const Snapshot *snapshot = context->data;
    if (address < snapshot->sp || address >= snapshot->stack_end)
        return false;
    memcpy(word, (const char *)(snapshot + 1) + (address - snapshot->sp), sizeof(*word));
    return true;
}

/* Both threads run the instructions after the system call, and only the parent has a caller. */
static void test_new_thread(void)
{
    Elf *elf = rig_open(CROSS_LIB "libc.so.6");
    g_autoptr(GBytes) table = rig_build(elf);
    UnwindContext context = {table, read_snapshot, &(Snapshot){0}};
    Image image;
    GElf_Sym clone = {0};
    g_assert_true(image_init(&image, elf));
    exports_find(&image, SHT_DYNSYM, (const char *[]){"clone"}, 1, &clone);
    uint64_t at = clone.st_value;
    while (arm64_decode(image_at(&image, at)).operation != OP_SYSTEM_CALL)
        at += ARM64_INSTRUCTION_BYTES;
    elf_end(elf);

    for (int i = 1; i <= 2; i++) {
        struct unwind_rule rule = rig_rule(&context, at + (uint64_t)i * ARM64_INSTRUCTION_BYTES);
        for (__u64 result = 0; result <= 1; result++) {
            struct unwind_cursor cursor = {.regs = {[ARCH_REG_RESULT] = result}};
            unwind_begin(&cursor);
            g_assert_cmpint(unwind_step(&context, &cursor, &rule), ==,
                            result ? UNWIND_MOVED : UNWIND_AT_ROOT);
        }
    }
}

static void test_signed_stack_through_a_signal(void)
{
    g_free(rig_shell(
        "clang --target=aarch64-linux-gnu -O2 -fomit-frame-pointer -fno-optimize-sibling-calls "
        "-fasynchronous-unwind-tables -mbranch-protection=pac-ret -nostdlib -static -fuse-ld=lld "
        "-o " SCRATCH " tests/workloads/arm64_snapshot.c; "
        "qemu-aarch64 -cpu max " SCRATCH " > " SCRATCH ".stack"));
    g_autofree Snapshot *snapshot = NULL;
    g_assert_true(g_file_get_contents(SCRATCH ".stack", (char **)&snapshot, NULL, NULL));
    Elf *elf = rig_open(SCRATCH);
    g_autoptr(GBytes) table = rig_build(elf);
    Image image;
    g_assert_true(image_init(&image, elf));
    uint64_t bias = image.segments[1].region.address - image.segments[1].offset;
    elf_end(elf);

    UnwindContext context = {table, read_snapshot, snapshot};
    struct unwind_cursor cursor = {.regs = {[ARCH_REG_PC] = snapshot->pc,
                                            [ARCH_REG_SP] = snapshot->sp,
                                            [ARCH_REG_FP] = snapshot->fp}};
    unwind_begin(&cursor);
    for (int depth = 0; depth < SNAPSHOT_CALLERS; depth++) {
        struct unwind_rule rule = rig_rule(&context, unwind_address(&cursor) - bias);
        g_assert_cmpint(unwind_step(&context, &cursor, &rule), ==, UNWIND_MOVED);
        g_assert_cmphex(cursor.pc, ==, snapshot->callers[depth]);
    }
    g_assert_cmpint(rig_rule(&context, unwind_address(&cursor) - bias).kind, ==, UNWIND_ROOT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rows/arm64/libc", test_libc);
    g_test_add_func("/rows/arm64/loader", test_loader);
    g_test_add_func("/rows/arm64/plt", test_plt);
    g_test_add_func("/rows/arm64/new-thread", test_new_thread);
    g_test_add_func("/rows/arm64/signed-stack", test_signed_stack_through_a_signal);
    go_add_test("/rows/arm64/go", test_go);
    return g_test_run();
}
