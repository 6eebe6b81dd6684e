/* Merging, and so copying, in one pass over the source's nodes. */
#include <string.h>

#include "profile/mover.h"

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
    if (!strstr(into->remarks, from->remarks))
        g_strlcat(into->remarks, from->remarks, sizeof(into->remarks));
    into->foreign |= from->foreign;
    into->summarized |= from->summarized;
    cpu_set_merge(&into->left_out, &from->left_out);
}

size_t profile_match_column(Profile *into, const Column *column)
{
    for (size_t i = 0; i < into->columns->len; i++)
        if (g_str_equal(profile_column(into, i)->type, column->type) &&
            g_str_equal(profile_column(into, i)->unit, column->unit))
            return i;
    return profile_add_column(into, column);
}

/* `nodes` has the target's number for each of the source's. */
static void merge_service(Mover *mover, ServiceId source, const size_t *columns,
                          const uint32_t *nodes)
{
    Profile *into = mover->into;
    const Profile *from = mover->from;
    ServiceId service = mover_service(mover, source);
    for (size_t i = 0; i < from->columns->len; i++)
        service_add_uncertainty(into, service, columns[i], service_uncertainty(from, source, i));

    g_autofree int64_t *values = g_new0(int64_t, into->columns->len);
    const GArray *stacks = service_at(from, source)->stacks;
    for (size_t position = 0; position < stacks->len; position++) {
        uint32_t stack = g_array_index(stacks, uint32_t, position);
        uint32_t node = nodes[stack_node(from, stack)];
        for (size_t i = 0; i < from->columns->len; i++)
            values[columns[i]] = *stack_value(from, i, stack);
        profile_add_at(into, service, node, stack_listed(from, stack), values);
    }
}

static void merge(Mover *mover)
{
    const Profile *from = mover->from;
    profile_info_merge(&mover->into->info, &from->info);
    g_autofree size_t *columns = g_new0(size_t, from->columns->len);
    for (size_t i = 0; i < from->columns->len; i++)
        columns[i] = profile_match_column(mover->into, profile_column(from, i));

    g_autofree uint32_t *nodes = g_new0(uint32_t, from->tree.count);
    for (uint32_t i = 1; i < from->tree.count; i++) {
        const TrieNode *node = &from->tree.nodes[i];
        nodes[i] = node->parent ? mover_child(mover, nodes[node->parent], node->key)
                                : service_at(mover->into, mover_service(mover, node->key))->root;
    }
    for (ServiceId service = 0; service < from->services->len; service++)
        merge_service(mover, service, columns, nodes);
}

void profile_merge(Profile *into, const Profile *from)
{
    g_auto(Mover) mover = mover_make(into, from);
    merge(&mover);
}

Profile *profile_without_lines(const Profile *profile)
{
    g_auto(Mover) mover = mover_make(profile_new(NULL, 0), profile);
    mover.drops_lines = true;
    merge(&mover);
    return mover.into;
}

Profile *profile_copy(const Profile *profile)
{
    Profile *copy = profile_new(NULL, 0);
    profile_merge(copy, profile);
    return copy;
}
