/* The unwind table of one file, as the symbolizer builds it and the sampler reads it.
 *
 * A table is an array of 32-bit words that holds no pointer:
 *
 *   struct unwind_header
 *   page index    page_count + 1 words: the number of rows that start before each page
 *   rows          one word each, sorted: rule number << UNWIND_PAGE_BITS | offset in the page
 *   rules         struct unwind_rule each, aligned to their size; rule 0 is UNWIND_NONE
 *
 * Addresses are file offsets. A row holds until the next one starts. Compiles for BPF too. */
#pragma once

#include <linux/types.h>

#define UNWIND_PAGE_BITS 10
#define UNWIND_PAGE_MASK ((1u << UNWIND_PAGE_BITS) - 1)

struct unwind_header {
    __u32 first_page;
    __u32 page_count;
    __u32 rows_at;  /* in words from the start of the table */
    __u32 rules_at; /* likewise */
};

enum unwind_kind {
    UNWIND_NONE,        /* nothing is known about this code */
    UNWIND_CALL,        /* an ordinary frame */
    UNWIND_ROOT,        /* the stack ends here */
    UNWIND_UNSUPPORTED, /* described in a way that a rule cannot hold */
    UNWIND_OPAQUE,      /* not described, and its frame pointer cannot be trusted */
    UNWIND_SIGNAL,      /* the interrupted registers are saved at cfa_reg + cfa_offset */
    UNWIND_PLT, /* as UNWIND_CALL, with one word more from byte cfa_addend of each 16-byte stub */
    /* Go's runtime has moved from a goroutine's stack to the thread's: */
    UNWIND_GO_SYSTEM_STACK, /* CFA = the SP that the goroutine saved + cfa_offset */
    UNWIND_GO_C_CALL,       /* its stack's depth, then its address, are at cfa_reg + cfa_offset */
};

enum unwind_flag {
    UNWIND_CFA_DEREF = 1 << 0,     /* CFA = *(cfa_reg + cfa_offset) + cfa_addend */
    UNWIND_RA_IN_REG = 1 << 1,     /* the return address is in ra_reg, not at ra_offset */
    UNWIND_SAVED_FROM_FP = 1 << 2, /* fp_offset and aux_offset count from FP, not from the CFA */
    UNWIND_NEW_STACK = 1 << 3,     /* the caller's frame may be on another stack */
    UNWIND_LARGE_FRAME = 1 << 4,   /* the three offsets count from cfa_reg, not from the CFA */
    UNWIND_KEPT_REG = 1 << 5,      /* callees leave its registers as they were when interrupted */
    UNWIND_AFTER_CLONE = 1 << 6,   /* a root in the new thread, where the system call gave 0 */
    UNWIND_GO_VDSO_CALL = 1 << 7,  /* the callee may use Go's `g` register; AUX holds the thread */
    UNWIND_CFA_DEREF_TWICE = 1 << 8, /* with UNWIND_CFA_DEREF: one more `*` */
    UNWIND_CFA_DISTANCE = 1 << 9,    /* with UNWIND_CFA_DEREF: + cfa_reg */
    UNWIND_MARKS_ROOTS = 1 << 10,    /* its runtime does, so a walk that fails is at none */
};

/* Values of fp_offset and aux_offset that are no offsets. */
#define UNWIND_SAME 0x7fff
#define UNWIND_LOST 0x7ffe

/* Registers carry their DWARF numbers. Besides SP and FP the walk follows one more register, AUX
 * (BX on x86-64, where lazy binding takes its CFA from it). */
struct unwind_rule {
    __s32 cfa_offset;
    __s16 cfa_addend;
    union {
        __s16 ra_offset; /* from the CFA */
        __u16 ra_reg;
    };
    __s16 fp_offset;
    __s16 aux_offset;
    __u16 flags;
    __u8 kind;
    __u8 cfa_reg;
};
