/* Names addresses from a symbol table, in one pass and with no index, so that memory follows the
 * number of addresses and not the size of the table. */
#pragma once

#include "symbolizer/names/elf_file.h"

typedef struct {
    uint64_t address;
    /* No symbol seen so far starts or ends inside [low, high), so all of it has the same name. */
    uint64_t low, high;
    const char *name; /* NULL until found; lives as long as its file */
    uint64_t start, size;
    uint64_t label; /* the nearest symbol without a size, at or before the address */
    uint8_t binding;
    bool settled; /* by an earlier table, which later ones do not overrule */
} SymbolQuery;

static inline SymbolQuery symbol_query(uint64_t address)
{
    return (SymbolQuery){.address = address, .high = UINT64_MAX};
}

/* `type` is SHT_SYMTAB or SHT_DYNSYM, and `queries` are sorted by address. A symbol without a size
 * names only its first byte. */
void symbols_find(ElfFile *file, unsigned type, SymbolQuery *queries, size_t count);

/* Appends sorted queries for each function of `.symtab`: for its start, and for each multiple of
 * `step` in it. Gives up if the functions have more than `max_bytes` of code. */
bool symbols_list(ElfFile *file, uint64_t step, uint64_t max_bytes, GArray *queries);

typedef struct {
    Elf_Data *symbols;
    const char *strings;
    size_t string_bytes;
} SymbolTable;

/* Falls back on the dynamic segment for SHT_DYNSYM, where section headers were stripped too. */
bool symbol_table_open(ElfFile *file, unsigned type, SymbolTable *table);
/* NULL if the symbol has no name. */
const char *symbol_table_name(const SymbolTable *table, const GElf_Sym *symbol);
