#include "symbolizer/names/symbols.h"

#include <string.h>

#include "symbolizer/bisect.h"

/* Only a hostile file stacks many symbols on many addresses, which would take quadratic time. */
#define MAX_OFFERS (64 * 1024 * 1024)
#define INDEX_PARTS 2048

static bool finish_table(Elf_Data *symbols, const Elf_Data *strings, SymbolTable *table)
{
    if (!symbols || !symbols->d_buf || !strings || !strings->d_buf)
        return false;
    const char *last_nul = memrchr(strings->d_buf, '\0', strings->d_size);
    *table = (SymbolTable){
        .symbols = symbols,
        .strings = strings->d_buf,
        .string_bytes = last_nul ? last_nul - (const char *)strings->d_buf : 0,
    };
    return true;
}

static Elf_Data *read_loaded(ElfFile *file, uint64_t address, uint64_t size, Elf_Type type)
{
    const char *at = (const char *)image_at(&file->image, address).at;
    return at ? elf_getdata_rawchunk(file->image.elf, at - file->bytes, size, type) : NULL;
}

/* Nothing states the table's size, so it is taken to end where the next dynamic table starts. */
static bool open_from_segment(ElfFile *file, SymbolTable *table)
{
    Elf_Data *dynamic = NULL;
    GElf_Phdr segment;
    for (int i = 0; !dynamic && gelf_getphdr(file->image.elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            dynamic = read_loaded(file, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);

    uint64_t values[DT_SYMENT] = {0};
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
        if ((uint64_t)entry.d_tag < G_N_ELEMENTS(values))
            values[entry.d_tag] = entry.d_un.d_val;

    uint64_t start = values[DT_SYMTAB], end = UINT64_MAX;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++) {
        int64_t tag = entry.d_tag;
        if ((tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_VERSYM) &&
            entry.d_un.d_ptr > start)
            end = MIN(end, entry.d_un.d_ptr);
    }
    return start != 0 &&
           finish_table(read_loaded(file, start, end - start, ELF_T_SYM),
                        read_loaded(file, values[DT_STRTAB], values[DT_STRSZ], ELF_T_BYTE), table);
}

bool symbol_table_open(ElfFile *file, unsigned type, SymbolTable *table)
{
    for (Section section = {0}; image_next_section(&file->image, &section);)
        if (section.header.sh_type == type)
            return finish_table(
                elf_getdata(section.handle, NULL),
                elf_getdata(elf_getscn(file->image.elf, section.header.sh_link), NULL), table);
    return type == SHT_DYNSYM && open_from_segment(file, table);
}

const char *symbol_table_name(const SymbolTable *table, const GElf_Sym *symbol)
{
    bool named = symbol->st_name < table->string_bytes && table->strings[symbol->st_name];
    return named ? table->strings + symbol->st_name : NULL;
}

static bool is_code(const GElf_Sym *symbol, unsigned table)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    /* Assembly often leaves the type out. A local symbol with no size either is only a label, and a
     * linker's marks look like global ones, which does harm only where the true names are gone. */
    bool may_be_function =
        symbol->st_size || (table == SHT_SYMTAB && GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && may_be_function));
}

/* The vDSO's plain names are also libc's, so a call from one to the other would look recursive. */
static int obscurity(const char *name)
{
    return g_str_has_prefix(name, "__vdso_") ? -1 : (int)strspn(name, "_");
}

/* Of a function's aliases, the one that a programmer would have written: malloc, rather than
 * __libc_malloc or a name kept for old programs. Negative if that is `a`. */
static int compare_aliases(const SymbolQuery *a, const SymbolQuery *b)
{
    int order = obscurity(a->name) - obscurity(b->name);
    if (order == 0)
        order = (a->binding == STB_LOCAL) - (b->binding == STB_LOCAL);
    if (order == 0)
        order = (int)strcspn(a->name, "@") - (int)strcspn(b->name, "@");
    return order ?: strcmp(a->name, b->name);
}

/* Where symbols nest, the innermost wins. */
static bool is_better(const SymbolQuery *offer, const SymbolQuery *held)
{
    if (!held->name)
        return true;
    if (!offer->size != !held->size)
        return offer->size != 0;
    if (offer->start != held->start)
        return offer->start > held->start;
    if (offer->size != held->size)
        return offer->size < held->size;
    return compare_aliases(offer, held) < 0;
}

/* Tells the queries on either side of a symbol's edge. `next` is the first at or after it. */
static void note_edge(SymbolQuery *queries, size_t count, size_t next, uint64_t edge)
{
    if (next > 0)
        queries[next - 1].high = MIN(queries[next - 1].high, edge);
    if (next < count)
        queries[next].low = MAX(queries[next].low, edge);
}

