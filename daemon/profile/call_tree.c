#include "profile/call_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "profile/profile_private.h"
#include "profile/prune.h"

/* What makes two frames one node. */
typedef struct {
    const char *text; /* the profile's own, so equal texts are equal pointers */
    uint64_t is_kernel;
} Name;

typedef struct {
    int64_t self, baseline_self;
    float heaviest; /* the weight of the profile's node that gave `frame` */
    FrameId frame;  /* plus one; 0 for a service and for `other` */
    FrameKind kind;
    bool used;
} Merged;

typedef struct {
    const Profile *profile;
    const CallTreeOptions *options;
    Table names;
    Trie trie;      /* keys are numbers in `names` */
    Merged *merged; /* for each node of the trie */
} Builder;

static int64_t value_at(const Profile *profile, size_t column, uint32_t node)
{
    uint32_t stack = profile->tree.nodes[node].data;
    return stack ? *stack_value(profile, column, stack - 1) : 0;
}

static int64_t baseline_at(const Builder *builder, uint32_t node)
{
    const CallTreeOptions *options = builder->options;
    return options->has_baseline ? value_at(builder->profile, options->baseline_column, node) : 0;
}

static double *weigh_source(const Builder *builder)
{
    const Trie *tree = &builder->profile->tree;
    double *weights = g_new0(double, tree->count);
    for (uint32_t i = tree->count - 1; i > 0; i--) {
        weights[i] += fabs((double)value_at(builder->profile, builder->options->column, i)) +
                      fabs((double)baseline_at(builder, i));
        weights[tree->nodes[i].parent] += weights[i];
    }
    return weights;
}

static uint32_t named_child(Builder *builder, uint32_t parent, const char *text, FrameKind kind)
{
    Name name = {text, kind == FRAME_KERNEL};
    uint32_t node = trie_child(&builder->trie, parent, table_intern(&builder->names, &name));
    if (!builder->merged[node].used)
        builder->merged[node] = (Merged){.kind = kind, .used = true};
    return node;
}

static uint32_t merge_service(Builder *builder, ServiceId service)
{
    const char *name = profile_service_name(builder->profile, service);
    return named_child(builder, 0, *name ? name : MARKER_NO_SERVICE, FRAME_SCOPE);
}

static uint32_t merge_frame(Builder *builder, uint32_t parent, FrameId id, float weight)
{
    const FrameRecord *record = frame_record(builder->profile, id);
    if (record->is_label)
        return parent;
    const char *text = string_table_at(&builder->profile->strings, record->function);
    uint32_t node = named_child(builder, parent, text, record->kind);
    Merged *merged = &builder->merged[node];
    if (weight > merged->heaviest) {
        merged->heaviest = weight;
        merged->frame = id + 1;
        merged->kind = record->kind;
    }
    return node;
}

static void merge_by_name(Builder *builder)
{
    const Trie *tree = &builder->profile->tree;
    bool by_service = profile_has_several_services(builder->profile);
    g_autofree double *weights = weigh_source(builder);
    g_autofree uint32_t *targets = g_new0(uint32_t, tree->count);
    for (uint32_t i = 1; i < tree->count; i++) {
        const TrieNode *node = &tree->nodes[i];
        if (weights[i] == 0)
            continue;
        if (node->parent)
            targets[i] = merge_frame(builder, targets[node->parent], node->key, (float)weights[i]);
        else if (by_service)
            targets[i] = merge_service(builder, node->key);

        Merged *merged = &builder->merged[targets[i]];
        merged->self =
            value_sum(merged->self, value_at(builder->profile, builder->options->column, i));
        merged->baseline_self = value_sum(merged->baseline_self, baseline_at(builder, i));
    }
}

static float *weigh_merged(const Builder *builder)
{
    float *weights = g_new0(float, builder->trie.count);
    for (uint32_t i = builder->trie.count - 1; i > 0; i--) {
        const Merged *merged = &builder->merged[i];
        weights[i] += fabsf((float)merged->self) + fabsf((float)merged->baseline_self);
        weights[builder->trie.nodes[i].parent] += weights[i];
    }
    return weights;
}

/* An `other` from an earlier pruning takes in the new one. */
static const char *other_text(const Builder *builder)
{
    const StringTable *strings = &builder->profile->strings;
    StringId id = GPOINTER_TO_UINT(g_hash_table_lookup(strings->ids, MARKER_OTHER));
    return id ? string_table_at(strings, id) : MARKER_OTHER;
}

