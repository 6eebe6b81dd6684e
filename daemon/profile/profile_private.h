/* The layout of a Profile, for the operations that work node by node. */
#pragma once

#include "profile/profile.h"
#include "profile/string_table.h"
#include "profile/trie.h"

/* A scope label is kept as a frame too, with its value in `function` and its key in `file`. */
typedef struct {
    uint64_t address;
    StringId function, system_name, file, module, build_id;
    uint32_t line, start_line;
    uint8_t kind, inlined, unnamed, is_label;
} FrameRecord;

typedef struct {
    const char *name;
    Label *labels;
    size_t label_count;
    uint32_t root;
    GArray *stacks;             /* indexes into the profile's `stack_nodes` and `values` */
    Uncertainty *uncertainties; /* for each column; none until it is thinned */
    size_t uncertainty_count;
} Service;

struct Profile {
    ProfileInfo info;
    Lease lease;
    StringTable strings;
    Table frames;
    GArray *services;
    Trie service_keys; /* name, key, value, ...; data is the ServiceId plus one */

    /* Under the root, keys are ServiceIds; below that, FrameIds. A node's data is the index of the
     * stack that ends there, plus one. */
    Trie tree;
    GArray *stack_nodes;
    GArray *stack_listings;        /* each one's stack_listing */
    size_t listed, service_labels; /* sums, for the Footprint */
    GArray *columns;
    GPtrArray *values; /* for each column, an array with a value for each stack */
};

static inline const FrameRecord *frame_record(const Profile *profile, FrameId id)
{
    return table_at(&profile->frames, id);
}

static inline Service *service_at(const Profile *profile, ServiceId id)
{
    return &g_array_index(profile->services, Service, id);
}

static inline uint32_t stack_node(const Profile *profile, uint32_t stack)
{
    return g_array_index(profile->stack_nodes, uint32_t, stack);
}

/* A tree shares the starts of stacks, but pprof lists each whole. This is the length of such a
 * list, where a label is as long as several frames. */
static inline size_t stack_listing(size_t frames, size_t labels)
{
    return frames + 5 * labels;
}

static inline uint32_t stack_listed(const Profile *profile, uint32_t stack)
{
    return g_array_index(profile->stack_listings, uint32_t, stack);
}

static inline int64_t *stack_value(const Profile *profile, size_t column, uint32_t stack)
{
    return &g_array_index((GArray *)profile->values->pdata[column], int64_t, stack);
}

void profile_add_at(Profile *profile, ServiceId service, uint32_t node, uint32_t listing,
                    const int64_t *values);
FrameId profile_intern_label(Profile *profile, StringId key, StringId value);
size_t profile_add_column(Profile *profile, const Column *column);

/* The sum of the service's values, signs aside. */
double service_weight(const Profile *profile, ServiceId service, size_t column);
