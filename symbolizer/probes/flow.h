/* Follows a function's code to the instructions that can take a probe. A probe anywhere else, in
 * data or inside an instruction, would corrupt the program: what is in doubt is left out. */
#pragma once

#include "symbolizer/names/plt.h"
#include "symbolizer/unwind/code/instruction.h"
#include "symbolizer/unwind/spans.h"

typedef struct {
    const Image *image;
    const Machine *machine;
    const Spans *spans;
    ElfFile *file; /* these two only for flow_visit */
    Plt *plt;
} Code;

/* The address at which to probe the entry of a function, or 0. It is past any first instructions
 * that kernels refuse or run wrongly, none of which moves the stack. */
uint64_t flow_entry(const Code *code, uint64_t start);

/* Whether the kernel does the instruction's work itself, instead of stepping through a copy. */
bool flow_is_emulated(const Code *code, uint64_t address);

/* Whether a probe can go at this address, and a call ends there. */
bool flow_follows_call(const Code *code, uint64_t address);
/* Appends the address after each direct call of the function at `start` of which that holds. */
void flow_find_callers(const Code *code, uint64_t start, size_t most, GArray *addresses);

/* Visits each return, jump and call of the function, and of the code that it jumps to: its cold
 * parts, and whatever it calls last. `size` may be 0. A jump that surely leaves the file is an
 * OP_JUMP_GLOBAL. One that only may is an OP_JUMP_INDIRECT, and the only kind to take no probe. */
typedef void (*FlowVisitor)(uint64_t address, Operation operation, uint64_t target, void *context);
void flow_visit(const Code *code, uint64_t start, uint64_t size, FlowVisitor visit, void *context);
