/* Code that a process has generated. See jit_shared.h. */
#pragma once

#include "bpf/core/mappings.h"
#include "bpf/runtimes/perf_map_shared.h"

MAP(code_watches, HASH, __u64, struct code_watch, 1, 0);
struct code_watch_request code_watch_request;

INLINE bool date_by_file(struct scratch *s, const struct code_watch *watch, __u64 now)
{
    struct inode *inode = (void *)s->copy;
    if (!watch->inode || bpf_probe_read_kernel(inode, inode_key_bytes(), (void *)watch->inode))
        return false;
    s->key.code_time_ns = INODE_TIME(inode, ctime);
    s->key.code_size = MIN((__u64)inode->i_size, CODE_FRESH - 1);
    if (s->key.code_time_ns > now + watch->stale_offset_ns)
        s->key.code_size |= CODE_FRESH;
    return true;
}

/* Returns a number for what the daemon wants to hear. Each watch tells of one change. */
INLINE __u64 date_sample(struct scratch *s, const struct code_watch *watch, __u64 now)
{
    s->key.code_time_ns = now;
    s->key.code_size = CODE_SAMPLED_AT;
    if (!watch)
        return 0;
    __u64 news = now >= watch->remind_at_ns ? watch->remind_at_ns : 0;
    if (date_by_file(s, watch, now)) {
        if (now >= watch->quiet_until_ns &&
            (s->key.code_time_ns != watch->seen_time_ns || s->key.code_size != watch->seen_size))
            news = hash_add(news, watch->quiet_until_ns);
    } else if (watch->since_ns) {
        s->key.code_time_ns = watch->since_ns;
        s->key.code_size = CODE_SAMPLED_SINCE;
    }
    return news;
}

/* For a key that has its process. Wakes the daemon at least once in an epoch, so that it finds the
 * process's files while it lives. */
GLOBAL int note_generated_code(struct scratch *s)
{
    if (!s || !s->key.pid)
        return 0;
    struct message message = {.id = PROCESS_ID(&s->key)};
    __u64 now = bpf_ktime_get_ns();
    __u64 news = date_sample(s, bpf_map_lookup_elem(&code_watches, &message.id), now);
    __u64 id = hash_add(hash_add(hash_seed, message.id), news);
    if (!was_sent(s, id) &&
        send(s, &message, MESSAGE_JIT_PROCESS, sizeof(message), ROOM_FOR_NAMES, true))
        mark_sent(s, id);
    return 0;
}

/* Run by the daemon, so the descriptor is one of the current task's. */
INLINE bool place_code_watch(void)
{
    struct code_watch_request request = code_watch_request;
    struct task_struct *task = bpf_get_current_task_btf();
    struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = 0;
    if (request.fd >= 0)
        bpf_probe_read_kernel(&file, sizeof(void *), files + request.fd);
    request.watch.inode = file ? (__u64)BPF_CORE_READ(file, f_inode) : 0;
    return !bpf_map_update_elem(&code_watches, &request.process, &request.watch, BPF_ANY);
}
