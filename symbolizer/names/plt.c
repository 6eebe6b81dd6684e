#include "symbolizer/names/plt.h"

#include "symbolizer/names/symbols.h"

#define MAX_TABLES 8
#define ARM64_MAX_STUB 24

struct Plt {
    ElfFile *file;
    Region tables[MAX_TABLES];
    size_t table_count;
    GHashTable *relocations; /* Elf64_Rela by slot; read when the first stub is met */
    SymbolTable symbols;
};

Plt *plt_new(ElfFile *file)
{
    Plt *plt = g_new0(Plt, 1);
    plt->file = file;
    if (file->image.header.e_ident[EI_CLASS] != ELFCLASS64)
        return plt;

    Bytes all = {(const uint8_t *)file->bytes, file->size, false};
    for (Section section = {0};
         plt->table_count < MAX_TABLES && image_next_section(&file->image, &section);)
        if (g_str_has_prefix(section.name, ".plt") || g_str_equal(section.name, ".iplt"))
            plt->tables[plt->table_count++] =
                (Region){section.header.sh_addr,
                         bytes_slice(all, section.header.sh_offset, section.header.sh_size)};
    return plt;
}

void plt_free(Plt *plt)
{
    if (!plt)
        return;
    g_clear_pointer(&plt->relocations, g_hash_table_unref);
    g_free(plt);
}

static bool skip_opcode(Bytes *code, const char *opcode)
{
    if (!bytes_start_with(*code, opcode, strlen(opcode)))
        return false;
    bytes_take(code, strlen(opcode));
    return true;
}

/* The address of the slot in the global offset table that the stub at `at` jumps through, or 0. */
static uint64_t decode_x86_64(const Region *table, uint64_t at)
{
    Bytes code = bytes_from(table->bytes, at);
    skip_opcode(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (skip_opcode(&code, "\x41\xbb"))     /* mold's mov $index, %r11d */
        bytes_take(&code, 4);
    skip_opcode(&code, "\xf2");          /* bnd */
    if (!skip_opcode(&code, "\xff\x25")) /* jmp *slot(%rip) */
        return 0;
    int32_t distance = bytes_uint(&code, 4);
    return code.failed ? 0 : region_end(table) - code.left + distance;
}

static uint64_t find_slot_x86_64(const Region *table, uint64_t at)
{
    /* Stubs take 8 or 16 bytes. */
    return decode_x86_64(table, at & ~UINT64_C(7)) ?: decode_x86_64(table, at & ~UINT64_C(15));
}

static uint64_t find_slot_arm64(const Region *table, uint64_t at)
{
    const uint32_t bti_c = 0xd503245f;
    at &= ~UINT64_C(3);
    if (bytes_uint_at(table->bytes, at, 4) == bti_c)
        at += 4;

    for (uint64_t back = 0; back < ARM64_MAX_STUB && back <= at; back += 4) {
        uint32_t adrp_x16 = bytes_uint_at(table->bytes, at - back, 4);
        uint32_t ldr_x17 = bytes_uint_at(table->bytes, at - back + 4, 4);
        if ((adrp_x16 & 0x9f00001f) != 0x90000010 || (ldr_x17 & 0xffc003ff) != 0xf9400211)
            continue;
        int64_t pages = (adrp_x16 >> 5 & 0x7ffff) << 2 | (adrp_x16 >> 29 & 3);
        pages -= (pages & 1 << 20) << 1;
        return ((table->address + at - back) & ~UINT64_C(0xfff)) + pages * 4096 +
               (ldr_x17 >> 10 & 0xfff) * 8;
    }
    return 0;
}

static bool is_indirect(const GElf_Rela *relocation)
{
    uint32_t type = GELF_R_TYPE(relocation->r_info);
    return type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;
}

static bool fills_a_slot(const GElf_Rela *relocation)
{
    uint32_t type = GELF_R_TYPE(relocation->r_info);
    return is_indirect(relocation) || type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
           type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}

static void read_relocations(Plt *plt)
{
    symbol_table_open(plt->file, SHT_DYNSYM, &plt->symbols);
    plt->relocations = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);

    for (Section section = {0}; image_next_section(&plt->file->image, &section);) {
        if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *data = elf_getdata(section.handle, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            elf_file_note_read(plt->file, sizeof relocation);
            if (!fills_a_slot(&relocation))
                continue;
            GElf_Rela *copy = g_memdup2(&relocation, sizeof relocation);
            g_hash_table_replace(plt->relocations, &copy->r_offset, copy);
        }
    }
}

static PltTarget find_target(Plt *plt, uint64_t slot)
{
    if (!plt->relocations)
        read_relocations(plt);
    const GElf_Rela *relocation = g_hash_table_lookup(plt->relocations, &slot);
    if (relocation && is_indirect(relocation))
        return (PltTarget){.resolver = relocation->r_addend};

    GElf_Sym symbol;
    if (relocation && gelf_getsym(plt->symbols.symbols, GELF_R_SYM(relocation->r_info), &symbol))
        return (PltTarget){.name = symbol_table_name(&plt->symbols, &symbol)};
    return (PltTarget){0};
}

static uint64_t find_slot(const Plt *plt, const Region *table, uint64_t at)
{
    if (plt->file->image.header.e_machine == EM_X86_64)
        return find_slot_x86_64(table, at);
    return plt->file->image.header.e_machine == EM_AARCH64 ? find_slot_arm64(table, at) : 0;
}

bool plt_find(Plt *plt, uint64_t address, PltTarget *target)
{
    for (const Region *table = plt->tables; table < plt->tables + plt->table_count; table++) {
        if (address - table->address >= table->bytes.left)
            continue;
        uint64_t slot = find_slot(plt, table, address - table->address);
        *target = slot ? find_target(plt, slot) : (PltTarget){0};
        return true;
    }
    return false;
}
