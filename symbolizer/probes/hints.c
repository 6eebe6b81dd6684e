#include "symbolizer/probes/hints.h"

#include <dwarf.h>
#include <string.h>

#include "symbolizer/names/demangle.h"
#include "symbolizer/names/dwarf_handle.h"

#define MAX_DISTANCE 7
#define MAX_COMPARED 256

typedef struct {
    char *wanted; /* in lower case */
    GPtrArray *nearest;
} Ranking;

/* Without its namespace, class or package. */
static const char *last_word(const char *name)
{
    const char *word = name + strlen(name);
    while (word > name && !strchr(":.", word[-1]))
        word--;
    return *word ? word : name;
}

/* Levenshtein's, or anything above `most`. */
static size_t edit_distance(const char *a, const char *b, size_t most)
{
    size_t length = strlen(b), row[MAX_COMPARED + 1];
    if (length > MAX_COMPARED || strlen(a) > length + most || length > strlen(a) + most)
        return most + 1;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

/* From 0, or -1 for a name that is not near. */
static int remoteness(const char *wanted, const char *name)
{
    size_t most = CLAMP((strlen(last_word(wanted)) + 2) / 3, 1, MAX_DISTANCE);
    size_t whole = edit_distance(wanted, name, most);
    size_t last = edit_distance(last_word(wanted), last_word(name), most);
    if (whole <= most || last < most)
        return (int)MIN(whole, last);
    return strstr(name, last_word(wanted)) ? MAX_DISTANCE + 1 : -1;
}

static int compare_hints(const void *a, const void *b)
{
    return hint_order(*(char *const *)a, *(char *const *)b);
}

static void rank(const Function *function, void *context)
{
    Ranking *ranking = context;
    g_autofree char *name = function_name(function), *lower = g_ascii_strdown(name, -1);
    int distance = remoteness(ranking->wanted, lower);
    g_autofree char *hint = distance < 0 ? NULL : g_strdup_printf("%d%s", distance, name);
    if (!hint || function->is_indirect ||
        g_ptr_array_find_with_equal_func(ranking->nearest, hint, g_str_equal, NULL))
        return;
    g_ptr_array_add(ranking->nearest, g_steal_pointer(&hint));
    g_ptr_array_sort(ranking->nearest, compare_hints);
    g_ptr_array_set_size(ranking->nearest, MIN(ranking->nearest->len, MAX_NEAREST));
}

GBytes *hints_nearest(Functions *functions, const char *pattern)
{
    g_autoptr(GString) wanted = g_string_ascii_down(g_string_new(pattern));
    /* People copy a name with its parameters. */
    if (g_str_has_suffix(pattern, ")") && strchr(pattern, '('))
        g_string_truncate(wanted, strrchr(pattern, '(') - pattern);
    g_string_replace(wanted, "*", "", 0);
    g_autoptr(GPtrArray) nearest = g_ptr_array_new_with_free_func(g_free);
    functions_visit(functions, rank, &(Ranking){wanted->str, nearest});

    GString *lines = g_string_new(NULL);
    for (guint i = 0; i < nearest->len; i++)
        g_string_append_printf(lines, "%s\n", (char *)nearest->pdata[i]);
    return g_string_free_to_bytes(lines);
}

/* Go's table has the names of inlined functions too. */
static bool go_has_name(const GoTable *table, const char *pattern)
{
    for (Bytes rest = table->names; rest.left && !rest.failed;) {
        g_autofree char *name =
            function_name(&(Function){bytes_string(&rest, DEMANGLE_MAX_NAME), .is_go = true});
        if (g_str_equal(pattern, name))
            return true;
    }
    return false;
}

static int stop_at_inlined(Dwarf_Die *function, void *pattern)
{
    if (!dwarf_func_inline(function))
        return DWARF_CB_OK;
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    g_autofree char *name = demangle(symbol ?: dwarf_diename(function) ?: "", false);
    return name_matches(pattern, name) || (!symbol && g_str_equal(last_word(pattern), name))
               ? DWARF_CB_ABORT
               : DWARF_CB_OK;
}

static bool dwarf_has_inlined(ElfFile *file, const char *pattern)
{
    Dwarf *dwarf = dwarf_handle_open(file);
    bool has = false;
    Dwarf_Die unit;
    for (Dwarf_CU *each = NULL;
         dwarf && !has && dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit, NULL) == 0;) {
        has = dwarf_getfuncs(&unit, stop_at_inlined, (void *)pattern, 0) > 0;
        elf_file_note_read(file, ELF_FILE_TOUCH);
    }
    dwarf_end(dwarf);
    return has;
}

GBytes *hints_inlined(Functions *functions, const char *pattern)
{
    bool is_inlined = functions->has_go
                          ? go_has_name(&functions->go, pattern)
                          : dwarf_has_inlined(functions->debug ?: functions->subject, pattern);
    return g_bytes_new_static("", is_inlined);
}
