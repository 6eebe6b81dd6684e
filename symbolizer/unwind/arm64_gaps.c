/* Knows the few kinds of arm64 code that toolchains leave without unwind entries. */
#include <glib.h>

#include "symbolizer/unwind/arm64_leaves.h"
#include "symbolizer/unwind/gaps.h"

#define MAX_ENTRY_INSTRUCTIONS 64

#define BTI_C 0xd503245f
#define AUTIA1716 0xd503219f
#define BR_X17 0xd61f0220
#define PUSH_X16_X30 0xa9bf7bf0
#define MOV_X8_SIGRETURN 0xd2801168
#define SVC_0 0xd4000001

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

static uint64_t match_plt_stub(Table *table, const Machine *machine, const Region *gap, uint64_t at)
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

static uint64_t match_sigreturn(Table *table, const Machine *machine, const Region *gap,
                                uint64_t at)
{
    uint64_t end = at;
    if (!take_exactly(gap, &end, MOV_X8_SIGRETURN) || !take_exactly(gap, &end, SVC_0))
        return 0;
    /* A handler's return address is looked up one byte early, like any other. */
    table_add(table, at - 1, machine_signal_rule(machine));
    return end;
}

/* Entry code runs straight to a jump. Libraries name an entry too, but theirs returns. */
static uint64_t match_entry(Table *table, const Region *gap, uint64_t at)
{
    uint64_t end = at;
    for (int i = 0; i < MAX_ENTRY_INSTRUCTIONS && instruction_at(gap, end) != ARM64_RET; i++) {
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

void arm64_add_gap_rows(Table *table, const Machine *machine, const Region *gap, uint64_t entry)
{
    g_autofree bool *frameless = arm64_find_frameless(gap->bytes);
    for (uint64_t at = gap->address; at < region_end(gap);) {
        uint64_t end = at == entry ? match_entry(table, gap, at) : 0;
        end = end ?: match_plt_stub(table, machine, gap, at);
        end = end ?: match_sigreturn(table, machine, gap, at);
        if (!end)
            table_add(table, at,
                      frameless[(at - gap->address) / ARM64_INSTRUCTION_BYTES]
                          ? machine_entry_rule(machine)
                          : RULE_OF_KIND(UNWIND_NONE));
        at = end ?: at + ARM64_INSTRUCTION_BYTES;
    }
}
