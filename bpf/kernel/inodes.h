/* What tells one file from another, read from its inode, and where a process sees it. */
#pragma once

#include "bpf/kernel/mappings.h"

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
    end = MAX(end, FIELD_END(struct inode, i_flags));
    return MAX(end, FIELD_END(struct inode, i_size));
}

INLINE bool read_file_key(struct region *r)
{
    struct inode *inode = (void *)r->copy;
    struct file *file = (void *)r->file;
    r->inode = (__u64)BPF_CORE_READ(file, f_inode);
    if (bpf_probe_read_kernel(inode, inode_key_bytes(), (void *)r->inode))
        return false;
    r->key = (struct file_key){
        .device = (__u64)inode->i_sb,
        .inode = inode->i_ino,
        .size = inode->i_size,
        .ctime_ns = INODE_TIME(inode, ctime),
    };
    return true;
}

/* After read_file_key(). Shared anonymous memory has a file, whose times move as it is written. */
INLINE bool is_kernel_own_file(const struct region *r)
{
    const unsigned int s_private = 1 << 9;
    return ((const struct inode *)r->copy)->i_flags & s_private;
}

/* After read_file_key(). */
INLINE void read_file_identity(struct region *r, struct file_identity *identity)
{
    struct inode *inode = (void *)r->copy;
    bpf_probe_read_kernel(inode, MIN(bpf_core_type_size(struct inode), sizeof(r->copy)),
                          (void *)r->inode);
    identity->key = r->key;
    identity->mtime_ns = INODE_TIME(inode, mtime);
    identity->generation = inode->i_generation;
}

/* Since Linux 6.7 a mapping on overlayfs holds a file of the layer below, and the path that the
 * process opened lies behind that file's structure. The flag that says so has had several values,
 * so this looks whether a path is there: a mount and an entry of one file system. */
INLINE struct path *visible_path(struct file *file)
{
    struct path *behind = (void *)file + bpf_core_type_size(struct file);
    struct super_block *system = HAS(USER_PATH) ? BPF_CORE_READ(behind, mnt, mnt_sb) : 0;
    return system && system == BPF_CORE_READ(behind, dentry, d_sb) ? behind : &file->f_path;
}
