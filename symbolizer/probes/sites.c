#include "symbolizer/probes/sites.h"

#include <string.h>

#include "symbolizer/probes/allocators.h"
#include "symbolizer/probes/flow.h"

/* Of a function that jumps into another file. More get their probes once they are seen to call. */
#define MAX_CALLERS 16
#define MAX_CALLER_SEARCHES 64

typedef struct {
    Function function;
    uint32_t number;       /* as in a site */
    uint64_t exact, loose; /* a bit for each pattern that it matches so */
    uint64_t entry;
} Chosen;

typedef struct {
    char **patterns;   /* NULL for an allocator */
    uint64_t exact;    /* of any function */
    uint64_t indirect; /* likewise, of one that is picked as the file is loaded */
    bool has_malloc, moves_code;
    GArray *chosen;

    Code code;
    GHashTable *by_entry; /* Chosen, at each address from its start to its entry */
    GHashTable *sites;    /* by address */
    const Chosen *current;
    bool leaves_file; /* it does */
    unsigned caller_searches;
} Search;

#define AT(address) GSIZE_TO_POINTER(address)

/* Those of Node.js, BOLT, HHVM and libhugetlbfs, and names like theirs. PHP's is in
 * its opcache, and moves the interpreter. */
static bool is_code_mover(const char *symbol)
{
    static const char *const SIGNS[] = {"CodeToLargePages", "hugify",        "Hugify",
                                        "TextToHuge",       "text_to_huge",  "code_to_huge",
                                        "remap_text",       "setup_elflink", "zend_execute_script"};
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNS); i++)
        if (strstr(symbol, SIGNS[i]))
            return true;
    return false;
}

static void consider_allocator(const Function *function, void *context)
{
    Search *search = context;
    Chosen chosen = {
        *function,
        function->is_go || function->is_indirect ? 0 : allocator_signature(function->symbol),
        .exact = 1};
    search->has_malloc |= chosen.number && allocator_is_malloc(function->symbol);
    if (chosen.number && search->chosen->len <= MAX_SITES)
        g_array_append_val(search->chosen, chosen);
}

static void consider_name(const Function *function, void *context)
{
    Search *search = context;
    search->moves_code |= is_code_mover(function->symbol);
    g_autofree char *name = function_name(function);
    Chosen chosen = {*function, .number = 1 + g_str_hash(name) % SITE_FUNCTION_MASK};
    for (int i = 0; i < MAX_PATTERNS && search->patterns[i]; i++)
        if (name_matches(search->patterns[i], name))
            *(g_str_equal(search->patterns[i], name) ? &chosen.exact : &chosen.loose) |= 1ULL << i;
    if (function->is_indirect) {
        search->indirect |= chosen.exact;
        return;
    }
    search->exact |= chosen.exact;
    /* With room for each to come from several tables. */
    if (chosen.exact | chosen.loose && search->chosen->len <= 4 * MAX_SITES)
        g_array_append_val(search->chosen, chosen);
}

static void add_site(Search *search, uint64_t address, uint32_t site)
{
    uint32_t before = GPOINTER_TO_UINT(g_hash_table_lookup(search->sites, AT(address)));
    if (SITE_FUNCTION(before) && !(site & SITE_ENTERS))
        site &= ~SITE_OF_FUNCTION(SITE_FUNCTION_MASK);
    else if (SITE_FUNCTION(site))
        before &= ~SITE_OF_FUNCTION(SITE_FUNCTION_MASK);
    site |= search->current->function.is_on_goroutine ? SITE_IS_GO : 0;
    site |= flow_is_emulated(&search->code, address) ? SITE_IS_EMULATED : 0;
    g_hash_table_insert(search->sites, AT(address), GUINT_TO_POINTER(before | site));
}

/* GCC may split a function, and have its head call the rest. The two are one call. */
static void drop_called_part(G_GNUC_UNUSED uint64_t address, Operation operation, uint64_t target,
                             void *context)
{
    Search *search = context;
    Chosen *callee = g_hash_table_lookup(search->by_entry, AT(target));
    if (operation == OP_CALL && callee && callee->number == search->current->number &&
        strstr(callee->function.symbol, ".part.") &&
        !strstr(search->current->function.symbol, ".part."))
        callee->entry = 0;
}

static void add_exit(uint64_t address, Operation operation, uint64_t target, void *context)
{
    Search *search = context;
    const Chosen *own = search->current, *next = g_hash_table_lookup(search->by_entry, AT(target));
    bool is_own = search->patterns && address - own->function.start < own->function.size;
    if (operation == OP_RETURN)
        add_site(search, address, SITE_RETURNS | SITE_OF_FUNCTION(is_own ? own->number : 0));
    else if (is_direct_jump(operation) && search->patterns && next && next->entry)
        add_site(search, address, SITE_JUMPS | SITE_OF_TARGET(next->number));
    else if (operation == OP_JUMP_GLOBAL && !search->patterns && fills_its_block(own->number))
        add_site(search, address, SITE_JUMPS);
    else if (operation > OP_JUMP && search->patterns && !own->function.is_go)
        add_site(search, own->entry, SITE_MAY_VANISH);
    search->leaves_file |= operation == OP_JUMP_GLOBAL && search->patterns && !own->function.is_go;
}

