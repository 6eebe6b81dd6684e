/* Merging, and so copying and pruning, in one pass over the source's nodes. */
#include "profile/profile_private.h"

#include <string.h>

void profile_info_merge(ProfileInfo *into, const ProfileInfo *from)
{
    if (into->start_ns && from->start_ns) {
        int64_t end = MAX(value_sum(into->start_ns, into->duration_ns),
                          value_sum(from->start_ns, from->duration_ns));
        into->start_ns = MIN(into->start_ns, from->start_ns);
        into->duration_ns = end - into->start_ns;
    } else {
        into->start_ns = MAX(into->start_ns, from->start_ns);
        into->duration_ns = value_sum(into->duration_ns, from->duration_ns);
    }
    if (!into->period_ns)
        into->period_ns = from->period_ns;
    if (!*into->hostname)
        memcpy(into->hostname, from->hostname, sizeof(into->hostname));
    if (!*into->default_type)
        memcpy(into->default_type, from->default_type, sizeof(into->default_type));
    into->foreign |= from->foreign;
}

static size_t match_column(Profile *into, const Column *column)
{
    for (size_t i = 0; i < into->columns->len; i++)
        if (g_str_equal(profile_column(into, i)->type, column->type) &&
            g_str_equal(profile_column(into, i)->unit, column->unit))
            return i;
    return profile_add_column(into, column);
}

/* Where a node of the source has gone. */
typedef struct {
    uint32_t node; /* for one that is cut, the node that gets the `other` */
    ServiceId service;
    bool cut;
} Place;

typedef struct {
    Profile *into;
    const Profile *from;
    /* The target's id for each of the source's, filled on demand. */
    StringId *strings;
    FrameId *frames; /* plus one */
} Merge;

static StringId move_string(Merge *merge, StringId id)
{
    if (id && !merge->strings[id])
        merge->strings[id] =
            string_table_intern(&merge->into->strings, string_table_at(&merge->from->strings, id));
    return merge->strings[id];
}

static uint32_t descend(Merge *merge, uint32_t parent, FrameId id)
{
    if (!merge->frames[id]) {
        FrameRecord record = *frame_record(merge->from, id);
        record.function = move_string(merge, record.function);
        record.system_name = move_string(merge, record.system_name);
        record.file = move_string(merge, record.file);
        record.module = move_string(merge, record.module);
        record.build_id = move_string(merge, record.build_id);
        merge->frames[id] = 1 + table_intern(&merge->into->frames, &record);
    }
    return trie_child(&merge->into->tree, parent, merge->frames[id] - 1);
}

static Place place_service(Merge *merge, ServiceId id)
{
    const Service *source = &g_array_index(merge->from->services, Service, id);
    ServiceId service =
        profile_intern_service(merge->into, source->name, source->labels, source->label_count);
    return (Place){g_array_index(merge->into->services, Service, service).root, service, false};
}

static Place *place_nodes(Profile *into, const Profile *from, const bool *kept)
{
    g_autofree FrameId *frames = g_new0(FrameId, from->frames.count + 1);
    g_autofree StringId *strings = g_new0(StringId, string_table_count(&from->strings));
    Merge merge = {into, from, strings, frames};
    Place *places = g_new(Place, from->tree.count);
    for (uint32_t i = 1; i < from->tree.count; i++) {
        const TrieNode *node = &from->tree.nodes[i];
        if (!node->parent) {
            places[i] = place_service(&merge, node->key);
            continue;
        }
        places[i] = places[node->parent];
        /* A marker outlives the scopes above it, or a broken stack would count as complete. */
        places[i].cut = kept && !kept[i] && !frame_is_root_marker(from, node->key);
        if (!places[i].cut)
            places[i].node = descend(&merge, places[i].node, node->key);
    }
    return places;
}

void profile_merge_nodes(Profile *into, const Profile *from, const bool *kept)
{
    profile_info_merge(&into->info, &from->info);
    g_autofree size_t *columns = g_new(size_t, from->columns->len);
    for (size_t i = 0; i < from->columns->len; i++)
        columns[i] = match_column(into, profile_column(from, i));

    g_autofree Place *places = place_nodes(into, from, kept);
    g_autofree int64_t *values = g_new0(int64_t, into->columns->len);
    for (uint32_t stack = 0; stack < from->stack_nodes->len; stack++) {
        Place place = places[g_array_index(from->stack_nodes, uint32_t, stack)];
        if (place.cut) {
            Frame other = {.function = MARKER_OTHER, .kind = FRAME_MARKER};
            place.node = trie_child(&into->tree, place.node, profile_intern_frame(into, &other));
        }
        for (size_t i = 0; i < from->columns->len; i++)
            values[columns[i]] = *stack_value(from, i, stack);
        profile_add_at(into, place.service, place.node, values);
    }
}

void profile_merge(Profile *into, const Profile *from)
{
    profile_merge_nodes(into, from, NULL);
}

Profile *profile_copy(const Profile *profile)
{
    Profile *copy = profile_new(NULL, 0);
    profile_merge(copy, profile);
    return copy;
}
