/* The working memory of the walk of HotSpot's frames, and what it learns once from each JVM. */
#pragma once

#include "bpf/runtimes/code_text.h"
#include "bpf/runtimes/hotspot_shared.h"

#define HOTSPOT_IS_ON RUNTIME_IS_ON(RUNTIME_HOTSPOT)
#define CODE_HEAPS 3
/* One that is pushed out is merely learned again. */
#define KEPT_JVMS 256
#define MAX_HEADER_BYTES 512
#define METADATA_BYTES 128
#define SEGMENTS_AT_ONCE 64
#define MAX_COMPARED_SCOPES 32

struct code_heap {
    __u64 start, end;
    __u64 segments; /* a byte for each: how many back its blob begins, or another of that blob's */
};

struct jvm {
    __u16 facts[HS_FACT_COUNT];
    __u16 version, segment_shift, stub_count;
    __u64 stubs;
    __u64 call_return; /* where Java returns to native code */
    struct range code, interpreter;
    struct code_heap heaps[CODE_HEAPS];
};

/* One method at one place in compiled code. */
struct scope {
    __u64 frame;
    union {
        struct {
            __u32 caller;       /* the scope that it is inlined in, or 0 */
            __u16 frame_words;  /* this and the next are for the innermost */
            __u16 is_call_site; /* where a Java method may return to */
        };
        __u64 rest;
    };
};

/* The scopes of one record, from the innermost. */
struct scope_list {
    __u32 count, has_locals;
    struct listed_scope {
        __u64 method;
        __u32 bci, offset;
    } scopes[MAX_COMPARED_SCOPES];
};

struct hotspot_scratch {
    struct jvm jvm;
    bool is_kept;
    bool callee_is_java;

    /* The frame in hand. */
    __u32 compile_id;
    __u64 blob;
    struct scope scope;

    /* Each of these is about the address before it, for one walk. */
    __u64 segments_at;
    __u8 segments[SEGMENTS_AT_ONCE];
    __u64 pool;
    struct text_mark class_text;
    __u64 header_at;
    __u8 header[MAX_HEADER_BYTES + 8];

    __u64 body; /* of the method in hand: a ConstMethod, and its start */
    __u8 metadata[METADATA_BYTES + 8];
    __u8 bytes[METADATA_BYTES + 8];
    volatile __u64 taken; /* of those */

    /* The state of a loop, or a function's further results. */
    __u64 at, end, wanted, found;
    __u32 bci, line, found_bci, locals;
    struct scope_list neighbours[2];
};

MAP(jvms, LRU_HASH, __u64, struct jvm, KEPT_JVMS, 0);

/* table.h defines it. */
INLINE struct hotspot_scratch *hotspot_scratch(struct scratch *s);

/* Starts each function that is not INLINE. */
#define TAKE_SCRATCH(h)                                                                            \
    struct hotspot_scratch *h = HOTSPOT_IS_ON ? hotspot_scratch(s) : 0;                            \
    if (!h)                                                                                        \
    return 0

#define FACT(h, fact) ((h)->jvm.facts[HS_##fact])

INLINE bool is_within(struct range range, __u64 address)
{
    return address - range.start < range.end - range.start;
}

INLINE __u16 read_user_u16(__u64 address)
{
    __u16 value;
    read_user(&value, sizeof(value), address);
    return value;
}

INLINE __u16 nearby_u16(struct scratch *s, __u64 address)
{
    __u16 value;
    READ_NEARBY(s, &value, address);
    return value;
}

INLINE __u32 read_user_u32(__u64 address)
{
    __u32 value;
    read_user(&value, sizeof(value), address);
    return value;
}

INLINE __u64 read_fact(struct scratch *s, const struct hotspot_build *build, __u64 fact)
{
    return read_user_word(s->sightings[RUNTIME_HOTSPOT].bias + build->tables +
                          8 * build->facts[BELOW(HS_FACT_COUNT, fact)]);
}

INLINE bool learn_fact(struct scratch *s, struct hotspot_scratch *h, __u32 index)
{
    const struct hotspot_build *build = (void *)layout_of(s, RUNTIME_HOTSPOT);
    __u16 fact = build ? read_fact(s, build, index) : 0;
    h->jvm.facts[BELOW(HS_FACT_COUNT, index)] = fact;
    return false;
}

LOOP_WITH(learn_facts, HS_FACT_COUNT, hotspot_scratch(s),
          !HOTSPOT_IS_ON || learn_fact(s, with, index))

GLOBAL(learn_heap, __u32, index, __u64, address)
{
    TAKE_SCRATCH(h);
    struct code_heap *heap = &h->jvm.heaps[BELOW(CODE_HEAPS, index)];
    __u64 memory = address + FACT(h, HEAP_MEMORY);
    heap->start = read_user_word(memory + FACT(h, SPACE_START));
    heap->end = read_user_word(memory + FACT(h, SPACE_END));
    heap->segments = read_user_word(address + FACT(h, HEAP_SEGMENTS) + FACT(h, SPACE_START));
    h->jvm.segment_shift = read_user_u16(address + FACT(h, HEAP_SHIFT));
    h->jvm.code.start = MIN(h->jvm.code.start - 1, heap->start - 1) + 1;
    h->jvm.code.end = MAX(h->jvm.code.end, heap->end);
    return 0;
}

GLOBAL(learn_jvm)
{
    TAKE_SCRATCH(h);
    const struct hotspot_build *build = (void *)layout_of(s, RUNTIME_HOTSPOT);
    struct jvm *jvm = &h->jvm;
    __builtin_memset(jvm, 0, sizeof(*jvm));
    if (!build)
        return 0;
    learn_facts(s, h, HS_FACT_COUNT);
    jvm->version = build->version;
    jvm->stubs = s->sightings[RUNTIME_HOTSPOT].bias + build->tables + 8 * build->stubs;
    jvm->stub_count = build->stub_count;
    jvm->call_return = read_user_word(read_fact(s, build, HS_CALL_RETURN));

    __u64 queue = read_user_word(read_fact(s, build, HS_INTERPRETER));
    jvm->interpreter.start = read_user_word(queue + FACT(h, QUEUE_START));
    jvm->interpreter.end = jvm->interpreter.start + read_user_u32(queue + FACT(h, QUEUE_BYTES));

    __u64 heaps = read_user_word(read_fact(s, build, HS_HEAPS));
    if (jvm->version == 8)
        return learn_heap(s, 0, heaps);
    __u32 count = read_user_u32(heaps + FACT(h, ARRAY_LENGTH));
    heaps = read_user_word(heaps + FACT(h, ARRAY_DATA));
    for (__u64 i = 0; i < CODE_HEAPS && i < count; i++)
        learn_heap(s, i, read_user_word(heaps + 8 * i));
    return 0;
}

/* Returns whether the JVM is known already. */
GLOBAL(begin_hotspot_walk)
{
    TAKE_SCRATCH(h);
    h->callee_is_java = h->scope.caller = 0;
    h->segments_at = h->pool = h->header_at = 1;
    __u64 image = s->image;
    const struct jvm *kept = bpf_map_lookup_elem(&jvms, &image);
    h->is_kept = kept && !bpf_probe_read_kernel(&h->jvm, sizeof(*kept), kept);
    return h->is_kept;
}

/* A JVM that runs a method has finished setting up what we learn. */
INLINE void keep_jvm(struct scratch *s, struct hotspot_scratch *h)
{
    if (h->is_kept || has_missed())
        return;
    __u64 image = s->image;
    bpf_map_update_elem(&jvms, &image, &h->jvm, BPF_ANY);
    h->is_kept = true;
}
