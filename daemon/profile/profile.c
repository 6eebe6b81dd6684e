#include "profile/profile_private.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define STACKS_AHEAD 2
#define NODES_AHEAD 25
#define NODES_IN_A_CACHE_LINE 5

static void service_clear(void *data)
{
    Service *service = data;
    g_free(service->labels);
    g_free(service->uncertainties);
    g_array_unref(service->stacks);
}

size_t profile_add_column(Profile *profile, const Column *column)
{
    Column copy = {string_table_keep(&profile->strings, column->type),
                   string_table_keep(&profile->strings, column->unit), column->is_max};
    g_array_append_val(profile->columns, copy);
    GArray *values = g_array_new(false, true, sizeof(int64_t));
    g_ptr_array_add(profile->values, g_array_set_size(values, profile->stack_nodes->len));
    return profile->columns->len - 1;
}

Profile *profile_new(const Column *columns, size_t column_count)
{
    Profile *profile = g_atomic_rc_box_new0(Profile);
    profile->strings = string_table_make();
    profile->frames = table_make(sizeof(FrameRecord), sizeof(FrameRecord));
    profile->services = g_array_new(false, false, sizeof(Service));
    g_array_set_clear_func(profile->services, service_clear);
    profile->service_keys = trie_make();
    profile->tree = trie_make();
    profile->stack_nodes = g_array_new(false, false, sizeof(uint32_t));
    profile->stack_listings = g_array_new(false, false, sizeof(uint32_t));
    profile->columns = g_array_new(false, false, sizeof(Column));
    profile->values = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i < column_count; i++)
        profile_add_column(profile, &columns[i]);
    return profile;
}

static void profile_clear(void *data)
{
    Profile *profile = data;
    string_table_clear(&profile->strings);
    table_clear(&profile->frames);
    g_array_unref(profile->services);
    trie_clear(&profile->service_keys);
    trie_clear(&profile->tree);
    g_array_unref(profile->stack_nodes);
    g_array_unref(profile->stack_listings);
    g_array_unref(profile->columns);
    g_ptr_array_unref(profile->values);
    lease_end(&profile->lease);
}

void profile_free(Profile *profile)
{
    if (profile)
        g_atomic_rc_box_release_full(profile, profile_clear);
}

Profile *profile_share(const Profile *profile)
{
    return g_atomic_rc_box_acquire((Profile *)profile);
}

Lease *profile_lease(Profile *profile)
{
    return &profile->lease;
}

ProfileInfo *profile_info(Profile *profile)
{
    return &profile->info;
}

const ProfileInfo *profile_read_info(const Profile *profile)
{
    return &profile->info;
}

FrameId profile_intern_label(Profile *profile, StringId key, StringId value)
{
    FrameRecord record = {.function = value, .file = key, .kind = FRAME_SCOPE, .is_label = true};
    return table_intern(&profile->frames, &record);
}

static int compare_labels(const void *a, const void *b)
{
    const Label *left = a, *right = b;
    int order = strcmp(left->key, right->key);
    return order ? order : strcmp(left->value, right->value);
}

static uint32_t descend_by_string(Profile *profile, uint32_t node, const char *text)
{
    return trie_child(&profile->service_keys, node, string_table_intern(&profile->strings, text));
}

ServiceId profile_intern_service(Profile *profile, const char *name, const Label *labels,
                                 size_t label_count)
{
    g_autofree Label *sorted = g_new(Label, label_count + 1);
    for (size_t i = 0; i < label_count; i++) {
        sorted[i].key = string_table_keep(&profile->strings, labels[i].key);
        sorted[i].value = string_table_keep(&profile->strings, labels[i].value);
    }
    qsort(sorted, label_count, sizeof(Label), compare_labels);

    uint32_t node = descend_by_string(profile, 0, name);
    for (size_t i = 0; i < label_count; i++) {
        node = descend_by_string(profile, node, sorted[i].key);
        node = descend_by_string(profile, node, sorted[i].value);
    }
    uint32_t *known = &profile->service_keys.nodes[node].data;
    if (!*known) {
        Service service = {
            .name = string_table_keep(&profile->strings, name),
            .labels = g_steal_pointer(&sorted),
            .label_count = label_count,
            .root = trie_child(&profile->tree, 0, profile->services->len),
            .stacks = g_array_new(false, false, sizeof(uint32_t)),
        };
        *known = g_array_append_val(profile->services, service)->len;
        profile->service_labels += label_count;
    }
    return *known - 1;
}

