/* Finds the file that code in anonymous memory, or in an unlinked file, may have been copied from:
 * huge-page loaders put such memory in the place of a program's or a library's text.
 *
 * The file's other mappings stay. So the search goes up to the next mapping of a file, and then
 * down to the lowest of the same opening of that file, where its image starts. That only finds a
 * candidate, since a JIT may have its code in a hole of the image. The file's own segments decide,
 * in moved_code.h. */
#pragma once

#include "bpf/core/recent.h"
#include "bpf/core/user_memory.h"
#include "bpf/kernel/inodes.h"

#define MAX_ORIGIN_STEPS 12
/* In a row: gaps, and mappings without a file. */
#define MAX_ORIGIN_BLANKS 3
#define ELF_MAGIC 0x464c457f

enum origin_step {
    ORIGIN_GOES_ON,
    ORIGIN_IS_FOUND,
    ORIGIN_IS_NOT_NEAR,
    ORIGIN_IS_ITSELF, /* the region is part of an ordinary file that has been deleted */
};

INLINE __u64 *unmoved_place(struct origin_search *o)
{
    return &o->unmoved[(o->token >> 32) % RECENT_UNMOVED];
}

/* Each CPU remembers its last regions that are no file's text, so a JIT's are searched once. */
INLINE void note_unmoved(struct scratch *s)
{
    if (has_missed())
        forget_process(s);
    else
        *unmoved_place(&s->origin) = s->origin.token;
}

/* After find_region(). Returns whether the region is worth a search. */
GLOBAL(begin_origin_search)
{
    struct origin_search *o = &s->origin;
    const struct mapping *found = &s->region.found;
    struct file *file = (void *)s->region.file;
    if (file ? BPF_CORE_READ(file, f_inode, i_nlink) != 0 : found->start == s->vdso)
        return false;
    __u64 age = (__u64)files_version << 32 | (__u32)(s->generation >> 1);
    o->token =
        hash_add(hash_add(hash_add(hash_add(0, s->region.mm), age), found->start), found->end);
    if (*unmoved_place(o) == o->token)
        return false;

    o->own = *found;
    o->own_file = s->region.file;
    o->next = found->end;
    o->file = o->blanks = o->is_seen_below = s->region.file = 0;
    return true;
}

INLINE bool maps_file_start(const struct mapping *mapping)
{
    return mapping->bias == mapping->start;
}

INLINE enum origin_step climb_to_origin(struct origin_search *o, const struct region *r)
{
    if (!r->file) {
        o->next = r->found.end;
        return ++o->blanks > MAX_ORIGIN_BLANKS ? ORIGIN_IS_NOT_NEAR : ORIGIN_GOES_ON;
    }
    if (r->file == o->own_file)
        return ORIGIN_IS_ITSELF;
    o->file = r->file;
    o->witness = r->found;
    o->next = o->own.start - 1;
    o->blanks = 0;
    return ORIGIN_GOES_ON;
}

INLINE enum origin_step descend_to_origin(struct origin_search *o, const struct region *r)
{
    bool is_blank = !r->file || r->file == o->own_file;
    o->next = r->found.start - 1;
    if (r->file == o->file) {
        o->witness = r->found;
        o->is_seen_below = true;
        o->blanks = 0;
        return ORIGIN_GOES_ON;
    }
    if (is_blank && r->found.start && ++o->blanks < MAX_ORIGIN_BLANKS)
        return ORIGIN_GOES_ON;

    if (o->is_seen_below) {
        o->image = o->witness.start;
        return maps_file_start(&o->witness) ? ORIGIN_IS_FOUND : ORIGIN_IS_NOT_NEAR;
    }
    /* Where the text is the first segment, the header has moved with it. */
    __u32 magic;
    o->image = o->own.start;
    return !maps_file_start(&o->witness) && read_user(&magic, sizeof(magic), o->image) &&
                   magic == ELF_MAGIC
               ? ORIGIN_IS_FOUND
               : ORIGIN_IS_NOT_NEAR;
}

/* After find_region() for s->origin.next. Returns an enum origin_step. */
GLOBAL(step_to_origin)
{
    struct origin_search *o = &s->origin;
    int step = o->file ? descend_to_origin(o, &s->region) : climb_to_origin(o, &s->region);
    s->region.file = 0;
    return step;
}

INLINE void return_to_own_region(struct scratch *s)
{
    s->region.found = s->origin.own;
    s->region.file = s->origin.own_file;
}

/* Returns whether there is a candidate, which is then the region. If not, the region is as before.
 */
GLOBAL(end_origin_search, int, step)
{
    struct origin_search *o = &s->origin;
    struct mm_struct *mm = (void *)s->region.mm;
    __u64 code = BPF_CORE_READ(mm, start_code), code_end = BPF_CORE_READ(mm, end_code);
    /* The kernel knows where the executable's code is, even if all its segments have moved. */
    o->is_from_code = step != ORIGIN_IS_FOUND && step != ORIGIN_IS_ITSELF &&
                      o->own.start < code_end && o->own.end > code;
    if (o->is_from_code) {
        o->file = (__u64)BPF_CORE_READ(mm, exe_file);
        o->image = code;
        o->witness = o->own;
    } else if (step != ORIGIN_IS_FOUND) {
        note_unmoved(s);
        return_to_own_region(s);
        return false;
    }
    s->region.found = o->witness;
    s->region.file = o->file;
    return true;
}
