#include "symbolizer/unwind/code/idioms.h"

#include "symbolizer/unwind/code/instruction.h"

#define MAX_ENTRY_INSTRUCTIONS 64
#define MAX_CLONE_INSTRUCTIONS 12

#define BTI_C 0xd503245f
#define AUTIA1716 0xd503219f
#define BR_X17 0xd61f0220
#define PUSH_X16_X30 0xa9bf7bf0
#define RET 0xd65f03c0

static uint32_t instruction_at(const Region *gap, uint64_t address)
{
    return bytes_uint_at(gap->bytes, address - gap->address, ARM64_INSTRUCTION_BYTES);
}

static bool take(const Region *gap, uint64_t *address, uint32_t mask, uint32_t pattern)
{
    bool matches = (instruction_at(gap, *address) & mask) == pattern;
    *address += matches ? ARM64_INSTRUCTION_BYTES : 0;
    return matches;
}

static bool take_exactly(const Region *gap, uint64_t *address, uint32_t instruction)
{
    return take(gap, address, UINT32_MAX, instruction);
}

/* Each matcher adds the rows of the code at `at` and returns its end, or returns 0. */

static uint64_t match_arm64_plt_stub(Table *table, const Machine *machine, const Region *gap,
                                     uint64_t at)
{
    uint64_t end = at;
    take_exactly(gap, &end, BTI_C);
    bool pushes = take_exactly(gap, &end, PUSH_X16_X30);
    uint64_t body = end;
    if (!take(gap, &end, 0x9f00001f, 0x90000010) || /* adrp x16, PAGE */
        !take(gap, &end, 0xffc003ff, 0xf9400211) || /* ldr x17, [x16, #OFFSET] */
        !take(gap, &end, 0xffc003ff, 0x91000210))   /* add x16, x16, #OFFSET */
        return 0;
    take_exactly(gap, &end, AUTIA1716);
    if (!take_exactly(gap, &end, BR_X17))
        return 0;

    struct unwind_rule rule = machine_entry_rule(machine);
    table_add(table, at, rule);
    rule.cfa_offset = pushes ? 16 : 0;
    table_add(table, body, rule);
    return end;
}

/* The length of the system call rt_sigreturn, if the code starts with it. */
static size_t measure_sigreturn(const Machine *machine, Bytes code)
{
    static const struct {
        uint16_t machine;
        uint8_t length;
        const char *bytes;
    } forms[] = {
        {EM_X86_64, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"},
        {EM_X86_64, 7, "\xb8\x0f\0\0\0\x0f\x05"},
        {EM_AARCH64, 8, "\x68\x11\x80\xd2\x01\0\0\xd4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (forms[i].machine == machine->elf_machine &&
            bytes_start_with(code, forms[i].bytes, forms[i].length))
            return forms[i].length;
    return 0;
}

bool idioms_hold_sigreturn(const Machine *machine, Bytes code)
{
    for (; code.left; code = bytes_from(code, 1))
        if (measure_sigreturn(machine, code))
            return true;
    return false;
}

static uint64_t match_sigreturn(Table *table, const Machine *machine, const Region *gap,
                                uint64_t at)
{
    size_t length = measure_sigreturn(machine, bytes_from(gap->bytes, at - gap->address));
    /* A handler's return address is looked up one byte early, like any other. */
    if (length)
        table_add(table, at - 1, machine_signal_rule(machine));
    return length ? at + length : 0;
}

/* Entry code runs straight to a jump. Libraries name an entry too, but theirs returns. */
static uint64_t match_arm64_entry(Table *table, const Region *gap, uint64_t at)
{
    uint64_t end = at;
    for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && instruction_at(gap, end) != RET; i++) {
        if (take(gap, &end, 0xfc000000, 0x14000000) || /* b */
            take(gap, &end, 0xfffffc1f, 0xd61f0000)) { /* br */
            table_add(table, at, RULE_OF_KIND(UNWIND_ROOT));
            return end;
        }
        if (take(gap, &end, 0xff000010, 0x54000000)) /* b.cond */
            return 0;
        end += ARM64_INSTRUCTION_BYTES;
    }
    return 0;
}

uint64_t idioms_add_rows(Table *table, const Machine *machine, const Region *code, uint64_t at,
                         uint64_t entry)
{
    uint64_t end = match_sigreturn(table, machine, code, at);
    if (end || machine->elf_machine != EM_AARCH64)
        return end;
    end = at == entry ? match_arm64_entry(table, code, at) : 0;
    return end ?: match_arm64_plt_stub(table, machine, code, at);
}

void idioms_mend_clone(Table *table, const Machine *machine, const Image *image, uint64_t root)
{
    if (machine->elf_machine != EM_AARCH64)
        return;
    bool branches_to_root = false;
    for (uint64_t i = 1; i <= MAX_CLONE_INSTRUCTIONS; i++) {
        uint64_t next = root - (i - 1) * ARM64_INSTRUCTION_BYTES;
        Instruction instruction = arm64_decode(image_at(image, next - ARM64_INSTRUCTION_BYTES));
        branches_to_root |= instruction.operation == OP_BRANCH && next + instruction.value == root;
        if (instruction.operation != OP_SYSTEM_CALL || !branches_to_root)
            continue;
        struct unwind_rule rule = machine_entry_rule(machine);
        rule.flags |= UNWIND_AFTER_CLONE;
        table_add(table, next, rule);
        table_add(table, root, RULE_OF_KIND(UNWIND_ROOT));
        return;
    }
}
