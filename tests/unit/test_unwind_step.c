/* The unwind step and the table lookup, on stacks and tables made by hand. */
#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"
#include "tests/unit/unwind_rig.h"

#define STACK 0x10000
#define AT(index) (STACK + 8 * (index))

typedef struct {
    __u64 words[128];
    struct unwind_cursor cursor;
} Rig;

static bool read_stack(UnwindContext *context, __u64 address, __u64 *word)
{
    const Rig *rig = context->data;
    if (address - STACK >= sizeof(rig->words))
        return false;
    *word = rig->words[(address - STACK) / 8];
    return true;
}

/* Word N of the stack holds 1000 + N, and register N holds 500 + N. SP is at word 4, FP at 10. */
static Rig start(void)
{
    Rig rig = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(rig.words); i++)
        rig.words[i] = 1000 + i;
    for (size_t i = 0; i < ARCH_REG_COUNT; i++)
        rig.cursor.regs[i] = 500 + i;
    rig.cursor.regs[ARCH_REG_SP] = AT(4);
    rig.cursor.regs[ARCH_REG_FP] = AT(10);
    unwind_begin(&rig.cursor);
    return rig;
}

static enum unwind_result step(Rig *rig, struct unwind_rule rule)
{
    return unwind_step(&(UnwindContext){.read = read_stack, .data = rig}, &rig->cursor, &rule);
}

/* 0 if it is unknown. */
static __u64 value_of(Rig *rig, int reg)
{
    __u64 value;
    UnwindContext context = {.read = read_stack, .data = rig};
    return unwind_register(&context, &rig->cursor, reg, &value) ? value : 0;
}

static struct unwind_rule call_rule(int reg, int offset)
{
    return (struct unwind_rule){.kind = UNWIND_CALL,
                                .cfa_reg = reg,
                                .cfa_offset = offset,
                                .ra_offset = -8,
                                .fp_offset = UNWIND_SAME,
                                .aux_offset = UNWIND_SAME};
}

/* Checks that the step arrives at this word of the stack, with the word below for its PC. */
#define assert_arrives(rig, rule, word)                                                            \
    do {                                                                                           \
        g_assert_cmpint(step(rig, rule), ==, UNWIND_MOVED);                                        \
        g_assert_cmphex((rig)->cursor.sp, ==, AT(word));                                           \
        g_assert_cmpuint((rig)->cursor.pc, ==, 1000 + (word)-1);                                   \
    } while (0)

static void test_saved_registers(void)
{
    Rig rig = start();
    struct unwind_rule rule = call_rule(ARCH_REG_SP, 24);
    rule.aux_offset = -16;
    assert_arrives(&rig, rule, 7);
    g_assert_cmpuint(value_of(&rig, ARCH_REG_AUX), ==, 1005);
    g_assert_cmpuint(unwind_address(&rig.cursor), ==, rig.cursor.pc - 1);

    rule = call_rule(ARCH_REG_FP, 16);
    rule.fp_offset = UNWIND_LOST;
    assert_arrives(&rig, rule, 12);
    g_assert_cmpint(step(&rig, rule), ==, UNWIND_FAILED);
}

static void test_other_registers_only_when_interrupted(void)
{
    Rig rig = start();
    rig.cursor.regs[10] = AT(20);
    assert_arrives(&rig, call_rule(10, 0), 20);
    g_assert_cmpint(step(&rig, call_rule(10, 8)), ==, UNWIND_FAILED);

    rig = start();
    struct unwind_rule rule = call_rule(ARCH_REG_SP, 0);
    rule.flags = UNWIND_RA_IN_REG;
    rule.ra_reg = 5;
    g_assert_cmpint(step(&rig, rule), ==, UNWIND_MOVED);
    g_assert_cmpuint(rig.cursor.pc, ==, 505);
    g_assert_cmpint(step(&rig, rule), ==, UNWIND_FAILED);
}

static void test_cfa_in_memory(void)
{
    Rig rig = start();
    rig.words[9] = AT(29);
    struct unwind_rule rule = call_rule(ARCH_REG_FP, -8);
    rule.flags = UNWIND_CFA_DEREF | UNWIND_SAVED_FROM_FP;
    rule.cfa_addend = 8;
    rule.fp_offset = 0;
    assert_arrives(&rig, rule, 30);
    g_assert_cmpuint(value_of(&rig, ARCH_REG_FP), ==, 1010);
}

static void test_plt(void)
{
    struct unwind_rule rule = call_rule(ARCH_REG_SP, 8);
    rule.kind = UNWIND_PLT;
    rule.cfa_addend = 11;
    for (int byte = 0; byte < 16; byte++) {
        Rig rig = start();
        rig.cursor.pc = 0x1020 + byte;
        assert_arrives(&rig, rule, byte < 11 ? 5 : 6);
    }
}

static void test_signal_frame(void)
{
    Rig rig = start();
    struct unwind_rule rule = {.kind = UNWIND_SIGNAL, .cfa_reg = ARCH_REG_SP, .cfa_offset = 48};
    assert_arrives(&rig, call_rule(ARCH_REG_SP, 8), 5);
    g_assert_cmpint(step(&rig, rule), ==, UNWIND_MOVED);
    g_assert_cmpuint(unwind_address(&rig.cursor), ==, 1011 + arch_signal_slot(ARCH_REG_PC));
    for (int reg = 0; reg < ARCH_REG_PC; reg++)
        g_assert_cmpuint(value_of(&rig, reg), ==, 1011 + arch_signal_slot(reg));
}

