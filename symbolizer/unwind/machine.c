#include "symbolizer/unwind/machine.h"

#include <elf.h>
#include <glib.h>

static const Machine machines[] = {
    /* A signal frame starts with the head of a ucontext. */
    {EM_X86_64, .sp = 7, .fp = 6, .aux = 3, .pc = 16, .link = 16, .scratch = 0x0f37,
     .call_pushes = true, .signal_regs_at = 40},
    /* A siginfo (128 bytes), the head of a ucontext (176), and the fault address. */
    {EM_AARCH64, .sp = 31, .fp = 29, .aux = 19, .pc = 32, .link = 30, .scratch = 0x3ffff,
     .signal_regs_at = 312},
};

const Machine *machine_find(uint16_t elf_machine)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        if (machines[i].elf_machine == elf_machine)
            return &machines[i];
    return NULL;
}

struct unwind_rule machine_entry_rule(const Machine *machine)
{
    struct unwind_rule rule = {
        .kind = UNWIND_CALL,
        .cfa_reg = machine->sp,
        .fp_offset = UNWIND_SAME,
        .aux_offset = UNWIND_SAME,
    };
    if (machine->call_pushes) {
        rule.cfa_offset = 8;
        rule.ra_offset = -8;
    } else {
        rule.flags = UNWIND_RA_IN_REG;
        rule.ra_reg = machine->link;
    }
    return rule;
}

struct unwind_rule machine_signal_rule(const Machine *machine)
{
    return (struct unwind_rule){
        .kind = UNWIND_SIGNAL,
        .cfa_reg = machine->sp,
        .cfa_offset = machine->signal_regs_at,
    };
}
