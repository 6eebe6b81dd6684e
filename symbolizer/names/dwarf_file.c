#include "symbolizer/names/dwarf_file.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "symbolizer/bisect.h"
#include "symbolizer/names/dwarf_handle.h"
#include "symbolizer/unwind/debug_section.h"

/* libdw frees nothing until its handle closes, so the handle is renewed when it has grown by this.
 */
#define HANDLE_GROWTH ((size_t)2 << 20)
/* What libdw takes for a row of a line table, of which a byte of code has at most about one. */
#define ROW_BYTES 128

typedef struct {
    ElfFile *file, *shared_file;
    Dwarf *dwarf, *shared;
    size_t heap_limit;
    SplitFinder *finder;
} Reader;

static bool is_needed(const char *kind)
{
    static const char *const KINDS[] = {"abbrev", "addr",     "info", "line",        "line_str",
                                        "ranges", "rnglists", "str",  "str_offsets", NULL};
    return g_strv_contains(KINDS, kind);
}

/* libdw decompresses every section that it knows, so those that we do not need are hidden from it.
 * Unpacks the others, and takes what they need from `budget`, if that is enough. */
static bool choose_sections(ElfFile *file, size_t *budget)
{
    for (Section section = {0}; file && image_next_section(&file->image, &section);) {
        const char *kind = debug_section_kind(&section);
        if (is_needed(kind)) {
            if (!elf_file_unpack(file, &section, budget))
                return false;
        } else if (*kind && debug_section_unpacked_size(&file->image, &section) > 0) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
    return true;
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void reader_close(Reader *reader)
{
    g_clear_pointer(&reader->dwarf, dwarf_end);
    g_clear_pointer(&reader->shared, dwarf_end);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_close)

/* Decompressed sections belong to the ELF handle, so only the first opening is slow. */
static bool reader_open(Reader *reader)
{
    reader_close(reader);
    reader->dwarf = dwarf_handle_open(reader->file);
    reader->shared = dwarf_handle_open(reader->shared_file);
    if (reader->dwarf && reader->shared)
        dwarf_setalt(reader->dwarf, reader->shared);
    reader->heap_limit = 0;
    return reader->dwarf != NULL;
}

static void claim_range(Stretch *stretches, size_t count, uint64_t low, uint64_t high,
                        Dwarf_Off unit)
{
    /* The linker moves the code that it discards to address 0. */
    if (low == 0)
        return;
    for (size_t i = COUNT_WHILE(k, count, stretches[k].address < low);
         i < count && stretches[i].address < high; i++) {
        if (stretches[i].unit != 0)
            continue;
        stretches[i].unit = unit;
        stretches[i].low = MAX(stretches[i].low, low);
        stretches[i].high = MIN(stretches[i].high, high);
    }
}

/* Asks each unit for its ranges: clang leaves out .debug_aranges, the index of them. */
static void find_units(Reader *reader, Stretch *stretches, size_t count)
{
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(reader->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        Dwarf_Addr base, low, high;
        for (ptrdiff_t at = 0; root.addr && (at = dwarf_ranges(&root, at, &base, &low, &high)) > 0;)
            claim_range(stretches, count, low, high, dwarf_dieoffset(&root));
        elf_file_note_read(reader->file, ELF_FILE_TOUCH);
    }
}

static int compare_by_unit(const void *a, const void *b)
{
    const Stretch *left = a, *right = b;
    if (left->unit != right->unit)
        return left->unit < right->unit ? -1 : 1;
    return compare_addresses(a, b);
}

static Lack describe_unit(Reader *reader, const Stretch *stretches, size_t count,
                          const DwarfLimits *limits, KnownNames *known)
{
    Dwarf_Die root;
    if (!dwarf_offdie(reader->dwarf, stretches->unit, &root))
        return LACK_LINES;
    if (reader->heap_limit == 0)
        reader->heap_limit = heap_in_use() + HANDLE_GROWTH;

    /* A skeleton alone still has its lines. */
    g_auto(SplitUnit) split = {0};
    Lack of_split =
        split_is_skeleton(&root) ? split_unit_open(&split, reader->finder, &root) : LACK_NONE;
    if (of_split && !reader->finder->record->missed)
        reader->finder->record->missed = stretches->address;
    Lack lack = dwarf_unit_describe(reader->file, &root, split.dwarf ? &split : NULL, stretches,
                                    count, limits, known);
    elf_file_release_pages(reader->file);
    elf_file_release_pages(reader->shared_file);
    return lack ?: of_split;
}

Lack dwarf_file_describe(ElfFile *file, ElfFile *shared, FileOpener open_file, SplitRecord *record,
                         Stretch *stretches, size_t count, const DwarfLimits *limits,
                         KnownNames *known)
{
    size_t budget = limits->memory_bytes;
    clock_t started = clock(); /* in microseconds */
    g_auto(Reader) reader = {.file = file, .shared_file = shared};
    if (!choose_sections(file, &budget) || !choose_sections(shared, &budget) ||
        !reader_open(&reader))
        return LACK_LINES;

    g_auto(SplitFinder)
        finder = {.program = file, .open_file = open_file, .record = record, .budget = budget};
    reader.finder = &finder;
    find_units(&reader, stretches, count);
    qsort(stretches, count, sizeof *stretches, compare_by_unit);

    Lack lack = LACK_NONE;
    for (size_t first = COUNT_WHILE(i, count, stretches[i].unit == 0), next = first; first < count;
         first = next) {
        size_t code_bytes = 0;
        for (; next < count && stretches[next].unit == stretches[first].unit; next++)
            code_bytes += stretches[next].high - stretches[next].low;
        if (limits->is_optional && code_bytes > budget / ROW_BYTES) {
            lack = MAX(lack, LACK_ROOM);
            continue;
        }
        bool grown = reader.heap_limit != 0 && heap_in_use() > reader.heap_limit;
        if (clock() - started > limits->cpu_us || (grown && !reader_open(&reader)))
            return LACK_LINES;
        Lack of_unit = describe_unit(&reader, stretches + first, next - first, limits, known);
        lack = MAX(lack, of_unit);
        if (of_unit == LACK_ROOM)
            break;
    }
    return lack;
}
