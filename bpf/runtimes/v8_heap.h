/* V8's objects, and the walker's working memory.
 *
 * A word is a pointer plus 1, or holds a small integer in its high half. An object starts with its
 * map, which has its type. The collector moves every object, and reuses the place. */
#pragma once

#include "bpf/runtimes/code_text.h"
#include "bpf/runtimes/v8_shared.h"

#define V8_IS_ON RUNTIME_IS_ON(RUNTIME_V8)

#define V8_WEAK_BIT 2
#define V8_MAP_TYPE 12
#define V8_NO_TYPE 0xffff
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16

#define V8_BLOCK_BYTES 1024
#define V8_PENDING_STRINGS 16
#define V8_PLACE_SHIFT 51
#define V8_MEMOS (1 << (64 - V8_PLACE_SHIFT))

/* The start of a Script. */
struct v8_script {
    __u64 map, source, name, line_offset, unused[4], id;
};

/* The characters of a flat string. */
struct v8_chars {
    __u64 address, bytes;
    __u64 is_wide;
};

/* See v8_recall(). */
struct v8_memo {
    __u64 check, words[3];
};

struct v8_scratch {
    struct v8_layout layout;
    __u64 thread; /* and so the isolate, within which ids are unique */
    struct v8_memo memo;

    /* The function in hand: its SharedFunctionInfo, or 0. */
    __u64 shared, function_key, frame, is_top_level;
    __u64 script_address, script_key, script_map;
    struct v8_script script;

    /* The frame at the cursor. */
    __u64 frame_type, outer;
    __u32 is_amid, is_frameless;
    __u64 links_end; /* frame pointers lead there. See v8_early.h. */

    /* The code at the cursor. */
    __u64 stream, code, code_shared, deopt, positions, literals, inlinings, optimization, exits;
    __u64 inlining; /* 1 + the index of the next to add, a V8_LIST of them all, or 0 */

    /* Only for a function or a place that is new. */
    __u64 pending[V8_PENDING_STRINGS], pending_count, slice_start, slice_length, role;
    struct v8_chars chars;
    __u64 position, line, blocks_left;
    __u64 at, end, candidate;
    __u64 number, shift, is_position, code_offset, wanted_offset, next_position;
    __u64 entry_bytes, sizes, basis, matches, frames_left, opcode, operands[8];
    __u64 block[V8_BLOCK_BYTES / 8];
};

/* NULL only to the verifier. table.h defines it. */
INLINE struct v8_scratch *v8_scratch(struct scratch *s);

/* What each function that is not INLINE starts with. */
INLINE struct v8_scratch *v8_if_on(struct scratch *s)
{
    return V8_IS_ON ? v8_scratch(s) : 0;
}

INLINE bool v8_is_pointer(__u64 word)
{
    return word & 1;
}

INLINE __s64 v8_integer(__u64 word)
{
    return (__s64)word >> 32;
}

INLINE __u64 v8_field(__u64 object, __u64 offset)
{
    return read_user_word(object - 1 + offset);
}

INLINE __u64 v8_element(__u64 array, __u64 index)
{
    return v8_field(array, V8_ARRAY_DATA + 8 * index);
}

INLINE __u64 v8_array_length(__u64 array)
{
    return v8_field(array, V8_ARRAY_LENGTH) >> 32;
}

/* One of the optimised code in hand, which holds them weakly. */
INLINE __u64 v8_literal(struct scratch *s, const struct v8_scratch *v8, __u64 index)
{
    return nearby_word(s, v8->literals - 1 + V8_ARRAY_DATA + 8 * index) & ~V8_WEAK_BIT;
}

/* While the collector runs, an object that it has moved has the new address in place of its map,
 * and is otherwise as it was. */
INLINE __u32 v8_type(__u64 object)
{
    __u64 map = v8_is_pointer(object) ? v8_field(object, 0) : 0;
    if (map && !v8_is_pointer(map))
        map = read_user_word(map);
    __u16 type;
    return v8_is_pointer(map) && read_user(&type, sizeof(type), map - 1 + V8_MAP_TYPE) ? type
                                                                                       : V8_NO_TYPE;
}

MAP(v8_memos, ARRAY, __u32, struct v8_memo, V8_MEMOS, 0);

INLINE __u64 v8_memo_check(__u64 key, __u64 a, __u64 b, __u64 c)
{
    return hash_add(hash_add(hash_add(key, a), b), c);
}

/* A tick finds the caches cold. So a key's high bits, which are its place, keep the memos of one
 * script or one stretch of code together, where one page has many. */
INLINE __u64 v8_key_near(__u64 hash, __u64 group, __u64 index)
{
    return ((group >> 32) + index) % V8_MEMOS << V8_PLACE_SHIFT | hash >> (64 - V8_PLACE_SHIFT);
}

INLINE struct v8_memo *v8_memo_place(__u64 key)
{
    __u32 index = key >> V8_PLACE_SHIFT;
    return bpf_map_lookup_elem(&v8_memos, &index);
}

/* Leaves in `memo` the words that were last kept for a key, which must have `thread` in it. All
 * CPUs share the table without a lock, so the check covers the words too. */
INLINE bool v8_recall(struct v8_scratch *v8, __u64 key)
{
    struct v8_memo *place = v8_memo_place(key);
    if (!place)
        return false;
    v8->memo = *place;
    const __u64 *words = v8->memo.words;
    return v8->memo.check == v8_memo_check(key, words[0], words[1], words[2]);
}

INLINE void v8_keep(__u64 key, __u64 a, __u64 b, __u64 c)
{
    struct v8_memo *place = v8_memo_place(key);
    if (place && !has_missed())
        *place = (struct v8_memo){v8_memo_check(key, a, b, c), {a, b, c}};
}

INLINE __u32 v8_epoch(const struct scratch *s)
{
    return s->generation >> 1;
}
