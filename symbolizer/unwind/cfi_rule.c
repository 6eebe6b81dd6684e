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

static uint64_t take_addend(Bytes *expression)
{
    return take_operation(expression, DW_OP_plus_uconst) ? bytes_uleb(expression) : 0;
}

/* Code that realigns or switches its stack keeps the old SP in memory: gcc's DRAP, OpenSSL's
 * assembly. OCaml keeps it in a record, and that record's address on the stack. */
static bool match_dereference(Bytes rest, struct unwind_rule *rule)
{
    if (!take_operation(&rest, DW_OP_deref))
        return false;
    uint64_t addend = take_addend(&rest);
    rule->flags |= UNWIND_CFA_DEREF;
    if (!addend && take_operation(&rest, DW_OP_deref)) {
        rule->flags |= UNWIND_CFA_DEREF_TWICE;
        addend = take_addend(&rest);
    }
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
    /* Only hand-written code makes a call with its CFA in a scratch register, and then to a helper
     * that it knows to leave the register alone. OpenSSL's AES-GCM does. */
    if (reg < machine->pc && machine->scratch >> reg & 1)
        rule->flags |= UNWIND_KEPT_REG;
    return reg < machine->pc && offset == rule->cfa_offset;
}

/* arm64 saves registers at the bottom of a frame, which may be far from the CFA. */
static int64_t choose_origin(const CfiRow *row, struct unwind_rule *rule)
{
    if (row->ra.kind != PLACE_FROM_CFA || fits_offset(row->ra.value) || row->cfa_expression.at)
        return 0;
    rule->flags |= UNWIND_LARGE_FRAME;
    return -(int64_t)rule->cfa_offset;
}

static int16_t saved_offset(Place place, PlaceKind base, int64_t origin)
{
    int64_t offset = (int64_t)((uint64_t)place.value - (base == PLACE_FROM_CFA ? origin : 0));
    if (place.kind == PLACE_SAME)
        return UNWIND_SAME;
    return place.kind == base && fits_offset(offset) ? offset : UNWIND_LOST;
}

static bool set_return_address(const Machine *machine, const CfiRow *row, int64_t origin,
                               struct unwind_rule *rule)
{
    if (row->ra.kind != PLACE_SAME && row->ra.kind != PLACE_REGISTER) {
        rule->ra_offset = saved_offset(row->ra, PLACE_FROM_CFA, origin);
        return rule->ra_offset != UNWIND_LOST;
    }
    uint64_t reg = row->ra.kind == PLACE_SAME ? row->return_column : (uint64_t)row->ra.value;
    rule->flags |= UNWIND_RA_IN_REG;
    rule->ra_reg = reg;
    return reg < machine->pc;
}

struct unwind_rule cfi_rule(const Machine *machine, const CfiRow *row)
{
    if (row->ra.kind == PLACE_UNDEFINED)
        return RULE_OF_KIND(UNWIND_ROOT);

    /* The step takes the CFA for the caller's SP. That is untrue in longjmp and its like. */
    struct unwind_rule rule = {.kind = UNWIND_CALL};
    if ((row->sp.kind != PLACE_SAME && row->sp.kind != PLACE_IS_CFA) ||
        !set_cfa(machine, row, &rule))
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);
    int64_t origin = choose_origin(row, &rule);
    if (!set_return_address(machine, row, origin, &rule))
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);

    PlaceKind base = row->fp.kind == PLACE_FROM_FP ? PLACE_FROM_FP : PLACE_FROM_CFA;
    if (base == PLACE_FROM_FP)
        rule.flags |= UNWIND_SAVED_FROM_FP;
    rule.fp_offset = saved_offset(row->fp, base, origin);
    rule.aux_offset = saved_offset(row->aux, base, origin);
    return rule;
}