static void spread_edges(SymbolQuery *queries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        queries[i].low = MAX(queries[i].low, queries[i - 1].low);
        queries[i].label = MAX(queries[i].label, queries[i - 1].label);
        queries[count - 1 - i].high = MIN(queries[count - 1 - i].high, queries[count - i].high);
    }
}

/* Narrows the search among the queries, which each symbol needs, mostly to none at all. */
typedef struct {
    uint64_t lowest;
    unsigned shift;
    uint32_t firsts[INDEX_PARTS + 2]; /* the first query in or after each part of the addresses */
} QueryIndex;

static size_t part_of(const QueryIndex *index, uint64_t address)
{
    return MIN((MAX(address, index->lowest) - index->lowest) >> index->shift, INDEX_PARTS);
}

static void index_queries(QueryIndex *index, const SymbolQuery *queries, size_t count)
{
    index->lowest = queries[0].address;
    index->shift = g_bit_storage((queries[count - 1].address - index->lowest) / INDEX_PARTS);
    for (size_t part = 0, next = 0; part < G_N_ELEMENTS(index->firsts); part++) {
        while (next < count && part_of(index, queries[next].address) < part)
            next++;
        index->firsts[part] = next;
    }
}

static size_t queries_before(const QueryIndex *index, const SymbolQuery *queries, uint64_t address)
{
    const uint32_t *first = &index->firsts[part_of(index, address)];
    return *first + COUNT_WHILE(i, first[1] - *first, queries[*first + i].address < address);
}

/* Returns the number of queries that the symbol covers. */
static size_t offer_symbol(const SymbolTable *table, const GElf_Sym *symbol,
                           const QueryIndex *index, SymbolQuery *queries, size_t count)
{
    uint64_t start = symbol->st_value, end = start + MAX(symbol->st_size, 1);
    if (end < start)
        return 0;

    size_t first = queries_before(index, queries, start), next = first;
    for (; next < count && queries[next].address < end; next++) {
        SymbolQuery offer = queries[next];
        if (offer.settled)
            continue;
        offer.name = symbol_table_name(table, symbol);
        offer.start = start;
        offer.size = symbol->st_size;
        offer.binding = GELF_ST_BIND(symbol->st_info);
        if (offer.name && is_better(&offer, &queries[next]))
            queries[next] = offer;
    }
    if (!symbol->st_size && first < count)
        queries[first].label = MAX(queries[first].label, start);
    note_edge(queries, count, first, start);
    note_edge(queries, count, next, end);
    return next - first;
}

/* gelf_getsym takes as long as all the rest that is done for most symbols. */
static bool read_symbol(const ElfFile *file, const SymbolTable *table, size_t index,
                        GElf_Sym *symbol)
{
    const Elf_Data *data = table->symbols;
    if (file->image.header.e_ident[EI_CLASS] != ELFCLASS64 || data->d_type != ELF_T_SYM)
        return gelf_getsym(table->symbols, (int)index, symbol);
    if (index >= data->d_size / sizeof *symbol)
        return false;
    memcpy(symbol, (const char *)data->d_buf + index * sizeof *symbol, sizeof *symbol);
    return true;
}

void symbols_find(ElfFile *file, unsigned type, SymbolQuery *queries, size_t count)
{
    SymbolTable table;
    if (!count || !symbol_table_open(file, type, &table))
        return;
    QueryIndex index;
    index_queries(&index, queries, count);

    size_t offers = 0;
    GElf_Sym symbol;
    for (size_t i = 1; offers < MAX_OFFERS && read_symbol(file, &table, i, &symbol); i++) {
        size_t covered =
            is_code(&symbol, type) ? offer_symbol(&table, &symbol, &index, queries, count) : 0;
        offers += covered;
        if (covered || i % (ELF_FILE_TOUCH / sizeof symbol) == 0)
            elf_file_note_read(file, ELF_FILE_TOUCH);
    }
    spread_edges(queries, count);
    for (size_t i = 0; i < count; i++)
        queries[i].settled = queries[i].name != NULL;
}

bool symbols_list(ElfFile *file, uint64_t step, uint64_t max_bytes, GArray *queries)
{
    SymbolTable table;
    GElf_Sym symbol;
    if (!symbol_table_open(file, SHT_SYMTAB, &table))
        return false;
    for (size_t i = 1; gelf_getsym(table.symbols, i, &symbol); i++) {
        uint64_t start = symbol.st_value, size = is_code(&symbol, SHT_SYMTAB) ? symbol.st_size : 0;
        if (size > max_bytes)
            return false;
        max_bytes -= size;
        for (uint64_t at = 0; at < size; at += step - (start + at) % step) {
            SymbolQuery query = symbol_query(start + at);
            g_array_append_val(queries, query);
        }
    }
    g_array_sort(queries, compare_addresses);
    return true;
}
