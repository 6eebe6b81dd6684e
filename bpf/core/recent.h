/* A tick finds the caches cold, so its cost is the number of the kernel's structures that it reads.
 * Each CPU therefore keeps what it has looked up about its last few processes, for as long as
 * nothing that the answers depend on has changed. */
#pragma once

#include "bpf/core/state.h"

INLINE struct recent_process *recent_process(struct scratch *s)
{
    return &s->processes[s->process % RECENT_PROCESSES];
}

/* What has been learned in this sample will not be believed in the next. */
INLINE void forget_process(struct scratch *s)
{
    recent_process(s)->token = 0;
}

INLINE struct recent_process *recall_process(struct scratch *s, struct task_struct *task)
{
    struct mm_struct *mm = READ(task, mm);
    __u64 token = 0;
    s->process = 0;
    if (takes_shortcuts && mm && read_mappings_version(mm, &s->mappings_version)) {
        token = hash_add(plain_address(s, mm), READ(task, group_leader, start_time));
        s->process = token >> 32;
        token = hash_add(hash_add(token, READ(task, self_exec_id)), s->generation >> 1);
        token = hash_add(hash_add(token, files_version), plain_address(s, READ(mm, exe_file)));
    }

    struct recent_process *process = recent_process(s);
    if (!token || process->token != token) {
        process->token = token;
        process->cgroup = process->executable = process->mappings_seen = 0;
    }
    return process;
}

INLINE struct recent_mapping *recent_mapping(struct scratch *s)
{
    return &recent_process(s)->mappings[s->mapping % RECENT_MAPPINGS];
}

/* Returns whether recent_mapping() holds the address. If not, it is the place for the one that
 * does. A program that allocates often changes its mappings, but seldom those of its code. */
INLINE bool recall_mapping(struct scratch *s, __u64 address)
{
    struct recent_process *process = recent_process(s);
    __u64 seen = MIN(process->mappings_seen, RECENT_MAPPINGS), place = 0;
#pragma nounroll
    while (place < seen && !mapping_holds(&process->mappings[place].mapping, address))
        place++;
    s->mapping = place < seen ? place : process->mappings_seen;
    struct recent_mapping *recent = recent_mapping(s);
    if (place == seen || (recent->version != s->mappings_version &&
                          (!recent->stamp || !copy_area(&s->region, recent->area) ||
                           area_stamp(&s->region, s->mappings_version) != recent->stamp)))
        return false;
    recent->version = s->mappings_version;
    return true;
}

/* After find_region(), while the kernel's structure is at hand. */
GLOBAL(begin_mapping)
{
    struct recent_process *process = recent_process(s);
    struct recent_mapping *recent = recent_mapping(s);
    process->mappings_seen += s->mapping == process->mappings_seen;
    recent->version = s->mappings_version;
    recent->area = s->region.node;
    recent->stamp = area_stamp(&s->region, s->mappings_version);
    return 0;
}

/* Once the region has its file. Moved text depends on the mappings around it too. */
INLINE void keep_mapping(struct scratch *s)
{
    struct recent_mapping *recent = recent_mapping(s);
    recent->mapping = s->region.found;
    if (recent->mapping.origin)
        recent->stamp = 0;
}
