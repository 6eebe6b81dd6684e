/* Counts a sample. It always lands somewhere: under its stacks, else under its service as overflow,
 * else in a counter of this CPU. */
#pragma once

#include "bpf/core/messages.h"

INLINE struct cpu_totals *cpu_totals(__u64 in_generation)
{
    __u32 slot = in_generation & 1;
    return bpf_map_lookup_elem(&totals, &slot);
}

INLINE void count_add(struct count *count, const struct count *more)
{
    atomic_add(&count->samples, more->samples);
    atomic_add(&count->weight, more->weight);
    if (more->heaviest > count->heaviest)
        count->heaviest = more->heaviest;
}

/* For what has no key, as when there is no scratch space. */
INLINE void count_unplaced(enum stream stream, enum kind kind, __u64 samples, __u64 weight)
{
    struct cpu_totals *cpu = samples | weight ? cpu_totals(generation) : 0;
    if (cpu) {
        atomic_add(&cpu->unplaced[stream][kind].samples, samples);
        atomic_add(&cpu->unplaced[stream][kind].weight, weight);
    }
}

/* Each CPU watches its own share of the map, so that no counter is common to all. */
INLINE void note_new_key(struct cpu_totals *cpu)
{
    struct message filling = {MESSAGE_COUNTS_FILLING, .id = keys_before_waking};
    if (++cpu->new_keys >= keys_before_waking &&
        put_in_ring(&filling, sizeof(filling), ROOM_FOR_NAMES, true))
        cpu->new_keys = 0;
}

INLINE bool count_in(struct cpu_totals *cpu, __u32 index, const struct count_key *key,
                     const struct count *more)
{
    void *map = bpf_map_lookup_elem(&count_maps, &index);
    if (!map)
        return false;
    struct count *count = bpf_map_lookup_elem(map, key);
    if (!count) {
        note_new_key(cpu);
        if (!bpf_map_update_elem(map, key, more, BPF_NOEXIST))
            return true;
        count = bpf_map_lookup_elem(map, key);
    }
    if (count)
        count_add(count, more);
    return count;
}

/* Needs no scratch space. The key is on the caller's stack, and becomes that of an overflow. */
INLINE void count_under(struct count_key *key, const struct count *more, __u64 in_generation)
{
    struct cpu_totals *cpu = cpu_totals(in_generation);
    __u32 slot = in_generation & 1;
    if (!cpu || (key->kernel_stack != STACK_OVERFLOW && key->user_stack != STACK_OVERFLOW &&
                 count_in(cpu, slot, key, more)))
        return;

    key->kernel_stack = STACK_EMPTY;
    key->user_stack = STACK_OVERFLOW;
    __builtin_memset(key->thread_name, 0, TASK_NAME_BYTES);
    if (!count_in(cpu, SPARE_COUNTS + slot, key, more))
        count_add(&cpu->unplaced[key->stream % STREAM_COUNT][BELOW(KIND_COUNT, key->kind)], more);
}

GLOBAL(count_sample, __u64, samples, __u64, weight, __u64, heaviest)
{
    struct count_key key = s->key;
    count_under(&key, &(struct count){samples, weight, heaviest}, s->generation);
    return 0;
}
