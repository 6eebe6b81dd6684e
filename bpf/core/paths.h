/* Tells the daemon the path of a file or a cgroup at the moment of the sample, because a moment
 * later the process or the cgroup may be gone. */
#pragma once

#include "bpf/core/messages.h"

#define MAX_PATH_STEPS 64
#define LEVELS_THAT_FIT (PATH_BYTES / NAME_BYTES)

struct path_walk {
    struct scratch *s;
    struct dentry *dentry;
    struct mount *mount;
    struct cgroup *cgroup;
};

INLINE bool path_append(struct path_message *path, const void *name)
{
    __u64 at = path->length;
    OPAQUE(at);
    if (at >= PATH_BYTES)
        return false;
    long length = bpf_probe_read_kernel_str(path->names + at, NAME_BYTES, name);
    if (length > 0)
        path->length += length;
    return length > 0;
}

static long climb_dentry(__u32 step, struct path_walk *walk)
{
    struct dentry *dentry = walk->dentry;
    struct mount *mount = walk->mount;
    if ((__u64)dentry == walk->s->root_dentry && (__u64)&mount->mnt == walk->s->root_mount)
        return 1;

    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mount = BPF_CORE_READ(mount, mnt_parent);
        return walk->mount == mount;
    }
    (void)step;
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    return !path_append(&walk->s->path, BPF_CORE_READ(dentry, d_name.name)) ||
           walk->dentry == dentry;
}

static long climb_cgroup(__u32 step, struct path_walk *walk)
{
    (void)step;
    struct cgroup *cgroup = walk->cgroup;
    walk->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    return !walk->cgroup || !path_append(&walk->s->path, BPF_CORE_READ(cgroup, kn, name));
}

INLINE bool send_path(struct scratch *s, enum message_type type, __u64 id)
{
    __u64 length = s->path.length;
    OPAQUE(length);
    s->path.head.id = id;
    return length <= sizeof(s->path.names) &&
           send(s, &s->path.head, type, __builtin_offsetof(struct path_message, names) + length,
                ROOM_FOR_NAMES, type == MESSAGE_FILE);
}

INLINE void note_root(struct scratch *s, struct task_struct *task)
{
    s->root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
    s->root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
}

/* The path is the one inside the root that note_root() noted. */
INLINE bool send_file_path(struct scratch *s, struct file *file, enum message_type type, __u64 id)
{
    void *mount = BPF_CORE_READ(file, f_path.mnt);
    struct path_walk walk = {
        .s = s,
        .dentry = BPF_CORE_READ(file, f_path.dentry),
        .mount = mount - bpf_core_field_offset(struct mount, mnt),
    };
    s->path.length = 0;
    bpf_loop(MAX_PATH_STEPS, climb_dentry, &walk, 0);
    return send_path(s, type, id);
}

GLOBAL int send_executable_path(struct scratch *s, __u64 file, __u64 id)
{
    return s && send_file_path(s, (void *)file, MESSAGE_EXECUTABLE, id);
}

GLOBAL int send_cgroup_path(struct scratch *s, __u64 cgroup, __u64 id)
{
    if (!s)
        return false;
    struct path_walk walk = {.s = s, .cgroup = (void *)cgroup};
    s->path.length = 0;
    bpf_loop(MAX_PATH_STEPS, climb_cgroup, &walk, 0);
    /* A path that is too long keeps its start, which tells whose it is. Its end is anyone's choice.
     */
    if (walk.cgroup && bpf_core_field_exists(walk.cgroup->ancestors)) {
        void *ancestors = (void *)cgroup + bpf_core_field_offset(struct cgroup, ancestors);
        bpf_probe_read_kernel(&walk.cgroup, sizeof(void *),
                              ancestors + LEVELS_THAT_FIT * sizeof(void *));
        s->path.length = 0;
        bpf_loop(LEVELS_THAT_FIT, climb_cgroup, &walk, 0);
    }
    return send_path(s, MESSAGE_CGROUP, id);
}
