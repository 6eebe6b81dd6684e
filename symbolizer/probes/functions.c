#include "symbolizer/probes/functions.h"

#include <fnmatch.h>
#include <string.h>

#include "symbolizer/names/debug_file.h"
#include "symbolizer/names/demangle.h"
#include "symbolizer/names/symbols.h"

bool functions_open(Functions *functions, FileOpener open_file, size_t memory_bytes, GError **error)
{
    ElfFile *subject = functions->subject = elf_file_take(open_file(PLACE_SUBJECT, ""), error);
    if (!subject)
        return false;
    functions->has_go = go_table_init(&functions->go, &subject->image);
    Lack lack;
    if (!elf_file_has_section(subject, ".symtab") || !elf_file_has_dwarf(subject))
        functions->debug = debug_file_find(subject, open_file, &lack);
    if (!functions->debug)
        functions->mini = debug_file_unpack(subject, memory_bytes / 2);
    return true;
}

void functions_clear(Functions *functions)
{
    elf_file_free(functions->subject);
    elf_file_free(functions->debug);
    elf_file_free(functions->mini);
}

/* Go's linker also lists the C functions that it links, without frame sizes. */
static bool is_written_in_go(const GoTable *table, const GoFunction *function)
{
    GoRun sizes = go_table_frame_sizes(table, function);
    return go_run_next(&sizes);
}

static void visit_go(Functions *functions, FunctionVisitor visit, void *context)
{
    GoFunction each;
    for (uint32_t i = 0; functions->has_go && i < functions->go.function_count; i++) {
        if (go_table_function(&functions->go, i, &each) && !each.is_wrapper &&
            is_written_in_go(&functions->go, &each))
            visit(&(Function){each.name, each.start, each.end - each.start, true,
                              .is_on_goroutine = !each.is_assembly},
                  context);
        elf_file_note_read(functions->subject, 256);
    }
}

static bool is_of_go(const Functions *functions, uint64_t address)
{
    GoFunction function;
    return functions->has_go && go_table_find(&functions->go, address, &function) &&
           is_written_in_go(&functions->go, &function);
}

/* A cold part is only jumped to. */
static bool is_called(const GElf_Sym *symbol, const char *name)
{
    const char *cold = name ? strstr(name, ".cold") : NULL;
    return name && !(cold && strchr(".", cold[strlen(".cold")])) &&
           (GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
            GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

static void visit_symbols(const Functions *functions, ElfFile *file, unsigned type,
                          FunctionVisitor visit, void *context)
{
    SymbolTable table;
    GElf_Sym symbol;
    if (!file || !symbol_table_open(file, type, &table))
        return;
    for (int i = 1; gelf_getsym(table.symbols, i, &symbol); i++) {
        const char *name = symbol_table_name(&table, &symbol);
        if (is_called(&symbol, name) && !is_of_go(functions, symbol.st_value))
            visit(&(Function){name, symbol.st_value, .size = symbol.st_size,
                              .is_indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC},
                  context);
        elf_file_note_read(file, 256);
    }
}

void functions_visit(Functions *functions, FunctionVisitor visit, void *context)
{
    visit_go(functions, visit, context);
    visit_symbols(functions, functions->subject, SHT_SYMTAB, visit, context);
    visit_symbols(functions, functions->debug, SHT_SYMTAB, visit, context);
    visit_symbols(functions, functions->mini, SHT_SYMTAB, visit, context);
    if (!elf_file_has_section(functions->subject, ".symtab"))
        visit_symbols(functions, functions->subject, SHT_DYNSYM, visit, context);
}

char *function_name(const Function *function)
{
    return function->is_go && !demangle_is_go_generic(function->symbol)
               ? g_strdup(function->symbol)
               : demangle(function->symbol, false);
}

bool name_matches(const char *pattern, const char *name)
{
    return g_str_equal(pattern, name) || (strpbrk(pattern, "*?[") && !fnmatch(pattern, name, 0));
}
