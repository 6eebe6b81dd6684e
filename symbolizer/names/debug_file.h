/* Finds the files that hold what was stripped from another. A file of another build is refused. */
#pragma once

#include "symbolizer/names/elf_file.h"
#include "symbolizer/names/lack.h"
#include "symbolizer/request.h"

/* By build ID, by debug link, then from debuginfod. Without a file, `lack` says why. */
ElfFile *debug_file_find(ElfFile *subject, FileOpener open_file, Lack *lack);

/* The file that dwz moved the DWARF of `owner` to, in part; or NULL. */
ElfFile *debug_file_find_shared(ElfFile *owner, FileOpener open_file);

/* The MiniDebugInfo inside `subject`, or NULL. */
ElfFile *debug_file_unpack(ElfFile *subject, size_t max_bytes);
