#include "report/spans/spans.h"

#include <string.h>

enum {
    VALUE,
    COUNT,
    LONGEST
};

#define SLOW_PERCENTILE 99

typedef struct {
    const Profile *profile;
    Spans spans;
} Adding;

static void free_span(void *data)
{
    Span *span = data;
    g_clear_pointer(&span->children, g_hash_table_unref);
    g_clear_pointer(&span->lengths, g_array_unref);
    g_clear_pointer(&span->slowest, g_array_unref);
    g_free(span);
}

static Span *new_span(Spans *spans, Span *parent, const char *name)
{
    Span *span = g_new(Span, 1);
    *span = (Span){name, .parent = parent, .depth = parent ? parent->depth + 1 : 0};
    g_ptr_array_add(spans->all, span);
    return span;
}

static Span *find_child(const Span *parent, const char *name)
{
    return parent->children ? g_hash_table_lookup(parent->children, name) : NULL;
}

static Span *child_of(Spans *spans, Span *parent, const char *name)
{
    Span *child = find_child(parent, name);
    if (child)
        return child;
    if (!parent->children)
        parent->children = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(parent->children, (char *)name, child = new_span(spans, parent, name));
    return child;
}

/* Under --lines too, a function is one. */
static const char *name_at(const Adding *adding, const Sample *sample, size_t i)
{
    Frame frame = profile_frame(adding->profile, sample->frames[i]);
    return frame.line ? frame.system_name : frame.function;
}

static bool is_scope(const Adding *adding, const Sample *sample, size_t i)
{
    return profile_frame(adding->profile, sample->frames[i]).kind == FRAME_SCOPE;
}

static Span *function_of(Adding *adding, const Sample *sample)
{
    return child_of(&adding->spans, adding->spans.functions,
                    name_at(adding, sample, sample->frame_count - 1));
}

static void note_function(const Sample *sample, void *adding)
{
    function_of(adding, sample);
}

static void add_to(Span *span, const Sample *sample, bool is_recursive)
{
    const int64_t *values = sample->values;
    const char *lasted = sample->scope_count ? sample->scopes->value : NULL;
    if (!lasted) {
        span->self = value_sum(span->self, values[VALUE]);
        return;
    }
    if (values[VALUE] <= 0 || values[COUNT] <= 0) {
        int64_t *unpaired =
            g_str_equal(lasted, LASTED_NO_ENTRY) ? &span->no_entry : &span->no_return;
        *unpaired = value_sum(*unpaired, values[COUNT]);
        return;
    }
    span->calls = value_sum(span->calls, values[COUNT]);
    span->sum = value_sum(span->sum, values[VALUE]);
    span->total = value_sum(span->total, is_recursive ? 0 : values[VALUE]);
    span->longest = MAX(span->longest, values[LONGEST]);
    if (!g_ascii_isdigit(*lasted))
        return;
    if (!span->lengths)
        span->lengths = g_array_new(false, false, sizeof(Lengths));
    Lengths lengths = {values[COUNT], values[VALUE] / values[COUNT], values[LONGEST]};
    g_array_append_val(span->lengths, lengths);
}

static void add_sample(const Sample *sample, void *context)
{
    Adding *adding = context;
    Span *function = function_of(adding, sample), *path = adding->spans.tree;
    unsigned own_frames = 0;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const char *name = name_at(adding, sample, i);
        const Span *timed = find_child(adding->spans.functions, name);
        bool is_of_scope = is_scope(adding, sample, i);
        if (!timed && !is_of_scope)
            continue;
        own_frames += timed == function && !is_of_scope;
        path = child_of(&adding->spans, path, name);
        path->is_scope = is_of_scope;
        path->weight = value_sum(path->weight, sample->scope_count ? 0 : sample->values[VALUE]);
    }
    add_to(function, sample, own_frames > 1);
    add_to(path, sample, false);
}

static int shortest_first(const void *a, const void *b)
{
    const Lengths *left = a, *right = b;
    return (left->mean > right->mean) - (left->mean < right->mean);
}

