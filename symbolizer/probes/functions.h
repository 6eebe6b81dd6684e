/* The functions of a file that are called: those of Go's table, and of its symbols wherever they
 * are kept. */
#pragma once

#include "symbolizer/names/elf_file.h"
#include "symbolizer/request.h"
#include "symbolizer/unwind/go_table.h"

typedef struct {
    ElfFile *subject, *debug, *mini; /* only the first is sure to be there */
    GoTable go;
    bool has_go;
} Functions;

typedef struct {
    const char *symbol; /* lives as long as the Functions */
    uint64_t start, size;
    bool is_go;
    bool is_on_goroutine;
    bool is_indirect; /* its code only picks the one that is then called by its name */
} Function;

bool functions_open(Functions *functions, FileOpener open_file, size_t memory_bytes,
                    GError **error);
void functions_clear(Functions *functions);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Functions, functions_clear)

/* One with several names, or in several tables, comes several times. */
typedef void (*FunctionVisitor)(const Function *function, void *context);
void functions_visit(Functions *functions, FunctionVisitor visit, void *context);

/* As reports print it. */
char *function_name(const Function *function);
/* A pattern is a name, or a glob. */
bool name_matches(const char *pattern, const char *name);
