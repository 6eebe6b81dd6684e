/* The one program of every uprobe. Linux 5.10 cannot tell it which one has been hit, so it finds
 * that out from the address. */
#pragma once

#include "bpf/kinds/blocks.h"
#include "bpf/kinds/calls.h"
#include "bpf/stacks/sample.h"

#define RECENT_SITES 8192

__u64 sites_version = 0; /* moves after every change to them */

MAP(probes_sites, HASH, struct site_key, __u32, MAX_SITES, 0);
/* Each has a site in its low bits, and above them a hash of the process and the address. */
MAP(probes_recent, ARRAY, __u32, __u64, RECENT_SITES, 0);

GLOBAL(look_up_site, __u64, address)
{
    struct region *r = &s->region;
    struct task_struct *task = current_task();
    r->mm = (__u64)BPF_CORE_READ(task, mm);
    if (!find_region(s, address) || !r->file || !read_file_key(r))
        return 0;
    struct site_key key = {r->key.device, r->key.inode, r->key.size, address - r->found.bias};
    const __u32 *site = bpf_map_lookup_elem(&probes_sites, &key);
    return site ? *site : 0;
}

/* 0 if it cannot be told. */
NOINLINE int find_site(__u64 address)
{
    __u64 token = hash_add(hash_add(image_of(current_task()), sites_version), address);
    __u32 index = token % RECENT_SITES;
    __u64 *recent = bpf_map_lookup_elem(&probes_recent, &index);
    if (!recent)
        return 0;
    __u64 word = *(volatile __u64 *)recent;
    if (word >> SITE_BITS == token >> SITE_BITS)
        return word % (1u << SITE_BITS);

    struct scratch *s = scratch_claim();
    struct probe_costs *costs = s ? 0 : own_probe_costs();
    if (costs)
        costs->lost_hits++;
    if (!s)
        return 0;
    __u32 site = look_up_site(s, address);
    s->is_claimed = false;
    if (site)
        *recent = token >> SITE_BITS << SITE_BITS | site;
    return site;
}

INLINE bool probes_allocator(void)
{
    return streams[STREAM_BURST].spells[KIND_ALLOCATED];
}

/* Returns the link to open, or what else is to be done with a stack. */
INLINE __u32 begin_hit(__u32 site, __u64 now)
{
    if (probes_allocator())
        return site & SITE_ENTERS && begin_allocation(SITE_FUNCTION(site)) ? 0 : CALL_NEEDS_NOTHING;
    if (site & SITE_ENTERS)
        return enter_function(site);
    return site & SITE_RETURNS ? leave_function(site, now) : CALL_NEEDS_NOTHING;
}

INLINE void use_stack(struct scratch *s, __u32 site, __u32 need, __u64 now)
{
    s->key.stream = STREAM_BURST;
    if (probes_allocator())
        name_allocation(s);
    else if (need >= MAX_LINKS || (!open_link(s, site, need, now) && need > 0))
        count_unpaired(s, need == CALL_LACKS_ENTRY ? CALL_WITHOUT_ENTRY : CALL_WITHOUT_RETURN);
}

/* A function's first instruction may also be its last. */
INLINE int end_hit(__u32 site, __u64 now, int is_lost)
{
    if (probes_allocator())
        return site & (SITE_RETURNS | SITE_JUMPS) ? end_allocation(site) : 0;
    if (site & SITE_JUMPS)
        note_jump(site);
    if (site & SITE_ENTERS && site & SITE_RETURNS)
        is_lost |= leave_function(site, now) == CALL_LACKS_ENTRY;
    count_unplaced(STREAM_BURST, KIND_CALLS, is_lost != 0, 0);
    return 0;
}

INLINE void serve_hit(__u32 site, __u64 now)
{
    __u32 need = begin_hit(site, now);
    struct scratch *s = need == CALL_NEEDS_NOTHING ? 0 : scratch_claim();
    if (s) {
        identify(s, current_task());
        take_user_stack(s);
        use_stack(s, site, need, now);
        s->is_claimed = false;
    }
    end_hit(site, now, !s && need != 0 && need != CALL_NEEDS_NOTHING);
}

NOINLINE int pay_for_hit(__u32 site, __u64 began_ns)
{
    __u64 cost_ns = note_hit(site, began_ns);
    return probes_allocator() ? 0 : charge_nest(site, cost_ns);
}

SEC("uprobe")
int probes_hit(struct saved_registers *registers)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 site = open_tables[STREAM_BURST].is_on && current_is_watched() &&
                         is_marked(current_task(), streams[STREAM_BURST].mark)
                     ? find_site(registers->pc)
                     : 0;
    if (site & SITE_RESUMES)
        resume_caller(USER_REGISTER(pc), now);
    if (site) {
        serve_hit(site, now);
        pay_for_hit(site, now);
    }
    return 0;
}

SEC("iter/task")
int probes_list(struct bpf_iter__task *step)
{
    struct task_struct *task = step->task;
    if (!task || task->pid != task->tgid || !task->mm || !runs_user_code(task) ||
        !is_marked(task, streams[STREAM_BURST].mark) || !is_in_watched_cgroup(task))
        return 0;
    struct listed_process process = {hash_add(task->start_time, task_address(task)), image_of(task),
                                     task->mm->exec_vm, visible_id(task)};
    if (process.pid)
        bpf_seq_write(step->meta->seq, &process, sizeof(process));
    return 0;
}
