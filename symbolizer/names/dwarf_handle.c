#include "symbolizer/names/dwarf_handle.h"

/* libdw is not shown the lists of ranges: see dwarf_ranges.h. */
static const char NAMES[PART_COUNT][24] = {
    [PART_INFO] = ".debug_info.dwo", [PART_ABBREV] = ".debug_abbrev.dwo",
    [PART_STR] = ".debug_str.dwo",   [PART_STR_OFFSETS] = ".debug_str_offsets.dwo",
    [PART_ADDR] = ".debug_addr.dwo",
};

/* The first section is the null one, and the last holds the names. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[1 + PART_COUNT + 1];
    char names[sizeof NAMES];
} View;

G_NORETURN static void out_of_memory(void)
{
    g_error("libdw ran out of memory");
}

Dwarf *dwarf_handle_open(ElfFile *file)
{
    Dwarf *dwarf = file ? dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL) : NULL;
    if (dwarf)
        dwarf_new_oom_handler(dwarf, out_of_memory);
    elf_file_release_pages(file);
    return dwarf;
}

ElfFile *dwarf_handle_view(const DwarfParts *parts)
{
    View *view = g_new0(View, 1);
    view->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(View, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = G_N_ELEMENTS(view->sections),
        .e_shstrndx = 1 + PART_COUNT,
    };
    memcpy(view->names, NAMES, sizeof NAMES);
    view->sections[1 + PART_COUNT] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(View, names), .sh_size = sizeof NAMES};
    /* libelf makes no descriptor for the contents of an empty section. */
    for (size_t i = 0; i < PART_COUNT; i++)
        view->sections[1 + i] =
            (Elf64_Shdr){.sh_name = i * sizeof *NAMES, .sh_type = SHT_PROGBITS, .sh_size = 1};

    g_autoptr(ElfFile) file = elf_file_take_memory(view, sizeof *view, NULL);
    for (size_t i = 0; file && i < PART_COUNT; i++)
        if (!elf_file_set_contents(elf_getscn(file->image.elf, 1 + i), parts->of[i]))
            return NULL;
    return g_steal_pointer(&file);
}
