/* Counts a sample. It always lands somewhere: under its stacks, else under its service as overflow,
 * else in a counter of this CPU. */
#pragma once

#include "bpf/core/messages.h"

INLINE struct cpu_totals *cpu_totals(const struct scratch *s)
{
    __u32 slot = s->generation & 1;
    return bpf_map_lookup_elem(&totals, &slot);
}

INLINE void count_add(struct count *count, const struct count *more)
{
    atomic_add(&count->samples, more->samples);
    atomic_add(&count->weight, more->weight);
    if (more->heaviest > count->heaviest)
        count->heaviest = more->heaviest;
}

/* Each CPU watches its own share of the map, so that no counter is common to all. */
INLINE void note_new_key(struct scratch *s, struct cpu_totals *cpu)
{
    struct message filling = {.id = keys_before_waking};
    if (++cpu->new_keys >= keys_before_waking &&
        send(s, &filling, MESSAGE_COUNTS_FILLING, sizeof(filling), ROOM_FOR_NAMES, true))
        cpu->new_keys = 0;
}

INLINE bool count_in(struct scratch *s, struct cpu_totals *cpu, __u32 index,
                     const struct count *more)
{
    void *map = bpf_map_lookup_elem(&count_maps, &index);
    if (!map)
        return false;
    struct count_key key = s->key;
    struct count *count = bpf_map_lookup_elem(map, &key);
    if (!count) {
        note_new_key(s, cpu);
        if (!bpf_map_update_elem(map, &key, more, BPF_NOEXIST))
            return true;
        count = bpf_map_lookup_elem(map, &key);
    }
    if (count)
        count_add(count, more);
    return count;
}

GLOBAL(count_sample, __u64, samples, __u64, weight, __u64, heaviest)
{
    struct cpu_totals *cpu = cpu_totals(s);
    if (!cpu)
        return 0;
    struct count more = {samples, weight, heaviest};
    __u32 slot = s->generation & 1;
    if (s->key.kernel_stack != STACK_OVERFLOW && s->key.user_stack != STACK_OVERFLOW &&
        count_in(s, cpu, slot, &more))
        return 0;

    s->key.kernel_stack = STACK_EMPTY;
    s->key.user_stack = STACK_OVERFLOW;
    __builtin_memset(s->key.thread_name, 0, TASK_NAME_BYTES);
    if (!count_in(s, cpu, SPARE_COUNTS + slot, &more))
        count_add(&cpu->unplaced[s->key.stream % STREAM_COUNT][BELOW(KIND_COUNT, s->key.kind)],
                  &more);
    return 0;
}
