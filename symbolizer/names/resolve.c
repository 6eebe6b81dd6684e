#include "symbolizer/names/resolve.h"

#include <string.h>

#include "symbolizer/names/symbols.h"
#include "symbolizer/unwind/rows.h"

Lack resolve(ElfFile *subject, const uint64_t *addresses, size_t count,
             G_GNUC_UNUSED const ResolveOptions *options, KnownNames *known)
{
    g_autofree SymbolQuery *queries = g_new(SymbolQuery, count);
    g_autofree uint64_t *entries = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        queries[i] = symbol_query(addresses[i]);
    bool has_symbols = symbols_find(subject, SHT_SYMTAB, queries, count);
    symbols_find(subject, SHT_DYNSYM, queries, count);
    rows_find_entries(subject->elf, addresses, count, entries);

    for (size_t i = 0; i < count; i++) {
        SymbolLine line = {.system_name = queries[i].name, .file = ""};
        if (line.system_name)
            known_names_add(known, addresses[i], addresses[i] + 1, &line, 1);
        else
            known_names_add_unnamed(known, addresses[i], entries[i]);
    }
    known_names_commit(known);
    return has_symbols ? LACK_NONE : LACK_SYMBOLS;
}
