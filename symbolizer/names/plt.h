/* Finds what a stub of the procedure linkage table jumps to, on x86-64 and arm64. It reads the
 * stub's own instructions, because each linker lays the table out in its own way. */
#pragma once

#include "symbolizer/names/elf_file.h"

typedef struct {
    const char *name;  /* or NULL, for one of the file's own indirect functions: */
    uint64_t resolver; /* the address of that function's symbol; 0 if neither is known */
} PltTarget;

typedef struct Plt Plt;

Plt *plt_new(ElfFile *file);
void plt_free(Plt *plt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plt, plt_free)

/* False for an address outside the tables. */
bool plt_find(Plt *plt, uint64_t address, PltTarget *target);
