/* From an address in generated code to the functions that are inlined there.
 *
 * The instructions follow the header of their InstructionStream, which leads to the Code. That is
 * found by looking back from the address, since the function's own Code is another after on-stack
 * replacement or deoptimisation. Optimised code has a table from offsets to positions, and a
 * position has the index of an inlining: the callee, and the position that calls it. */
#pragma once

#include "bpf/runtimes/v8_functions.h"
#include "bpf/runtimes/v8_translations.h"

#define V8_HEADER_ALIGNMENT 16
#define V8_MAX_CODE_BLOCKS 256
#define V8_POSITION_BYTES_AT_ONCE 32
#define V8_POSITION_TURNS 1024
#define V8_MAX_CLIMBS 32
#define V8_DEOPT_HEAD_ELEMENTS 10
#define V8_WRAPPED_SHARED 8
#define V8_NO_LITERAL (-2)

struct v8_inlining {
    __u64 position;
    __s32 literal, unused; /* -1 for the outer function itself */
};

INLINE __u64 v8_inlining_of(__u64 position)
{
    return position >> 31 & 0xffff;
}

/* Looks through the block below `at` for the last two pointers in a row, which are rare among
 * instructions. */
INLINE bool v8_search_block(struct scratch *s, struct v8_scratch *v8)
{
    __u64 block = (v8->at - 1) & -V8_BLOCK_BYTES, below = v8->at - block;
    if (block < s->code.start || !read_user(v8->block, V8_BLOCK_BYTES, block))
        return true;
    const __u64 pointer_bits = 0xffff000000000007;
    volatile __u64 *found = &v8->candidate;
    *found = V8_BLOCK_BYTES;
    for (__u64 i = 0; i < V8_BLOCK_BYTES; i += V8_HEADER_ALIGNMENT) {
        __u64 strays = ((v8->block[i / 8] ^ 1) | (v8->block[i / 8 + 1] ^ 1)) & pointer_bits;
        strays |= (below - 1 - i) >> 63;
        OPAQUE(strays);
        if (!strays)
            *found = i;
    }
    v8->at = block + *found % V8_BLOCK_BYTES;
    if (*found == V8_BLOCK_BYTES || v8_type(v8->at + 1) != v8->layout.stream_type)
        return false;
    v8->stream = v8->at + 1;
    return true;
}

LOOP_WITH(v8_search_blocks, V8_MAX_CODE_BLOCKS, v8_scratch(s),
          !V8_IS_ON || v8_search_block(s, with))

/* Reads about the code in `stream`, and returns whether it is optimised. */
GLOBAL(v8_read_code)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8)
        return false;
    const struct v8_layout *layout = &v8->layout;
    __u64 code = layout->stream_code ? v8_field(v8->stream, layout->stream_code) : v8->stream;
    __u64 tables[2], *array = v8->block, *elements = array + V8_ARRAY_DATA / 8;
    if (!read_user(tables, sizeof(tables), code - 1 + layout->code_deopt) ||
        v8_type(tables[0]) != layout->deopt_type ||
        !read_user(array, V8_ARRAY_DATA + 8 * V8_DEOPT_HEAD_ELEMENTS, tables[0] - 1) ||
        v8_integer(array[V8_ARRAY_LENGTH / 8]) < layout->deopt_shared + 3)
        return false;

    const __u64 *shared = elements + BELOW(V8_DEOPT_HEAD_ELEMENTS, layout->deopt_shared);
    v8->code = code;
    v8->deopt = tables[0];
    v8->positions = tables[1];
    v8->literals = elements[BELOW(V8_DEOPT_HEAD_ELEMENTS, layout->deopt_literals)];
    v8->optimization = shared[-1] >> 32;
    v8->code_shared = shared[0];
    v8->inlinings = shared[1];
    v8->exits = shared[2] >> 32;
    return true;
}

/* Each entry is two numbers of 7 bits a byte: steps of the offset, and of the position. Sets
 * `position` to that at `wanted_offset`, and `next_position` to that of the next entry with code.
 */
INLINE bool v8_decode_positions(struct v8_scratch *scratch)
{
    volatile struct v8_scratch *v8 = scratch;
    __u64 bytes = MIN(v8->end - v8->at, V8_POSITION_BYTES_AT_ONCE);
    OPAQUE(bytes);
    /* The padding is a number that never ends. */
    __builtin_memset(scratch->block, 0x80, V8_POSITION_BYTES_AT_ONCE);
    if (!bytes || bytes > V8_POSITION_BYTES_AT_ONCE || !read_user(scratch->block, bytes, v8->at))
        return true;
    v8->at += bytes;
    for (int i = 0; i < V8_POSITION_BYTES_AT_ONCE; i++) {
        __u64 byte = ((__u8 *)scratch->block)[i];
        __u64 number = v8->number |= (byte & 0x7f) << v8->shift % 64;
        v8->shift += 7;
        if (byte & 0x80)
            continue;
        v8->number = v8->shift = 0;
        __u64 step = number >> v8->layout.position_flag_bits % 8;
        if (v8->is_position) {
            v8->next_position += number >> 1 ^ -(number & 1);
            if (v8->code_offset <= v8->wanted_offset)
                v8->position = v8->next_position;
        } else if (step && v8->code_offset > v8->wanted_offset) {
            v8->at = v8->end;
            return true;
        } else {
            v8->code_offset += step;
        }
        v8->is_position ^= 1;
    }
    return false;
}

