/* A file's symbols, without the names of debug files. */
#pragma once

#include "symbolizer/unwind/image.h"

typedef void (*ExportVisitor)(const char *name, const GElf_Sym *symbol, void *context);

/* Visits what the tables of this type define: SHT_DYNSYM, or SHT_SYMTAB, which can be huge. */
void exports_visit(const Image *image, uint32_t type, ExportVisitor visit, void *context);

/* Sets each of `found` whose name the tables of this type define. */
void exports_find(const Image *image, uint32_t type, const char *const *names, size_t count,
                  GElf_Sym *found);

/* The sorted addresses of the functions in SHT_DYNSYM and, unless the file is large, SHT_SYMTAB. */
GArray *exports_list_functions(const Image *image);
