/* Code that is known by its bytes: it is entered in a way that its instructions do not show. */
#pragma once

#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/table.h"

/* Adds the rows of such code if some starts at `at`, and returns its end; else 0. `entry` is the
 * address at which the file starts to run. */
uint64_t idioms_add_rows(Table *table, const Machine *machine, const Region *code, uint64_t at,
                         uint64_t entry);

/* Whether a signal handler could return into this code. */
bool idioms_hold_sigreturn(const Machine *machine, Bytes code);

/* After the rows of a root: if it is where a new thread goes from clone, marks the instructions
 * between the two. glibc for arm64 describes them as the parent's. */
void idioms_mend_clone(Table *table, const Machine *machine, const Image *image, uint64_t root);
