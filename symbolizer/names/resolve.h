/* Works out the names of some addresses of one file, from every source that it has. All that it
 * opens for this is closed again when it returns. */
#pragma once

#include "symbolizer/names/elf_file.h"
#include "symbolizer/names/known_names.h"
#include "symbolizer/request.h"

/* Why names or lines are missing. */
typedef enum {
    LACK_NONE,
    LACK_SYMBOLS,
    LACK_WRONG_BUILD,
    LACK_DOWNLOADING,
    LACK_UNREADABLE,
    LACK_LINES,
} Lack;

typedef struct {
    FileOpener open_file;
    Lines lines;
    size_t dwarf_bytes; /* the most that its sections may take, decompressed */
    int64_t deadline;   /* addresses left by then get symbols only */
    size_t known_bytes; /* until `known` is this large, whole functions are added to it */
} ResolveOptions;

/* Afterwards `known` covers all of `addresses`, which are sorted and distinct. */
Lack resolve(ElfFile *subject, const uint64_t *addresses, size_t count,
             const ResolveOptions *options, KnownNames *known);
