/* Split DWARF. The program keeps a skeleton of each unit, with its lines and addresses. The DIEs
 * are in a .dwo file that the skeleton names, or in a package (.dwp) that is named after the
 * program. The two halves of a unit bear the same ID, and no other half is taken. */
#pragma once

#include "symbolizer/names/dwarf_ranges.h"
#include "symbolizer/request.h"

/* What is kept from one reading of a program to the next. Starts out as zeros. */
typedef struct {
    bool has_found;
    uint64_t missed; /* an address in the first unit that was not found */
} SplitRecord;

/* Finds the split units of one program. Set the first four fields. */
typedef struct {
    ElfFile *program; /* the file with the skeletons, whose sections have been unpacked */
    FileOpener open_file;
    SplitRecord *record;
    size_t budget;       /* for unpacking the packages, and one .dwo file at a time */
    GPtrArray *packages; /* NULL until they have been looked for */
    bool has_kept_package;
    unsigned searches; /* for .dwo files */
} SplitFinder;

void split_finder_clear(SplitFinder *finder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SplitFinder, split_finder_clear)

/* Starts out as zeros. */
typedef struct {
    Dwarf_Die root;
    SplitLists lists;
    ElfFile *file; /* the .dwo file, or one of the finder's packages */
    bool owns_file;
    ElfFile *view;
    Dwarf *dwarf;
} SplitUnit;

bool split_is_skeleton(Dwarf_Die *root);
/* Returns why its other half cannot be had, or LACK_NONE. */
Lack split_unit_open(SplitUnit *unit, SplitFinder *finder, Dwarf_Die *skeleton);
void split_unit_clear(SplitUnit *unit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SplitUnit, split_unit_clear)
