/* From an address to its mapping, asked of the kernel's own tree at the moment of the sample. */
#pragma once

#include "bpf/kernel/functions.h"
#include "bpf/kernel/types.h"
#include "bpf/shared.h"

#define MAX_MAPLE_HEIGHT 8
#define MAX_RED_BLACK_HEIGHT 48
#define MAPLE_NODE_BYTES 256

#define FIELD_END(type, field) (bpf_core_field_offset(type, field) + 8)

const volatile __u32 page_shift = 0;

/* The last lookup of an address in the address space `mm`. */
struct region {
    __u64 mm;
    struct mapping found;
    __u64 file, inode; /* the kernel's */
    __u64 node, node_is_leaf;
    __u64 is_readable;
    struct file_key key;
    __u64 copy[128]; /* of a kernel structure */
};

struct maple_range_64 {
    void *parent;
    unsigned long pivot[15];
    void *slot[16];
};

struct maple_arange_64 {
    void *parent;
    unsigned long pivot[9];
    void *slot[10];
};

/* A pointer to a node carries its type. */
#define MAPLE_TYPE(pointer) ((pointer) >> 3 & 15)
#define MAPLE_LEAF 1
#define MAPLE_RANGE 2
#define MAPLE_ALLOCATION_RANGE 3

/* Slot i holds the addresses up to pivot i. An unused pivot is zero. */
INLINE void follow_slot(struct region *r, __u64 address, const unsigned long *pivots,
                        void *const *slots, int pivot_count)
{
    int i = 0;
#pragma unroll
    for (; i < pivot_count; i++) {
        __u64 pivot = pivots[i];
        if (!pivot && i > 0)
            break;
        if (address <= pivot) {
            r->found.end = pivot + 1;
            break;
        }
        r->found.start = pivot + 1;
    }
    r->node = (__u64)slots[i];
}

WITH_POINTERS int descend_tree(struct region *r, __u64 address)
{
    if (!r)
        return false;
    __u64 type = MAPLE_TYPE(r->node);
    if (type < MAPLE_LEAF || type > MAPLE_ALLOCATION_RANGE ||
        bpf_probe_read_kernel(r->copy, MAPLE_NODE_BYTES, (void *)(r->node & -MAPLE_NODE_BYTES)))
        return false;

    r->node_is_leaf = type == MAPLE_LEAF;
    if (type == MAPLE_ALLOCATION_RANGE) {
        struct maple_arange_64 *node = (void *)r->copy;
        follow_slot(r, address, node->pivot, node->slot, 9);
    } else {
        struct maple_range_64 *node = (void *)r->copy;
        follow_slot(r, address, node->pivot, node->slot, 15);
    }
    return true;
}

INLINE bool search_maple_tree(struct region *r, __u64 address)
{
    struct mm_struct *mm = (void *)r->mm;
    r->node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
    r->node_is_leaf = false;
    for (int level = 0; level < MAX_MAPLE_HEIGHT && !r->node_is_leaf; level++)
        if (!descend_tree(r, address))
            return false;
    return true;
}

/* Before Linux 6.1 each mapping is a node of a red-black tree. Returns whether one was found. */
WITH_POINTERS int search_red_black_tree(struct region *r, __u64 address)
{
    struct mm_struct___red_black *mm = r ? (void *)r->mm : 0;
    if (!r || !bpf_core_field_exists(mm->mm_rb))
        return false;
    struct vm_area_struct___red_black *vma = (void *)r->copy;
    __u64 link_at = bpf_core_field_offset(vma->vm_rb);
    __u64 size =
        MAX(link_at + bpf_core_type_size(struct rb_node), FIELD_END(struct vm_area_struct, vm_end));
    r->found = (struct mapping){.end = ~0ULL};
    r->node = (__u64)BPF_CORE_READ(mm, mm_rb.rb_node) - link_at;
    for (int level = 0; level < MAX_RED_BLACK_HEIGHT; level++) {
        if (r->node == -link_at || bpf_probe_read_kernel(vma, size, (void *)r->node))
            return false;
        if (address < vma->vm_start) {
            r->found.end = vma->vm_start;
            r->node = (__u64)vma->vm_rb.rb_left - link_at;
        } else if (address >= vma->vm_end) {
            r->found.start = vma->vm_end;
            r->node = (__u64)vma->vm_rb.rb_right - link_at;
        } else {
            return true;
        }
    }
    return false;
}

INLINE bool copy_area(struct region *r, __u64 area)
{
    __u64 size = MIN(bpf_core_type_size(struct vm_area_struct), sizeof(r->copy));
    return area && !bpf_probe_read_kernel(r->copy, size, (void *)area);
}

/* Sets r->found to the mapping, or the gap, around the address, and r->file to the kernel's
 * file. Returns whether it is code. */
INLINE bool read_region(struct region *r, __u64 address)
{
    r->found = (struct mapping){.end = ~0ULL};
    r->is_readable = false;
    bool has_maple_tree = bpf_core_field_exists(struct mm_struct, mm_mt);
    bool found = has_maple_tree ? search_maple_tree(r, address) : search_red_black_tree(r, address);
    /* A rotation by another thread can hide a node of a red-black tree for a moment. */
    if (!found && (has_maple_tree || !search_red_black_tree(r, address)))
        return false;

    /* No lock is held, so believe only a mapping that is this process's and holds the address. */
    struct vm_area_struct *vma = (void *)r->copy;
    if (!copy_area(r, r->node) || (__u64)vma->vm_mm != r->mm || address < vma->vm_start ||
        address >= vma->vm_end)
        return false;

    r->found.start = vma->vm_start;
    r->found.end = vma->vm_end;
    r->file = (__u64)vma->vm_file;
    r->found.bias = vma->vm_start - (r->file ? vma->vm_pgoff << page_shift : 0);
    r->is_readable = vma->vm_flags & VM_READ;
    return (vma->vm_flags & VM_EXEC) != 0;
}

/* Counts the changes to a process's mappings. Returns false before Linux 6.4, which does not. */
INLINE bool read_mappings_version(struct mm_struct *mm, __u32 *version)
{
    struct mm_struct___plain_count *plain = (void *)mm;
    if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
        *version = READ(mm, mm_lock_seq.sequence);
    else if (bpf_core_field_exists(plain->mm_lock_seq))
        *version = READ(plain, mm_lock_seq);
    else
        return false;
    return true;
}

/* Of the mapping that is in r->copy. Whatever changes or removes a mapping first writes the count
 * of its process's changes into it. So the stamp stays the same only while the mapping does, unless
 * the change that has written there last is still under way: then it is 0. */
INLINE __u64 area_stamp(const struct region *r, __u32 mappings_version)
{
    const struct vm_area_struct *vma = (void *)r->copy;
    if (!bpf_core_field_exists(vma->vm_lock_seq) ||
        (__s32)(mappings_version - vma->vm_lock_seq) <= 0)
        return 0;
    __u64 stamp = hash_add(hash_add((__u64)vma->vm_mm, vma->vm_lock_seq), vma->vm_flags);
    stamp = hash_add(hash_add(stamp, vma->vm_start), vma->vm_end);
    return hash_add(hash_add(stamp, (__u64)vma->vm_file), vma->vm_pgoff);
}
