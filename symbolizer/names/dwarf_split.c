#include "symbolizer/names/dwarf_split.h"

#include <dwarf.h>
#include <unistd.h>

#include "symbolizer/names/dwarf_handle.h"
#include "symbolizer/unwind/debug_section.h"

/* Most programs are deployed without their .dwo files, and each search asks the parent for several.
 */
#define MAX_VAIN_SEARCHES 16

static const struct {
    Place place;
    const char *name;
} PACKAGES[] = {
    {PLACE_ROOT, SUBJECT_NAME ".dwp"},
    {PLACE_ROOT, SUBJECT_NAME ".debug.dwp"},
    {PLACE_ROOT, ".debug/" SUBJECT_NAME ".dwp"},
    {PLACE_ROOT_DEBUG, SUBJECT_NAME ".dwp"},
    {PLACE_ROOT, DEBUG_FOLDER "/" SUBJECT_NAME ".dwp"},
    {PLACE_COPY, COPY_PACKAGE},
};

/* DWARF 5 has its own codes for most of the GNU extension's attributes. */
static Dwarf_Attribute *find_either(Dwarf_Die *die, int standard, int gnu, Dwarf_Attribute *room)
{
    return dwarf_attr(die, standard, room) ?: dwarf_attr(die, gnu, room);
}

static const char *dwo_name(Dwarf_Die *root)
{
    Dwarf_Attribute room;
    return dwarf_formstring(find_either(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &room));
}

bool split_is_skeleton(Dwarf_Die *root)
{
    return dwo_name(root) != NULL;
}

/* One of the program's sections, from where the attribute says that the unit's share starts. */
static Bytes read_share(const SplitFinder *finder, const char *kind, Dwarf_Attribute *start)
{
    Dwarf_Word offset = 0;
    if (start && dwarf_formudata(start, &offset) != 0)
        return BYTES_FAILED;
    g_autofree void *unpacked = NULL;
    Bytes section = debug_section_read(&finder->program->image, kind, &unpacked);
    return unpacked ? BYTES_FAILED : bytes_from(section, offset);
}

static void add_skeleton(SplitLists *lists, const SplitFinder *finder, Dwarf_Die *skeleton)
{
    Dwarf_Attribute room;
    lists->parts.of[PART_ADDR] = read_share(
        finder, "addr", find_either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &room));
    if (!lists->parts.of[PART_RANGES].left)
        lists->parts.of[PART_RANGES] =
            read_share(finder, "ranges", dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &room));
    if (dwarf_lowpc(skeleton, &lists->base) != 0)
        lists->base = 0;
}

/* After link-time optimisation a .dwo file may hold several units. */
static bool find_root(SplitUnit *unit, uint64_t wanted)
{
    SplitLists *lists = &unit->lists;
    uint8_t type;
    uint64_t id;
    for (Dwarf_CU *each = NULL; dwarf_get_units(unit->dwarf, each, &each, 0, 0, 0, 0) == 0;)
        if (dwarf_cu_info(each, &lists->version, &type, &unit->root, NULL, &id,
                          &lists->address_size, &lists->offset_size) == 0 &&
            (type == DW_UT_split_compile || type == DW_UT_skeleton) && id == wanted)
            return true;
    return false;
}

/* Leaves the unit cleared, unless its file holds the skeleton's other half. */
static bool try_file(SplitUnit *unit, SplitFinder *finder, Dwarf_Die *skeleton, size_t *budget,
                     Lack *why_not)
{
    uint64_t id;
    Lack lack = LACK_SPLIT_UNITS;
    if (unit->file && dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0)
        lack = dwarf_parts_find(unit->file, id, budget, &unit->lists.parts);
    if (!lack) {
        add_skeleton(&unit->lists, finder, skeleton);
        unit->view = dwarf_handle_view(&unit->lists.parts);
        unit->dwarf = dwarf_handle_open(unit->view);
        if (find_root(unit, id))
            return true;
    }
    *why_not = MAX(*why_not, lack);
    split_unit_clear(unit);
    return false;
}

/* The parent keeps the file that was asked for last. */
static void keep_package(SplitFinder *finder, size_t index)
{
    if (finder->has_kept_package || PACKAGES[index].place == PLACE_COPY)
        return;
    finder->has_kept_package = true;
    int fd = finder->open_file(PACKAGES[index].place, PACKAGES[index].name);
    if (fd < 0)
        return;
    close(fd);
    finder->open_file(PLACE_KEEP, COPY_PACKAGE);
}

static bool try_packages(SplitUnit *unit, SplitFinder *finder, Dwarf_Die *skeleton, Lack *why_not)
{
    if (!finder->packages) {
        finder->packages = g_ptr_array_new();
        for (size_t i = 0; i < G_N_ELEMENTS(PACKAGES); i++) {
            int fd = finder->open_file(PACKAGES[i].place, PACKAGES[i].name);
            g_ptr_array_add(finder->packages, elf_file_take(fd, NULL));
        }
    }
    for (size_t i = 0; i < finder->packages->len; i++) {
        unit->file = finder->packages->pdata[i];
        if (try_file(unit, finder, skeleton, &finder->budget, why_not)) {
            keep_package(finder, i);
            return true;
        }
    }
    return false;
}

/* Where the compiler wrote it, then beside the program: under its whole name, or the last part. */
static bool try_dwo_files(SplitUnit *unit, SplitFinder *finder, Dwarf_Die *skeleton, Lack *why_not)
{
    if (!finder->record->has_found && finder->searches++ >= MAX_VAIN_SEARCHES)
        return false;
    Dwarf_Attribute room;
    const char *name = dwo_name(skeleton);
    const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &room));
    if (strnlen(name, PATH_MAX) == PATH_MAX)
        return false;
    if (!folder || g_path_is_absolute(name) || strnlen(folder, PATH_MAX) == PATH_MAX)
        folder = "";
    g_autofree char *written = g_build_filename(folder, name, NULL);
    g_autofree char *last_part = g_path_get_basename(name);

    const char *paths[] = {written, name, last_part};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (i > 0 && g_str_equal(paths[i], paths[i - 1]))
            continue;
        unit->file = elf_file_take(finder->open_file(PLACE_ROOT, paths[i]), NULL);
        unit->owns_file = true;
        if (try_file(unit, finder, skeleton, &(size_t){finder->budget}, why_not))
            return true;
    }
    return false;
}

Lack split_unit_open(SplitUnit *unit, SplitFinder *finder, Dwarf_Die *skeleton)
{
    Lack lack = LACK_SPLIT_UNITS;
    if (!try_packages(unit, finder, skeleton, &lack) &&
        !try_dwo_files(unit, finder, skeleton, &lack))
        return lack;
    finder->record->has_found = true;
    return LACK_NONE;
}

void split_unit_clear(SplitUnit *unit)
{
    dwarf_end(unit->dwarf);
    elf_file_free(unit->view);
    if (unit->owns_file)
        elf_file_free(unit->file);
    else
        elf_file_release_pages(unit->file);
    *unit = (SplitUnit){0};
}

void split_finder_clear(SplitFinder *finder)
{
    for (size_t i = 0; finder->packages && i < finder->packages->len; i++)
        elf_file_free(finder->packages->pdata[i]);
    g_clear_pointer(&finder->packages, g_ptr_array_unref);
}
