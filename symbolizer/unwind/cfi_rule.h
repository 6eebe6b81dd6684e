/* One row of DWARF's call frame table, cut down to the registers that the walk follows, and its
 * translation into a rule. */
#pragma once

#include "symbolizer/unwind/bytes.h"
#include "symbolizer/unwind/machine.h"

typedef enum {
    PLACE_SAME,
    PLACE_UNDEFINED,
    PLACE_FROM_CFA, /* in memory at CFA + value */
    PLACE_FROM_FP,  /* in memory at FP + value */
    PLACE_REGISTER, /* in the register of this number */
    PLACE_IS_CFA,
    PLACE_OTHER,
} PlaceKind;

/* Where the caller's value of a register is. */
typedef struct {
    PlaceKind kind;
    int64_t value;
} Place;

typedef struct {
    uint64_t cfa_reg;
    int64_t cfa_offset;
    Bytes cfa_expression; /* takes the place of the two above, unless `at` is NULL */
    uint64_t return_column;
    Place ra, sp, fp, aux;
} CfiRow;

/* The place that a DW_CFA_expression describes. */
Place cfi_expression_place(const Machine *machine, Bytes expression);

/* What a rule cannot hold becomes UNWIND_UNSUPPORTED. */
struct unwind_rule cfi_rule(const Machine *machine, const CfiRow *row);
