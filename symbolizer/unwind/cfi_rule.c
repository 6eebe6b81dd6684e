#include "symbolizer/unwind/cfi_rule.h"

#include <dwarf.h>

static bool fits_offset(int64_t value)
{
    return value >= INT16_MIN && value < UNWIND_LOST;
}

static bool take_operation(Bytes *expression, uint8_t operation)
{
    return bytes_start_with(*expression, &operation, 1) && bytes_u8(expression);
}

static bool take_register_plus_offset(Bytes *expression, uint64_t *reg, int64_t *offset)
{
    uint8_t operation = bytes_u8(expression);
    *reg = operation - DW_OP_breg0;
    *offset = bytes_sleb(expression);
    return operation >= DW_OP_breg0 && operation <= DW_OP_breg31 && !expression->failed;
}

Place cfi_expression_place(const Machine *machine, Bytes expression)
{
    uint64_t reg;
    int64_t offset;
    if (take_register_plus_offset(&expression, &reg, &offset) && !expression.left &&
        reg == machine->fp)
        return (Place){PLACE_FROM_FP, offset};
    return (Place){PLACE_OTHER, 0};
}

/* Linkers describe a whole lazy PLT with "+ ((PC & 15) >= N) << 3". */
static bool match_plt(Bytes rest, struct unwind_rule *rule)
{
    uint8_t limit = bytes_uint_at(rest, 4, 1);
    const uint8_t expected[] = {DW_OP_breg16, 0,          DW_OP_lit15, DW_OP_and, limit,
                                DW_OP_ge,     DW_OP_lit3, DW_OP_shl,   DW_OP_plus};
    if (rest.left != sizeof(expected) || !bytes_start_with(rest, expected, sizeof(expected)) ||
        limit < DW_OP_lit0 || limit > DW_OP_lit15)
        return false;
    rule->kind = UNWIND_PLT;
    rule->cfa_addend = limit - DW_OP_lit0;
    return true;
}

/* Code that realigns its stack keeps the old SP in memory: gcc's DRAP, OpenSSL's assembly. */
static bool match_dereference(Bytes rest, struct unwind_rule *rule)
{
    if (!take_operation(&rest, DW_OP_deref))
        return false;
    uint64_t addend = take_operation(&rest, DW_OP_plus_uconst) ? bytes_uleb(&rest) : 0;
    rule->flags |= UNWIND_CFA_DEREF;
    rule->cfa_addend = addend;
    return addend <= INT16_MAX && !rest.left && !rest.failed;
}

static bool set_cfa(const Machine *machine, const CfiRow *row, struct unwind_rule *rule)
{
    uint64_t reg = row->cfa_reg;
    int64_t offset = row->cfa_offset;
    Bytes rest = row->cfa_expression;
    if (rest.at && !take_register_plus_offset(&rest, &reg, &offset))
        return false;
    if (rest.left && !match_plt(rest, rule) && !match_dereference(rest, rule))
        return false;
    rule->cfa_reg = reg;
    rule->cfa_offset = offset;
    return reg < machine->pc && offset == rule->cfa_offset;
}

static bool set_return_address(const Machine *machine, Place place, struct unwind_rule *rule)
{
    if (place.kind == PLACE_FROM_CFA) {
        rule->ra_offset = place.value;
        return fits_offset(place.value);
    }
    if (place.kind == PLACE_SAME)
        place = (Place){PLACE_REGISTER, machine->link};
    rule->flags |= UNWIND_RA_IN_REG;
    rule->ra_reg = place.value;
    return place.kind == PLACE_REGISTER && (uint64_t)place.value < machine->pc;
}

static int16_t saved_offset(Place place, PlaceKind base)
{
    if (place.kind == PLACE_SAME)
        return UNWIND_SAME;
    return place.kind == base && fits_offset(place.value) ? place.value : UNWIND_LOST;
}

struct unwind_rule cfi_rule(const Machine *machine, const CfiRow *row)
{
    if (row->ra.kind == PLACE_UNDEFINED)
        return RULE_OF_KIND(UNWIND_ROOT);

    /* The step takes the CFA for the caller's SP. That is untrue in longjmp and its like. */
    struct unwind_rule rule = {.kind = UNWIND_CALL};
    if ((row->sp.kind != PLACE_SAME && row->sp.kind != PLACE_IS_CFA) ||
        !set_cfa(machine, row, &rule) || !set_return_address(machine, row->ra, &rule))
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);

    PlaceKind base = row->fp.kind == PLACE_FROM_FP ? PLACE_FROM_FP : PLACE_FROM_CFA;
    if (base == PLACE_FROM_FP)
        rule.flags |= UNWIND_SAVED_FROM_FP;
    rule.fp_offset = saved_offset(row->fp, base);
    rule.aux_offset = saved_offset(row->aux, base);
    return rule;
}