static void add_callers(Search *search)
{
    g_autoptr(GArray) callers = g_array_new(false, false, sizeof(uint64_t));
    if (search->caller_searches++ < MAX_CALLER_SEARCHES)
        flow_find_callers(&search->code, search->current->function.start, MAX_CALLERS, callers);
    for (guint i = 0; i < callers->len; i++)
        add_site(search, g_array_index(callers, uint64_t, i), SITE_RESUMES);
}

static void visit_exits(Search *search, FlowVisitor visit)
{
    for (guint i = 0; i < search->chosen->len && g_hash_table_size(search->sites) <= MAX_SITES;
         i++) {
        const Chosen *each = search->current = &g_array_index(search->chosen, Chosen, i);
        if (each->entry && visit == add_exit)
            add_site(search, each->entry, SITE_ENTERS | SITE_OF_FUNCTION(each->number));
        if (each->entry && (search->patterns || each->number != TAKES_BLOCK))
            flow_visit(&search->code, each->function.start, each->function.size, visit, search);
        if (search->leaves_file)
            add_callers(search);
        search->leaves_file = false;
    }
}

/* Of a function's aliases, only the first gets an entry. Returns the patterns that have one. */
static uint64_t find_entries(Search *search, bool *has_parts)
{
    uint64_t matched = 0;
    for (guint i = 0; i < search->chosen->len; i++) {
        Chosen *each = &g_array_index(search->chosen, Chosen, i);
        uint64_t patterns = each->exact | (each->loose & ~search->exact);
        uint64_t start = each->function.start;
        uint64_t entry = patterns ? flow_entry(&search->code, start) : 0;
        matched |= entry ? patterns : 0;
        if (!entry || g_hash_table_contains(search->by_entry, AT(entry)))
            continue;
        each->entry = entry;
        *has_parts |= strstr(each->function.symbol, ".part.") != NULL;
        for (uint64_t address = start; address <= entry; address++)
            g_hash_table_insert(search->by_entry, AT(address), each);
    }
    return matched;
}

static GByteArray *new_list(const SiteList *head)
{
    return g_byte_array_append(g_byte_array_new(), (const guint8 *)head, sizeof(SiteList));
}

/* NULL for code that no probe can go in. */
static const Machine *machine_of(const Image *image)
{
    return image->address_size == 8 ? machine_find(image->header.e_machine) : NULL;
}

static GBytes *list_sites(Search *search, ElfFile *file)
{
    GByteArray *list =
        new_list(&(SiteList){.indirect = search->indirect, .moves_code = search->moves_code});
    const Image *image = &file->image;
    if (!search->chosen->len || !machine_of(image))
        return g_byte_array_free_to_bytes(list);

    g_auto(Spans) spans;
    spans_init(&spans, image);
    g_autoptr(Plt) plt = plt_new(file);
    g_autoptr(GHashTable) by_entry = search->by_entry = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sites = search->sites = g_hash_table_new(NULL, NULL);
    search->code = (Code){image, machine_of(image), &spans, file, plt};
    bool has_parts = false;
    ((SiteList *)list->data)->matched = find_entries(search, &has_parts);
    if (has_parts)
        visit_exits(search, drop_called_part);
    visit_exits(search, add_exit);

    GHashTableIter each;
    g_hash_table_iter_init(&each, sites);
    for (void *address, *site; g_hash_table_iter_next(&each, &address, &site);)
        g_byte_array_append(list,
                            (const guint8 *)&(ProbeSite){image_code_offset(image, (size_t)address),
                                                         GPOINTER_TO_UINT(site)},
                            sizeof(ProbeSite));
    return g_byte_array_free_to_bytes(list);
}

GBytes *sites_of_allocator(Functions *functions)
{
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(Chosen));
    Search search = {.chosen = chosen};
    functions_visit(functions, consider_allocator, &search);
    if (!search.has_malloc)
        g_array_set_size(chosen, 0);
    return list_sites(&search, functions->subject);
}

GBytes *sites_of_functions(Functions *functions, char **patterns)
{
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(Chosen));
    Search search = {patterns, .chosen = chosen};
    functions_visit(functions, consider_name, &search);
    return list_sites(&search, functions->subject);
}

GBytes *sites_of_caller(Functions *functions, uint64_t offset)
{
    GByteArray *list = new_list(&(SiteList){0});
    const Image *image = &functions->subject->image;
    g_auto(Spans) spans;
    spans_init(&spans, image);
    Code code = {image, machine_of(image), .spans = &spans};
    for (size_t i = 0; code.machine && i < image->segment_count; i++) {
        uint64_t address = offset - image->segments[i].offset + image->segments[i].region.address;
        if (image_code_offset(image, address) != offset || !flow_follows_call(&code, address))
            continue;
        ProbeSite site = {offset,
                          SITE_RESUMES | flow_is_emulated(&code, address) * SITE_IS_EMULATED};
        g_byte_array_append(list, (const guint8 *)&site, sizeof(site));
        break;
    }
    return g_byte_array_free_to_bytes(list);
}
