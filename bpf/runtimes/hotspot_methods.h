/* Names a Java method and a line in it. Unloading frees all of this, and nothing tells of that, so
 * nothing here is kept from one walk to the next. */
#pragma once

#include "bpf/runtimes/hotspot_vm.h"

#define BODY_HAS_LINES 1
#define LINES_AT_ONCE 8
#define MAX_LINE_TURNS 256
#define LINE_IS_LONG 0xff
#define UNSIGNED5_BYTES 5

#define METADATA(type, h, fact) (*(type *)&(h)->metadata[FACT(h, fact) % METADATA_BYTES])

/* Takes a number off the stream in h->bytes. Six bits of each byte count, and its top two say that
 * another follows. From Java 20 on, each byte is one more. No branches, for the verifier's sake. */
INLINE __u32 take_unsigned5(struct hotspot_scratch *h)
{
    __u64 word = *(__u64 *)&h->bytes[h->taken % METADATA_BYTES], more = 1;
    __u64 excess = (__u32)(19 - h->jvm.version) >> 31;
    __u32 value = 0;
    OPAQUE(excess);
#pragma unroll
    for (int i = 0; i < UNSIGNED5_BYTES; i++, word >>= 8) {
        value += ((word & 0xff) - excess) * more << 6 * i;
        h->taken += more;
        more &= ((word & 0xff) + 64) >> 8;
        OPAQUE(more);
    }
    return value;
}

INLINE __s32 take_signed5(struct hotspot_scratch *h)
{
    __u32 value = take_unsigned5(h);
    return value >> 1 ^ -(value & 1);
}

/* Reads the stream from an address, and not past its end, which may be that of a mapping. */
INLINE bool read_stream(struct scratch *s, struct hotspot_scratch *h, __u64 at, __u64 end)
{
    __u64 bytes = MIN(end - at, METADATA_BYTES);
    h->taken = 0;
    OPAQUE(bytes);
    return at < end && bytes <= METADATA_BYTES && read_nearby(s, h->bytes, bytes, at);
}

/* The entries are steps in the bytecodes and the lines, in any order. The line that is wanted is
 * that of the nearest entry before it. Returns whether the search has ended. */
INLINE bool search_some_lines(struct scratch *s, struct hotspot_scratch *h)
{
    if (!read_stream(s, h, h->at, h->end))
        return true;
    for (int i = 0; i < LINES_AT_ONCE; i++) {
        __u8 entry = h->bytes[h->taken++ % METADATA_BYTES];
        if (!entry)
            return true;
        if (entry == LINE_IS_LONG) {
            h->bci += take_signed5(h);
            h->line += take_signed5(h);
        } else {
            h->bci += entry >> 3;
            h->line += entry & 7;
        }
        if (h->bci <= h->wanted && h->bci >= h->found_bci) {
            h->found_bci = h->bci;
            h->found = h->line;
            if (h->bci == h->wanted)
                return true;
        }
    }
    h->at += h->taken;
    return false;
}

LOOP_WITH(search_lines, MAX_LINE_TURNS, hotspot_scratch(s),
          !HOTSPOT_IS_ON || search_some_lines(s, with))

/* Puts the method in hand. Returns false if it cannot be one. */
GLOBAL(read_method, __u64, method)
{
    TAKE_SCRATCH(h);
    h->body = nearby_word(s, method + FACT(h, METHOD_BODY));
    return read_nearby(s, h->metadata, FACT(h, BODY_SIZE) % METADATA_BYTES, h->body);
}

INLINE __u64 bytecodes(const struct hotspot_scratch *h)
{
    return h->body + FACT(h, BODY_SIZE);
}

INLINE bool add_symbol(struct scratch *s, struct hotspot_scratch *h, __u64 symbol,
                       enum text_role role)
{
    __u16 bytes = nearby_u16(s, symbol + FACT(h, SYMBOL_LENGTH));
    return bytes &&
           add_text(s, symbol + FACT(h, SYMBOL_BYTES), bytes, TEXT_FORM(role, TEXT_JAVA_UTF_8));
}

INLINE __u64 pool_symbol(struct scratch *s, struct hotspot_scratch *h, __u64 pool, __u64 index)
{
    return nearby_word(s, pool + FACT(h, POOL_SIZE) + 8 * index) & ~1;
}

INLINE bool add_class(struct scratch *s, struct hotspot_scratch *h, struct code_text *text,
                      __u64 pool)
{
    if (pool == h->pool) {
        text->end = h->class_text;
        return true;
    }
    h->pool = 1;
    text->end = empty_text();
    __u64 class = nearby_word(s, pool + FACT(h, POOL_CLASS));
    __u16 file = nearby_u16(s, (h->jvm.version < 17 ? class : pool) + FACT(h, SOURCE_FILE));
    /* A method that the JVM has made up borrows a class, and has a pool of its own. */
    bool is_in_pool = file && file < (__u32)nearby_word(s, pool + FACT(h, POOL_LENGTH));
    if (!add_symbol(s, h, read_user_word(class + FACT(h, CLASS_NAME)), TEXT_CLASS) ||
        (is_in_pool && !add_symbol(s, h, pool_symbol(s, h, pool, file), TEXT_FILE)))
        return false;
    h->pool = pool;
    h->class_text = text->end;
    return true;
}

/* Sets h->scope.frame, for the method in hand. Returns whether the daemon can name that. */
GLOBAL(name_method, __u32, bci)
{
    TAKE_SCRATCH(h);
    struct code_text *text = code_text(s);
    __u64 pool = METADATA(__u64, h, BODY_POOL);
    h->scope.frame = HOTSPOT_UNREADABLE_METHOD;
    if (!text || !add_class(s, h, text, pool) ||
        !add_symbol(s, h, pool_symbol(s, h, pool, METADATA(__u16, h, BODY_NAME)), TEXT_FUNCTION))
        return false;

    h->found = h->found_bci = h->bci = h->line = 0;
    h->wanted = bci;
    h->at = bytecodes(h) + METADATA(__u16, h, BODY_CODE_BYTES);
    h->end = h->body + 8ULL * METADATA(__u32, h, BODY_WORDS);
    if (METADATA(__u8, h, BODY_FLAGS) & BODY_HAS_LINES)
        search_lines(s, h, MAX_LINE_TURNS);
    keep_jvm(s, h);
    bool is_sent = name_code(s, RUNTIME_HOTSPOT, 0);
    h->scope.frame = text->head.id | (h->found & FRAME_PLACE_MASK);
    return is_sent;
}
