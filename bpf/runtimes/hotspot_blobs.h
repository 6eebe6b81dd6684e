/* From an address in HotSpot's code to its blob, and in a compiled method to what runs there. */
#pragma once

#include "bpf/runtimes/hotspot_methods.h"

#define SEGMENT_IS_FREE 0xff
#define MAX_SEGMENT_HOPS 64
#define KNOWN_SCOPES 8192
#define SCOPE_BYTES (4 * UNSIGNED5_BYTES)

#define HEADER(type, h, fact) (*(type *)&(h)->header[FACT(h, fact) % MAX_HEADER_BYTES])

/* Blobs are freed and their places reused, but a JVM never uses a compilation's number twice. All
 * CPUs write here without a lock, so `proof` covers the value as well as the key. */
struct known_scope {
    struct scope scope;
    __u64 proof;
};

MAP(known_scopes, ARRAY, __u32, struct known_scope, KNOWN_SCOPES, 0);

/* With the epoch, in which the daemon has been sent the names. */
INLINE __u64 scope_key(const struct scratch *s, const struct hotspot_scratch *h, __u64 place)
{
    return hash_add(hash_add(hash_add(s->image, s->generation >> 1 << 32 | h->compile_id), h->blob),
                    place);
}

/* A tick finds the caches cold, so the scopes of one blob stand side by side. No two are nearer
 * than four bytes. */
INLINE struct known_scope *known_scope(const struct scratch *s, const struct hotspot_scratch *h,
                                       __u64 place)
{
    __u32 index = ((scope_key(s, h, place >= h->blob) >> 32) + place / 4) % KNOWN_SCOPES;
    return bpf_map_lookup_elem(&known_scopes, &index);
}

/* `place` is an address in the blob, or the offset of one of its scopes. Unless `is_innermost` it
 * sets only the frame and the caller. */
GLOBAL(recall_scope, __u64, place, int, is_innermost)
{
    TAKE_SCRATCH(h);
    __u64 key = scope_key(s, h, place);
    const volatile __u64 *known = (void *)known_scope(s, h, place);
    if (!known || !takes_shortcuts)
        return false;
    __u64 frame = known[0], rest = known[1];
    if (known[2] != hash_add(hash_add(key, frame), rest))
        return false;
    h->scope.frame = frame;
    h->scope.caller = rest;
    if (is_innermost)
        h->scope.rest = rest;
    return true;
}

GLOBAL(keep_scope, __u64, place)
{
    TAKE_SCRATCH(h);
    __u64 key = scope_key(s, h, place);
    struct known_scope *known = known_scope(s, h, place);
    if (known && !has_missed())
        *known =
            (struct known_scope){h->scope, hash_add(hash_add(key, h->scope.frame), h->scope.rest)};
    return true;
}

/* Moves h->at towards the first segment of its blob. Sets h->found once it is there. */
INLINE bool hop_segments(struct hotspot_scratch *h)
{
    __u64 window = h->at & -SEGMENTS_AT_ONCE;
    if (window != h->segments_at) {
        h->segments_at = read_user(h->segments, SEGMENTS_AT_ONCE, window) ? window : 1;
        if (h->segments_at != window)
            return true;
    }
    __u8 back = h->segments[h->at % SEGMENTS_AT_ONCE];
    h->found = !back;
    h->at -= back;
    return !back || back == SEGMENT_IS_FREE;
}

LOOP_WITH(find_first_segment, MAX_SEGMENT_HOPS, hotspot_scratch(s),
          !HOTSPOT_IS_ON || hop_segments(with))

/* Sets h->blob, and h->compile_id, which means nothing unless it is a method's. */
GLOBAL(find_blob, __u64, address)
{
    TAKE_SCRATCH(h);
    const struct code_heap *heap = 0;
    for (int i = 0; i < CODE_HEAPS; i++)
        if (address >= h->jvm.heaps[i].start && address < h->jvm.heaps[i].end)
            heap = &h->jvm.heaps[i];
    if (!heap)
        return false;
    h->at = heap->segments + ((address - heap->start) >> h->jvm.segment_shift % 64);
    h->found = false;
    find_first_segment(s, h, MAX_SEGMENT_HOPS);
    h->blob =
        heap->start + ((h->at - heap->segments) << h->jvm.segment_shift % 64) + FACT(h, BLOCK_SIZE);
    h->compile_id = read_user_u32(h->blob + FACT(h, NMETHOD_ID));
    return h->found;
}

