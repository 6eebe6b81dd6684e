#include "cli/top_table.h"

#include <string.h>

#include "report/function_index.h"
#include "report/lens.h"

static void row_clear(void *row)
{
    g_free(((TopRow *)row)->name);
}

static GArray *rows_new(void)
{
    GArray *rows = g_array_new(false, false, sizeof(TopRow));
    g_array_set_clear_func(rows, row_clear);
    return rows;
}

static int descending(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int by_total(const void *one, const void *other)
{
    const TopRow *a = one, *b = other;
    return descending(a->total_ns, b->total_ns) ?: g_strcmp0(a->name, b->name);
}

static int by_self(const void *one, const void *other)
{
    const TopRow *a = one, *b = other;
    return descending(a->self_ns, b->self_ns) ?: by_total(a, b);
}

/* The index leaves a profile's only service nameless. */
static const char *service_name(const Profile *profile, const ScopeRow *scope)
{
    return *scope->name ? scope->name : profile_service_name(profile, 0);
}

GArray *top_services(const Profile *profile)
{
    g_auto(FunctionIndex) index = function_index_make(profile);
    GArray *rows = rows_new();
    TopRow all = {0};
    for (size_t i = 0; i < index.scope_count; i++) {
        TopRow row = {.name = g_strdup(service_name(profile, &index.scopes[i])),
                      .total_ns = index.scopes[i].total[COLUMN_CPU]};
        g_array_append_val(rows, row);
        all.total_ns += row.total_ns;
    }
    g_array_sort(rows, by_total);
    return g_array_prepend_val(rows, all);
}

/* `positions` maps a name to its row's index plus one: services that share a function add up. */
static void add_function(GArray *rows, GHashTable *positions, const FunctionRow *function)
{
    unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, function->name));
    if (!position) {
        TopRow row = {.name = g_strdup(function->name), .is_kernel = function->is_kernel};
        position = g_array_append_val(rows, row)->len;
        g_hash_table_insert(positions, row.name, GUINT_TO_POINTER(position));
    }
    TopRow *row = &g_array_index(rows, TopRow, position - 1);
    row->self_ns += function->self[COLUMN_CPU];
    row->total_ns += function->total[COLUMN_CPU];
}

typedef struct {
    const Profile *from;
    Profile *into;
    Lens *lens;
    GArray *stack;
} Listing;

static void list_stack(const Sample *sample, void *context)
{
    Listing *listing = context;
    lens_map(listing->lens, sample, g_array_set_size(listing->stack, 0));
    const char *service = profile_service_name(listing->from, sample->service);
    profile_add(listing->into,
                &(Sample){
                    .service = profile_intern_service(listing->into, service, NULL, 0),
                    .frames = (const FrameId *)listing->stack->data,
                    .frame_count = listing->stack->len,
                    .values = sample->values,
                });
}

/* The stacks as `dump` lists their functions. */
static Profile *as_listed(const Profile *profile)
{
    g_autoptr(Lens) lens = lens_new(&(LensOptions){.hides_internals = true}, NULL);
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(FrameId));
    Listing listing = {profile, profile_new(CAPTURE_COLUMNS, CPU_COLUMN_COUNT), lens, stack};
    lens_aim(lens, profile, listing.into, (WaitOptions){0}, false);
    profile_visit_all(profile, list_stack, &listing);
    return listing.into;
}

GArray *top_functions(const Profile *whole, const char *service, const char *filter, TopOrder order)
{
    g_autoptr(Profile) profile = as_listed(whole);
    g_auto(FunctionIndex) index = function_index_make(profile);
    g_autoptr(GHashTable) user = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) kernel = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *rows = rows_new();
    for (size_t i = 0; i < index.function_count; i++) {
        const FunctionRow *function = &index.functions[i];
        const char *owner = service_name(profile, &index.scopes[function->scope]);
        if ((!service || strcmp(owner, service) == 0) && strcasestr(function->name, filter))
            add_function(rows, function->is_kernel ? kernel : user, function);
    }
    g_array_sort(rows, order == TOP_BY_SELF ? by_self : by_total);
    return rows;
}