void profile_add_at(Profile *profile, ServiceId service, uint32_t node, uint32_t listing,
                    const int64_t *values)
{
    uint32_t *known = &profile->tree.nodes[node].data;
    if (!*known) {
        uint32_t stack = profile->stack_nodes->len;
        *known = stack + 1;
        g_array_append_val(profile->stack_nodes, node);
        g_array_append_val(profile->stack_listings, listing);
        profile->listed += listing;
        g_array_append_val(service_at(profile, service)->stacks, stack);
        for (size_t i = 0; i < profile->columns->len; i++)
            g_array_append_val(profile->values->pdata[i], values[i]);
        return;
    }
    for (size_t i = 0; i < profile->columns->len; i++) {
        int64_t *value = stack_value(profile, i, *known - 1);
        *value = profile_column(profile, i)->is_max ? MAX(*value, values[i])
                                                    : value_sum(*value, values[i]);
    }
}

/* A decoder gives scopes as the first frames. */
static uint32_t listing_of(const Profile *profile, const Sample *sample)
{
    size_t scopes = 0;
    while (scopes < sample->frame_count && frame_record(profile, sample->frames[scopes])->is_label)
        scopes++;
    size_t of_service = 1 + service_at(profile, sample->service)->label_count;
    return stack_listing(sample->frame_count - scopes, of_service + sample->scope_count + scopes);
}

static uint32_t label_node(Profile *profile, uint32_t parent, const Label *label)
{
    StringId key = string_table_intern(&profile->strings, label->key);
    StringId value = string_table_intern(&profile->strings, label->value);
    return trie_child(&profile->tree, parent, profile_intern_label(profile, key, value));
}

void profile_add(Profile *profile, const Sample *sample)
{
    bool has_value = false;
    for (size_t i = 0; i < profile->columns->len; i++)
        has_value |= sample->values[i] != 0;
    if (!has_value)
        return;

    /* A stack has some hundred lengths of calls, which would each have a copy of it. */
    size_t above = sample->scope_count;
    above -= above && g_str_equal(sample->scopes[above - 1].key, LABEL_LASTED);
    uint32_t node = service_at(profile, sample->service)->root;
    for (size_t i = 0; i < above; i++)
        node = label_node(profile, node, &sample->scopes[i]);
    for (size_t i = 0; i < sample->frame_count; i++)
        node = trie_child(&profile->tree, node, sample->frames[i]);
    if (above < sample->scope_count)
        node = label_node(profile, node, &sample->scopes[above]);
    profile_add_at(profile, sample->service, node, listing_of(profile, sample), sample->values);
}

void profile_rescale(Profile *profile, size_t column, int64_t factor, const char *unit)
{
    for (uint32_t stack = 0; stack < profile->stack_nodes->len; stack++)
        *stack_value(profile, column, stack) *= factor;
    for (ServiceId id = 0; id < profile->services->len; id++) {
        Service *service = service_at(profile, id);
        if (column < service->uncertainty_count) {
            service->uncertainties[column].variance *= (double)factor * (double)factor;
            service->uncertainties[column].coarsest *= fabs((double)factor);
        }
    }
    g_array_index(profile->columns, Column, column).unit =
        string_table_keep(&profile->strings, unit);
}

size_t profile_bytes(const Profile *profile)
{
    size_t stack_bytes = 3 * sizeof(uint32_t) + profile->columns->len * sizeof(int64_t);
    return sizeof(Profile) + string_table_bytes(&profile->strings) + table_bytes(&profile->frames) +
           trie_bytes(&profile->service_keys) + profile->services->len * sizeof(Service) +
           trie_bytes(&profile->tree) + profile->stack_nodes->len * stack_bytes;
}

bool name_is_root_marker(const char *name)
{
    return g_str_equal(name, MARKER_TRUNCATED) || g_str_equal(name, MARKER_INCOMPLETE) ||
           g_str_equal(name, MARKER_OVERFLOW);
}