INLINE bool is_compiled_method(const struct hotspot_scratch *h)
{
    return HEADER(__u16, h, BLOB_HEADER_BYTES) == FACT(h, NMETHOD_SIZE);
}

GLOBAL(read_header)
{
    TAKE_SCRATCH(h);
    if (h->header_at == h->blob)
        return true;
    bool is_read = read_user(h->header, FACT(h, BLOB_SIZE) % MAX_HEADER_BYTES, h->blob) &&
                   (!is_compiled_method(h) ||
                    read_user(h->header, FACT(h, NMETHOD_SIZE) % MAX_HEADER_BYTES, h->blob));
    h->header_at = is_read ? h->blob : 1;
    return is_read;
}

INLINE bool blob_holds(const struct hotspot_scratch *h, __u64 address)
{
    return address - h->blob < HEADER(__u32, h, BLOB_BYTES);
}

/* Such a field is a pointer from Java 11 to 22, and else an offset. */
#define BLOB_PART(h, fact, base)                                                                   \
    ((h)->jvm.version >= 11 && (h)->jvm.version <= 22 ? HEADER(__u64, h, fact)                     \
                                                      : (base) + HEADER(__s32, h, fact))

INLINE __s64 offset_in_code(const struct hotspot_scratch *h, __u64 pc)
{
    return pc - BLOB_PART(h, BLOB_CODE, h->blob);
}

INLINE bool is_in_prologue(const struct hotspot_scratch *h, __u64 pc)
{
    return offset_in_code(h, pc) < HEADER(__s16, h, BLOB_PROLOGUE_BYTES);
}

INLINE __u64 debug_base(const struct hotspot_scratch *h)
{
    return h->jvm.version >= 23 ? HEADER(__u64, h, NMETHOD_DEBUG_BASE) : h->blob;
}

INLINE __u64 metadata_table(const struct hotspot_scratch *h)
{
    if (h->jvm.version >= 25)
        return HEADER(__u64, h, NMETHOD_METADATA_BASE) + HEADER(__u32, h, NMETHOD_METADATA);
    if (h->jvm.version >= 23)
        return h->blob + HEADER(__u32, h, NMETHOD_METADATA_BASE) +
               HEADER(__u16, h, NMETHOD_METADATA);
    return h->blob + HEADER(__u32, h, NMETHOD_METADATA);
}

/* Sets the caller of h->scope, h->bci, h->locals, and h->found to the method. Scope 0 is the start
 * of the compiled method itself. */
GLOBAL(read_scope, __u32, offset)
{
    TAKE_SCRATCH(h);
    h->found = HEADER(__u64, h, NMETHOD_METHOD);
    h->bci = h->locals = h->scope.caller = 0;
    __u64 at = BLOB_PART(h, NMETHOD_SCOPES, debug_base(h)) + offset;
    if (!offset || !read_stream(s, h, at, at + SCOPE_BYTES))
        return !offset;

    /* Callers are written first, which also rules out a circle. */
    __u32 caller = take_unsigned5(h);
    h->scope.caller = caller < offset ? caller : 0;
    h->found = read_user_word(metadata_table(h) + 8ULL * (take_unsigned5(h) - 1));
    h->bci = (take_unsigned5(h) ?: 1) - 1;
    h->locals = take_unsigned5(h);
    return true;
}

/* Sets the frame and the caller of h->scope. Returns whether they are worth keeping. */
INLINE bool find_scope(struct scratch *s, struct hotspot_scratch *h, __u32 offset)
{
    if (recall_scope(s, offset, false))
        return true;
    h->scope.frame = HOTSPOT_UNREADABLE_METHOD;
    h->scope.caller = 0;
    return read_header(s) && read_scope(s, offset) && read_method(s, h->found) &&
           name_method(s, h->bci) && keep_scope(s, offset);
}

/* Deoptimising a frame has its callee return to a handler, and notes the true address in it. */
INLINE bool is_deopt_handler(const struct hotspot_scratch *h, __u64 pc)
{
    return pc == BLOB_PART(h, NMETHOD_DEOPT, h->blob) ||
           pc == BLOB_PART(h, NMETHOD_HANDLE_DEOPT, h->blob);
}
