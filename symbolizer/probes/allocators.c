#include "symbolizer/probes/allocators.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const PREFIXES[] = {"je_", "_rjem_", "tc_", "mi_"};

/* Globs, for what follows any prefix. _Zn and _Zd start C++'s `new` and `delete`, whose forms with
 * a placement argument of the program's own are no allocator's. */
static const char *const *const FUNCTIONS[] = {
    [TAKES_SIZE] = NAMES("malloc", "valloc", "pvalloc", "mallocx", "_Zn[wa]m", "_Zn[wa]m*St*_t"),
    [TAKES_COUNT_SIZE] = NAMES("calloc"),
    [TAKES_ALIGNMENT_SIZE] = NAMES("memalign", "aligned_alloc"),
    [TAKES_PLACE_ALIGNMENT_SIZE] = NAMES("posix_memalign"),
    [TAKES_BLOCK] = NAMES("free", "cfree", "free_sized", "free_aligned_sized", "dallocx",
                          "sdallocx", "_Zd[la]Pv", "_Zd[la]Pvm", "_Zd[la]Pv*St*_t"),
    [TAKES_BLOCK_SIZE] = NAMES("realloc", "rallocx"),
    [TAKES_BLOCK_COUNT_SIZE] = NAMES("reallocarray"),
};

/* The same, for names that are an allocator's only with a prefix. */
static const char *const *const OWN_FUNCTIONS[G_N_ELEMENTS(FUNCTIONS)] = {
    [TAKES_SIZE] = NAMES("zalloc", "[mz]alloc_small", "[mz]alloc_aligned", "new", "new_nothrow",
                         "new_aligned*", "newarray*"),
    [TAKES_COUNT_SIZE] = NAMES("mallocn", "calloc_aligned", "new_n"),
    [TAKES_BLOCK] = NAMES("free_size*", "free_aligned", "delete*"),
    [TAKES_BLOCK_SIZE] = NAMES("realloc_aligned", "reallocf", "rezalloc"),
    [TAKES_BLOCK_COUNT_SIZE] = NAMES("reallocn", "recalloc"),
};

static const char *without_prefix(const char *symbol)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PREFIXES); i++)
        if (g_str_has_prefix(symbol, PREFIXES[i]))
            return symbol + strlen(PREFIXES[i]);
    return symbol;
}

static bool is_among(const char *name, const char *const *globs)
{
    for (; globs && *globs; globs++)
        if ((**globs == *name || **globs == '[') && fnmatch(*globs, name, 0) == 0)
            return true;
    return false;
}

enum signature allocator_signature(const char *symbol)
{
    const char *name = without_prefix(symbol);
    /* A compiler's copy, such as "free.part.0", may have other arguments. */
    for (enum signature each = TAKES_SIZE; !strchr(name, '.') && each < G_N_ELEMENTS(FUNCTIONS);
         each++)
        if (is_among(name, FUNCTIONS[each]) ||
            (name != symbol && is_among(name, OWN_FUNCTIONS[each])))
            return each;
    return 0;
}

bool allocator_is_malloc(const char *symbol)
{
    return g_strv_contains(NAMES("malloc", "mallocx", "malloc_aligned"), without_prefix(symbol));
}
