#include "report/function_index.h"

#include <stddef.h>
#include <string.h>

#include "profile/profile_private.h"

/* A frame's row in the scope where it was last seen: scopes come in long runs. */
typedef struct {
    uint32_t scope; /* plus one */
    uint32_t row;
} RowHint;

struct Indexer {
    const Profile *profile;
    size_t column_count;
    Table functions;
    GArray *hints; /* for each frame */
    uint64_t stack;
    GArray *scopes;
    /* With the service, as it is not yet known whether there are several. */
    StringTable scope_names;
    GString *scope_name;
};

static const char *service_shown(const Profile *profile, ServiceId service)
{
    const char *name = profile_service_name(profile, service);
    return *name ? name : MARKER_NO_SERVICE;
}

size_t sample_scope_name(const Profile *profile, const Sample *sample, bool with_service,
                         GString *name)
{
    g_string_assign(name, with_service ? service_shown(profile, sample->service) : "");
    size_t count = 0;
    for (; count < sample->frame_count; count++) {
        const FrameRecord *record = frame_record(profile, sample->frames[count]);
        if (record->kind != FRAME_SCOPE)
            break;
        g_string_append(name, name->len ? SCOPE_SEPARATOR : "");
        g_string_append(name, string_table_at(&profile->strings, record->function));
    }
    return count;
}

Indexer *indexer_new(const Profile *profile)
{
    Indexer *indexer = g_new(Indexer, 1);
    *indexer = (Indexer){
        .profile = profile,
        .column_count = MIN(INDEX_COLUMNS, profile_column_count(profile)),
        .functions = table_make(offsetof(FunctionRow, self), sizeof(FunctionRow)),
        .hints = g_array_new(false, true, sizeof(RowHint)),
        .scopes = g_array_new(false, true, sizeof(ScopeRow)),
        .scope_names = string_table_make(),
        .scope_name = g_string_new(NULL),
    };
    return indexer;
}

void indexer_free(Indexer *indexer)
{
    if (!indexer)
        return;
    table_clear(&indexer->functions);
    g_array_unref(indexer->hints);
    g_array_unref(indexer->scopes);
    string_table_clear(&indexer->scope_names);
    g_string_free(indexer->scope_name, true);
    g_free(indexer);
}

static uint32_t find_scope(Indexer *indexer, ServiceId service)
{
    uint32_t scope = string_table_intern(&indexer->scope_names, indexer->scope_name->str) - 1;
    if (scope == indexer->scopes->len) {
        size_t bytes = strlen(service_shown(indexer->profile, service));
        bytes += bytes < indexer->scope_name->len ? strlen(SCOPE_SEPARATOR) : 0;
        g_array_append_val(indexer->scopes, (ScopeRow){.service_bytes = bytes});
    }
    return scope;
}

static uint32_t find_function(Indexer *indexer, FrameId frame, uint32_t scope)
{
    RowHint *hint = &g_array_index(indexer->hints, RowHint, frame);
    if (hint->scope != scope + 1) {
        const FrameRecord *record = frame_record(indexer->profile, frame);
        FunctionRow key = {
            .name = string_table_at(&indexer->profile->strings, record->function),
            .scope = scope,
            .is_kernel = record->kind == FRAME_KERNEL,
        };
        *hint = (RowHint){scope + 1, table_intern(&indexer->functions, &key)};
        ((FunctionRow *)table_at(&indexer->functions, hint->row))->frame = frame;
    }
    return hint->row;
}

static void add_values(const Indexer *indexer, int64_t *sums, const int64_t *values)
{
    for (size_t i = 0; i < indexer->column_count; i++)
        sums[i] = value_sum(sums[i], values[i]);
}

/* With many functions, nearly every step of a stack misses the cache. This lets the misses overlap.
 */
static void fetch_rows(const Indexer *indexer, const Sample *sample)
{
    for (size_t i = 0; i < sample->frame_count; i++) {
        RowHint hint = g_array_index(indexer->hints, RowHint, sample->frames[i]);
        if (!hint.scope)
            continue;
        const FunctionRow *row = table_at(&indexer->functions, hint.row);
        __builtin_prefetch(row->total);
        __builtin_prefetch(&row->last_stack);
    }
}

void indexer_add(const Sample *sample, void *context)
{
    Indexer *indexer = context;
    size_t first = sample_scope_name(indexer->profile, sample, true, indexer->scope_name);
    uint32_t scope = find_scope(indexer, sample->service);
    add_values(indexer, g_array_index(indexer->scopes, ScopeRow, scope).total, sample->values);

    g_array_set_size(indexer->hints, profile_frame_count(indexer->profile));
    fetch_rows(indexer, sample);
    indexer->stack++;
    for (size_t i = first; i < sample->frame_count; i++) {
        uint32_t id = find_function(indexer, sample->frames[i], scope);
        FunctionRow *row = table_at(&indexer->functions, id);
        if (row->last_stack != indexer->stack)
            add_values(indexer, row->total, sample->values);
        row->last_stack = indexer->stack;
        if (i + 1 == sample->frame_count)
            add_values(indexer, row->self, sample->values);
    }
}

FunctionIndex indexer_result(Indexer *indexer)
{
    bool by_service = profile_has_several_services(indexer->profile);
    ScopeRow *scopes = (ScopeRow *)indexer->scopes->data;
    for (uint32_t i = 0; i < indexer->scopes->len; i++)
        scopes[i].name = string_table_at(&indexer->scope_names, i + 1) +
                         (by_service ? 0 : scopes[i].service_bytes);
    return (FunctionIndex){
        .profile = indexer->profile,
        .functions = (const FunctionRow *)indexer->functions.records,
        .function_count = indexer->functions.count,
        .scopes = scopes,
        .scope_count = indexer->scopes->len,
        .owner = indexer,
    };
}

FunctionIndex function_index_make(const Profile *profile)
{
    Indexer *indexer = indexer_new(profile);
    profile_visit_all(profile, indexer_add, indexer);
    return indexer_result(indexer);
}

void function_index_locate(const FunctionIndex *index, const Sample *sample, GArray *rows)
{
    Indexer *indexer = index->owner;
    size_t first = sample_scope_name(indexer->profile, sample, true, indexer->scope_name);
    uint32_t scope = find_scope(indexer, sample->service);
    g_array_set_size(rows, sample->frame_count - first);
    for (size_t i = 0; i < rows->len; i++)
        g_array_index(rows, uint32_t, i) = find_function(indexer, sample->frames[first + i], scope);
}

void function_index_clear(FunctionIndex *index)
{
    g_clear_pointer(&index->owner, indexer_free);
}