int64_t span_percentile(const Span *span, int percent)
{
    const GArray *all = span->lengths;
    double calls = 0, below = 0;
    for (guint i = 0; all && i < all->len; i++)
        calls += (double)g_array_index(all, Lengths, i).calls;
    for (guint i = 0; all && i < all->len; i++) {
        below += (double)g_array_index(all, Lengths, i).calls;
        if (100 * below >= percent * calls)
            return g_array_index(all, Lengths, i).mean;
    }
    return 0;
}

typedef struct {
    Adding *adding;
    GHashTable *thresholds; /* by function */
} Ranking;

static void add_if_slow(const Sample *sample, void *context)
{
    Ranking *ranking = context;
    Span *function = function_of(ranking->adding, sample);
    const int64_t *values = sample->values,
                  *from = g_hash_table_lookup(ranking->thresholds, function);
    if (!sample->scope_count || !from || values[COUNT] <= 0 ||
        values[VALUE] / values[COUNT] < *from)
        return;
    SlowCalls slow = {.calls = values[COUNT], .longest = values[LONGEST]};
    for (size_t i = sample->frame_count - 1;
         i-- > 0 && slow.caller_count < SLOW_CALLERS && !is_scope(ranking->adding, sample, i);)
        slow.callers[slow.caller_count++] = sample->frames[i];
    g_array_append_val(function->slowest, slow);
}

static int by_callers(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(SlowCalls, calls));
}

static int longest_first(const void *a, const void *b)
{
    const SlowCalls *left = a, *right = b;
    return (left->longest < right->longest) - (left->longest > right->longest);
}

static void join_same_callers(GArray *slowest)
{
    g_array_sort(slowest, by_callers);
    SlowCalls *all = (SlowCalls *)slowest->data;
    guint kept = 0;
    for (guint i = 0; i < slowest->len; i++) {
        if (!kept || by_callers(&all[kept - 1], &all[i])) {
            all[kept++] = all[i];
            continue;
        }
        all[kept - 1].calls = value_sum(all[kept - 1].calls, all[i].calls);
        all[kept - 1].longest = MAX(all[kept - 1].longest, all[i].longest);
    }
    g_array_sort(g_array_set_size(slowest, kept), longest_first);
}

static void find_slowest(Adding *adding)
{
    g_autoptr(GHashTable) thresholds = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    GPtrArray *all = adding->spans.all;
    for (guint i = 0; i < all->len; i++) {
        Span *span = all->pdata[i];
        if (span->parent != adding->spans.functions || !span->lengths)
            continue;
        int64_t from = span_percentile(span, SLOW_PERCENTILE);
        g_hash_table_insert(thresholds, span, g_memdup2(&from, sizeof(from)));
        span->slowest = g_array_new(false, false, sizeof(SlowCalls));
    }
    profile_visit_all(adding->profile, add_if_slow, &(Ranking){adding, thresholds});
    for (guint i = 0; i < all->len; i++)
        if (((Span *)all->pdata[i])->slowest)
            join_same_callers(((Span *)all->pdata[i])->slowest);
}

Spans spans_add_up(const Profile *profile)
{
    Adding adding = {profile, {.all = g_ptr_array_new_with_free_func(free_span)}};
    Spans *spans = &adding.spans;
    spans->functions = new_span(spans, NULL, "");
    spans->tree = new_span(spans, NULL, "");
    profile_visit_all(profile, note_function, &adding);
    profile_visit_all(profile, add_sample, &adding);
    for (guint i = 0; i < spans->all->len; i++) {
        Span *span = spans->all->pdata[i];
        /* Its outermost call may be unpaired. */
        span->total =
            MAX(span->total, span->parent == spans->functions ? span->self : span->weight);
        if (span->lengths)
            g_array_sort(span->lengths, shortest_first);
    }
    find_slowest(&adding);
    return *spans;
}

void spans_free(Spans *spans)
{
    g_ptr_array_unref(spans->all);
}
