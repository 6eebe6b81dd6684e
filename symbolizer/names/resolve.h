/* Works out the names of some addresses of one file, from every source that it has. All that it
 * opens for this is closed again when it returns. */
#pragma once

#include "symbolizer/names/dwarf_file.h"
#include "symbolizer/request.h"

typedef struct {
    FileOpener open_file;
    Lines lines;
    DwarfLimits limits;
} ResolveOptions;

/* What is kept about a file from one call to the next. Starts out as zeros. */
typedef struct {
    Lack lack;
    bool no_debug_file; /* so none is looked for again */
    bool had_debug_file;
    SplitRecord split;
    unsigned dwarf_readings;
    size_t line_bytes; /* what they have added to `known` */
} Findings;

/* Afterwards `known` covers all of `addresses`, which are sorted and new to it. Returns whether
 * it has read DWARF or unpacked symbols, which takes megabytes for a moment. */
bool resolve(ElfFile *subject, const uint64_t *addresses, size_t count,
             const ResolveOptions *options, Findings *findings, KnownNames *known);
