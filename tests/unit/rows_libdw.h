/* Checks a file's rows against libdw. At the first and the last byte of each of libdw's rows, both
 * unwind the same made-up registers and memory, and must arrive at the same caller. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

#include "tests/unit/unwind_rig.h"

typedef struct {
    size_t checked;
    size_t unsupported; /* of those checked */
    size_t more_roots;  /* where libdw goes on to a caller */
    bool is_go;
} Agreement;

/* Every address holds a word of its own, above every register. */
static uint64_t word_at(uint64_t address)
{
    return (address * 0x9e3779b97f4a7c15 >> 24) | UINT64_C(1) << 44;
}

static bool read_made_up(G_GNUC_UNUSED UnwindContext *context, __u64 address, __u64 *word)
{
    *word = word_at(address);
    return true;
}

static uint64_t apply(uint8_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_and:
        return left & right;
    case DW_OP_shl:
        return left << right;
    case DW_OP_ge:
        return left >= right;
    default:
        g_error("the test does not know the operation %#x", operation);
    }
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, const __u64 *regs, uint64_t cfa)
{
    uint64_t stack[8] = {0}, *top = stack;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_call_frame_cfa)
            *++top = cfa;
        else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
            *++top = regs[op->number] + op->number2;
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            *++top = regs[op->atom - DW_OP_breg0] + op->number;
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            *++top = op->atom - DW_OP_lit0;
        else if (op->atom == DW_OP_plus_uconst)
            *top += op->number;
        else if (op->atom == DW_OP_deref)
            *top = word_at(*top);
        else if (op->atom != DW_OP_stack_value)
            top--, *top = apply(op->atom, top[0], top[1]);
    }
    return *top;
}

/* The caller's value of a register, or 0 if it is undefined. */
static uint64_t libdw_register(Dwarf_Frame *frame, int reg, const __u64 *regs, uint64_t cfa)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    g_assert_cmpint(dwarf_frame_register(frame, reg, room, &ops, &count), ==, 0);
    if (!count)
        return ops ? 0 : regs[reg];
    uint64_t result = evaluate(ops, count, regs, cfa);
    uint8_t last = ops[count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx ? result : word_at(result);
}

static void check_saved(UnwindContext *context, struct unwind_saved *saved, uint64_t expected,
                        bool *lost)
{
    __u64 value;
    if (!unwind_fetch(context, saved, &value))
        *lost = true;
    else if (expected) /* libdw takes some registers that no instruction names for undefined */
        g_assert_cmphex(value, ==, expected);
}

static void check_address(UnwindContext *context, Dwarf_Frame *frame, uint64_t address,
                          uint64_t offset, Agreement *agreement)
{
    __u64 regs[ARCH_REG_COUNT];
    for (int reg = 0; reg < ARCH_REG_COUNT; reg++)
        regs[reg] = (uint64_t)(reg == ARCH_REG_SP ? 1 : reg + 2) << 32;
    regs[ARCH_REG_PC] = address;
    struct unwind_cursor cursor;
    memcpy(cursor.regs, regs, sizeof(regs));
    unwind_begin(&cursor);
    struct unwind_rule rule = rig_rule(context, offset);
    enum unwind_result result = unwind_step(context, &cursor, &rule);

    /* Go's .debug_frame knows nothing of roots, stack switches or saved registers. */
    if (agreement->is_go && (rule.kind == UNWIND_ROOT || rule.flags & UNWIND_NEW_STACK))
        return;
    agreement->checked++;
    if (rule.kind == UNWIND_UNSUPPORTED) {
        g_test_message("unsupported: %#" G_GINT64_MODIFIER "x", address);
        agreement->unsupported++;
        return;
    }
    Dwarf_Op *ops;
    size_t count;
    g_assert_cmpint(dwarf_frame_cfa(frame, &ops, &count), ==, 0);
    uint64_t cfa = evaluate(ops, count, regs, 0);
    int column = dwarf_frame_info(frame, NULL, NULL, NULL);
    uint64_t pc = libdw_register(frame, column, regs, cfa);
    /* arm64's rawmemchr returns through x15, which libdw takes for undefined from the start. */
    if (!pc && column == 15)
        pc = regs[column];
    /* Go ends its own tracebacks at the signal trampoline. */
    if (!pc && agreement->is_go)
        return;
    if (pc && rule.kind == UNWIND_ROOT) {
        agreement->more_roots++;
        return;
    }
    if (result != (pc ? UNWIND_MOVED : UNWIND_AT_ROOT) || (pc && cursor.pc != pc))
        g_error("the rule at %#" G_GINT64_MODIFIER "x differs from libdw's", address);
    if (!pc)
        return;

    bool lost = false;
    g_assert_cmphex(cursor.sp, ==, cfa);
    if (agreement->is_go)
        return;
    check_saved(context, &cursor.fp, libdw_register(frame, ARCH_REG_FP, regs, cfa), &lost);
    check_saved(context, &cursor.aux, libdw_register(frame, ARCH_REG_AUX, regs, cfa), &lost);
    agreement->unsupported += lost;
}

static void check_section(UnwindContext *context, Dwarf_CFI *cfi, const GElf_Shdr *section,
                          Agreement *agreement)
{
    uint64_t bias = section->sh_addr - section->sh_offset;
    for (Dwarf_Addr at = section->sh_addr, end; at < section->sh_addr + section->sh_size;
         at = end) {
        Dwarf_Frame *frame;
        end = at + 1;
        if (dwarf_cfi_addrframe(cfi, at, &frame) != 0)
            continue;
        dwarf_frame_info(frame, NULL, &end, NULL);
        check_address(context, frame, at, at - bias, agreement);
        check_address(context, frame, end - 1, end - 1 - bias, agreement);
        free(frame);
    }
}

static Agreement compare_with_libdw(const char *path)
{
    Elf *elf = rig_open(path);
    g_autoptr(GBytes) table = rig_build(elf);
    UnwindContext context = {.table = table, .read = read_made_up};
    Dwarf_CFI *eh_frame = dwarf_getcfi_elf(elf);
    Dwarf *dwarf = eh_frame ? NULL : dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CFI *cfi = eh_frame ?: dwarf_getcfi(dwarf);
    g_assert_nonnull(cfi);

    Agreement agreement = {.is_go = !eh_frame};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            check_section(&context, cfi, &header, &agreement);
    dwarf_cfi_end(eh_frame);
    dwarf_end(dwarf);
    elf_end(elf);
    g_test_message("%s: %zu addresses, %zu unsupported, %zu more roots", path, agreement.checked,
                   agreement.unsupported, agreement.more_roots);
    return agreement;
}
