#include "profile/function_index.h"

#include <stddef.h>

#include "profile/profile_private.h"

typedef struct {
    const Profile *profile;
    bool by_service;
    size_t column_count, stack;
    Table functions;
    uint32_t *last_rows; /* for each frame, its last row plus one: scopes come in long runs */
    GArray *scopes;
    GHashTable *scope_ids;
    GString *scope_name;
} Indexer;

size_t sample_scope_name(const Profile *profile, const Sample *sample, bool with_service,
                         GString *name)
{
    const char *service = profile_service_name(profile, sample->service);
    g_string_assign(name, !with_service ? "" : *service ? service : MARKER_NO_SERVICE);
    size_t count = 0;
    for (; count < sample->frame_count; count++) {
        const FrameRecord *record = frame_record(profile, sample->frames[count]);
        if (record->kind != FRAME_SCOPE)
            break;
        g_string_append(name, name->len ? " / " : "");
        g_string_append(name, string_table_at(&profile->strings, record->function));
    }
    return count;
}

static uint32_t find_scope(Indexer *indexer)
{
    void *id;
    if (g_hash_table_lookup_extended(indexer->scope_ids, indexer->scope_name->str, NULL, &id))
        return GPOINTER_TO_UINT(id);
    ScopeRow row = {.name = g_strdup(indexer->scope_name->str)};
    g_hash_table_insert(indexer->scope_ids, row.name, GUINT_TO_POINTER(indexer->scopes->len));
    return g_array_append_val(indexer->scopes, row)->len - 1;
}

static FunctionRow *find_function(Indexer *indexer, FrameId frame, uint32_t scope)
{
    uint32_t *last = &indexer->last_rows[frame];
    if (!*last || ((FunctionRow *)table_at(&indexer->functions, *last - 1))->scope != scope) {
        const FrameRecord *record = frame_record(indexer->profile, frame);
        FunctionRow key = {
            .name = string_table_at(&indexer->profile->strings, record->function),
            .scope = scope,
            .is_kernel = record->kind == FRAME_KERNEL,
        };
        *last = table_intern(&indexer->functions, &key) + 1;
    }
    return table_at(&indexer->functions, *last - 1);
}

static void add_values(const Indexer *indexer, int64_t *sums, const int64_t *values)
{
    for (size_t i = 0; i < indexer->column_count; i++)
        sums[i] = value_sum(sums[i], values[i]);
}

static void index_stack(const Sample *sample, void *context)
{
    Indexer *indexer = context;
    size_t first =
        sample_scope_name(indexer->profile, sample, indexer->by_service, indexer->scope_name);
    uint32_t scope = find_scope(indexer);
    add_values(indexer, g_array_index(indexer->scopes, ScopeRow, scope).total, sample->values);

    indexer->stack++;
    for (size_t i = first; i < sample->frame_count; i++) {
        FunctionRow *row = find_function(indexer, sample->frames[i], scope);
        if (row->last_stack != indexer->stack)
            add_values(indexer, row->total, sample->values);
        row->last_stack = indexer->stack;
        if (i + 1 == sample->frame_count)
            add_values(indexer, row->self, sample->values);
    }
}

FunctionIndex function_index_make(const Profile *profile)
{
    Indexer indexer = {
        .profile = profile,
        .by_service = profile_has_several_services(profile),
        .column_count = MIN(INDEX_COLUMNS, profile_column_count(profile)),
        .functions = table_make(offsetof(FunctionRow, self), sizeof(FunctionRow)),
        .last_rows = g_new0(uint32_t, profile_frame_count(profile)),
        .scopes = g_array_new(false, false, sizeof(ScopeRow)),
        .scope_ids = g_hash_table_new(g_str_hash, g_str_equal),
        .scope_name = g_string_new(NULL),
    };
    profile_visit_all(profile, index_stack, &indexer);

    FunctionIndex index = {
        .functions = (FunctionRow *)g_steal_pointer(&indexer.functions.records),
        .function_count = indexer.functions.count,
        .scope_count = indexer.scopes->len,
    };
    index.scopes = (ScopeRow *)g_array_free(indexer.scopes, false);
    table_clear(&indexer.functions);
    g_free(indexer.last_rows);
    g_hash_table_unref(indexer.scope_ids);
    g_string_free(indexer.scope_name, true);
    return index;
}

void function_index_clear(FunctionIndex *index)
{
    for (size_t i = 0; i < index->scope_count; i++)
        g_free(index->scopes[i].name);
    g_free(index->scopes);
    g_free(index->functions);
    *index = (FunctionIndex){0};
}
