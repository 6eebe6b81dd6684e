/* The tables of open events, and the choice of the bytes that are sampled. */
#pragma once

#include "bpf/core/counts.h"
#include "bpf/core/tasks.h"
#include "bpf/kinds/open_events_shared.h"

struct open_table open_tables[STREAM_COUNT] = {0};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, STREAM_COUNT);
    __type(key, __u32);
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_HASH);
            __uint(max_entries, 1);
            __uint(key_size, sizeof(struct open_key));
            __uint(value_size, sizeof(struct open_event));
        });
} open_events SEC(".maps");

struct byte_draw {
    __u64 gap, left;
    __u64 serial; /* of the table that they were drawn for */
};

MAP(byte_draws, PERCPU_ARRAY, __u32, struct byte_draw, STREAM_COUNT, 0);

INLINE struct open_table *open_table(__u32 stream)
{
    return &open_tables[BELOW(STREAM_COUNT, stream)];
}

INLINE struct open_event *find_event(__u32 stream, struct open_key key)
{
    void *map = bpf_map_lookup_elem(&open_events, &stream);
    return map ? bpf_map_lookup_elem(map, &key) : 0;
}

/* Replaces any that is there. Returns whether there was room. */
INLINE bool put_event(__u32 stream, struct open_key key, const struct open_event *event)
{
    void *map = bpf_map_lookup_elem(&open_events, &stream);
    return map && !bpf_map_update_elem(map, &key, event, BPF_ANY);
}

INLINE bool delete_event(__u32 stream, struct open_key key)
{
    void *map = bpf_map_lookup_elem(&open_events, &stream);
    return map && !bpf_map_delete_elem(map, &key);
}

/* Copies it first, since its place may go to another at once. */
INLINE bool take_event(__u32 stream, struct open_key key, struct open_event *event)
{
    const struct open_event *found = find_event(stream, key);
    if (found)
        *event = *found;
    return found && delete_event(stream, key);
}

INLINE void note_samples(__u32 stream, __u64 place, __s64 more)
{
    atomic_add(&open_table(stream)->samples, more);
    atomic_add(&open_table(stream)->samples_at[PLACE_CLASS(place)], more);
}

/* For pages and blocks, which leave some of the table to calls. */
INLINE bool put_sample(__u32 stream, struct open_key key, const struct open_event *event)
{
    struct open_table *table = open_table(stream);
    if (table->samples >= table->max_samples)
        return false;
    note_samples(stream, key.place, 1);
    if (put_event(stream, key, event))
        return true;
    note_samples(stream, key.place, -1);
    return false;
}

INLINE bool take_sample(__u32 stream, struct open_key key, struct open_event *event)
{
    if (!take_event(stream, key, event))
        return false;
    note_samples(stream, key.place, -1);
    return true;
}

INLINE void count_event(struct count_key *key, enum kind kind, struct count count)
{
    key->kind = kind;
    count_under(key, &count, generation);
}

/* For what may or may not stay, and has no room to be followed. */
INLINE void count_unfollowed(struct count_key *key, enum kind kind, struct count count)
{
    key->user_stack = STACK_OVERFLOW;
    count_event(key, kind, count);
}

/* Names the current thread in a burst's event. */
INLINE void claim_event(struct open_event *event)
{
    struct task_struct *task = current_task();
    identify_thread(&event->key, task);
    const struct task_note *note = task_entry(&notes, leader_of(task), false);
    event->outlasts_exit = note && note->named_for && note->named_for == streams[STREAM_BURST].mark;
}

/* The gap doubles with each further quarter of `roomy_samples`. */
INLINE __u64 mean_gap(const struct open_table *table)
{
    __u64 samples = table->samples, roomy = table->roomy_samples;
    return table->mean_bytes << (samples < roomy ? 0 : (4 * samples / roomy - 3) % 32);
}

/* Returns the bytes that an event of this size stands for, or 0 if it is not sampled.
 *
 * Each CPU counts bytes down through gaps of random length, from half the mean to one and a half
 * times it. The event in which a gap ends stands for the whole gap, so each byte is counted once,
 * and its expected weight is one whatever the pattern of sizes. A larger event stands for itself.
 */
INLINE __u64 draw_bytes(__u32 stream, __u64 size)
{
    const struct open_table *table = open_table(stream);
    struct byte_draw *draw = bpf_map_lookup_elem(&byte_draws, &stream);
    if (!draw || size >= mean_gap(table) / 2)
        return size;
    if (draw->serial == table->serial && draw->left > size) {
        draw->left -= size;
        return 0;
    }
    if (draw->serial != table->serial)
        *draw = (struct byte_draw){.serial = table->serial};
    __u64 mean = mean_gap(table), weight = draw->gap;
    draw->gap = mean / 2 + ((mean >> 8) * (bpf_get_prandom_u32() >> 8) >> 16);
    draw->left += draw->gap - size;
    return weight;
}
