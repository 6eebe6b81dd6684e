/* Which memory to copy for a walk that the daemon will finish. It may cross from one stack to
 * another, and without rules the way there has to be told from the words themselves. */
#pragma once

#include "bpf/native/step.h"

#define BLOCK_WORDS (STACK_BLOCK_BYTES / 8)
/* For a stack in the middle of a large mapping, such as a goroutine's, whose top is unknown. */
#define BLIND_COPY_BYTES (16 * 1024)
#define RED_ZONE_BYTES 128
#define MAX_SIGNAL_STACK_BYTES (64 << 20)
#define MAX_GOROUTINE_STACK_BYTES (1 << 30)
/* In a ucontext, the last of ss_sp, ss_flags and ss_size. */
#define CONTEXT_STACK_SIZE_AT 32

enum stack_place {
    PLACE_OF_SAMPLE,
    PLACE_OF_SIGNAL,    /* what a handler on a stack of its own has interrupted */
    PLACE_ON_OWN_STACK, /* the code that has switched to a runtime's stack */
    PLACE_OF_GOROUTINE, /* first the words that lead there */
    PLACE_COUNT = PLACE_OF_GOROUTINE + GOROUTINE_WORDS,
};

/* A signal's context holds the bounds of the stack that it is on. */
INLINE bool ends_signal_stack(const struct stack_copy *copy, __u64 word, __u64 address)
{
    return word < MAX_SIGNAL_STACK_BYTES && address - copy->earlier[1] < word &&
           (__u32)copy->earlier[0] << 1 <= 2;
}

/* Go calls C with a depth in the goroutine's stack and then the goroutine on top of the stack.
 * A thread's first frames hold its own `g`, which looks the same. */
INLINE bool is_calling_goroutine(const struct stack_copy *copy, __u64 word)
{
    __u64 depth = copy->earlier[0];
    /* Each guess would cost a sleeper another walk. */
    return !walks_sleepers && depth - 1 < MAX_GOROUTINE_STACK_BYTES && (depth | word) % 8 == 0 &&
           word >> 32 && user_word(word + GO_G_SELF) == word &&
           user_word(user_word(word + GO_G_THREAD) + GO_THREAD_OWN_G) != word;
}

/* Of several that look alike, the outermost counts. */
INLINE void note_link(struct scratch *s, __u32 index)
{
    struct stack_copy *copy = &s->copy;
    __u64 word = s->block.words[index % BLOCK_WORDS], address = s->block.address + 8ULL * index;
    if (ends_signal_stack(copy, word, address))
        copy->signal_context = address - CONTEXT_STACK_SIZE_AT;
    if (is_calling_goroutine(copy, word))
        copy->goroutine = word;
    if (word < copy->lowest_own && s->cursor.own_stack.end - word < MAX_COPY_BYTES)
        copy->lowest_own = word;
    copy->earlier[1] = copy->earlier[0];
    copy->earlier[0] = word;
}

LOOP(note_links, BLOCK_WORDS, (note_link(s, index), false))

/* While Go's runtime, or C code that Go has called, runs on a thread's own stack, the walk goes on
 * in a goroutine's. Notes the words that lead there, and last the goroutine's stack pointer. */
GLOBAL(find_goroutine)
{
    __u64 g = s->cursor.regs[ARCH_REG_GO], thread = 0, goroutine, self, sp;
    if (!unwind_read(s, g + GO_G_THREAD, &thread) ||
        !unwind_read(s, thread + GO_THREAD_GOROUTINE, &goroutine) || goroutine == g ||
        !unwind_read(s, goroutine + GO_G_SELF, &self) || self != goroutine)
        goroutine = s->copy.goroutine;
    if (!goroutine || !unwind_read(s, goroutine + GO_G_SAVED_SP, &sp))
        return false;
    s->copy.goroutine_words[0] = g + GO_G_THREAD;
    s->copy.goroutine_words[1] = thread + GO_THREAD_GOROUTINE;
    s->copy.goroutine_words[2] = goroutine + GO_G_STACK_TOP;
    s->copy.goroutine_words[3] = goroutine + GO_G_SELF;
    s->copy.goroutine_words[4] = sp;
    return true;
}

/* Without finding the bottom of the thread's own stack. The kernel may have merged that stack with
 * the mapping above. */
INLINE __u64 stack_top(struct scratch *s, __u64 sp)
{
    find_region(s, sp);
    return sp + MIN(s->cursor.own_stack.end - sp, s->region.found.end - sp);
}

/* Sets s->copy.from, and returns the number of blocks from there. */
INLINE __u32 measure_stack(struct scratch *s, __u64 sp)
{
    __u64 from = s->copy.from = (sp - RED_ZONE_BYTES) & -STACK_BLOCK_BYTES;
    __u64 top = stack_top(s, sp), bytes = top - from;
    s->copy.has_own_stack |= top == s->cursor.own_stack.end;
    if (bytes > MAX_COPY_BYTES)
        bytes = top == s->cursor.own_stack.end ? MAX_COPY_BYTES : BLIND_COPY_BYTES;
    return bytes / STACK_BLOCK_BYTES + 1;
}

/* 0 if the stack has no such place. */
INLINE __u64 find_place(struct scratch *s, __u64 place)
{
    const struct stack_copy *copy = &s->copy;
    __u64 sp_at = ARCH_CONTEXT_REGS_AT + 8 * arch_signal_slot(ARCH_REG_SP);
    if (place == PLACE_OF_SAMPLE)
        return s->cursor.sp;
    if (place == PLACE_OF_SIGNAL)
        return copy->signal_context ? read_user_word(copy->signal_context + sp_at) : 0;
    if (place == PLACE_ON_OWN_STACK)
        return !copy->has_own_stack && range_holds(&s->cursor.own_stack, copy->lowest_own)
                   ? copy->lowest_own
                   : 0;
    return copy->goroutine_words[BELOW(GOROUTINE_WORDS, place - PLACE_OF_GOROUTINE)];
}

/* Sets the blocks to copy next, which may be none. False after the last place. */
GLOBAL(choose_next_place)
{
    __u64 place = s->copy.places_done++;
    if (place >= PLACE_COUNT || (place == PLACE_OF_GOROUTINE && !find_goroutine(s)))
        return false;
    __u64 start = find_place(s, place);
    bool is_stack = place < PLACE_OF_GOROUTINE || place == PLACE_COUNT - 1;
    s->copy.from = start & -STACK_BLOCK_BYTES;
    s->copy.blocks_left = !start ? 0 : is_stack ? measure_stack(s, start) : 1;
    return true;
}
