#include "symbolizer/unwind/exports.h"

#include "symbolizer/bisect.h"

#define MAX_SYMTAB_FILE_BYTES (32u << 20)

void exports_visit(const Image *image, uint32_t type, ExportVisitor visit, void *context)
{
    for (Section table = {0}; image_next_section(image, &table);) {
        Elf_Data *data = table.header.sh_type == type ? elf_getdata(table.handle, NULL) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(image->elf, table.header.sh_link, symbol.st_name);
            if (name && symbol.st_shndx != SHN_UNDEF)
                visit(name, &symbol, context);
        }
    }
}

typedef struct {
    const char *const *names;
    size_t count;
    GElf_Sym *found;
} Wanted;

static void note_if_wanted(const char *name, const GElf_Sym *symbol, void *context)
{
    const Wanted *wanted = context;
    for (size_t i = 0; i < wanted->count; i++)
        if (*name == *wanted->names[i] && g_str_equal(name, wanted->names[i]))
            wanted->found[i] = *symbol;
}

void exports_find(const Image *image, uint32_t type, const char *const *names, size_t count,
                  GElf_Sym *found)
{
    exports_visit(image, type, note_if_wanted, &(Wanted){names, count, found});
}

static void list_if_function(const char *name, const GElf_Sym *symbol, void *list)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    /* Parts of functions, such as parse.cold, are entered with a frame. */
    if ((type == STT_FUNC || type == STT_GNU_IFUNC) && !strchr(name, '.'))
        g_array_append_vals(list, &symbol->st_value, 1);
}

GArray *exports_list_functions(const Image *image)
{
    GArray *list = g_array_new(false, false, sizeof(uint64_t));
    exports_visit(image, SHT_DYNSYM, list_if_function, list);
    size_t file_bytes;
    if (elf_rawfile(image->elf, &file_bytes) && file_bytes <= MAX_SYMTAB_FILE_BYTES)
        exports_visit(image, SHT_SYMTAB, list_if_function, list);
    g_array_sort(list, compare_addresses);
    return list;
}
