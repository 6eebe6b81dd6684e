#include "symbolizer/names/dwarf_unit.h"

#include <dwarf.h>

#include "symbolizer/bisect.h"

#define MAX_NESTING 256

typedef struct {
    uint64_t low, high;
    Dwarf_Die die;
} Function;

/* An inlined call. Number 0 stands for the physical function. */
typedef struct {
    uint32_t caller;
    uint32_t depth;
    const char *name;
    const char *call_file;
    uint32_t call_line, start_line;
} Scope;

typedef struct {
    const char *folder;
    const SplitLists *split;
    Dwarf_Lines *rows;
    size_t row_count;
    Dwarf_Files *files;
    GHashTable *paths; /* full paths, by the address of libdw's relative ones */
    GArray *functions; /* one for each range of each function, sorted */
} DwarfUnit;

/* The innermost scope of each byte of a stretch. */
typedef struct {
    DwarfUnit *unit;
    const Stretch *stretch;
    GArray *scopes;
    uint32_t *scope_at;
} Canvas;

static void add_function(DwarfUnit *unit, Dwarf_Die *die)
{
    for (Ranges ranges = {.die = die, .split = unit->split}; ranges_next(&ranges);)
        /* The linker moves the code that it discards to address 0. */
        if (ranges.low != 0 && ranges.low < ranges.high)
            g_array_append_vals(unit->functions, &(Function){ranges.low, ranges.high, *die}, 1);
}

/* Functions hide in namespaces, in types, and in the blocks of other functions. */
static void list_functions(DwarfUnit *unit, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_function(unit, &die);
        if (tag != DW_TAG_inlined_subroutine && dwarf_haschildren(&die) > 0)
            list_functions(unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static bool read_number(Dwarf_Die *die, int kind, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, kind, &attribute), value) == 0;
}

static bool read_lines(DwarfUnit *unit, Dwarf_Die *root)
{
    if (dwarf_getsrclines(root, &unit->rows, &unit->row_count) == 0)
        return dwarf_getsrcfiles(root, &unit->files, NULL) == 0;

    /* libdw takes a skeleton of DWARF 4 that has children for a split unit, and finds no lines. */
    Dwarf_Word offset;
    return split_is_skeleton(root) && read_number(root, DW_AT_stmt_list, &offset) &&
           dwarf_next_lines(dwarf_cu_getdwarf(root->cu), offset, &offset, &(Dwarf_CU *){NULL},
                            &unit->files, NULL, &unit->rows, &unit->row_count) == 0;
}

/* A split unit's DIEs refer to the files of its skeleton's line table. */
static bool read_unit(DwarfUnit *unit, Dwarf_Die *root, SplitUnit *split)
{
    Dwarf_Attribute attribute;
    unit->folder = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute)) ?: "";
    if (dwarf_hasattr(root, DW_AT_stmt_list) && !read_lines(unit, root))
        return false;
    unit->split = split ? &split->lists : NULL;
    list_functions(unit, split ? &split->root : root, 0);
    g_array_sort(unit->functions, compare_addresses);
    return true;
}

static const char *full_path(DwarfUnit *unit, const char *path)
{
    if (!path || g_path_is_absolute(path) || !g_path_is_absolute(unit->folder))
        return path ?: "";
    char *full = g_hash_table_lookup(unit->paths, path);
    if (!full) {
        full = g_build_filename(unit->folder, path, NULL);
        g_hash_table_insert(unit->paths, (void *)path, full);
    }
    return full;
}

/* Shrinks the stretch to the function that it returns, or to the gap between two. */
static Function *find_function(const DwarfUnit *unit, Stretch *stretch)
{
    Function *functions = (Function *)unit->functions->data;
    size_t next = COUNT_WHILE(i, unit->functions->len, functions[i].low <= stretch->address);
    if (next < unit->functions->len)
        stretch->high = MIN(stretch->high, functions[next].low);
    if (next == 0)
        return NULL;

    Function *function = &functions[next - 1];
    if (stretch->address >= function->high) {
        stretch->low = MAX(stretch->low, function->high);
        return NULL;
    }
    stretch->low = MAX(stretch->low, function->low);
    stretch->high = MIN(stretch->high, function->high);
    return function;
}

static const char *name_of(Dwarf_Die *die)
{
    static const int KINDS[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        Dwarf_Attribute attribute;
        const char *name = dwarf_formstring(dwarf_attr_integrate(die, KINDS[i], &attribute));
        if (name && *name)
            return name;
    }
    return NULL;
}

static uint32_t start_line_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    bool is_known =
        dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), &line) == 0;
    return is_known && line <= INT32_MAX ? line : 0;
}

static void add_scope(Canvas *canvas, Dwarf_Die *die, uint32_t caller)
{
    Scope scope = {caller, g_array_index(canvas->scopes, Scope, caller).depth + 1, name_of(die),
                   .call_file = "", .start_line = start_line_of(die)};
    Dwarf_Word value;
    if (read_number(die, DW_AT_call_file, &value))
        scope.call_file =
            full_path(canvas->unit, dwarf_filesrc(canvas->unit->files, value, NULL, NULL));
    if (read_number(die, DW_AT_call_line, &value))
        scope.call_line = value;
    g_array_append_val(canvas->scopes, scope);
}

