/* Tells the daemon the path of a file or a cgroup at the moment of the sample, because a moment
 * later the process or the cgroup may be gone. */
#pragma once

#include "bpf/core/messages.h"
#include "bpf/kernel/cgroups.h"
#include "bpf/kernel/inodes.h"

#define MAX_PATH_STEPS 64
#define LEVELS_THAT_FIT (PATH_BYTES / NAME_BYTES)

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

/* These return whether there is further to go. */
INLINE bool climb_dentry(struct scratch *s)
{
    struct climb *climb = &s->climb;
    struct dentry *dentry = climb->dentry;
    struct vfsmount *from = climb->mount;
    if (dentry == climb->root_dentry && from == climb->root_mount)
        return false;

    if (dentry == BPF_CORE_READ(from, mnt_root)) {
        struct mount *mount = (void *)from - bpf_core_field_offset(struct mount, mnt);
        climb->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        climb->mount = &BPF_CORE_READ(mount, mnt_parent)->mnt;
        return climb->mount != from;
    }
    climb->dentry = BPF_CORE_READ(dentry, d_parent);
    return path_append(&s->path, BPF_CORE_READ(dentry, d_name.name)) && climb->dentry != dentry;
}

INLINE bool climb_cgroup(struct scratch *s)
{
    struct cgroup *cgroup = s->climb.cgroup;
    s->climb.cgroup =
        (__u64)cgroup == kernel.top_cgroup ? 0 : BPF_CORE_READ(cgroup, self.parent, cgroup);
    return s->climb.cgroup && path_append(&s->path, BPF_CORE_READ(cgroup, kn, name));
}

LOOP(climb_dentries, MAX_PATH_STEPS, !climb_dentry(s))
LOOP(climb_cgroups, MAX_PATH_STEPS, !climb_cgroup(s))

INLINE bool send_path(struct scratch *s, enum message_type type, __u64 id, bool urgent)
{
    __u64 length = s->path.length;
    OPAQUE(length);
    s->path.head.id = id;
    return length <= sizeof(s->path.names) &&
           send(s, &s->path.head, type, __builtin_offsetof(struct path_message, names) + length,
                ROOM_FOR_NAMES, urgent);
}

INLINE void note_root(struct scratch *s, struct task_struct *task)
{
    s->climb.root_mount = BPF_CORE_READ(task, fs, root.mnt);
    s->climb.root_dentry = BPF_CORE_READ(task, fs, root.dentry);
}

/* The path is the one inside the root that note_root() noted. */
INLINE bool send_file_path(struct scratch *s, struct file *file, enum message_type type, __u64 id)
{
    struct path *path = visible_path(file);
    s->climb.dentry = BPF_CORE_READ(path, dentry);
    s->climb.mount = BPF_CORE_READ(path, mnt);
    s->path.length = 0;
    climb_dentries(s, MAX_PATH_STEPS);
    return send_path(s, type, id, type == MESSAGE_FILE);
}

GLOBAL(send_executable_path, __u64, file, __u64, id)
{
    return send_file_path(s, (void *)file, MESSAGE_EXECUTABLE, id);
}

/* Whether it may be new. The daemon must hear of that at once, since a container's runtime deletes
 * its name when it ends. */
INLINE bool meet_cgroup(__u64 id)
{
    __u64 hash = hash_add(hash_seed, id), place = hash >> 32 & (MET_CGROUPS - 1);
    bool is_new = met_cgroups[place] != (__u32)hash;
    met_cgroups[place] = hash;
    return is_new;
}

GLOBAL(send_cgroup_path, __u64, cgroup, __u64, id)
{
    s->climb.cgroup = (void *)cgroup;
    s->path.length = 0;
    climb_cgroups(s, MAX_PATH_STEPS);
    /* A path that is too long keeps its start, which tells whose it is. Its end is anyone's choice.
     */
    if (s->climb.cgroup) {
        s->climb.cgroup = (void *)find_ancestor(cgroup, kernel.top_cgroup_level + LEVELS_THAT_FIT);
        s->path.length = 0;
        climb_cgroups(s, LEVELS_THAT_FIT);
    }
    return send_path(s, MESSAGE_CGROUP, id, meet_cgroup(id));
}
