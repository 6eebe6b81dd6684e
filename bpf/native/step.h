/* The unwind step, over the stack that is being walked and the row pool. */
#pragma once

#include "bpf/core/files.h"

/* The kernel maps nothing else this near, and mlock may have cut the stack's mapping in parts. */
#define MAIN_STACK_ROOM_BYTES (64 << 20)

typedef struct scratch UnwindContext;

/* Blocks are aligned, so none straddles a page that may be absent. */
WITH_POINTERS int load_block(struct scratch *s, __u64 address)
{
    if (!s)
        return false;
    bool loaded = read_user(s->block.words, STACK_BLOCK_BYTES, address);
    s->block.address = loaded ? address : 1;
    return loaded;
}

INLINE bool unwind_read(struct scratch *s, __u64 address, __u64 *word)
{
    __u64 block = address & -STACK_BLOCK_BYTES;
    if (address % 8 || (block != s->block.address && !load_block(s, block)))
        return false;
    *word = s->block.words[address % STACK_BLOCK_BYTES / 8];
    return true;
}

INLINE const __u32 *unwind_pool(struct scratch *s, __u32 index)
{
    (void)s;
    __u32 key = index / ROW_SLAB_UNITS;
    void *slab = bpf_map_lookup_elem(&row_pool, &key);
    key = index % ROW_SLAB_UNITS;
    return slab ? bpf_map_lookup_elem(slab, &key) : 0;
}

#include "bpf/native/coroutine.h"

/* The rules at return addresses. A file's id stands for its contents, so none goes stale. All CPUs
 * write here without a lock, so `proof` covers the rule as well as the key. */
struct known_rule {
    __u64 proof;
    union rule_words rule;
};

#define KNOWN_RULES 4096
static struct known_rule known_rules[KNOWN_RULES] = {0};

/* The calls of one function have their rules side by side. */
INLINE volatile struct known_rule *known_rule(__u64 frame)
{
    return &known_rules[((hash_add(0, frame >> 9) >> 32) + (frame >> 2)) % KNOWN_RULES];
}

INLINE __u64 rule_proof(const struct scratch *s, __u32 table, __u64 frame)
{
    return hash_add(hash_add(hash_add(frame, table), s->rule.words[0]), s->rule.words[1]);
}

/* Into s->rule. */
GLOBAL(load_rule, __u32, table, __u64, frame)
{
    const struct unwind_rule *rule = unwind_find_rule(s, table, frame);
    s->rule.rule = rule ? *rule : (struct unwind_rule){.kind = UNWIND_NONE};
    *known_rule(frame) = (struct known_rule){rule_proof(s, table, frame), s->rule};
    return 0;
}

/* From a frame in a file that has a table. */
INLINE enum unwind_result step_native_code(struct scratch *s, __u32 table, __u64 frame)
{
    volatile struct known_rule *known = known_rule(frame);
    s->rule.words[0] = known->rule.words[0];
    s->rule.words[1] = known->rule.words[1];
    if (!takes_shortcuts || known->proof != rule_proof(s, table, frame))
        load_rule(s, table, frame);
    const struct unwind_rule *rule = &s->rule.rule;
#ifdef TARGET_aarch64
    /* Every function that calls points FP at where it has saved that register. */
    __u64 fp;
    if (s->has_lost_sp && rule->cfa_reg == ARCH_REG_SP && unwind_fetch(s, &s->cursor.fp, &fp))
        s->cursor.sp = fp - rule->fp_offset - rule->cfa_offset;
    s->has_lost_sp = false;
#endif
    return unwind_step(s, &s->cursor, rule);
}

GLOBAL(find_own_stack)
{
    struct range *own = &s->cursor.own_stack;
    struct mm_struct *mm = (void *)s->region.mm;
    find_region(s, own->end - 1);
    own->start = s->region.is_readable ? s->region.found.start : own->end;
    if (own->end == BPF_CORE_READ(mm, start_stack))
        own->start = MIN(own->start, own->end - MAIN_STACK_ROOM_BYTES);
    return 0;
}

/* Returns an enum unwind_base. */
GLOBAL(find_base)
{
    return unwind_find_base(s, &s->cursor, s->has_left_code);
}