/* Whether any of the call's code is in the stretch. */
static bool paint_ranges(Canvas *canvas, Dwarf_Die *die, uint32_t number)
{
    const Stretch *stretch = canvas->stretch;
    bool painted = false;
    for (Ranges ranges = {.die = die, .split = canvas->unit->split}; ranges_next(&ranges);)
        for (uint64_t byte = MAX(ranges.low, stretch->low); byte < MIN(ranges.high, stretch->high);
             byte++) {
            canvas->scope_at[byte - stretch->low] = number;
            painted = true;
        }
    return painted;
}

/* Callees come after their callers, and paint over them. */
static void paint_calls(Canvas *canvas, Dwarf_Die *parent, uint32_t caller, int nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t number = canvas->scopes->len;
        if (tag == DW_TAG_inlined_subroutine && paint_ranges(canvas, &die, number)) {
            add_scope(canvas, &die, caller);
            paint_calls(canvas, &die, number, nesting + 1);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            paint_calls(canvas, &die, caller, nesting + 1);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static uint64_t row_address(const DwarfUnit *unit, size_t number)
{
    Dwarf_Addr address = UINT64_MAX;
    if (number < unit->row_count)
        dwarf_lineaddr(dwarf_onesrcline(unit->rows, number), &address);
    return address;
}

/* The place in the source that the row before `next` gives. */
static SymbolLine place_before(DwarfUnit *unit, size_t next)
{
    Dwarf_Line *row = next > 0 ? dwarf_onesrcline(unit->rows, next - 1) : NULL;
    bool ended;
    int line;
    if (dwarf_lineendsequence(row, &ended) != 0 || ended || dwarf_lineno(row, &line) != 0)
        return (SymbolLine){.file = ""};
    return (SymbolLine){.file = full_path(unit, dwarf_linesrc(row, NULL, NULL)), .line = line};
}

/* Each frame stands at the place where the next one is called. A call that is too deep, or whose
 * name is in a missing dwz file, counts as its caller's own code. */
static void add_run(const Canvas *canvas, uint64_t low, uint64_t high, SymbolLine place,
                    KnownNames *known)
{
    const Scope *scopes = (const Scope *)canvas->scopes->data;
    SymbolLine lines[BATCH_MAX_LINES];
    SymbolLine *first = lines + BATCH_MAX_LINES;
    for (const Scope *scope = &scopes[canvas->scope_at[low - canvas->stretch->low]];;
         scope = &scopes[scope->caller]) {
        place.system_name = scope->name;
        place.start_line = scope->start_line;
        if (scope->name && scope->depth < BATCH_MAX_LINES)
            *--first = place;
        if (scope->depth == 0)
            break;
        place = (SymbolLine){.file = scope->call_file, .line = scope->call_line};
    }
    known_names_add(known, low, high, first, lines + BATCH_MAX_LINES - first);
}

/* Shrinks `stretch` to the function around its address, and adds all of that to `known`. */
static void describe_stretch(DwarfUnit *unit, Stretch *stretch, KnownNames *known)
{
    Function *function = find_function(unit, stretch);
    g_autoptr(GArray) scopes = g_array_new(false, false, sizeof(Scope));
    g_autofree uint32_t *scope_at = g_new0(uint32_t, stretch->high - stretch->low);
    Canvas canvas = {unit, stretch, scopes, scope_at};
    Scope physical = {.name = stretch->symbol,
                      .start_line = function ? start_line_of(&function->die) : 0};
    g_array_append_val(scopes, physical);
    if (function)
        paint_calls(&canvas, &function->die, 0, 0);

    size_t next_row = COUNT_WHILE(i, unit->row_count, row_address(unit, i) <= stretch->low);
    for (uint64_t low = stretch->low, high; low < stretch->high; low = high) {
        while (row_address(unit, next_row) <= low)
            next_row++;
        uint64_t limit = MIN(stretch->high, row_address(unit, next_row));
        high = low + 1;
        while (high < limit && scope_at[high - stretch->low] == scope_at[low - stretch->low])
            high++;
        add_run(&canvas, low, high, place_before(unit, next_row), known);
    }
}

Lack dwarf_unit_describe(ElfFile *file, Dwarf_Die *root, SplitUnit *split, const Stretch *stretches,
                         size_t count, const DwarfLimits *limits, KnownNames *known)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(Function));
    DwarfUnit unit = {.paths = paths, .functions = functions};
    if (!read_unit(&unit, root, split))
        return LACK_LINES;

    uint64_t done = 0;
    for (size_t i = 0; i < count; i++) {
        Stretch stretch = stretches[i];
        if (stretch.address < done)
            continue;
        stretch.low = MAX(stretch.low, done);
        if (known_names_bytes(known) > limits->known_bytes) {
            if (limits->whole_only)
                return LACK_ROOM;
            stretch.low = stretch.address;
            stretch.high = stretch.address + 1;
        }
        describe_stretch(&unit, &stretch, known);
        done = stretch.high;
        elf_file_note_read(file, ELF_FILE_TOUCH);
    }
    return LACK_NONE;
}