static void prune(Builder *builder)
{
    uint32_t count = builder->trie.count;
    g_autofree float *weights = weigh_merged(builder);
    g_autofree bool *kept = prune_choose(&builder->trie, weights, builder->options->max_nodes);
    g_autofree Merged *before = g_steal_pointer(&builder->merged);
    builder->merged = g_new0(Merged, builder->options->max_nodes + 1);
    g_auto(Trie) whole = builder->trie;
    builder->trie = trie_make();

    const char *other = other_text(builder);
    g_autofree uint32_t *targets = g_new0(uint32_t, count);
    builder->merged[0] = before[0];
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = whole.nodes[i].parent;
        if (kept[i])
            targets[i] = trie_child(&builder->trie, targets[parent], whole.nodes[i].key);
        else if (kept[parent])
            targets[i] = named_child(builder, targets[parent], other, FRAME_MARKER);
        else
            targets[i] = targets[parent];

        Merged *merged = &builder->merged[targets[i]];
        if (merged->used) {
            merged->self = value_sum(merged->self, before[i].self);
            merged->baseline_self = value_sum(merged->baseline_self, before[i].baseline_self);
        } else {
            *merged = before[i];
        }
    }
}

static const Name *name_of(const Builder *builder, uint32_t node)
{
    return table_at(&builder->names, builder->trie.nodes[node].key);
}

static int by_parent_then_name(const void *a, const void *b, void *context)
{
    const Builder *builder = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    const TrieNode *nodes = builder->trie.nodes;
    if (nodes[left].parent != nodes[right].parent)
        return nodes[left].parent < nodes[right].parent ? -1 : 1;
    int order = strcmp(name_of(builder, left)->text, name_of(builder, right)->text);
    return order ? order : name_of(builder, left)->is_kernel ? 1 : -1;
}

static CallNode describe(const Builder *builder, uint32_t node, GStringChunk *strings)
{
    const Merged *merged = &builder->merged[node];
    Frame frame = {.file = ""};
    if (merged->frame)
        frame = profile_frame(builder->profile, merged->frame - 1);
    return (CallNode){
        .name = g_string_chunk_insert_const(strings, node ? name_of(builder, node)->text : "all"),
        .file = g_string_chunk_insert_const(strings, frame.file),
        .line = frame.line,
        .kind = node ? merged->kind : FRAME_SCOPE,
        .inlined = frame.inlined,
        .unnamed = frame.unnamed,
        .self = merged->self,
        .total = merged->self,
        .baseline_self = merged->baseline_self,
        .baseline_total = merged->baseline_self,
    };
}

/* A node's place follows from its parent's and from the sizes of its earlier siblings. */
static void lay_out(Builder *builder, CallTree *tree)
{
    const TrieNode *nodes = builder->trie.nodes;
    uint32_t count = builder->trie.count;
    g_autofree uint32_t *descendants = g_new0(uint32_t, count);
    g_autofree uint32_t *order = g_new0(uint32_t, count);
    for (uint32_t i = count - 1; i > 0; i--) {
        descendants[nodes[i].parent] += descendants[i] + 1;
        order[i] = i;
    }
    qsort_r(order + 1, count - 1, sizeof(*order), by_parent_then_name, builder);

    tree->count = count;
    tree->nodes = g_new0(CallNode, count);
    tree->nodes[0] = describe(builder, 0, tree->strings);
    tree->nodes[0].end = 1;
    g_autofree uint32_t *places = g_new0(uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t node = order[i], parent_place = places[nodes[node].parent];
        CallNode *parent = &tree->nodes[parent_place];
        places[node] = parent->end;
        parent->end += descendants[node] + 1;

        CallNode *child = &tree->nodes[places[node]];
        *child = describe(builder, node, tree->strings);
        child->parent = parent_place;
        child->depth = parent->depth + 1;
        child->end = places[node] + 1;
    }
}

static void add_up(CallTree *tree)
{
    for (size_t i = tree->count - 1; i > 0; i--) {
        const CallNode *node = &tree->nodes[i];
        CallNode *parent = &tree->nodes[node->parent];
        parent->total = value_sum(parent->total, node->total);
        parent->baseline_total = value_sum(parent->baseline_total, node->baseline_total);
    }
}

CallTree *call_tree_build(const Profile *profile, const CallTreeOptions *options)
{
    Builder builder = {
        .profile = profile,
        .options = options,
        .names = table_make(sizeof(Name), sizeof(Name)),
        .trie = trie_make(),
        .merged = g_new0(Merged, profile->tree.count),
    };
    merge_by_name(&builder);

    CallTree *tree = g_new0(CallTree, 1);
    tree->has_baseline = options->has_baseline;
    tree->strings = g_string_chunk_new(4096);
    tree->pruned = options->max_nodes && builder.trie.count - 1 > options->max_nodes;
    if (tree->pruned)
        prune(&builder);
    lay_out(&builder, tree);
    add_up(tree);

    table_clear(&builder.names);
    trie_clear(&builder.trie);
    g_free(builder.merged);
    return tree;
}

CallTree *call_tree_new(const Profile *profile, size_t column)
{
    return call_tree_build(profile, &(CallTreeOptions){.column = column});
}

void call_tree_free(CallTree *tree)
{
    if (!tree)
        return;
    g_free(tree->nodes);
    g_string_chunk_free(tree->strings);
    g_free(tree);
}