void ledger_add(Ledger *ledger, const Profile *profile, const Sample *sample, uint64_t samples)
{
    const char *root = "";
    if (sample->frame_count > 0)
        root =
            string_table_at(&profile->strings, frame_record(profile, sample->frames[0])->function);
    ledger->taken += samples;
    if (g_str_equal(root, MARKER_TRUNCATED))
        ledger->truncated += samples;
    else if (g_str_equal(root, MARKER_INCOMPLETE))
        ledger->incomplete += samples;
    else if (g_str_equal(root, MARKER_OVERFLOW))
        ledger->overflow += samples;
    else
        ledger->complete += samples;
}

const char *sample_failure(const Profile *profile, const Sample *sample)
{
    const FrameRecord *root = sample->frame_count ? frame_record(profile, *sample->frames) : NULL;
    bool has_cause =
        root && root->kind == FRAME_MARKER && root->system_name &&
        g_str_equal(string_table_at(&profile->strings, root->function), MARKER_INCOMPLETE);
    return has_cause ? string_table_at(&profile->strings, root->system_name) : NULL;
}

bool sample_is_pruned(const Profile *profile, const Sample *sample)
{
    if (!sample->frame_count)
        return false;
    const FrameRecord *leaf = frame_record(profile, sample->frames[sample->frame_count - 1]);
    return leaf->kind == FRAME_MARKER &&
           g_str_equal(string_table_at(&profile->strings, leaf->function), MARKER_OTHER);
}

typedef struct {
    const Profile *profile;
    int column;
    Ledger ledger;
} LedgerCount;

static void count_sample(const Sample *sample, void *context)
{
    LedgerCount *count = context;
    ledger_add(&count->ledger, count->profile, sample, sample->values[count->column]);
}

Ledger profile_ledger(const Profile *profile)
{
    LedgerCount count = {
        .profile = profile,
        .column = profile_find_column(profile, CAPTURE_COLUMNS[COLUMN_SAMPLES].type),
    };
    if (count.column >= 0)
        profile_visit_all(profile, count_sample, &count);
    return count.ledger;
}

size_t profile_column_count(const Profile *profile)
{
    return profile->columns->len;
}

const Column *profile_column(const Profile *profile, size_t index)
{
    return &g_array_index(profile->columns, Column, index);
}

int profile_find_column(const Profile *profile, const char *type)
{
    for (size_t i = 0; i < profile->columns->len; i++)
        if (g_str_equal(profile_column(profile, i)->type, type))
            return (int)i;
    return -1;
}

size_t profile_frame_count(const Profile *profile)
{
    return profile->frames.count;
}

Frame profile_frame(const Profile *profile, FrameId id)
{
    const FrameRecord *record = frame_record(profile, id);
    const StringTable *strings = &profile->strings;
    return (Frame){
        .function = string_table_at(strings, record->function),
        .system_name = string_table_at(strings, record->system_name),
        .file = string_table_at(strings, record->file),
        .module = string_table_at(strings, record->module),
        .build_id = string_table_at(strings, record->build_id),
        .address = record->address,
        .line = record->line,
        .start_line = record->start_line,
        .kind = record->kind,
        .inlined = record->inlined,
        .unnamed = record->unnamed,
    };
}

size_t profile_service_count(const Profile *profile)
{
    return profile->services->len;
}

bool profile_has_several_services(const Profile *profile)
{
    for (ServiceId id = 1; id < profile->services->len; id++)
        if (service_at(profile, id)->name != service_at(profile, 0)->name)
            return true;
    return false;
}

const char *profile_service_name(const Profile *profile, ServiceId service)
{
    return service_at(profile, service)->name;
}

const Label *profile_service_labels(const Profile *profile, ServiceId service, size_t *count)
{
    *count = service_at(profile, service)->label_count;
    return service_at(profile, service)->labels;
}

size_t profile_stack_count(const Profile *profile, ServiceId service, size_t column)
{
    const GArray *stacks = service_at(profile, service)->stacks;
    size_t count = 0;
    for (size_t i = 0; i < stacks->len; i++)
        count += *stack_value(profile, column, g_array_index(stacks, uint32_t, i)) > 0;
    return count;
}

/* Room for one stack at a time. */
typedef struct {
    FrameId *ids;
    size_t capacity;
    GArray *scopes; /* only grows */
    size_t scope_count;
} Path;

