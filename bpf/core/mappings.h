/* From an address of the current process to a file and an offset, asked of the kernel's own tree of
 * mappings at the moment of the sample. The daemon is never told of a mapping. */
#pragma once

#include "bpf/core/tasks.h"

#define MAX_TREE_HEIGHT 8
#define REPORT_AGAIN_NS 5000000

/* A pointer to a node carries its type. */
#define MAPLE_TYPE(pointer) ((pointer) >> 3 & 15)
#define MAPLE_LEAF 1
#define MAPLE_RANGE 2
#define MAPLE_ALLOCATION_RANGE 3

#define FIELD_END(type, field) (bpf_core_field_offset(type, field) + 8)

/* Slot i holds the addresses up to pivot i. An unused pivot is zero. */
INLINE void follow_slot(struct scratch *s, __u64 address, const unsigned long *pivots,
                        void *const *slots, int pivot_count)
{
    int i = 0;
#pragma unroll
    for (; i < pivot_count; i++) {
        __u64 pivot = pivots[i];
        if (!pivot && i > 0)
            break;
        if (address <= pivot) {
            s->found.end = pivot + 1;
            break;
        }
        s->found.start = pivot + 1;
    }
    s->node = (__u64)slots[i];
}

GLOBAL int descend_tree(struct scratch *s, __u64 address)
{
    if (!s)
        return false;
    __u64 type = MAPLE_TYPE(s->node);
    if (type < MAPLE_LEAF || type > MAPLE_ALLOCATION_RANGE ||
        bpf_probe_read_kernel(s->copy, MAPLE_NODE_BYTES, (void *)(s->node & -MAPLE_NODE_BYTES)))
        return false;

    s->node_is_leaf = type == MAPLE_LEAF;
    if (type == MAPLE_ALLOCATION_RANGE) {
        struct maple_arange_64 *node = (void *)s->copy;
        follow_slot(s, address, node->pivot, node->slot, 9);
    } else {
        struct maple_range_64 *node = (void *)s->copy;
        follow_slot(s, address, node->pivot, node->slot, 15);
    }
    return true;
}

/* Sets s->found to the mapping, or the gap, around the address, and s->found_file to the kernel's
 * file. Returns whether it is code. The one function that depends on how a kernel keeps mappings.
 */
GLOBAL int find_region(struct scratch *s, __u64 address)
{
    if (!s)
        return false;
    s->found = (struct mapping){.end = ~0ULL};
    struct mm_struct *mm = (void *)s->mm;
    s->node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
    s->node_is_leaf = false;
    for (int level = 0; level < MAX_TREE_HEIGHT && !s->node_is_leaf; level++)
        if (!descend_tree(s, address))
            return false;

    /* No lock is held, so believe only a mapping that is this process's and holds the address. */
    struct vm_area_struct *vma = (void *)s->copy;
    __u64 size = MIN(bpf_core_type_size(struct vm_area_struct), sizeof(s->copy));
    if (!s->node || bpf_probe_read_kernel(vma, size, (void *)s->node) ||
        (__u64)vma->vm_mm != s->mm || address < vma->vm_start || address >= vma->vm_end)
        return false;

    s->found.start = vma->vm_start;
    s->found.end = vma->vm_end;
    s->found_file = (__u64)vma->vm_file;
    s->found.bias = vma->vm_start - (s->found_file ? vma->vm_pgoff << page_shift : 0);
    return (vma->vm_flags & VM_EXEC) != 0;
}

/* Newer kernels keep flags in the top bits of the nanoseconds. */
#define NANOSECONDS(seconds, nanos) ((seconds)*1000000000ULL + ((nanos)&0x3fffffff))

