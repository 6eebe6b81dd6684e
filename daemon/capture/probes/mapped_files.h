/* The files whose code a process has mapped, or that a program will map as it starts. */
#pragma once

#include "symbolizer/symbolizer.h"

typedef struct {
    SymbolFile file; /* O_PATH; its id stands for its inode and contents */
    uint64_t start, end, offset;
} MappedFile;

typedef void (*FileVisitor)(const MappedFile *file, void *context);

/* A file may come more than once. */
void mapped_files_of_process(int pid, FileVisitor visit, void *context);
/* Asks the program's own loader, so it is only for one that we are about to run anyway. A script
 * gets our C library. */
void mapped_files_of_program(const char *path, FileVisitor visit, void *context);