LOOP_WITH(v8_position_turns, V8_POSITION_TURNS, v8_scratch(s),
          !V8_IS_ON || v8_decode_positions(with))

INLINE __u64 v8_offset_in_code(const struct v8_scratch *v8, __u64 address)
{
    return address - (v8->stream - 1 + v8->layout.stream_instructions);
}

/* After v8_read_code(). Returns whether the code has inlined functions, but no positions. */
GLOBAL(v8_find_inlining, __u64, address)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !v8_array_length(v8->inlinings))
        return false;
    v8->wanted_offset = v8_offset_in_code(v8, address);
    v8->at = v8->positions - 1 + V8_ARRAY_DATA;
    v8->end = v8->at + v8_array_length(v8->positions);
    /* Deoptimisation turns a return address to an exit, which has no position. */
    if (v8->at == v8->end || v8->wanted_offset + 1 >= v8->exits)
        return v8->at == v8->end;
    v8->number = v8->shift = v8->is_position = v8->code_offset = v8->position = v8->next_position =
        0;
    v8_position_turns(s, v8, V8_POSITION_TURNS);
    v8->inlining = v8->at == v8->end ? v8_inlining_of(v8->position) : 0;
    return false;
}

/* Returns the index of the next inlined function among the literals, or -1 for the outer one. */
INLINE __s64 v8_take_inlining(struct scratch *s, struct v8_scratch *v8)
{
    if (v8->inlining & V8_LIST)
        return v8_take_listed(v8);
    struct v8_inlining record;
    __u64 index = v8->inlining - 1;
    bool is_read =
        READ_NEARBY(s, &record, v8->inlinings - 1 + V8_ARRAY_DATA + index * sizeof(record));
    /* A caller is listed before its callees, so the chain ends. */
    __u64 caller = v8_inlining_of(record.position);
    v8->inlining = caller <= index ? caller : 0;
    return is_read ? record.literal : V8_NO_LITERAL;
}

/* Takes the later of two inlinings to its caller, and returns whether they have met. */
INLINE bool v8_climb_inlining(struct scratch *s, struct v8_scratch *v8)
{
    __u64 one = v8->inlining, other = v8->candidate;
    if (one == other)
        return true;
    v8->inlining = MAX(one, other);
    v8->candidate = MIN(one, other);
    v8_take_inlining(s, v8);
    return false;
}

LOOP_WITH(v8_climb_inlinings, V8_MAX_CLIMBS, v8_scratch(s), !V8_IS_ON || v8_climb_inlining(s, with))

/* The moves with which two branches join have no position, and pass for the end of the branch
 * before them, which may not have been taken. So a leaf has only the inlinings that the next entry
 * has too. */
INLINE void v8_confirm_inlining(struct scratch *s, struct v8_scratch *v8)
{
    v8->candidate = v8_inlining_of(v8->next_position);
    v8_climb_inlinings(s, v8, V8_MAX_CLIMBS);
    if (v8->inlining != v8->candidate)
        v8->inlining = 0;
}

/* Sets `stream` or leaves it 0, and `code_shared` to its function if it is optimised. */
GLOBAL(v8_find_code, __u64, address)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8)
        return 0;
    v8->stream = v8->code_shared = 0;
    v8->at = address;
    v8_search_blocks(s, v8, V8_MAX_CODE_BLOCKS);
    if (v8->stream && v8_read_code(s) && v8->layout.is_shared_wrapped)
        v8->code_shared = v8_field(v8->code_shared, V8_WRAPPED_SHARED);
    return 0;
}

INLINE __u64 v8_call_key(const struct scratch *s, const struct v8_scratch *v8)
{
    __u64 pc = s->cursor.pc;
    return v8_key_near(hash_add(v8->function_key, pc), hash_add(v8->thread, pc >> 16), pc >> 4);
}

/* For a return address in the function in hand. An inlining is believed only if the code at that
 * place still has the same id, which an isolate never gives out twice. That there is none names
 * nothing, and is believed for the epoch. */
GLOBAL(v8_recall_call)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !v8_recall(v8, v8_call_key(s, v8)))
        return false;
    v8->stream = v8->memo.words[0];
    if (!v8->stream) {
        if (v8->memo.words[1] != v8_epoch(s))
            return false;
        /* The function's frame moves in, which saves a second look. */
        v8->frame = v8->memo.words[2];
        if (!v8->frame && v8_recall_function(s, v8))
            v8_keep(v8_call_key(s, v8), 0, v8_epoch(s), v8->frame);
        return true;
    }
    if (!v8_read_code(s) || v8->optimization != v8->memo.words[1])
        return false;
    v8->inlining = v8->memo.words[2];
    return true;
}

INLINE void v8_keep_call(const struct scratch *s, const struct v8_scratch *v8)
{
    v8_keep(v8_call_key(s, v8), v8->inlining ? v8->stream : 0,
            v8->inlining ? v8->optimization : v8_epoch(s), v8->inlining);
}

/* Takes the next inlined function in hand, and returns whether it could. */
GLOBAL(v8_load_inlined)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8)
        return false;
    __s64 literal = v8_take_inlining(s, v8);
    return literal >= -1 &&
           v8_load_function(s, literal < 0 ? v8->outer : v8_literal(s, v8, literal));
}
