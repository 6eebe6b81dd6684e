/* The fields of the kernel's structures that the sampler reads. libbpf finds their real places when
 * it loads the program (CO-RE), so the build needs nothing from the kernel. A name with three
 * underscores is another kernel's form of the same structure.
 *
 * Each structure whose fields are read must be in every kernel: libbpf looks for a missing one in
 * the modules, which takes CAP_SYS_ADMIN. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000
#define TASK_DEAD 0x80
#define VM_READ 0x1
#define VM_EXEC 0x4

enum pageflags {
    PG_swapbacked,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
    __u32 hash;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct fs_struct {
    struct path root;
};

struct timespec64 {
    __s64 tv_sec;
    long tv_nsec;
};

struct inode {
    struct super_block *i_sb;
    unsigned int i_flags, i_nlink;
    unsigned long i_ino;
    __s64 i_size;
    __u32 i_generation;
    __s64 i_mtime_sec, i_ctime_sec;
    __u32 i_mtime_nsec, i_ctime_nsec;
};

struct inode___plain_times {
    struct timespec64 i_mtime, i_ctime;
};

struct inode___private_times {
    struct timespec64 __i_mtime, __i_ctime;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct fdtable {
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct maple_tree {
    void *ma_root;
};

struct rb_node {
    struct rb_node *rb_left, *rb_right;
};

struct rb_root {
    struct rb_node *rb_node;
};

struct mm_struct___red_black {
    struct rb_root mm_rb;
};

struct vm_area_struct___red_black {
    unsigned long vm_start, vm_end;
    struct rb_node vm_rb;
};

typedef struct {
    void *vdso;
} mm_context_t;

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    unsigned sequence;
} seqcount_t;

struct mm_struct___plain_count {
    int mm_lock_seq;
};

struct mm_struct {
    seqcount_t mm_lock_seq;
    atomic_t mm_users;
    struct maple_tree mm_mt;
    unsigned long start_code, end_code, start_stack, arg_start, arg_end, env_end, exec_vm;
    mm_context_t context;
    struct file *exe_file;
};

struct vm_area_struct {
    unsigned long vm_start, vm_end;
    struct mm_struct *vm_mm;
    unsigned long vm_flags, vm_pgoff;
    struct file *vm_file;
    unsigned int vm_lock_seq;
};

struct page {
    struct address_space *mapping;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup_root {
    unsigned hierarchy_id;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    unsigned level;
    struct cgroup *ancestors[];
};

struct list_head {
    struct list_head *next;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct list_head cgrp_links;
    struct cgroup *dfl_cgrp;
};

struct cgroup_namespace {
    struct css_set *root_cset;
};

struct nsproxy {
    struct cgroup_namespace *cgroup_ns;
};

struct pid_namespace {
    struct task_struct *child_reaper;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* arm64 */
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct___long_state {
    long state;
};

struct task_struct {
    struct sched_entity se;
    void *stack;
    unsigned int __state, flags, on_cpu;
    struct mm_struct *mm, *active_mm;
    unsigned in_execve : 1;
    int pid, tgid, pagefault_disabled;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    __u64 start_time, self_exec_id;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct css_set *cgroups;
    int *clear_child_tid;
    struct thread_struct thread;
};

struct pt_regs {
    unsigned long sp;
};

struct perf_event_attr {
    __u64 config1;
};

struct perf_event {
    struct perf_event_attr attr;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
