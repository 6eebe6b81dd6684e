/* The inlined callers in the Maglev code of V8 13.6, which has no table of positions.
 *
 * A return address has a safepoint, in a table after the instructions. That has the index of a
 * translation, which tells the deoptimiser how to rebuild each of the frames: a run of opcodes with
 * their operands. One opcode stands for so many at the same place in an earlier translation. */
#pragma once

#include "bpf/runtimes/v8_heap.h"

#define V8_CODE_INSTRUCTION_BYTES 56
#define V8_CODE_KIND 52
#define V8_MAGLEV 11
#define V8_DEOPT_FIRST_TRANSLATION 13
#define V8_DEOPT_ENTRY_ELEMENTS 3
#define V8_MAX_SAFEPOINTS 1024
#define V8_MAX_OPCODES 256
#define V8_OPCODE_BYTES 24

enum {
    V8_LAST_INTERPRETED_FRAME = 1, /* bytecode offset, function, ... */
    V8_LAST_SCRIPT_FRAME = 3,
    V8_MATCH = 44, /* with a count; each higher one has its count in itself */
};

/* Marks a list of literals, each plus 1, with the innermost in the lowest bits. */
#define V8_LIST (1ULL << 63)
#define V8_LISTED_BITS 6
#define V8_LISTED_MASK ((1 << V8_LISTED_BITS) - 1)
#define V8_MAX_LISTED 10

/* Each entry has an offset, 1 + an index, 1 + the offset of its exit, a byte, and registers. */
struct v8_safepoints {
    __u32 stack_slots, count;
    __u32 has_indexes : 1, register_bytes : 3, offset_bytes : 3, index_bytes : 3;
    __u32 tagged_slots;
};

INLINE __u64 v8_low_bytes(const __u8 *from, __u64 count)
{
    __u32 word;
    __builtin_memcpy(&word, from, sizeof(word));
    return word & ~(~0ULL << 8 * count);
}

INLINE bool v8_try_safepoint(struct v8_scratch *v8)
{
    __u8 *entry = (__u8 *)v8->block;
    __u64 offset_bytes = v8->sizes & 7, index_bytes = v8->sizes >> 3 & 7;
    if (!read_user(entry, 16, v8->at))
        return true;
    v8->at += v8->entry_bytes;
    if (v8_low_bytes(entry, offset_bytes) != v8->wanted_offset + 1 &&
        v8_low_bytes(entry + offset_bytes + index_bytes, offset_bytes) != v8->wanted_offset + 2)
        return false;
    v8->number = v8_low_bytes(entry + offset_bytes, index_bytes);
    return true;
}

LOOP_WITH(v8_try_safepoints, V8_MAX_SAFEPOINTS, v8_scratch(s), !V8_IS_ON || v8_try_safepoint(with))

/* Sets `at` to the translation of the call that ends with `wanted_offset`, if it has one. */
GLOBAL(v8_find_translation)
{
    struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !v8->layout.has_unplaced_code ||
        (v8_field(v8->code, V8_CODE_KIND) & 15) != V8_MAGLEV)
        return false;
    struct v8_safepoints table;
    __u64 start = v8->stream - 1 + v8->layout.stream_instructions +
                  (__u32)v8_field(v8->code, V8_CODE_INSTRUCTION_BYTES);
    if (!read_user(&table, sizeof(table), start) || !table.has_indexes)
        return false;
    v8->at = start + sizeof(table);
    v8->sizes = table.index_bytes << 3 | table.offset_bytes;
    v8->entry_bytes = 2 * table.offset_bytes + table.index_bytes + 1 + table.register_bytes;
    v8->number = 0;
    v8_try_safepoints(s, v8, MIN(table.count, V8_MAX_SAFEPOINTS));
    if (!v8->number)
        return false;
    __u64 entry = V8_DEOPT_FIRST_TRANSLATION + V8_DEOPT_ENTRY_ELEMENTS * (v8->number - 1);
    v8->at = v8_element(v8->deopt, 0) - 1 + V8_ARRAY_DATA + (v8_element(v8->deopt, entry) >> 32);
    return true;
}

