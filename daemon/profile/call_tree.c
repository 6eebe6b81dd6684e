#include "profile/call_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "profile/profile_private.h"
#include "profile/prune.h"

/* In nodes. Their looks lie far apart, and in a large profile outside the cache. */
#define FETCH_AHEAD 16

/* The builder's arrays and the finished tree; and a writer's tables of names. */
#define NODE_BYTES 144
#define BRANCH_BYTES 96
#define NAME_BYTES 384

/* What makes two frames one node. */
typedef struct {
    const char *text; /* the tree's own, so equal texts are equal pointers */
    uint64_t is_kernel;
} Name;

/* How a frame, a service or `other` is shown. Worked out once, as there are far more nodes. */
typedef struct {
    const char *text, *file;
    uint32_t name; /* a number in the builder's `names` */
    uint32_t line;
    uint8_t kind;
    bool inlined, unnamed, is_label;
} Look;

typedef struct {
    int64_t self, baseline_self;
    float heaviest; /* the weight of the profile's node that gave `look` */
    uint32_t look;
    float doubt;
} Merged;

/* The profile's frames follow these, and then its services. */
enum {
    LOOK_ROOT,
    LOOK_OTHER,
    LOOK_FIRST_FRAME
};

typedef struct {
    const Profile *profile;
    const CallTreeOptions *options;
    GStringChunk *strings;
    Table names;
    Look *looks;
    Trie trie;      /* keys are numbers in `names` */
    Merged *merged; /* for each node of the trie */
} Builder;

static Look make_look(Builder *builder, Frame frame)
{
    Name name = {g_string_chunk_insert_const(builder->strings, frame.function),
                 frame.kind == FRAME_KERNEL};
    return (Look){
        .text = name.text,
        .file = g_string_chunk_insert_const(builder->strings, frame.file ? frame.file : ""),
        .name = table_intern(&builder->names, &name),
        .line = frame.line,
        .kind = frame.kind,
        .inlined = frame.inlined,
        .unnamed = frame.unnamed,
    };
}

static void make_looks(Builder *builder)
{
    const Profile *profile = builder->profile;
    Look *look = builder->looks = g_new(Look, LOOK_FIRST_FRAME + profile_frame_count(profile) +
                                                  profile_service_count(profile));
    *look++ = make_look(builder, (Frame){.function = "all", .kind = FRAME_SCOPE});
    *look++ = make_look(builder, (Frame){.function = MARKER_OTHER, .kind = FRAME_MARKER});
    for (FrameId id = 0; id < profile_frame_count(profile); id++, look++) {
        *look = make_look(builder, profile_frame(profile, id));
        look->is_label = frame_record(profile, id)->is_label;
    }
    for (ServiceId id = 0; id < profile_service_count(profile); id++) {
        const char *name = profile_service_name(profile, id);
        Frame frame = {.function = *name ? name : MARKER_NO_SERVICE, .kind = FRAME_SCOPE};
        *look++ = make_look(builder, frame);
    }
}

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

static uint32_t merge_child(Builder *builder, uint32_t parent, uint32_t look, float weight)
{
    if (builder->looks[look].is_label)
        return parent;
    uint32_t node = trie_child(&builder->trie, parent, builder->looks[look].name);
    Merged *merged = &builder->merged[node];
    if (weight > merged->heaviest) {
        merged->heaviest = weight;
        merged->look = look;
    }
    return node;
}

static void add_self(Merged *merged, const Merged *more)
{
    merged->self = value_sum(merged->self, more->self);
    merged->baseline_self = value_sum(merged->baseline_self, more->baseline_self);
    merged->doubt += more->doubt;
}

static Merged own_values(const Builder *builder, uint32_t node)
{
    const CallTreeOptions *options = builder->options;
    Merged own = {.self = value_at(builder->profile, options->column, node),
                  .baseline_self = baseline_at(builder, node)};
    if (options->has_baseline)
        own.doubt = (float)value_at(builder->profile, options->doubt_column, node);
    return own;
}

