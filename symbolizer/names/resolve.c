#include "symbolizer/names/resolve.h"

#include "symbolizer/names/debug_file.h"
#include "symbolizer/names/demangle.h"
#include "symbolizer/names/entries.h"
#include "symbolizer/names/plt.h"
#include "symbolizer/names/symbols.h"
#include "symbolizer/unwind/go_table.h"

/* A function is learnt whole, since its other addresses will be sampled too; a huge one in blocks.
 */
#define BLOCK_BYTES UINT64_C(16384)
#define SEVERAL_FUNCTIONS 6

typedef struct {
    const ResolveOptions *options;
    Findings *findings;
    KnownNames *known;
    ElfFile *subject, *debug, *mini, *shared;
    GArray *queries;  /* SymbolQuery, for the addresses that are still to be added to `known` */
    SymbolQuery last; /* what symbol_at() answered last */
} Job;

static void job_clear(Job *job)
{
    elf_file_free(job->debug);
    elf_file_free(job->mini);
    elf_file_free(job->shared);
    g_array_unref(job->queries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static SymbolQuery *query_at(const GArray *queries, size_t index)
{
    return &g_array_index(queries, SymbolQuery, index);
}

static void drop_known_queries(Job *job)
{
    known_names_commit(job->known);
    size_t kept = 0;
    for (size_t i = 0; i < job->queries->len; i++) {
        SymbolQuery *query = query_at(job->queries, i);
        if (known_names_find_gap(job->known, query->address, &query->low, &query->high))
            *query_at(job->queries, kept++) = *query;
    }
    g_array_set_size(job->queries, kept);
}

/* Go's table has the same names as its symbols, and its lines cost far less than its DWARF's. */
static bool add_go_code(Job *job)
{
    GoTable table;
    if (!go_table_init(&table, &job->subject->image))
        return false;

    bool with_lines = job->options->lines != LINES_UNWANTED;
    for (size_t i = 0; i < job->queries->len; i++) {
        uint64_t address = query_at(job->queries, i)->address;
        SymbolLine lines[BATCH_MAX_LINES];
        size_t count = go_table_lines(&table, address, lines);
        /* Only these are to be demangled: main.cold is no part of main. */
        for (SymbolLine *line = lines; line < lines + count; line++)
            if (demangle_is_go_generic(line->system_name))
                line->function = NULL;
        if (!with_lines) {
            lines->file = "";
            lines->line = lines->start_line = 0;
            /* What is inlined into it is not told, so it stands for that too. */
            lines->is_wrapper = false;
        }
        if (count > 0)
            known_names_add(job->known, address, address + 1, lines, with_lines ? count : 1);
        elf_file_note_read(job->subject, ELF_FILE_TOUCH);
    }
    drop_known_queries(job);
    return true;
}

static bool wants_dwarf(const Job *job)
{
    return job->options->lines != LINES_UNWANTED && job->options->lines != LINES_PUT_OFF;
}

static void open_companions(Job *job, bool is_go)
{
    bool stripped = !elf_file_has_section(job->subject, ".symtab");
    bool lacks_dwarf = wants_dwarf(job) && !elf_file_has_dwarf(job->subject);
    Lack lack = LACK_NONE;
    if ((stripped || lacks_dwarf) && !job->findings->no_debug_file) {
        job->debug = debug_file_find(job->subject, job->options->open_file, &lack);
        job->findings->no_debug_file = !job->debug;
        job->findings->had_debug_file |= job->debug != NULL;
    }
    if (stripped && !job->debug)
        job->mini = debug_file_unpack(job->subject, job->options->limits.memory_bytes / 2);

    bool has_names = !stripped || job->mini || is_go;
    if (lack != LACK_NONE && !(lack == LACK_SYMBOLS && has_names))
        job->findings->lack = lack;
}

static bool all_named(const SymbolQuery *queries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!queries[i].name)
            return false;
    return true;
}

static void find_symbols(const Job *job, SymbolQuery *queries, size_t count)
{
    ElfFile *files[] = {job->subject, job->debug, job->mini, job->subject};
    unsigned tables[] = {SHT_SYMTAB, SHT_SYMTAB, SHT_SYMTAB, SHT_DYNSYM};
    for (size_t i = 0; i < G_N_ELEMENTS(files) && !all_named(queries, count); i++)
        if (files[i])
            symbols_find(files[i], tables[i], queries, count);
}

/* For an address that was not sampled. Neighbouring samples mostly lead to the same one. */
static const SymbolQuery *symbol_at(Job *job, uint64_t address)
{
    if (job->last.address != address) {
        job->last = symbol_query(address);
        find_symbols(job, &job->last, 1);
    }
    return &job->last;
}

static void add_symbol(const Job *job, uint64_t low, uint64_t high, const char *name)
{
    known_names_add(job->known, low, high, &(SymbolLine){.system_name = name, .file = ""}, 1);
    elf_file_note_read(job->debug ?: job->subject, ELF_FILE_TOUCH);
}

static void add_stubs(Job *job)
{
    g_autoptr(Plt) plt = plt_new(job->subject);
    PltTarget target;
    for (size_t i = 0; i < job->queries->len; i++) {
        SymbolQuery *query = query_at(job->queries, i);
        uint64_t address = query->address;
        if (!plt_find(plt, address, &target))
            continue;
        /* One unwind entry covers all the stubs, so what is learnt here must not spread. */
        *query = (SymbolQuery){.address = address, .low = address, .high = address + 1};
        if (target.resolver && symbol_at(job, target.resolver)->start == target.resolver)
            target.name = job->last.name;
        if (!target.name)
            continue;
        g_autofree char *name =
            g_strdup_printf("%.*s@plt", (int)strcspn(target.name, "@"), target.name);
        add_symbol(job, address, address + 1, name);
    }
    drop_known_queries(job);
}

static Stretch stretch_of(const SymbolQuery *query)
{
    uint64_t block = query->address & ~(BLOCK_BYTES - 1);
    return (Stretch){query->address, MAX(query->low, block),
                     block + MIN(query->high - block, BLOCK_BYTES), .symbol = query->name};
}

static void add_unnamed(Job *job)
{
    SymbolQuery *queries = (SymbolQuery *)job->queries->data;
    if (all_named(queries, job->queries->len))
        return;
    entries_find(job->subject, known_names_functions(job->known), queries, job->queries->len);

    uint64_t done = 0;
    for (SymbolQuery *query = queries; query < queries + job->queries->len; query++) {
        if (query->name)
            continue;
        /* Assembly may give a symbol no size. It then names the rest of its function. */
        if (query->label >= query->start && symbol_at(job, query->label)->size == 0)
            query->name = job->last.name;
        query->low = MAX(query->low, query->start);
        if (query->name || query->address < done)
            continue;
        Stretch stretch = stretch_of(query);
        known_names_add_unnamed(job->known, MAX(stretch.low, done), stretch.high, query->start);
        done = stretch.high;
    }
    drop_known_queries(job);
}

static void add_symbols(Job *job)
{
    uint64_t done = 0;
    for (size_t i = 0; i < job->queries->len; i++) {
        Stretch stretch = stretch_of(query_at(job->queries, i));
        if (stretch.address < done)
            continue;
        add_symbol(job, MAX(stretch.low, done), stretch.high, stretch.symbol);
        done = stretch.high;
    }
    drop_known_queries(job);
}

static Lack read_dwarf(Job *job, ElfFile *file, const DwarfLimits *limits)
{
    g_autofree Stretch *stretches = g_new(Stretch, job->queries->len);
    for (size_t i = 0; i < job->queries->len; i++)
        stretches[i] = stretch_of(query_at(job->queries, i));

    size_t before = known_names_bytes(job->known);
    Lack lack =
        dwarf_file_describe(file, job->shared, job->options->open_file, &job->findings->split,
                            stretches, job->queries->len, limits, job->known);
    job->findings->line_bytes += known_names_bytes(job->known) - before;
    drop_known_queries(job);
    if (!lack_is_split(lack))
        return lack;
    /* All that there is has been read. */
    job->findings->lack = MAX(job->findings->lack, lack);
    return LACK_NONE;
}

static size_t count_functions(const GArray *queries)
{
    size_t count = 0;
    for (size_t i = 0; i < queries->len; i++)
        count += i == 0 || query_at(queries, i)->start != query_at(queries, i - 1)->start;
    return count;
}

/* Nearly every window has an address in a function never sampled before, and for a file like libc
 * each reading of the DWARF costs more than all the rest of a window. So a file that is read for
 * the second time is learnt whole. An installed one, which has a debug file, is sure to be read
 * again if several of its functions have been sampled, so then the first reading tries too. */
static bool is_time_to_learn_all(const Job *job, const ElfFile *dwarf, size_t functions)
{
    unsigned readings = job->findings->dwarf_readings;
    return readings == 2 ||
           (readings == 1 && dwarf == job->debug && functions >= SEVERAL_FUNCTIONS);
}

/* Only if that leaves a third of the room. */
static void add_other_functions(Job *job, ElfFile *file)
{
    DwarfLimits limits = job->options->limits;
    size_t used = known_names_bytes(job->known);
    size_t spare = (limits.known_bytes - MIN(used, limits.known_bytes)) / 3 * 2;
    spare = MIN(spare, limits.memory_bytes / 8); /* beside the DWARF, which is still open */
    limits.known_bytes = used + spare;
    limits.cpu_us /= 4;
    limits.is_optional = true;

    /* Lines take about as many bytes as their code. */
    if (!symbols_list(file, BLOCK_BYTES, spare, job->queries))
        return;
    find_symbols(job, (SymbolQuery *)job->queries->data, job->queries->len);
    drop_known_queries(job);
    if (all_named((SymbolQuery *)job->queries->data, job->queries->len) &&
        read_dwarf(job, file, &limits) == LACK_NONE)
        add_symbols(job);
}

/* Returns the file whose DWARF it has read without a lack, if any. */
static ElfFile *add_lines(Job *job)
{
    ElfFile *file = elf_file_has_dwarf(job->subject) ? job->subject : job->debug;
    if (!wants_dwarf(job) || job->queries->len == 0 || !file || !elf_file_has_dwarf(file))
        return NULL;

    const DwarfLimits *limits = &job->options->limits;
    Lack lack;
    if (job->options->lines == LINES_TOO_COSTLY || job->findings->lack == LACK_LINES) {
        lack = LACK_LINES;
    } else if (limits->whole_only && known_names_bytes(job->known) >= limits->known_bytes) {
        lack = LACK_ROOM;
    } else {
        job->shared = debug_file_find_shared(file, job->options->open_file);
        job->findings->dwarf_readings++;
        lack = read_dwarf(job, file, limits);
    }
    job->findings->lack = lack ?: job->findings->lack;
    return lack ? NULL : file;
}

bool resolve(ElfFile *subject, const uint64_t *addresses, size_t count,
             const ResolveOptions *options, Findings *findings, KnownNames *known)
{
    g_auto(Job) job = {options, findings, known, subject,
                       .queries = g_array_sized_new(false, false, sizeof(SymbolQuery), count)};
    for (size_t i = 0; i < count; i++) {
        SymbolQuery query = symbol_query(addresses[i]);
        if (i == 0 || addresses[i] != addresses[i - 1])
            g_array_append_val(job.queries, query);
    }

    /* Each step takes the addresses that it can answer for. */
    bool is_go = add_go_code(&job);
    if (job.queries->len == 0)
        return false;
    unsigned earlier_readings = findings->dwarf_readings;
    open_companions(&job, is_go);
    add_stubs(&job);
    find_symbols(&job, (SymbolQuery *)job.queries->data, job.queries->len);
    add_unnamed(&job);
    size_t functions = count_functions(job.queries);
    ElfFile *dwarf = add_lines(&job);
    add_symbols(&job);
    /* Not Go's functions, which would then have other names than its own table gives them. */
    if (dwarf && !is_go && options->lines == LINES_TO_KEEP &&
        is_time_to_learn_all(&job, dwarf, functions))
        add_other_functions(&job, dwarf);
    return job.mini || findings->dwarf_readings > earlier_readings;
}