INLINE __u64 v8_operand_count(__u64 opcode)
{
    if (opcode < 16)
        return 0x3300133343123346 >> 4 * opcode & 15;
    return opcode == 19 || opcode == 37 || opcode > V8_MATCH ? 0 : opcode == 43 ? 2 : 1;
}

/* Sets `opcode` and the first `operands`, and returns its length or 0. */
GLOBAL(v8_read_opcode, __u64, address)
{
    volatile struct v8_scratch *v8 = v8_if_on(s);
    if (!v8 || !read_user((void *)v8->block, V8_OPCODE_BYTES, address))
        return 0;
    const volatile __u8 *bytes = (volatile __u8 *)v8->block;
    v8->opcode = bytes[0];
    v8->end = v8_operand_count(v8->opcode);
    v8->position = v8->number = v8->shift = 0;
    for (int i = 1; i < V8_OPCODE_BYTES; i++) {
        if (v8->position == v8->end)
            return i;
        v8->number |= (__u64)(bytes[i] & 0x7f) << v8->shift % 64;
        v8->shift += 7;
        if (bytes[i] & 0x80)
            continue;
        v8->operands[v8->position++ % 8] = v8->number;
        v8->number = v8->shift = 0;
    }
    return 0;
}

/* The outermost frame is the code's own function, and starts the list. */
INLINE bool v8_list_frame(struct scratch *s, struct v8_scratch *v8, __u64 literal)
{
    __u64 list = v8->candidate & ~V8_LIST;
    if (!v8->candidate) {
        v8->candidate = V8_LIST;
        return v8_literal(s, v8, literal) == v8->outer;
    }
    v8->candidate = V8_LIST | list << V8_LISTED_BITS | (literal + 1);
    return literal < V8_LISTED_MASK && !(list >> V8_LISTED_BITS * (V8_MAX_LISTED - 1));
}

/* Moves on by one opcode, here and in the earlier translation. A signed operand is doubled. */
INLINE bool v8_translate_opcode(struct scratch *s, struct v8_scratch *v8)
{
    if (!v8->matches) {
        __u32 length = v8_read_opcode(s, v8->at);
        if (!length)
            return true;
        v8->at += length;
        if (v8->opcode >= V8_MATCH)
            v8->matches = v8->opcode > V8_MATCH ? v8->opcode - V8_MATCH - 1 : v8->operands[0];
    }
    __u64 opcode = v8->opcode, function = v8->operands[1];
    if (v8->basis)
        v8->basis += (__u32)v8_read_opcode(s, v8->basis);
    if (v8->matches) {
        v8->matches--;
        opcode = v8->opcode;
        function = v8->operands[1];
    }
    if (opcode <= V8_LAST_INTERPRETED_FRAME && !v8_list_frame(s, v8, function / 2))
        return true;
    return opcode <= V8_LAST_SCRIPT_FRAME && !--v8->frames_left;
}

LOOP_WITH(v8_translate_opcodes, V8_MAX_OPCODES, v8_scratch(s),
          !V8_IS_ON || v8_translate_opcode(s, with))

/* Sets `inlining`. The first opcode has the way back to the earlier translation, the number of
 * frames, and that of JavaScript's. */
GLOBAL(v8_list_translation)
{
    struct v8_scratch *v8 = v8_if_on(s);
    __u32 length = v8 ? v8_read_opcode(s, v8->at) : 0;
    if (!v8 || !length || v8->operands[2] / 2 < 2)
        return 0;
    v8->frames_left = v8->operands[2] / 2;
    v8->basis = v8->operands[0] ? v8->at - v8->operands[0] : 0;
    v8->at += length;
    if (v8->basis)
        v8->basis += (__u32)v8_read_opcode(s, v8->basis);
    v8->matches = v8->candidate = 0;
    v8_translate_opcodes(s, v8, V8_MAX_OPCODES);
    v8->inlining = !v8->frames_left && v8->candidate != V8_LIST ? v8->candidate : 0;
    return 0;
}

INLINE __s64 v8_take_listed(struct v8_scratch *v8)
{
    __u64 list = v8->inlining & ~V8_LIST;
    v8->inlining = list >> V8_LISTED_BITS ? V8_LIST | list >> V8_LISTED_BITS : 0;
    return (__s64)(list & V8_LISTED_MASK) - 1;
}