/* The inode's times have been renamed twice, and not both at once. */
#define INODE_TIME(inode, which)                                                                   \
    ({                                                                                             \
        struct inode___plain_times *plain = (void *)(inode);                                       \
        struct inode___private_times *private = (void *)(inode);                                   \
        bpf_core_field_exists(plain->i_##which)                                                    \
            ? NANOSECONDS(plain->i_##which.tv_sec, plain->i_##which.tv_nsec)                       \
        : bpf_core_field_exists(private->__i_##which)                                              \
            ? NANOSECONDS(private->__i_##which.tv_sec, private->__i_##which.tv_nsec)               \
            : NANOSECONDS((inode)->i_##which##_sec, (inode)->i_##which##_nsec);                    \
    })

INLINE __u64 inode_key_bytes(void)
{
    struct inode___plain_times *plain = 0;
    struct inode___private_times *private = 0;
    __u64 end = bpf_core_field_exists(plain->i_ctime) ? bpf_core_field_offset(plain->i_ctime)
                : bpf_core_field_exists(private->__i_ctime)
                    ? bpf_core_field_offset(private->__i_ctime)
                    : MAX(bpf_core_field_offset(struct inode, i_ctime_sec),
                          bpf_core_field_offset(struct inode, i_ctime_nsec));
    end += sizeof(struct timespec64);
    end = MAX(end, FIELD_END(struct inode, i_sb));
    end = MAX(end, FIELD_END(struct inode, i_ino));
    return MAX(end, FIELD_END(struct inode, i_size));
}

INLINE bool read_file_key(struct scratch *s)
{
    struct inode *inode = (void *)s->copy;
    struct file *file = (void *)s->found_file;
    s->found_inode = (__u64)BPF_CORE_READ(file, f_inode);
    if (bpf_probe_read_kernel(inode, inode_key_bytes(), (void *)s->found_inode))
        return false;
    s->file_key = (struct file_key){
        .device = (__u64)inode->i_sb,
        .inode = inode->i_ino,
        .size = inode->i_size,
        .ctime_ns = INODE_TIME(inode, ctime),
    };
    return true;
}

/* After read_file_key(). */
INLINE void read_file_identity(struct scratch *s, struct file_identity *identity)
{
    struct inode *inode = (void *)s->copy;
    bpf_probe_read_kernel(inode, MIN(bpf_core_type_size(struct inode), sizeof(s->copy)),
                          (void *)s->found_inode);
    identity->key = s->file_key;
    identity->mtime_ns = INODE_TIME(inode, mtime);
    identity->generation = inode->i_generation;
}

INLINE bool report_file(struct scratch *s, __u32 id)
{
    struct task_struct *task = (void *)s->task;
    read_file_identity(s, &s->path.identity);
    s->path.start = s->found.start;
    s->path.end = s->found.end;
    s->path.tid = visible_id(task);
    s->path.pid = visible_id(BPF_CORE_READ(task, group_leader));
    s->path.parent_pid = visible_id(BPF_CORE_READ(task, real_parent));
    note_root(s, task);
    return send_file_path(s, s->found_file, MESSAGE_FILE, id);
}

/* The daemon removes the entries that it has heard of, so one that it has not must not stay. */
INLINE struct file_entry *add_file(struct scratch *s, const struct file_key *key)
{
    __u32 id = FILE_FIRST + __sync_fetch_and_add(&files_seen, 1) % (FILE_ID_MASK - FILE_FIRST);
    struct file_entry entry = {.id = id, .report_after_ns = bpf_ktime_get_ns() + REPORT_AGAIN_NS};
    if (!bpf_map_update_elem(&files, key, &entry, BPF_NOEXIST) && !report_file(s, id))
        bpf_map_delete_elem(&files, key);
    return bpf_map_lookup_elem(&files, key);
}

INLINE struct file_entry *find_file(struct scratch *s)
{
    struct file_key key = s->file_key;
    return bpf_map_lookup_elem(&files, &key) ?: add_file(s, &key);
}

/* Fills in the file and the table of s->found. */
GLOBAL int identify_region(struct scratch *s)
{
    if (!s)
        return 0;
    if (!s->found_file) {
        bool is_vdso = s->found.start == s->vdso;
        s->found.file = is_vdso ? FILE_VDSO : FILE_NONE;
        s->found.table = is_vdso ? vdso_table : TABLE_JIT;
        return 0;
    }

    s->found.file = FILE_UNKNOWN;
    s->found.table = TABLE_UNUSABLE;
    struct file_entry *entry = read_file_key(s) ? find_file(s) : 0;
    if (!entry || entry->report_after_ns != REPORT_NEVER)
        forget_process(s);
    if (!entry)
        return 0;

    s->found.table = entry->table;
    s->found.file = entry->table == TABLE_JIT ? FILE_NONE : entry->id;
    if (entry->python_loop &&
        entry->python_loop + s->found.bias - s->found.start < s->found.end - s->found.start)
        s->python = (struct python_sighting){entry->id, s->found.bias};
    if (entry->report_after_ns != REPORT_NEVER && bpf_ktime_get_ns() >= entry->report_after_ns) {
        entry->report_after_ns = bpf_ktime_get_ns() + REPORT_AGAIN_NS;
        report_file(s, entry->id);
    }
    return 0;
}

INLINE bool mapping_holds(const struct mapping *mapping, __u64 address)
{
    return address < mapping->end && address >= mapping->start;
}

/* Sets s->code to the code around the address, if there is any. */
GLOBAL int find_code(struct scratch *s, __u64 address)
{
    if (!s)
        return false;
    struct recent_process *process = recent_process(s);
    __u64 seen = process->mappings_seen;
#pragma unroll
    for (__u64 i = 0; i < RECENT_MAPPINGS; i++) {
        if (i >= seen)
            break;
        if (mapping_holds(&process->mappings[i], address)) {
            s->code = process->mappings[i];
            if (process->python.file && process->python.file == s->code.file)
                s->python = process->python;
            return true;
        }
    }

    if (!find_region(s, address))
        return false;
    identify_region(s);
    s->code = process->mappings[process->mappings_seen++ % RECENT_MAPPINGS] = s->found;
    if (s->python.file)
        process->python = s->python;
    return true;
}
