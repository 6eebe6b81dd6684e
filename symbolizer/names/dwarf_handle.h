/* Hands a file, or some parts of files, to libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/names/dwarf_parts.h"

/* NULL for NULL, and for a file without DWARF. The child ends if the handle runs out of memory. */
Dwarf *dwarf_handle_open(ElfFile *file);

/* A made-up file whose sections are these parts. It does not copy them. */
ElfFile *dwarf_handle_view(const DwarfParts *parts);