/* Fills the path from its end, and returns the depth. Parents mostly stand right before their
 * children, so it copies whole runs rather than wait for each link to load. */
static size_t read_ids(const TrieNode *nodes, uint32_t node, Path *path)
{
    size_t depth = 0;
    while (nodes[node].parent) {
        uint32_t first = node;
        while (nodes[first].parent == first - 1 && nodes[first - 1].parent)
            first--;
        size_t run = node - first + 1;
        if (depth + run > path->capacity) {
            size_t old = path->capacity;
            path->capacity = 2 * (depth + run);
            path->ids = g_renew(FrameId, path->ids, path->capacity);
            memmove(path->ids + path->capacity - depth, path->ids + old - depth,
                    depth * sizeof(FrameId));
        }
        depth += run;
        for (size_t i = 0; i < run; i++)
            path->ids[path->capacity - depth + i] = nodes[first + i].key;
        node = nodes[first].parent;
    }
    return depth;
}

static void read_label(const Profile *profile, FrameId id, Path *path)
{
    const FrameRecord *record = frame_record(profile, id);
    if (path->scope_count == path->scopes->len)
        g_array_set_size(path->scopes, path->scope_count + 1);
    g_array_index(path->scopes, Label, path->scope_count++) =
        (Label){string_table_at(&profile->strings, record->file),
                string_table_at(&profile->strings, record->function)};
}

static void read_path(const Profile *profile, uint32_t node, Path *path, Sample *sample)
{
    size_t depth = read_ids(profile->tree.nodes, node, path);
    const FrameId *ids = path->ids + path->capacity - depth;
    size_t scopes = 0;
    path->scope_count = 0;
    for (; scopes < depth && frame_record(profile, ids[scopes])->is_label; scopes++)
        read_label(profile, ids[scopes], path);
    if (scopes < depth && frame_record(profile, ids[depth - 1])->is_label)
        read_label(profile, ids[--depth], path);
    sample->scopes = (const Label *)path->scopes->data;
    sample->scope_count = path->scope_count;
    sample->frames = ids + scopes;
    sample->frame_count = depth - scopes;
}

/* A service's stacks lie scattered among the others', and so do the nodes that they alone have. */
static inline __attribute__((always_inline)) void fetch_ahead(const Profile *profile,
                                                              const GArray *stacks, size_t position)
{
    if (position + 2 * STACKS_AHEAD >= stacks->len)
        return;
    uint32_t far = g_array_index(stacks, uint32_t, position + 2 * STACKS_AHEAD);
    __builtin_prefetch(&g_array_index(profile->stack_nodes, uint32_t, far));
    for (size_t column = 0; column < profile->columns->len; column++)
        __builtin_prefetch(stack_value(profile, column, far));

    uint32_t near = g_array_index(stacks, uint32_t, position + STACKS_AHEAD);
    uint32_t leaf = g_array_index(profile->stack_nodes, uint32_t, near);
    for (uint32_t back = 0; back <= MIN(leaf, NODES_AHEAD); back += NODES_IN_A_CACHE_LINE)
        __builtin_prefetch(&profile->tree.nodes[leaf - back]);
}

void profile_visit(const Profile *profile, ServiceId service, SampleVisitor visit, void *context)
{
    Path path = {g_new(FrameId, 1), 1, g_array_new(false, false, sizeof(Label)), 0};
    g_autofree int64_t *values = g_new(int64_t, profile->columns->len);
    const GArray *stacks = service_at(profile, service)->stacks;
    for (size_t i = 0; i < stacks->len; i++) {
        uint32_t stack = g_array_index(stacks, uint32_t, i);
        fetch_ahead(profile, stacks, i);
        for (size_t column = 0; column < profile->columns->len; column++)
            values[column] = *stack_value(profile, column, stack);
        Sample sample = {.service = service, .values = values};
        read_path(profile, g_array_index(profile->stack_nodes, uint32_t, stack), &path, &sample);
        visit(&sample, context);
    }
    g_free(path.ids);
    g_array_unref(path.scopes);
}

void profile_visit_all(const Profile *profile, SampleVisitor visit, void *context)
{
    for (ServiceId service = 0; service < profile->services->len; service++)
        profile_visit(profile, service, visit, context);
}