static void merge_by_name(Builder *builder)
{
    const Trie *tree = &builder->profile->tree;
    bool by_service = profile_has_several_services(builder->profile);
    g_autofree double *weights = weigh_source(builder);
    g_autofree uint32_t *targets = g_new0(uint32_t, tree->count);
    for (uint32_t i = 1; i < tree->count; i++) {
        const TrieNode *node = &tree->nodes[i];
        if (i + FETCH_AHEAD < tree->count)
            __builtin_prefetch(&builder->looks[LOOK_FIRST_FRAME + node[FETCH_AHEAD].key]);
        if (weights[i] == 0)
            continue;
        uint32_t look = LOOK_FIRST_FRAME + node->key;
        if (!node->parent)
            look += profile_frame_count(builder->profile);
        if (node->parent || by_service)
            targets[i] = merge_child(builder, targets[node->parent], look, (float)weights[i]);
        Merged own = own_values(builder, i);
        add_self(&builder->merged[targets[i]], &own);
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

static void prune(Builder *builder)
{
    uint32_t count = builder->trie.count;
    g_autofree float *weights = weigh_merged(builder);
    g_autofree bool *kept = prune_choose(&builder->trie, weights, builder->options->max_nodes);
    g_autofree Merged *before = g_steal_pointer(&builder->merged);
    builder->merged = g_new0(Merged, builder->options->max_nodes + 1);
    g_auto(Trie) whole = builder->trie;
    builder->trie = trie_make();

    g_autofree uint32_t *targets = g_new0(uint32_t, count);
    builder->merged[0] = before[0];
    for (uint32_t i = 1; i < count; i++) {
        uint32_t parent = whole.nodes[i].parent, look = kept[i] ? before[i].look : LOOK_OTHER;
        targets[i] =
            kept[parent] ? merge_child(builder, targets[parent], look, 1) : targets[parent];
        add_self(&builder->merged[targets[i]], &before[i]);
    }
}

static const Look *look_of(const Builder *builder, uint32_t node)
{
    return &builder->looks[builder->merged[node].look];
}

static int by_name(const void *a, const void *b, void *context)
{
    const Look *left = look_of(context, *(const uint32_t *)a);
    const Look *right = look_of(context, *(const uint32_t *)b);
    int order = strcmp(left->text, right->text);
    return order ? order : left->kind == FRAME_KERNEL ? 1 : -1;
}

/* The nodes by parent, and siblings by name. Most are only children, so counting does the first. */
static uint32_t *order_nodes(Builder *builder)
{
    const TrieNode *nodes = builder->trie.nodes;
    uint32_t count = builder->trie.count, *order = g_new0(uint32_t, count);
    g_autofree uint32_t *ends = g_new0(uint32_t, count + 1);
    for (uint32_t i = 1; i < count; i++)
        ends[nodes[i].parent + 1]++;
    ends[0] = 1;
    for (uint32_t i = 1; i < count; i++)
        ends[i] += ends[i - 1];
    for (uint32_t i = 1; i < count; i++)
        order[ends[nodes[i].parent]++] = i;
    for (uint32_t i = 0, start = 1; i < count; start = ends[i++])
        if (ends[i] - start > 1)
            qsort_r(order + start, ends[i] - start, sizeof(*order), by_name, builder);
    return order;
}

static CallNode describe(const Builder *builder, uint32_t node)
{
    const Merged *merged = &builder->merged[node];
    const Look *look = look_of(builder, node);
    return (CallNode){
        .name = look->text,
        .file = look->file,
        .line = look->line,
        .kind = look->kind,
        .inlined = look->inlined,
        .unnamed = look->unnamed,
        .self = merged->self,
        .total = merged->self,
        .baseline_self = merged->baseline_self,
        .baseline_total = merged->baseline_self,
        .doubt = merged->doubt,
        .total_doubt = merged->doubt,
    };
}

static void add_to_total(CallNode *sum, const CallNode *more)
{
    sum->total = value_sum(sum->total, more->total);
    sum->baseline_total = value_sum(sum->baseline_total, more->baseline_total);
    sum->total_doubt += more->total_doubt;
}

/* A node's place follows from its parent's and from the sizes of its earlier siblings. */
static void lay_out(Builder *builder, CallTree *tree)
{
    const TrieNode *nodes = builder->trie.nodes;
    uint32_t count = builder->trie.count;
    g_autofree uint32_t *descendants = g_new0(uint32_t, count);
    for (uint32_t i = count - 1; i > 0; i--)
        descendants[nodes[i].parent] += descendants[i] + 1;
    g_autofree uint32_t *order = order_nodes(builder);

    tree->count = count;
    tree->nodes = g_new0(CallNode, count);
    tree->nodes[0] = describe(builder, 0);
    tree->nodes[0].end = 1;
    g_autofree uint32_t *places = g_new0(uint32_t, count);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t node = order[i], parent_place = places[nodes[node].parent];
        CallNode *parent = &tree->nodes[parent_place];
        places[node] = parent->end;
        parent->end += descendants[node] + 1;

        CallNode *child = &tree->nodes[places[node]];
        *child = describe(builder, node);
        child->parent = parent_place;
        child->depth = parent->depth + 1;
        child->end = places[node] + 1;
    }
}

static void add_up(CallTree *tree)
{
    for (size_t i = tree->count - 1; i > 0; i--)
        add_to_total(&tree->nodes[tree->nodes[i].parent], &tree->nodes[i]);
}

CallTree *call_tree_build(const Profile *profile, const CallTreeOptions *options)
{
    Builder builder = {
        .profile = profile,
        .options = options,
        .strings = g_string_chunk_new(4096),
        .names = table_make(sizeof(Name), sizeof(Name)),
        .trie = trie_make(),
        .merged = g_new0(Merged, profile->tree.count),
    };
    make_looks(&builder);
    merge_by_name(&builder);

    CallTree *tree = g_new0(CallTree, 1);
    tree->has_baseline = options->has_baseline;
    tree->strings = builder.strings;
    tree->pruned = options->max_nodes && builder.trie.count - 1 > options->max_nodes;
    if (tree->pruned)
        prune(&builder);
    lay_out(&builder, tree);
    add_up(tree);

    table_clear(&builder.names);
    trie_clear(&builder.trie);
    g_free(builder.looks);
    g_free(builder.merged);
    return tree;
}

size_t call_tree_bytes(const Footprint *of)
{
    return of->nodes * NODE_BYTES + of->stacks * BRANCH_BYTES +
           (of->frames + of->services) * NAME_BYTES + 2 * of->text_bytes;
}

void call_tree_free(CallTree *tree)
{
    if (!tree)
        return;
    g_free(tree->nodes);
    g_string_chunk_free(tree->strings);
    g_free(tree);
}