static void test_frame_pointer(void)
{
    Rig rig = start();
    assert_arrives(&rig, RULE_OF_KIND(UNWIND_NONE), 12);

    const __u64 implausible[] = {0, AT(2), AT(10) + 4, AT(4) + 2 * UNWIND_MAX_FRAME_BYTES};
    for (size_t i = 0; i < G_N_ELEMENTS(implausible); i++) {
        rig = start();
        rig.cursor.fp.word = implausible[i];
        g_assert_cmpint(step(&rig, RULE_OF_KIND(UNWIND_NONE)), ==, UNWIND_FAILED);
    }
}

static void test_endings(void)
{
    Rig rig = start();
    g_assert_cmpint(step(&rig, RULE_OF_KIND(UNWIND_ROOT)), ==, UNWIND_AT_ROOT);
    g_assert_cmpint(step(&rig, RULE_OF_KIND(UNWIND_UNSUPPORTED)), ==, UNWIND_FAILED);
    g_assert_cmpint(step(&rig, RULE_OF_KIND(UNWIND_OPAQUE)), ==, UNWIND_FAILED);
    g_assert_cmpint(step(&rig, call_rule(ARCH_REG_SP, 1 << 20)), ==, UNWIND_FAILED);

    struct unwind_rule downwards = call_rule(ARCH_REG_SP, -16);
    g_assert_cmpint(step(&rig, downwards), ==, UNWIND_FAILED);
    downwards.flags = UNWIND_NEW_STACK;
    assert_arrives(&rig, downwards, 2);
}

/* A goroutine at word 40, the thread's own `g` at 60, and the thread at 70. */
static Rig start_in_go(void)
{
    Rig rig = start();
    rig.cursor.regs[14] = AT(60);
    rig.words[60 + GO_G_THREAD / 8] = AT(70);
    rig.words[70 + GO_THREAD_GOROUTINE / 8] = rig.words[40 + GO_G_SELF / 8] = AT(40);
    rig.words[40 + GO_G_SAVED_SP / 8] = AT(110);
    rig.words[40 + GO_G_STACK_TOP / 8] = AT(120);
    assert_arrives(&rig, call_rule(ARCH_REG_SP, 8), 5);
    return rig;
}

static void test_go_stack_switches(void)
{
    Rig rig = start_in_go();
    struct unwind_rule rule = call_rule(14, 8);
    rule.kind = UNWIND_GO_SYSTEM_STACK;
    rule.flags = UNWIND_KEPT_REG;
    assert_arrives(&rig, rule, 111);

    rig = start_in_go();
    rig.words[40 + GO_G_SELF / 8] = 0;
    g_assert_cmpint(step(&rig, rule), ==, UNWIND_FAILED);

    rig = start_in_go();
    rig.words[10] = 32;
    rig.words[11] = AT(40);
    rule = call_rule(ARCH_REG_SP, 40);
    rule.kind = UNWIND_GO_C_CALL;
    rule.flags = UNWIND_CFA_DEREF;
    rule.cfa_addend = 8;
    assert_arrives(&rig, rule, 117);
}

/* Rows from one in every byte to one in several pages, against an array of every byte's rule. */
static void test_lookup(void)
{
    enum {
        ADDRESS = 0x400000,
        OFFSET = 5000,
        SIZE = 200000
    };
    g_autofree int *expected = g_new0(int, SIZE);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Table) table = table_new();
    table_enter(table, &(Segment){.region = {ADDRESS, {.left = SIZE}}, .offset = OFFSET});
    for (int at = 0, number = 1; at < SIZE; number = number % 700 + 1) {
        table_add(table, ADDRESS + at, call_rule(ARCH_REG_SP, number));
        int length = at < 3000 ? 1 : g_rand_int_range(random, 1, 2 << number % 12);
        for (; length-- && at < SIZE; at++)
            expected[at] = number;
    }
    table_add(table, ADDRESS + SIZE, RULE_OF_KIND(UNWIND_NONE));

    g_autoptr(GBytes) packed = table_pack(table);
    for (int offset = 0; offset < OFFSET + SIZE + 5000; offset++)
        g_assert_cmpint(rig_rule(&(UnwindContext){.table = packed}, offset).cfa_offset, ==,
                        offset >= OFFSET && offset < OFFSET + SIZE ? expected[offset - OFFSET] : 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/unwind/saved-registers", test_saved_registers);
    g_test_add_func("/unwind/other-registers", test_other_registers_only_when_interrupted);
    g_test_add_func("/unwind/cfa-in-memory", test_cfa_in_memory);
    g_test_add_func("/unwind/plt", test_plt);
    g_test_add_func("/unwind/signal-frame", test_signal_frame);
    g_test_add_func("/unwind/frame-pointer", test_frame_pointer);
    g_test_add_func("/unwind/endings", test_endings);
    g_test_add_func("/unwind/go-stack-switches", test_go_stack_switches);
    g_test_add_func("/unwind/lookup", test_lookup);
    return g_test_run();
}
