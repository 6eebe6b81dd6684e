/* What the table builder knows about each processor. It follows the file, not the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/unwind_row.h"

/* Registers carry their DWARF numbers, and agree with bpf/arch.h. */
typedef struct {
    uint16_t elf_machine;
    uint8_t sp, fp, aux, pc;
    uint8_t link;            /* the column of the return address */
    uint32_t scratch;        /* a bit for each register that the ABI lets a callee destroy */
    bool call_pushes;        /* else a call leaves the return address in the link register */
    uint16_t signal_regs_at; /* from SP, when a signal handler has returned */
} Machine;

/* NULL for a processor that is not supported. */
const Machine *machine_find(uint16_t elf_machine);

/* The rule at a function's first instruction. */
struct unwind_rule machine_entry_rule(const Machine *machine);
/* The rule in the code that a signal handler returns to. */
struct unwind_rule machine_signal_rule(const Machine *machine);

#define RULE_OF_KIND(which) ((struct unwind_rule){.kind = (which)})
